"""Making probabilities mean what they say, and naming the grades that are plausible."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field
from scipy.special import softmax

from ..common.errors import Settings
from ..metrics import median

COVERAGE = 0.9
# Where nine grades in ten are right, one grade alone would reach the coverage, even at even odds.
ALWAYS_PLAUSIBLE = 0.3


class Sample(NamedTuple):
    """Photos to calibrate on."""

    probabilities: np.ndarray
    allowed: np.ndarray  # N × K, true for the grades in each photo's label
    weights: np.ndarray  # their mean is 1


class Calibration(Settings):
    temperature: float = Field(gt=0)  # above 1 softens the probabilities
    threshold: float = Field(ge=0, le=1)  # a grade this probable is plausible

    @classmethod
    def fit(cls, val: Sample, fresh: Sample) -> "Calibration":
        """The threshold's guarantee needs `fresh` photos, which chose no model or temperature."""

        def loss(temperature: float) -> float:
            right = (_tempered(val.probabilities, temperature) * val.allowed).sum(axis=1)
            return -(val.weights * np.log(right)).sum()

        # Bounded, since a validation set without a mistake would drive it to zero.
        temperature = float(min(np.geomspace(0.5, 8, 81), key=loss))
        highest = highest_thresholds(_tempered(fresh.probabilities, temperature))
        needed = (highest * fresh.allowed).max(axis=1)
        order = np.argsort(-needed)
        enough = fresh.weights[order].cumsum() > conformal_rank(len(needed)) - 1e-6
        threshold = needed[order][enough].max(initial=0)
        return cls(temperature=temperature, threshold=min(threshold, ALWAYS_PLAUSIBLE))

    def probabilities(self, raw: np.ndarray) -> np.ndarray:
        return _tempered(raw, self.temperature)

    def plausible(self, probabilities: np.ndarray) -> np.ndarray:
        """N × K, true for a run of neighbouring grades that includes the median."""
        return highest_thresholds(probabilities) >= self.threshold


def conformal_rank(count: int) -> int:
    return math.ceil(round((count + 1) * COVERAGE, 9))


def _tempered(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    return softmax(np.log(probabilities.clip(min=1e-12)) / temperature, axis=1)


def highest_thresholds(probabilities: np.ndarray) -> np.ndarray:
    """Per grade, the highest threshold that keeps it: a set has no gaps, so a grade stays as long
    as any further out does."""
    peaked = probabilities.copy()
    peaked[np.arange(len(peaked)), median(probabilities)] = 1
    rising = np.maximum.accumulate(peaked, axis=1)
    return np.minimum(rising, np.maximum.accumulate(peaked[:, ::-1], axis=1)[:, ::-1])
