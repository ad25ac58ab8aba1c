"""Leave-one-source-out: each fold's grader, on the source that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from ..common.cache import digest
from ..common.code import read_code
from ..common.words import listed
from ..data.dataset import Dataset
from ..metrics import measure
from ..runs.run import Run
from ..study import FOLDED, Study
from .ensemble import Ensemble
from .results import Results, best_of

FILE = "folds.csv"
NOT_TRIED = (
    "Photos from a new source have not been tried with this recipe. To measure them, run a study "
    f"with folds on the same recipe, such as {FOLDED}, and then this one again."
)


@dataclass(frozen=True)
class Folds:
    study: Study
    ensembles: dict[str, Ensemble]  # by the source that was left out

    def left_out(self) -> dict[str, pd.DataFrame]:
        return {name: v.tested[v.tested["split"] == name] for name, v in self.ensembles.items()}

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row per fold."""
        rows = []
        for name, photos in self.left_out().items():
            ensemble = self.ensembles[name]
            known = ensemble.tested[ensemble.tested["split"] != name]
            rows.append(
                {"fold": name, "head": ensemble.results.chosen}
                | ensemble.summary(photos)
                | {"known_mae": (known["predicted"] - known["y"]).abs().mean()}
                | {"shaped_recipe": name in self.study.developed_on}
            )
        return pd.DataFrame(rows)

    def metrics(self) -> pd.DataFrame:
        """A row per run and fold, and as `test` a row per head and seed for all folds pooled."""
        results = {name: ensemble.results for name, ensemble in self.ensembles.items()}
        each = pd.concat(
            r.metrics().loc[lambda m, n=name: m["test_set"] == n] for name, r in results.items()
        )
        calls = pd.concat(r.tested[r.tested["split"] == name] for name, r in results.items())
        validation = pd.concat(r.validation for r in results.values()).groupby("head").mean()
        chosen = best_of(validation)
        pooled = [
            {"test_set": "test", "model": self.study.recipe.backbone, "head": head, "seed": seed}
            | {"n": len(rows), "chosen": head == chosen, "n_fruit": rows["group"].nunique()}
            | measure(rows["y"], rows["predicted"], self.study.grades)
            for (head, seed), rows in calls.groupby(["head", "seed"], sort=False)
        ]
        return pd.concat([each, pd.DataFrame(pooled)], ignore_index=True)


def method_key(study: Study, data: Dataset, runs: Sequence[Run]) -> str:
    """The same for a study and for its folds, as long as their photos, recipes and code agree."""
    recipes = study.model_dump(include={"recipe", "locator", "verifier", "heads"})
    return digest(
        recipes,
        data.fingerprint(data.photos),
        data.others["checksum"].tolist(),
        sorted({job.code.key for run in runs for job in run.with_earlier()}),
        read_code(Ensemble).key,
    )


def saved_scores(out: Path, results: Results) -> pd.DataFrame | None:
    """The scores of any study under `out` that left out sources by this very method."""
    key = method_key(results.study, results.data, results.runs)
    for file in sorted(out.glob(f"*/{FILE}")):
        if key in file.read_text(encoding="utf-8"):
            return pd.read_csv(file)
    return None


def answer(scores: pd.DataFrame) -> list[str]:
    """Folds that shaped the recipe are never averaged with those that did not."""
    kinds = scores.groupby("shaped_recipe", sort=False)
    phrases = []
    for shaped, rows in kinds:
        over = f"as a mean over {len(rows)} folds" if len(rows) > 1 else f"on {rows['fold'].item()}"
        if shaped:
            over += ", which shaped the recipe"
        elif kinds.ngroups > 1:
            over += ", which did not"
        phrases.append(
            f"{rows['mae'].mean():.2f} grades, with {rows['severe_rate'].mean():.1%} severe "
            f"errors, {over}"
        )
    each = listed(f"{row.mae:.2f} on {row.fold}" for row in scores.itertuples())
    return [
        f"On a source that it has never seen, the grader's MAE is {'; and '.join(phrases)}.",
        f"By source, MAE is {each}.",
        f"On known sources, the same graders reach {scores['known_mae'].mean():.2f}.",
        "On the new sources, the set of plausible grades holds the true one for "
        f"{scores['coverage'].min():.0%} to {scores['coverage'].max():.0%} of photos.",
    ]
