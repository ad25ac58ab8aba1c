"""What the study's one grader says of every held-out photo, from the runs' own predictions."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..metrics import (
    calibration_error,
    measure_photos,
    median,
    nearest_label,
    ranked_probability_scores,
    score,
    within_range,
)
from ..runs.run import Run
from .calibration import Calibration, Sample
from .colour_rule import ColourRule
from .fusion import with_colour
from .results import Results, label_weights


@dataclass(frozen=True)
class Ensemble:
    """The grader averages the chosen head's seeds, and joins them with any colour rule."""

    results: Results

    @property
    def members(self) -> list[Run]:
        return [run for run in self.results.runs if run.head == self.results.chosen]

    @cached_property
    def photos(self) -> pd.DataFrame:
        """All of the study's, with what any locator found in them."""
        return self.results.data.photos.join(self.members[0].inputs.located()[0])

    @cached_property
    def colour_rule(self) -> ColourRule | None:
        return replace(self.members[0].inputs, data=self.results.data).colour_rule()

    def with_colour(
        self, probabilities: np.ndarray, photos: pd.DataFrame, rule: ColourRule | None
    ) -> np.ndarray:
        if rule is None:
            return probabilities
        fruits, found = self.results.data.fruits, self.photos.loc[photos.index]
        return with_colour(probabilities, found, rule, fruits)

    @cached_property
    def raw(self) -> np.ndarray:
        """For `data.held_out()`, before calibration."""
        seen = np.mean([run.probabilities() for run in self.members], axis=0)
        return self.with_colour(seen, self.results.data.held_out(), self.colour_rule)

    @cached_property
    def left_out(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The photos of the folds, and `raw` for each by the one member that never saw its source,
        with a colour rule that did not either."""
        photos, raw = [self.photos[:0]], [self.raw[:0]]
        for run in self.members:
            if len(rows := run.left_out):
                photos.append(self.photos.loc[rows.index].assign(seed=run.seed))
                raw.append(
                    self.with_colour(run.probabilities(rows), rows, run.inputs.colour_rule())
                )
        return pd.concat(photos), np.concatenate(raw)

    def samples(self, without: str = "") -> tuple[Sample, Sample]:
        """For the temperature, and for the threshold. A stranger's photos are like those of a new
        source, so it takes those if it has any, perhaps `without` one source."""
        photos, raw = self.left_out
        usable = ~photos["split"].isin(self.results.test_sets)
        if photos.loc[usable, "source"].nunique() > 1:
            rest = (usable & (photos["source"] != without)).to_numpy()
            weights = label_weights(photos[rest]) * rest.sum()
            sample = Sample(raw[rest], within_range(photos[rest], raw.shape[1]), weights)
            return sample, sample
        return self._sample("val", without), self._sample("calibration", without)

    def _sample(self, split: str, without: str) -> Sample:
        photos = self.results.data.held_out()
        own = ((photos["split"] == split) & (photos["source"] != without)).to_numpy()
        allowed = within_range(photos[own], self.raw.shape[1])
        return Sample(self.raw[own], allowed, np.ones(own.sum()))

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration.fit(*self.samples())

    @cached_property
    def tested(self) -> pd.DataFrame:
        """A row per test photo. A refused one keeps the grade that it would have had, so that
        refusing hard photos cannot improve a score."""
        photos = self.photos.loc[self.results.data.held_out().index]
        photos = graded(photos, self.raw, self.calibration)
        return photos[photos["split"].isin(self.results.test_sets)]

    def summary(self, photos: pd.DataFrame) -> dict[str, float]:
        """Of some rows of `tested`."""
        grades = self.results.study.grades
        figures = {"n": len(photos)} | measure_photos(photos, photos["predicted"], grades)
        figures |= {
            "rps": photos["rps"].mean(),
            "calibration_error": calibration_error(photos),
            "coverage": photos["covered"].mean(),
            "set_size": photos["set_size"].mean(),
        }
        return figures | ({"refused": photos["refused"].mean()} if "refused" in photos else {})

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
        """The test photos that have no grade, as the locator took them."""
        others = self.members[0].inputs.located()[1]
        return others.query("split not in ('train', 'val', 'calibration')")

    def new_to_locator(self) -> pd.DataFrame:
        """The graded photos of the sources that the locator learnt nothing from."""
        study = self.results.study
        names = set(study.hidden_from_locator) - set(study.others) if study.locator else set()
        return self.photos[self.photos["source"].isin(names)]


def graded(photos: pd.DataFrame, raw: np.ndarray, calibration: Calibration) -> pd.DataFrame:
    """With the grader's answers. `y` becomes the label's grade that is nearest to the answer."""
    probabilities = calibration.probabilities(raw)
    predicted, plausible = median(probabilities), calibration.plausible(probabilities)
    each, (low, high) = np.arange(len(photos)), photos[["low", "high"]].to_numpy().T
    return photos.assign(
        predicted=predicted,
        y=nearest_label(predicted, photos),
        score=score(probabilities),
        confidence=probabilities[each, predicted],
        raw_confidence=raw[each, predicted],
        rps=ranked_probability_scores(low, probabilities, high),
        covered=(plausible & within_range(photos, raw.shape[1])).any(axis=1),
        set_size=plausible.sum(axis=1),
    )
