"""What the study's one grader says of every held-out photo, from the runs' own predictions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .. import scale
from ..models.calibration import Calibration
from ..training.runs import Run
from .metrics import measure, ranked_probability_scores
from .results import Results

BINS = 8  # of confidence, in a reliability diagram


@dataclass(frozen=True)
class Verdicts:
    """The grader is the mean of the chosen head's seeds. No test photo has a say in it."""

    results: Results

    @property
    def members(self) -> list[Run]:
        return [run for run in self.results.runs if run.head == self.results.chosen]

    @cached_property
    def raw(self) -> np.ndarray:
        return np.mean([run.probabilities() for run in self.members], axis=0)

    @cached_property
    def calibration(self) -> Calibration:
        photos = self.results.data.held_out()
        y, val, fresh = (
            photos["y"].to_numpy(),
            *(photos["split"] == s for s in ("val", "calibration")),
        )
        return Calibration.fit(self.raw[val], y[val], self.raw[fresh], y[fresh])

    @cached_property
    def tested(self) -> pd.DataFrame:
        """A row per test photo. A refused one keeps the grade that it would have had, so that
        refusing hard photos cannot improve a score."""
        photos, locator = self.results.data.held_out(), self.members[0].locator
        if locator:
            photos = locator.findings()[0].loc[photos.index]
        probabilities, y = self.calibration.probabilities(self.raw), photos["y"].to_numpy()
        predicted, plausible = (
            scale.median(probabilities),
            self.calibration.plausible(probabilities),
        )
        each = np.arange(len(y))
        return photos.assign(
            predicted=predicted,
            score=scale.score(probabilities),
            confidence=probabilities[each, predicted],
            raw_confidence=self.raw[each, predicted],
            rps=ranked_probability_scores(y, probabilities),
            covered=plausible[each, y],
            set_size=plausible.sum(axis=1),
        )[photos["split"].isin(self.results.test_sets)]

    def summary(self, photos: pd.DataFrame) -> dict[str, float]:
        """Of some rows of `tested`."""
        figures = {"n": len(photos)} | measure(
            photos["y"], photos["predicted"], self.results.study.grades
        )
        figures |= {
            "rps": photos["rps"].mean(),
            "calibration_error": calibration_error(photos),
            "coverage": photos["covered"].mean(),
            "set_size": photos["set_size"].mean(),
        }
        if "refused" in photos:
            figures["refused"] = photos["refused"].mean()
            figures["fruit_right"] = (photos["called"] == photos["fruit"]).mean()
        return figures

    def metrics(self) -> pd.DataFrame:
        """A row per test set, and one for each of its sources where it has several."""
        rows = []
        for name in self.results.test_sets:
            photos = self.tested[self.tested["split"] == name]
            parts = list(photos.groupby("source", sort=False))
            rows += [
                {"test_set": name, "source": source} | self.summary(part)
                for source, part in [("all", photos), *parts * (len(parts) > 1)]
            ]
        return pd.DataFrame(rows)

    def others(self) -> pd.DataFrame:
        """The test photos that show none of the study's fruit, as the locator took them."""
        locator = self.members[0].locator
        if locator is None:
            return self.results.data.others[:0].assign(refused=False, called="")
        return locator.findings()[1].query("split not in ('train', 'val', 'calibration')")


def reliability(photos: pd.DataFrame, column: str = "confidence") -> pd.DataFrame:
    """Per bin of confidence: its mean, the share that was right, and how many photos."""
    right = photos.assign(right=photos["predicted"] == photos["y"])
    bins = right.groupby(np.minimum(photos[column] * BINS // 1, BINS - 1).to_numpy())
    return bins.agg(confidence=(column, "mean"), right=("right", "mean"), n=("right", "size"))


def calibration_error(photos: pd.DataFrame, column: str = "confidence") -> float:
    bins = reliability(photos, column)
    return float(np.average((bins["confidence"] - bins["right"]).abs(), weights=bins["n"]))
