"""The finished runs of a study, as tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.dataset import Dataset, even_weights, scored_labels
from ..metrics import (
    DECODERS,
    grades_off,
    measure_photos,
    median,
    nearest_label,
    ranked_probability_scores,
    score,
    within_range,
)
from ..runs.run import Run
from ..study import NEW_SOURCES, Study
from .fusion import with_colour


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
        return pd.concat(_predictions(run, self.data.held_out()) for run in self.runs)

    @cached_property
    def new_sources(self) -> pd.DataFrame:
        """The same for all photos of the sources that each run left out."""
        return pd.concat(_predictions(run, run.left_out) for run in self.runs)

    @property
    def has_folds(self) -> bool:
        return not self._choosing.empty

    @cached_property
    def _choosing(self) -> pd.DataFrame:
        """The folds that all heads have finished, less the photos that are in a test set too."""
        rows = self.new_sources[~self.new_sources["split"].isin(self.test_sets)]
        return rows[rows.groupby("seed")["head"].transform("nunique") == len(self.heads)]

    @property
    def tested(self) -> pd.DataFrame:
        return self.predictions[self.predictions["split"].isin(self.test_sets)]

    def main_test(self, head: str) -> pd.DataFrame:
        """One head's predictions on the first test set."""
        rows = self.tested
        return rows[(rows["head"] == head) & (rows["split"] == self.test_sets[0])]

    @cached_property
    def histories(self) -> pd.DataFrame:
        return pd.concat(run.history().assign(head=run.head, seed=run.seed) for run in self.runs)

    @cached_property
    def validation(self) -> pd.DataFrame:
        """MAE and ranked probability score of each run's kept checkpoint."""
        runs = self._validated.groupby(["head", "seed"])
        return runs.agg(mae=("distance", "mean"), rps=("rps", "mean"))

    @cached_property
    def _validated(self) -> pd.DataFrame:
        """Each run on the validation photos of the sources that it learnt from."""
        own = (run.inputs.data.split("val") for run in self.runs)
        return pd.concat(map(_predictions, self.runs, own))

    @cached_property
    def head_scores(self) -> pd.DataFrame:
        """What picks the head: MAE by the median and with any colour rule, as the grader reads a
        head. It is that of the new sources if there are folds, and otherwise that of validation."""
        rows = self._choosing if self.has_folds else self._validated
        runs, scores = {(run.head, run.seed): run for run in self.runs}, {}
        for head, own in rows.groupby("head"):
            by_seed = own.groupby("seed", sort=False)
            own = pd.concat(_as_graded(runs[head, seed], photos) for seed, photos in by_seed)
            weights = label_weights(own) if self.has_folds else None
            errors = {"mae": grades_off(own["median"], own), "rps": own["rps"]}
            scores[head] = {name: np.average(e, weights=weights) for name, e in errors.items()}
        return pd.DataFrame(scores).T

    @property
    def chosen(self) -> str:
        """The study's `grader_head`, or else the best in `head_scores`."""
        named = self.study.grader_head
        return named if named and named in self.heads else best_of(self.head_scores)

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
        rows = pd.concat([self.tested, self.new_sources.assign(split=NEW_SOURCES)])
        groups = dict(list(rows.groupby(["split", "head", "seed"])))
        tables = [
            (name, run, groups[name, run.head, run.seed])
            for name in (*self.test_sets, NEW_SOURCES)
            for run in self.runs
            if (name, run.head, run.seed) in groups
        ]
        return pd.DataFrame(
            {"test_set": name, "model": run.variant or run.recipe.backbone, "head": run.head}
            | {"seed": run.seed, "n": len(photos)}
            | measure_photos(photos, photos[decoder], self.study.grades)
            | {"chosen": run.head == self.chosen, "n_fruit": photos["group"].nunique()}
            | {"run": run.folder.name}
            for name, run, photos in tables
        )


def training_photos(runs: Sequence[Run]) -> pd.DataFrame:
    """Those that at least one of the runs learns from."""
    photos = pd.concat(run.inputs.data.split("train") for run in runs)
    return photos[~photos.index.duplicated()]


def label_weights(photos: pd.DataFrame) -> np.ndarray:
    """Each source counts equally, and so does each of its labels."""
    return even_weights(photos.assign(label=scored_labels(photos)), ["source", "label"])


def best_of(scores: pd.DataFrame) -> str:
    return scores.round({"mae": 9}).sort_values(["mae", "rps"]).index[0]


def _as_graded(run: Run, photos: pd.DataFrame) -> pd.DataFrame:
    if (rule := run.inputs.colour_rule()) is None:
        return photos
    found = run.inputs.located()[0].loc[photos.index]
    joined = with_colour(run.probabilities(photos), found, rule, run.data.fruits)
    return photos.assign(median=median(joined))


def _predictions(run: Run, photos: pd.DataFrame) -> pd.DataFrame:
    """Here `y` is the grade in the label's range that is nearest to the predicted one."""
    probabilities = run.probabilities(photos)
    predicted, allowed = run.decode(probabilities), within_range(photos, len(run.data.grades))
    low, high = photos["low"].to_numpy(), photos["high"].to_numpy()
    return photos.assign(
        head=run.head,
        seed=run.seed,
        predicted=predicted,
        y=nearest_label(predicted, photos),
        distance=grades_off(predicted, photos),
        score=score(probabilities),
        # Not each head's own training loss, which would not compare across heads.
        loss=-np.log((probabilities * allowed).sum(axis=1).clip(min=1e-16)),
        rps=ranked_probability_scores(low, probabilities, high),
        **{name: decode(probabilities) for name, decode in DECODERS.items()},
    )
