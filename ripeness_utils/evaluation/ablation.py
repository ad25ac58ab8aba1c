"""A study's variants side by side. A study without [cells] has one, with an empty name."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from .comparison import PairedDifference, paired_difference
from .results import Results, best_of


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
