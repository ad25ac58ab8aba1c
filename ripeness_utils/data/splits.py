"""Dealing photos into splits. No training seed is involved, so all runs share the result."""

import pandas as pd

from ..files import digest
from ..sources.base import Source


def draw_splits(rows: pd.DataFrame, source: Source) -> pd.Series:
    """Give each of a source's undecided rows a split, keeping its shares within every grade."""
    units = rows["group" if source.split_by == "fruit" else "name"]
    # A fruit that was photographed as it ripened counts under the first of its grades.
    grade_of_unit = rows["grade"].groupby(units).first()
    shares = {
        source.test_set: source.test_share,
        "val": source.val_share,
        "calibration": source.calibration_share,
    }
    split_of_unit: dict[str, str] = {}
    for _, members in grade_of_unit.groupby(grade_of_unit):
        count = len(members)
        splits: list[str] = []
        for name, share in shares.items():  # one is always left to train on
            splits += [name] * min(int(count * share + 0.5), count - 1 - len(splits))
        splits += ["train"] * (count - len(splits))
        split_of_unit |= dict(zip(sorted(members.index, key=digest), splits, strict=True))
    return units.map(split_of_unit)


def beyond(rows: pd.DataFrame, limit: int) -> pd.Index:
    """The rows past a random `limit` in each split and grade."""
    shuffled = rows.sort_values("name", key=lambda names: names.map(lambda n: digest("thin", n)))
    return shuffled.index[shuffled.groupby(["split", "grade"]).cumcount() >= limit]
