"""Which photos show one fruit, where their source does not say."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from ..common.cache import digest
from ..common.code import read_code
from ..common.files import write_text
from ..common.threads import chunks
from . import lookalikes
from .pixels import at_size
from .sources.base import FEWEST_GROUPS, Source
from .sources.copies import originals

ALL_BUT_EQUAL = 0.99


def find_groups(
    rows: pd.DataFrame, source: Source, cache: Path, pixels: np.ndarray
) -> tuple[pd.Series, list[str]]:
    """The groups of one source's photos, and a notice if they had to be finer than is safe."""
    if not source.likeness or (source.regroups and rows["identified"].all()):
        return rows["group"], []
    groups = _merge_lookalikes(rows, source.likeness, cache, pixels)
    if not source.regroups or _can_be_split(rows, groups):
        return groups, []
    names = rows["name"].str.replace(r"#\d+$", "", regex=True)  # a box goes with its photo
    firsts = names.groupby(np.array(originals(names.tolist()))).transform("min")
    alone = rows["group"].where(rows["identified"], rows["source"] + "/" + firsts)
    groups, how = (
        _merge_lookalikes(rows.assign(group=alone), ALL_BUT_EQUAL, cache, pixels),
        "near copies",
    )
    if not _can_be_split(rows, groups):
        groups, how = alone, "single photos"
    return groups, [
        f"{rows['source'].iloc[0]}: grouping what looks like one fruit left too few groups to "
        f"split, so finer ones are used ({how}). One fruit may be both trained and tested on, "
        "which flatters the scores. Fruit ids would prevent that."
    ]


def _can_be_split(rows: pd.DataFrame, groups: pd.Series) -> bool:
    """Each grade needs several groups, none with most of its photos, even once those that touch a
    split of the source's own are set aside."""
    pool = rows["split"] == ""
    free = pool & ~groups.isin(groups[~pool])
    sizes = groups[free].groupby(rows["grade"]).value_counts().groupby("grade")
    photos = rows[pool].groupby("grade").size()
    count, largest, kept = (
        s.reindex(photos.index, fill_value=0) for s in (sizes.size(), sizes.max(), sizes.sum())
    )
    return bool(
        (
            (count >= photos.clip(upper=FEWEST_GROUPS))
            & (largest <= (photos + 1) / 2)
            & (kept >= photos / 2)
        ).all()
    )


def _merge_lookalikes(
    rows: pd.DataFrame, likeness: float, cache: Path, pixels: np.ndarray
) -> pd.Series:
    """Groups that hold photos alike become one, under the first of their names."""
    memo = cache / f"{rows['source'].iloc[0]}-groups-{likeness}.json"
    code = read_code(lookalikes.lookalike_groups).key
    key, numbers = digest(rows[["checksum", "group"]].to_numpy().tolist(), likeness, code), None
    with suppress(OSError, ValueError):
        numbers = json.loads(memo.read_bytes()).get(key)
    if numbers is None:
        photos = (
            photo for part in chunks(rows) for photo in at_size(part, lookalikes.SIZE, pixels)
        )
        numbers = lookalikes.lookalike_groups(photos, rows["group"].to_numpy(), likeness)
        write_text(memo, json.dumps({key: numbers}))
    return rows["group"].groupby(np.array(numbers)).transform("first")
