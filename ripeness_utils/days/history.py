"""A fruit's history: its photos so far, which show how fast it ripens.

A history is an array of row numbers, in the order of their days. A second survival model takes
the trend of the networks' cues over it, in place of one photo's cues.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .survival import Covariates, SurvivalModel

RIDGE = 2.0  # in days²; it flattens the slope of a short history, which is mostly noise


class Timeline(NamedTuple):
    """A row per photo."""

    series: np.ndarray  # which physical fruit it shows
    days: np.ndarray

    def histories(self, usable: np.ndarray) -> list[np.ndarray]:
        """For each photo, its fruit's photos of that day and before. The unusable stand alone."""
        found = [np.array([row]) for row in range(len(self.days))]
        for name in set(self.series):
            rows = np.flatnonzero((self.series == name) & usable)
            rows = rows[np.argsort(self.days[rows], kind="stable")]
            for row in rows:
                found[row] = rows[self.days[rows] <= self.days[row]]
        return found


def trend(cues: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Of a straight line through each cue's daily means: its level on the last day, and its slope.

    Last comes the root of the days that the line spans, which says how far to trust the slope.
    """
    times, day_of = np.unique(days - days.max(), return_inverse=True)
    on_day = np.eye(len(times))[:, day_of]
    daily = on_day @ cues / on_day.sum(axis=1, keepdims=True)
    centred = times - times.mean()
    slope = centred @ daily / (centred @ centred + RIDGE)
    level = daily.mean(axis=0) - slope * times.mean()
    return np.concatenate([level, slope, [np.sqrt(-times[0])]])


def trends(covariates: Covariates, days: np.ndarray, histories: Sequence[np.ndarray]) -> Covariates:
    """A row per history. Whether the fruit is already there is for its last day's photos to say."""
    cues, storage, reached = covariates
    return Covariates(
        np.array([trend(cues[rows], days[rows]) for rows in histories]),
        storage[[rows[-1] for rows in histories]],
        np.array([reached[last_day(rows, days)].mean() for rows in histories]),
    )


def last_day(history: np.ndarray, days: np.ndarray) -> np.ndarray:
    return history[days[history] == days[history[-1]]]


def days_with_history(
    model: SurvivalModel, covariates: Covariates, timeline: Timeline, alone: np.ndarray
) -> np.ndarray:
    """Improves on the N × 3 days from each photo `alone`. A photo that got none is not used."""
    histories = timeline.histories(usable=np.isfinite(alone[:, 0]))
    followed = covariates.cues[:, : len(model.spread) // 2]  # each has a level and a slope
    days = model.days(trends(covariates._replace(cues=followed), timeline.days, histories))
    return or_alone(days, alone, histories)


def or_alone(days: np.ndarray, alone: np.ndarray, histories: Sequence[np.ndarray]) -> np.ndarray:
    """One photo is no history, and nor is a history unlike all that the model learnt from."""
    has_several = np.array([len(rows) > 1 for rows in histories])
    return np.where(has_several[:, None] & np.isfinite(days), days, alone)
