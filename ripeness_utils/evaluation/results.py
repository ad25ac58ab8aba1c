"""The finished runs of a study, as tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.dataset import Dataset
from ..metrics import DECODERS, measure, ranked_probability_scores, score
from ..runs.run import Run
from ..study import Study


@dataclass(frozen=True)
class Results:
    study: Study
    data: Dataset
    runs: list[Run]

    @property
    def heads(self) -> list[str]:
        return list(dict.fromkeys(run.head for run in self.runs))

    @property
    def test_sets(self) -> list[str]:
        """Those that have photos."""
        return [name for name in self.study.test_sets if len(self.data.split(name))]

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row per run and held-out photo, indexed like the manifest."""
        return pd.concat(map(_predictions, self.runs))

    @property
    def tested(self) -> pd.DataFrame:
        return self.predictions[self.predictions["split"].isin(self.test_sets)]

    @cached_property
    def histories(self) -> pd.DataFrame:
        return pd.concat(run.history().assign(head=run.head, seed=run.seed) for run in self.runs)

    @cached_property
    def validation(self) -> pd.DataFrame:
        """MAE and ranked probability score of each run's kept checkpoint."""
        rows = self.predictions[self.predictions["split"] == "val"]
        return rows.groupby(["head", "seed"]).agg(mae=("distance", "mean"), rps=("rps", "mean"))

    @property
    def chosen(self) -> str:
        """The head with the lowest mean validation MAE. Its probabilities settle a tie."""
        return best_of(self.validation.groupby("head").mean())

    def best_run(self, head: str) -> Run:
        """The seed that stands for a head where only one can be shown, picked on validation."""
        seed = best_of(self.validation.loc[head])
        return next(run for run in self.runs if (run.head, run.seed) == (head, seed))

    def shown(self) -> pd.DataFrame:
        """The test predictions of each head's best run."""
        seeds = {head: self.best_run(head).seed for head in self.heads}
        return self.tested[self.tested["seed"] == self.tested["head"].map(seeds)]

    def metrics(self, decoder: str = "predicted") -> pd.DataFrame:
        """A row per run and test set. Each head reads its own way, unless a decoder is named."""
        groups, chosen = self.tested.groupby(["split", "head", "seed"]), self.chosen
        rows = []
        for test_set in self.test_sets:
            for run in self.runs:
                photos = groups.get_group((test_set, run.head, run.seed))
                rows.append(
                    {
                        "test_set": test_set,
                        "model": run.variant or run.recipe.backbone,
                        "head": run.head,
                    }
                    | {"seed": run.seed, "n": len(photos)}
                    | measure(photos["y"], photos[decoder], self.study.grades)
                    | {"chosen": run.head == chosen, "n_fruit": photos["group"].nunique()}
                    | {"run": run.folder.name}
                )
        return pd.DataFrame(rows)


def best_of(scores: pd.DataFrame) -> str:
    return scores.round({"mae": 9}).sort_values(["mae", "rps"]).index[0]


def _predictions(run: Run) -> pd.DataFrame:
    photos, probabilities = run.data.held_out(), run.probabilities()
    y = photos["y"].to_numpy()
    decoded = {name: decode(probabilities) for name, decode in DECODERS.items()}
    predicted = run.decode(probabilities)
    return photos.assign(
        head=run.head,
        seed=run.seed,
        predicted=predicted,
        distance=np.abs(predicted - y),
        score=score(probabilities),
        # Not each head's own training loss, which would not compare across heads.
        loss=-np.log(probabilities[np.arange(len(y)), y].clip(min=1e-16)),
        rps=ranked_probability_scores(y, probabilities),
        **decoded,
    )
