"""Gathering a study's sources into one manifest: list, weed out, group by fruit, split."""

import json
from contextlib import suppress
from dataclasses import fields
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import WorkbookError
from ..files import digest, file_digest, write_text
from ..sources.base import Places, Source, Specimen
from ..sources.download import Unavailable
from ..study import Study
from .dataset import Dataset
from .others import list_others
from .pixels import cached_pixels, decode
from .splits import beyond, draw_splits

FIRST_COLUMNS = ["path", "source", "fruit", "grade", "group", "split", "reason"]
LAST_COLUMNS = ["checksum", "lowest", "highest", "ground"]
COLUMNS = list(dict.fromkeys([*FIRST_COLUMNS, *(f.name for f in fields(Specimen)), *LAST_COLUMNS]))
QUICK_CUT = "not needed for a quick run"
LEAK = "it seems to show the same fruit as a test photo"
COPY, CONFLICT = "an exact copy of another photo", "the same photo stands under two grades"


class TooFewPhotos(WorkbookError):
    def __init__(self, lack: str, notices: list[str]) -> None:
        super().__init__("\n  ".join([f"The study has {lack}.", *notices]))
        self.lack, self.notices = lack, notices


def gather(study: Study, places: Places, *, download: bool = True, quick: bool = False) -> Dataset:
    rows, notices = _list_sources(study, places, download)
    if _undecided(rows).empty:
        raise TooFewPhotos("no photos to train on (no real source could be had)", notices)

    # Candidates come first, so that a row's index is also its place in the pixel cache.
    rows = rows.sort_values("reason", key=lambda why: why != "", kind="stable", ignore_index=True)
    size = study.recipe.image_size
    pixels, faults = cached_pixels(_usable(rows), size, places.cache / "pixels.safetensors")
    rows.loc[: len(faults) - 1, "reason"] = [fault and f"unreadable: {fault}" for fault in faults]
    _exclude_copies(rows)
    notices += _losses(rows, study)

    for name, usable in _usable(rows).groupby("source"):
        source = study.sources[name]
        if source.likeness:
            memo = places.cache / f"{name}-groups.json"
            rows.loc[usable.index, "group"] = _merge_lookalikes(usable, source.likeness, memo)
        if source.split_by == "fruit":  # a source's own test split may share fruit with the rest
            tested = rows.loc[usable.index].query("split != ''")["group"]
            rows.loc[_undecided(rows[rows["group"].isin(tested)]).index, "reason"] = LEAK
        undecided = _undecided(rows.loc[usable.index])
        rows.loc[undecided.index, "split"] = draw_splits(undecided, source)
    if quick:
        rows.loc[beyond(_usable(rows), study.quick.photos), "reason"] = QUICK_CUT
    rows.loc[rows["reason"] != "", "split"] = "excluded"
    notices += _gaps(rows, study, notices)
    others, lacking = list_others(study, places, download=download, quick=quick)
    return Dataset(study.grades, rows, notices + lacking, pixels, others)


def _usable(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["reason"] == ""]


def _undecided(rows: pd.DataFrame) -> pd.DataFrame:
    """The pool that splits are drawn from."""
    return _usable(rows[rows["split"] == ""])


def _list_sources(study: Study, places: Places, download: bool) -> tuple[pd.DataFrame, list[str]]:
    rows, notices, content = [], [], cache(file_digest)
    for name, source in study.sources.items():
        try:
            if download:
                source.fetch(places.downloads / name)
            listing = source.read(name, study.grades, places)
        except Unavailable as error:
            notices.append(f"{name} is absent: {error}.")
            continue
        notices += [f"{name}: {notice}." for notice in listing.notices]
        for specimen in listing.specimens:
            lowest, highest = _range(specimen, source, study.grades)
            row = vars(specimen) | {
                "path": str(specimen.path),
                "source": name,
                "group": f"{name}/{specimen.group}",
                "split": source.test_set if source.test_only else specimen.split,
                "checksum": "",
                "lowest": lowest,
                "highest": highest,
                "ground": source.ground or "",
            }
            try:
                if not specimen.reason:
                    whole = content(specimen.path)
                    row["checksum"] = digest(whole, specimen.box) if specimen.box else whole
            except OSError as error:
                row["reason"] = f"unreadable: {error.strerror}"
            rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS), notices


def _range(specimen: Specimen, source: Source, grades: list[str]) -> tuple[str, str]:
    """The grades that training accepts for a photo. They always include the one it is scored on."""
    if not specimen.grade:
        return "", ""
    ends = sorted([specimen.grade, *source.ranges.get(specimen.label, ())], key=grades.index)
    return ends[0], ends[-1]


def _exclude_copies(rows: pd.DataFrame) -> None:
    """A file that is there twice could be trained on and then tested on."""
    usable = _usable(rows)
    rows.loc[usable.index[usable["checksum"].duplicated()], "reason"] = COPY
    grades = usable.groupby("checksum")["grade"].transform("nunique")
    rows.loc[usable.index[grades > 1], "reason"] = CONFLICT


def _losses(rows: pd.DataFrame, study: Study) -> list[str]:
    """What the user can put right. A public set's own copies are only listed in notebook 01."""
    own = rows["source"].map(lambda name: study.sources[name].download is None)
    notices = []
    for why, lost in (
        ("that cannot be read", rows["reason"].str.startswith("unreadable")),
        ("found more than once", own & rows["reason"].isin([COPY, CONFLICT])),
    ):
        for source, names in rows[lost].groupby("source")["name"]:
            more = f" and {len(names) - 5} more (see manifest.csv)" if len(names) > 5 else ""
            notices.append(f"{source}: left out files {why}: {', '.join(names[:5])}{more}.")
    return notices


def _merge_lookalikes(rows: pd.DataFrame, likeness: float, memo: Path) -> pd.Series:
    """Groups that hold photos alike become one, under the first of their names."""
    code = file_digest(Path(__file__).with_name("lookalikes.py"))
    key, numbers = digest(rows[["checksum", "group"]].to_numpy().tolist(), likeness, code), None
    with suppress(OSError, ValueError):
        numbers = json.loads(memo.read_bytes()).get(key)
    if numbers is None:
        from . import lookalikes  # a second to import, and seldom needed

        pixels, _ = decode(rows, lookalikes.SIZE)
        numbers = lookalikes.lookalike_groups(pixels, rows["group"].to_numpy(), likeness)
        write_text(memo, json.dumps({key: numbers}))
    return rows["group"].groupby(np.array(numbers)).transform("first")


def _gaps(rows: pd.DataFrame, study: Study, notices: list[str]) -> list[str]:
    """Name the grades and test sets that have no photos, or refuse if too little is left."""
    trained, splits = set(rows.loc[rows["split"] == "train", "grade"]), set(rows["split"])
    if len(trained) < 2:
        raise TooFewPhotos("fewer than two grades to train on", notices)
    if "val" not in splits:
        raise TooFewPhotos("too few photos to set any aside for validation", notices)
    if not splits & set(study.test_sets):
        raise TooFewPhotos("no photos to test on", notices)
    fruits = rows.loc[rows["split"] == "train", "fruit"].value_counts()
    return [
        *(f"No training photo is {grade}." for grade in study.grades if grade not in trained),
        *(
            f"“{fruit}” counts as a kind of fruit, but has few photos. Is its folder misnamed?"
            for fruit in fruits.index[fruits < fruits.max() / 50]
        ),
        *(
            f"The test set “{name}” is absent: it has no photos."
            for name in study.test_sets
            if name not in splits
        ),
    ]
