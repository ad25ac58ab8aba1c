"""What the study's one grader says of every held-out photo, from the runs' own predictions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..metrics import calibration_error, measure, median, ranked_probability_scores, score
from ..runs.run import Run
from .calibration import Calibration
from .results import Results


@dataclass(frozen=True)
class Ensemble:
    """The grader averages the chosen head's seeds. No test photo has a say in it."""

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
        photos = self.members[0].inputs.located()[0].loc[self.results.data.held_out().index]
        probabilities, y = self.calibration.probabilities(self.raw), photos["y"].to_numpy()
        predicted, plausible = (
            median(probabilities),
            self.calibration.plausible(probabilities),
        )
        each = np.arange(len(y))
        return photos.assign(
            predicted=predicted,
            score=score(probabilities),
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
            whole = photos[photos["box"] == ""]  # no user would hand in a blurred cut-out
            figures["refused"] = whole["refused"].mean()
            figures["fruit_right"] = (whole["called"] == whole["fruit"]).mean()
        return figures

    def metrics(self) -> pd.DataFrame:
        """A row per test set, and one for each of its sources where it has several."""
        rows = []
        for name in self.results.test_sets:
            photos = self.tested[self.tested["split"] == name]
            sources = list(photos.groupby("source", sort=False))
            subsets = [("all", photos), *sources] if len(sources) > 1 else [("all", photos)]
            rows += [
                {"test_set": name, "source": source} | self.summary(part)
                for source, part in subsets
            ]
        return pd.DataFrame(rows)

    def others(self) -> pd.DataFrame:
        """The test photos that show none of the study's fruit, as the locator took them."""
        return (
            self.members[0]
            .inputs.located()[1]
            .query("split not in ('train', 'val', 'calibration')")
        )
