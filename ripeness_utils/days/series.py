"""Fruit that were photographed day after day: how many days each photo had left."""

import numpy as np
import pandas as pd

from ..data.dataset import Dataset


def days_left(manifest: pd.DataFrame, grades: list[str], grade: str) -> pd.DataFrame:
    """For each dated photo, the days `left` until its fruit was first at `grade` or later.

    They are negative afterwards. Where the series stopped before that, they are not `known`, and
    `left` is the fewest that they could be. Photos that a run leaves out still date their fruit.
    """
    dated = manifest[(manifest["series"] != "") & (manifest["grade"] != "")]
    there = dated["day"].where(dated["grade"].map(grades.index) >= grades.index(grade))
    first = there.groupby(dated["series"]).transform("min")
    after_last = dated.groupby("series")["day"].transform("max") + 1
    return pd.DataFrame({"left": first.fillna(after_last) - dated["day"], "known": first.notna()})


def time_left_bounds(data: Dataset, rows: pd.DataFrame) -> np.ndarray:
    """N × 2 × 2: for ripe and overripe, the least and the most time that a photo can have left.

    It is in units of the mean wait in that storage, so that all storages teach alike.
    """
    bounds = np.tile([-np.inf, np.inf], (len(rows), 2, 1))
    for k, grade in enumerate(data.events.values()):
        days = rows.join(days_left(data.manifest, data.grades, grade))
        waits = days["left"].where(days["left"] > 0).groupby([rows["fruit"], rows["storage"]])
        left = days["left"] / waits.transform("mean")
        late = days["left"].groupby(rows["series"]).transform("max") <= 0  # first seen after it
        bounds[:, k, 0] = left.mask(late).fillna(-np.inf)
        bounds[:, k, 1] = left.where(days["known"].eq(True)).fillna(np.inf)
    return bounds
