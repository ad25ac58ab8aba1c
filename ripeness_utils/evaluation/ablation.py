"""A study's variants side by side. A study without [cells] has one, with an empty name."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ..metrics import grades_off
from ..runs.run import Run
from .comparison import PairedDifference, paired_difference
from .results import Results, best_of

UNDERTRAINED = (
    "A network counts as undertrained unless its validation accuracy is clearly above guessing."
)


def guessing(photos: pd.DataFrame) -> float:
    """The accuracy of always giving the commonest grade."""
    return max((grades_off(k, photos) == 0).mean() for k in photos["low"].unique())


def has_learnt(accuracy: float, validation: pd.DataFrame) -> bool:
    """To beat a network that has not learnt says nothing about its recipe, only its schedule."""
    guess = guessing(validation)
    standard_error = (guess * (1 - guess) / len(validation)) ** 0.5
    return bool(accuracy > guess + 2 * standard_error)


def _run_has_learnt(run: Run) -> bool:
    history, kept = run.history(), run.record()["kept_epoch"]
    accuracy = history["val_accuracy"].iloc[kept - 1]
    return has_learnt(accuracy, run.inputs.data.split("val"))


@dataclass(frozen=True)
class Ablation:
    variants: dict[str, Results]  # those with finished runs

    @cached_property
    def chosen(self) -> str:
        """By validation. Pasted photos are another task, which counts only if it is alone."""
        if len(self.variants) == 1:
            return next(iter(self.variants))
        real = {name: r for name, r in self.variants.items() if not r.study.recipe.clutter}
        scores = {
            name: r.validation.loc[r.chosen].mean() for name, r in (real or self.variants).items()
        }
        return best_of(pd.DataFrame(scores).T)

    def undertrained(self, head: str, *variants: str) -> list[str]:
        """Those of these variants in which a run of this head has not learnt."""
        return [
            name
            for name in dict.fromkeys(variants)
            if not all(_run_has_learnt(r) for r in self.variants[name].runs if r.head == head)
        ]

    def metrics(self) -> pd.DataFrame:
        rows = pd.concat((each.metrics() for each in self.variants.values()), ignore_index=True)
        return rows.assign(chosen=rows["chosen"] & (rows["model"] == self.chosen))

    def changes(self, variant: str, baseline: str) -> dict[str, tuple[object, object]]:
        """The keys in which two variants differ, each with the baseline's value and the new one."""
        old, new = (self.variants[name].study.recipe.model_dump() for name in (baseline, variant))
        return {key: (old[key], new[key]) for key in new if new[key] != old[key]}

    @cached_property
    def baselines(self) -> dict[str, str]:
        """For each variant but the first, the earlier one that differs in the fewest keys."""
        names = list(self.variants)
        return {
            name: min(names[:k], key=lambda earlier: len(self.changes(name, earlier)))
            for k, name in enumerate(names[1:], start=1)
        }

    @cached_property
    def differences(self) -> list[tuple[str, PairedDifference]]:
        """Each variant's MAE less its baseline's, per test set and per head that both have."""
        found = []
        for name, baseline in self.baselines.items():
            pair = {each: self.variants[each].tested for each in (name, baseline)}
            for head in self.variants[name].heads:
                predictions = {each: rows[rows["head"] == head] for each, rows in pair.items()}
                for test_set in self.variants[name].test_sets:
                    if difference := paired_difference(predictions, name, baseline, test_set):
                        found.append((head, difference))
        return found
