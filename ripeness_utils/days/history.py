"""A fruit's history: its photos so far, which show how fast it ripens.

A history is an array of row numbers, in the order of their days. A second survival model takes
the trend of the networks' cues over it, in place of one photo's cues.
"""

import math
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
            order = np.argsort(self.days.take(rows), kind="stable")
            rows = rows.take(order)
            days = self.days.take(rows)
            for row, end in zip(rows, np.searchsorted(days, days, side="right"), strict=True):
                found[row] = rows[:end]
        return found


def trend(cues: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Of a straight line through each cue's daily means: its level on the last day, and its slope.

    Last comes the root of the days that the line spans, which says how far to trust the slope.
    """
    offsets = days - days[-1]
    times: np.ndarray = np.unique(offsets)
    means = [cues[offsets == time].mean(axis=0) for time in times]
    daily: np.ndarray = np.array(means)
    centred: np.ndarray = times - times.mean()
    slope = centred.dot(daily) / (centred.dot(centred) + RIDGE)
    level = daily.mean(axis=0) - slope * times.mean()
    span = math.sqrt(-times[0])
    return np.array([*level, *slope, span])


def trends(covariates: Covariates, days: np.ndarray, histories: Sequence[np.ndarray]) -> Covariates:
    """A row per history. Whether the fruit is already there is for its last day's photos to say."""
    cues, storage, reached = covariates
    lines = [trend(cues[rows], days[rows]) for rows in histories]
    there = [reached.take(last_day(rows, days)).mean() for rows in histories]
    last = [rows[-1] for rows in histories]
    return Covariates(np.array(lines), storage[last], np.array(there))


def last_day(history: np.ndarray, days: np.ndarray) -> np.ndarray:
    own = days[history]
    is_last = own == own[-1]
    return history[is_last]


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
    lengths = np.array(list(map(len, histories)))
    is_used: np.ndarray = (lengths[:, None] > 1) & np.isfinite(days)
    return np.where(is_used, days, alone)
