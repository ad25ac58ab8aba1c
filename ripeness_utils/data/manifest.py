"""Gathering a study's sources into one manifest: list, weed out, group by fruit, split."""

import math
from dataclasses import fields

import numpy as np
import pandas as pd

from ..common.cache import digest, file_digest
from ..common.errors import WorkbookError
from ..common.words import few
from ..study import Study
from .dataset import Dataset
from .groups import find_groups
from .others import list_others, list_outlined
from .pixels import cached_pixels
from .saved_splits import BRIDGE, keep_splits
from .sources.base import Places, Source, Specimen
from .sources.download import Unavailable
from .sources.times import storage_key
from .splits import beyond, draw_splits

FIRST_COLUMNS = ["path", "source", "fruit", "grade", "group", "split", "reason"]
LAST_COLUMNS = ["checksum", "lowest", "highest", "ground", "day", "storage", "series"]
COLUMNS = list(
    dict.fromkeys(
        [
            *FIRST_COLUMNS,
            *(f.name for f in fields(Specimen) if f.name not in LAST_COLUMNS),
            *LAST_COLUMNS,
        ]
    )
)
DEALT = ["group", "split", "reason"]
USUAL = "usual"  # the storage of dated fruit that name none
QUICK_CUT = "not needed for a quick run"
NEW = "added since the last finished runs"
LEAK = "it seems to show the same fruit as a test photo"
NEIGHBOUR = "shot just before or after a test photo, so perhaps of the same fruit"
COPY, CONFLICT = "an exact copy of another photo", "the same photo stands under two grades"


class TooFewPhotos(WorkbookError):
    def __init__(self, lack: str, notices: list[str]) -> None:
        super().__init__("\n  ".join([f"The study has {lack}.", *notices]))
        self.lack, self.notices = lack, notices


def gather(
    study: Study,
    places: Places,
    *,
    download: bool = True,
    quick: bool = False,
    known: frozenset[str] | None = None,
) -> Dataset:
    """With `known` checksums, it is the data set as it was before the other photos were added."""
    # The others come first, since a graded source may be a part of their download.
    others, absent = list_others(study, places, download=download, quick=quick)
    rows, notices = _list_sources(study, places, download)
    if _undecided(rows).empty:
        raise TooFewPhotos("no photos to train on (no real source could be had)", notices)

    # Candidates come first, so that a row's index is also its place in the pixel cache.
    rows = rows.sort_values("reason", key=lambda why: why != "", kind="stable", ignore_index=True)
    size = study.recipe.image_size
    pixels, faults = cached_pixels(_usable(rows), size, places.cache / "pixels")
    rows.loc[: len(faults) - 1, "reason"] = [fault and f"unreadable: {fault}" for fault in faults]
    if known:
        rows.loc[_usable(rows[~rows["checksum"].isin(known)]).index, "reason"] = NEW
    _exclude_copies(rows)
    for name, usable in _usable(rows).groupby("source"):
        dealt, regrouped = _deal(usable, study.sources[name], places, pixels)
        rows.loc[usable.index, DEALT] = dealt[DEALT]
        notices += regrouped
    notices += _losses(rows, study)
    for name, source in study.sources.items():
        faults, lacking = source.lacks(_usable(rows[rows["source"] == name]), study.grades)
        if faults:
            raise TooFewPhotos(" and ".join(faults), notices)
        notices += lacking
    if quick:
        rows.loc[beyond(_usable(rows), study.quick.photos), "reason"] = QUICK_CUT
    rows.loc[rows["reason"] != "", "split"] = "excluded"
    notices += _gaps(rows, study, notices)
    if known:
        new_others = ~others["checksum"].isin(known)
        notices.append(_awaiting((rows["reason"] == NEW).sum() + new_others.sum()))
        others = others[~new_others].reset_index(drop=True)
    outlined, undrawn = list_outlined(study, places, download=download)
    dated = (rows.loc[rows["split"] == "train", "series"] != "").any()
    events = study.days.events if study.days and dated else {}
    notices += absent + undrawn
    return Dataset(study.grades, rows, notices, pixels, others, outlined, events)


def _awaiting(count: int) -> str:
    photos = "One new photo awaits" if count == 1 else f"{count} new photos await"
    return f"{photos} training. These are the last finished runs; run the study again for new ones."


def _deal(
    rows: pd.DataFrame, source: Source, places: Places, pixels: np.ndarray
) -> tuple[pd.DataFrame, list[str]]:
    """One source's photos with their groups and splits."""
    named = rows["group"]
    groups, notices = find_groups(rows, source, places.cache, pixels)
    rows, own = rows.assign(group=groups), rows["split"] != ""
    if (folder := source.splits_folder(places.project)) and not own.any():
        return keep_splits(rows, named, source, folder), notices
    if source.split_by == "fruit":  # a source's own test split may share fruit with the rest
        tested = own & (rows["split"] != "val")
        leaks = ~own & groups.isin(groups[own]) | ~tested & groups.isin(groups[tested])
        rows.loc[leaks, "reason"] = LEAK
    pool = _undecided(rows)
    rows.loc[pool.index, "split"] = draw_splits(pool, source, filled=set(rows["split"]))
    rows.loc[source.too_close(rows), "reason"] = NEIGHBOUR
    return rows, notices


def _usable(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["reason"] == ""]


def _undecided(rows: pd.DataFrame) -> pd.DataFrame:
    """The pool that splits are drawn from."""
    return _usable(rows[rows["split"] == ""])


def _list_sources(study: Study, places: Places, download: bool) -> tuple[pd.DataFrame, list[str]]:
    rows, notices = [], []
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
                "storage": "",
                "series": "",
            }
            if specimen.identified and not math.isnan(specimen.day):  # groups may be merged later
                row |= {"series": row["group"], "storage": storage_key(specimen.storage) or USUAL}
            try:
                if not specimen.reason:
                    whole = file_digest(specimen.path)
                    row["checksum"] = digest(whole, specimen.box) if specimen.box else whole
            except OSError as error:
                row["reason"] = f"unreadable: {error.strerror}"
            rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS), notices


def _range(specimen: Specimen, source: Source, grades: list[str]) -> tuple[str, str]:
    """The grades that count as right for a photo. They always include the one it is mapped to."""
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
        ("that look like photos of another split", own & rows["reason"].isin([LEAK, BRIDGE])),
    ):
        for source, names in rows[lost].groupby("source")["name"]:
            notices.append(f"{source}: left out files {why}: {few(names, 5)}.")
    return notices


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
