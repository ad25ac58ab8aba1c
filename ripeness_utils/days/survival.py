"""A survival model: it predicts a distribution over the days until a fruit reaches a grade.

The square root of those days has a logistic distribution. Its location and its scale are smooth
functions of the cues and the storage, by kernel regression. A series that stopped early is
censored: it says only that more days than that were left, and enters the likelihood as just that.

`xp` is numpy, or else torch, through which the same lines become a graph for the web page.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from ..evaluation.calibration import COVERAGE, conformal_rank

CENTRES, PENALTY = 200, 0.003
POSSIBLE = 0.05  # the grader's probability from which "already" or "not yet" counts
STRANGE = 1.5  # times as far from the centres as any photo that it learnt from
WIDEST = 12.0  # spreads; an interval that needs so many says nothing
NEAR = 0.5  # never strange; further out, an estimate sinks back to the storage's mean
QUANTILES = np.array([0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97])
PEEL_CUES = 3 * len(QUANTILES)


class Covariates(NamedTuple):
    """A row per photo. Its own day is not among them."""

    cues: np.ndarray
    storage: np.ndarray  # a number for each kind
    reached: np.ndarray  # the grader's probability that the fruit is at the grade, or past it

    def take(self, rows: np.ndarray) -> "Covariates":
        return Covariates(*(column[rows] for column in self))


@dataclass(frozen=True)
class SurvivalModel:
    """All arrays, which are saved under these names with a grader's weights."""

    pace: np.ndarray  # the mean days left, by storage
    spread: np.ndarray  # of each cue
    centres: np.ndarray
    weights: np.ndarray  # of the centres and then the storages, for the centre and the spread
    reach: np.ndarray  # the distance from the centres past which it gives no number
    width: np.ndarray  # of the interval, in spreads: one for all storages, or one for each

    @classmethod
    def fit(
        cls, covariates: Covariates, left: np.ndarray, known: np.ndarray, storages: int
    ) -> Self:
        """On photos before the grade. Where not `known`, `left` is the fewest it could be."""
        kinds = np.eye(storages)[covariates.storage]
        pace = (left @ kinds + left.mean()) / (kinds.sum(axis=0) + 1)
        spread = covariates.cues.std(axis=0).clip(min=1e-6)
        picks = np.random.default_rng(0).permutation(len(left))[:CENTRES]
        centres = _points(covariates, spread, storages)[picks]
        # Nyström's basis, in which a plain penalty is a penalty on roughness.
        values, vectors = np.linalg.eigh(np.exp(-(_distances(centres, centres) ** 2)))
        whiten = vectors[:, values > 1e-6] / np.sqrt(values[values > 1e-6])
        distances = _distances(_points(covariates, spread, storages), centres)
        basis = np.hstack([np.exp(-(distances**2)) @ whiten, kinds])
        # "At least 3" whole days is anything from 2.5 on.
        roots = np.sqrt((left - 0.5 * ~known).clip(min=0) / pace[covariates.storage])
        weights = _most_likely(basis, roots, known)
        weights = np.vstack([whiten @ weights[:-storages], weights[-storages:]])
        reach = max(STRANGE * distances.min(axis=1).max(), NEAR)
        return cls(pace, spread, centres, weights, np.array([reach]), np.array([math.log(19)]))

    def days(self, covariates: Covariates, xp: Any = np) -> np.ndarray:
        """N × 3 whole days: the estimate and its interval. NaN for a photo unlike any it knows."""
        widths = xp.broadcast_to(self.width, self.pace.shape)[covariates.storage]
        return self._read(covariates, widths[None], xp)[0]

    def needed_widths(self, covariates: Covariates, left: np.ndarray) -> np.ndarray:
        """Per photo, the narrowest width whose interval would hold the truth. NaN if none would."""
        widths = np.linspace(0, WIDEST, 241)
        days = self._read(covariates, widths[:, None])
        holds = (days[..., 1] <= left) & (left <= days[..., 2])
        return np.where(holds.any(axis=0), widths[holds.argmax(axis=0)], np.nan)

    def widened(self, widths: ArrayLike) -> Self:
        return replace(self, width=np.array(widths, float, ndmin=1))

    def _read(self, covariates: Covariates, widths: np.ndarray, xp: Any = np) -> np.ndarray:
        """For each row of `widths`, which has one width or one per photo."""
        storages, storage, reached = len(self.pace), covariates.storage, covariates.reached
        distances = _distances(_points(covariates, self.spread, storages, xp), self.centres)
        basis = xp.concatenate([xp.exp(-(distances**2)), _one_hot(storage, storages, xp)], axis=1)
        centre, spread = _centre_and_spread(basis @ self.weights, xp)
        roots = centre[:, None] + spread[:, None] * widths[..., None] * xp.asarray([0, -1, 1])
        days = (roots.clip(min=0) ** 2 * self.pace[storage, None]).round().clip(min=1)
        # It learnt from fruit that had days left. Whether any are left is the grader's to say.
        days = xp.where(reached[:, None] > xp.asarray([0.5, POSSIBLE, 1 - POSSIBLE]), 0, days)
        is_strange = (xp.amin(distances, axis=1) > self.reach) & (reached <= 0.5)
        return xp.where(is_strange[:, None], xp.nan, days)


