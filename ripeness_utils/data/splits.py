"""Dealing photos into splits. No training seed is involved, so all runs share the result."""

from collections import Counter
from collections.abc import Collection

import pandas as pd

from ..common.cache import digest
from .sources.base import Source


def draw_splits(
    rows: pd.DataFrame,
    source: Source,
    settled: pd.Series | None = None,
    filled: Collection[str] = (),
) -> pd.Series:
    """Give each of a source's undecided rows a split, keeping its shares within every grade.

    Some rows may be `settled` from before. No row goes to a split that the source has `filled`.
    """
    units = rows["group" if source.split_by == "fruit" else "name"]
    # A fruit that was photographed as it ripened counts under the first of its grades.
    # Each storage of ten fruit or more gets its shares too.
    storage = rows.reindex(columns=["storage"], fill_value="")["storage"]
    storage = storage.where(units.groupby(storage).transform("nunique") >= 10, "")
    grade_of_unit = (rows["grade"] + storage).groupby(units).first()
    shares = {
        source.test_set: source.test_share,
        "val": source.val_share,
        "calibration": source.calibration_share,
    }
    split_of_unit = {} if settled is None else settled.groupby(units).first().to_dict()
    for _, members in grade_of_unit.groupby(grade_of_unit):
        old = Counter(split_of_unit[unit] for unit in members.index if unit in split_of_unit)
        new = sorted(set(members.index) - split_of_unit.keys(), key=digest)
        room = len(new) - (not old["train"])  # one is always left to train on
        splits: list[str] = []
        for name, share in shares.items():
            wanted = int(len(members) * share + 0.5) - old[name]
            if name not in filled:
                splits += [name] * min(wanted, room - len(splits))
        splits += ["train"] * (len(new) - len(splits))
        split_of_unit |= dict(zip(new, splits, strict=True))
    return units.map(split_of_unit)


def beyond(rows: pd.DataFrame, limit: int) -> pd.Index:
    """The rows past a random `limit` in each split and grade."""
    shuffled = rows.sort_values("name", key=lambda names: names.map(lambda n: digest("thin", n)))
    return shuffled.index[shuffled.groupby(["split", "grade"]).cumcount() >= limit]