def covering_width(needed: np.ndarray, fruit: int) -> float:
    """Conformal, from the `needed_widths` of photos that a model did not learn from.

    One fruit's photos err together, so the margin for a small sample counts fruit. Photos that no
    width would cover count as the hardest of the others.
    """
    if conformal_rank(fruit) > fruit or np.isnan(needed).all():
        return WIDEST
    share = min(COVERAGE * (fruit + 1) / fruit, 1)
    return float(np.quantile(np.nan_to_num(needed, nan=np.nanmax(needed)), share, method="higher"))


def peel_colours(pixels: np.ndarray) -> np.ndarray:
    """Quantiles of L*, a* and b* over fruit that were cut out on white, clear of their rims."""
    from skimage.color import rgb2lab

    middle = clear_of_the_rim(pixels).reshape(len(pixels), -1, 3)
    peel = (middle < 253).any(axis=2, keepdims=True)
    ordered = np.sort(np.where(peel, rgb2lab(middle / np.float32(255)), 200), axis=1)
    places = (peel.sum(axis=1) * QUANTILES).astype(int)
    return np.take_along_axis(ordered, places[..., None], axis=1).reshape(len(pixels), -1)


def clear_of_the_rim(pixels: Any) -> Any:
    size = pixels.shape[1]
    rows, columns = (slice(rim, size - rim, max(1, size // 48)) for rim in (size // 8, size // 6))
    return pixels[:, rows, columns]


def _points(covariates: Covariates, spread: np.ndarray, storages: int, xp: Any = np) -> np.ndarray:
    """Scaled so that two photos lie about 1 apart."""
    cues = covariates.cues / spread / math.sqrt(1.2 * len(spread))
    return xp.concatenate([cues, 0.4 * _one_hot(covariates.storage, storages, xp)], axis=1)


def _one_hot(storage: np.ndarray, storages: int, xp: Any) -> np.ndarray:
    return xp.eye(storages, dtype=xp.float64)[storage]


def _distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    squares = (points**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1)
    return (squares - 2 * points @ centres.T).clip(min=0) ** 0.5


def _centre_and_spread(outputs: np.ndarray, xp: Any = np) -> tuple[np.ndarray, np.ndarray]:
    return 1 + outputs[:, 0] / 2, xp.exp(outputs[:, 1] / 3 - 2.5)


def _most_likely(basis: np.ndarray, roots: np.ndarray, known: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize  # slow to import, and grading fits nothing

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        centre, spread = _centre_and_spread(basis @ flat.reshape(-1, 2))
        z = (roots - centre) / spread
        surprise = np.logaddexp(0, z) + known * (np.logaddexp(0, -z) + np.log(spread))
        slope = expit(z) - known * expit(-z)
        gradient = basis.T @ np.stack([-slope / spread / 2, (known - slope * z) / 3], axis=1)
        return (
            surprise.mean() + PENALTY * flat @ flat,
            gradient.ravel() / len(z) + 2 * PENALTY * flat,
        )

    start = np.zeros(2 * basis.shape[1])
    return minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(-1, 2)
