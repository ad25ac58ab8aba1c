"""Gathering a study's sources into one manifest."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import WorkbookError
from ..files import digest, file_digest, write_csv
from ..sources.base import Places
from ..sources.download import Unavailable
from ..study import Study
from .pixels import cached_pixels
from .splits import beyond, draw_splits

COLUMNS = [
    "path",
    "source",
    "fruit",
    "grade",
    "group",
    "split",
    "reason",
    "name",
    "label",
    "checksum",
]
QUICK_CUT = "not needed for a quick run"


class TooFewPhotos(WorkbookError):
    pass


@dataclass(frozen=True)
class Dataset:
    grades: list[str]
    manifest: pd.DataFrame  # every photo, used or not
    notices: list[str]  # what is missing or not as the study expects
    pixel_cache: np.ndarray  # row i belongs to the manifest's index i

    @cached_property
    def photos(self) -> pd.DataFrame:
        """The rows in use, with `y`, the grade's place on the scale."""
        used = self.manifest[self.manifest["split"] != "excluded"]
        return used.assign(y=used["grade"].map(self.grades.index))

    def fingerprint(self, rows: pd.DataFrame) -> str:
        """Changes with a photo's content, grade or split, but not when the folders move."""
        return digest(self.grades, rows[["checksum", "grade", "split"]].to_numpy().tolist())

    def split(self, *names: str) -> pd.DataFrame:
        return self.photos[self.photos["split"].isin(names)]

    def held_out(self) -> pd.DataFrame:
        """Validation and test photos: those that every run predicts."""
        return self.photos[self.photos["split"] != "train"]

    def pixels(self, rows: pd.DataFrame) -> np.ndarray:
        return self.pixel_cache[rows.index]

    def write_manifest(self, folder: Path) -> None:
        write_csv(folder / "manifest.csv", self.manifest)


def gather(study: Study, places: Places, *, download: bool = True, quick: bool = False) -> Dataset:
    rows, notices = _list_sources(study, places, download)
    _require(rows["reason"] == "", "no photos", notices)
    _exclude_copies(rows, notices)

    # Candidates come first, so that a row's index is also its place in the pixel cache.
    rows = rows.sort_values("reason", key=lambda why: why != "", kind="stable", ignore_index=True)
    candidates = rows[rows["reason"] == ""]
    pixels, faults = cached_pixels(
        candidates["path"].tolist(),
        candidates["checksum"].tolist(),
        study.recipe.image_size,
        places.cache / "pixels.safetensors",
    )
    for index, fault in enumerate(faults):
        if fault:
            rows.loc[index, "reason"] = f"unreadable: {fault}"
    _notice(rows[rows["reason"].str.startswith("unreadable")], "that cannot be read", notices)

    rows.loc[rows["reason"] != "", "split"] = "excluded"
    for name, undecided in rows[rows["split"] == ""].groupby("source"):
        rows.loc[undecided.index, "split"] = draw_splits(undecided, study.sources[name])
    if quick:
        cut = beyond(rows[rows["reason"] == ""], study.quick.photos)
        rows.loc[cut, ["split", "reason"]] = "excluded", QUICK_CUT

    trained = set(rows.loc[rows["split"] == "train", "grade"])
    _require(len(trained) > 1, "fewer than two grades to train on", notices)
    _require(rows["split"] == "val", "too few photos to set any aside for validation", notices)
    _require(rows["split"].isin(list(study.test_sets)), "no photos to test on", notices)
    notices += [f"No training photo is {grade}." for grade in study.grades if grade not in trained]
    notices += [
        f"The test set “{name}” is absent: it has no photos."
        for name in study.test_sets
        if name not in set(rows["split"])
    ]
    return Dataset(study.grades, rows, notices, pixels)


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
        rows += [
            vars(specimen)
            | {
                "path": str(specimen.path),
                "source": name,
                "group": f"{name}/{specimen.group}",
                "checksum": "" if specimen.reason else file_digest(specimen.path),
            }
            for specimen in listing.specimens
        ]
    return pd.DataFrame(rows, columns=COLUMNS), notices


def _exclude_copies(rows: pd.DataFrame, notices: list[str]) -> None:
    """A file that is there twice could be trained on and then tested on."""
    listed = rows[rows["reason"] == ""]
    repeated = listed[listed["checksum"].duplicated(keep=False)]
    for _, copies in repeated.groupby("checksum"):
        if copies["grade"].nunique() > 1:
            rows.loc[copies.index, "reason"] = "the same photo stands under two grades"
        else:
            rows.loc[copies.index[1:], "reason"] = f"a copy of {copies['name'].iloc[0]}"
    _notice(rows.loc[repeated.index].query("reason != ''"), "found more than once", notices)


def _notice(dropped: pd.DataFrame, why: str, notices: list[str]) -> None:
    for source, names in dropped.groupby("source")["name"]:
        more = f" and {len(names) - 5} more (see manifest.csv)" if len(names) > 5 else ""
        notices.append(f"{source}: left out files {why}: {', '.join(names[:5])}{more}.")


def _require(enough: pd.Series | bool, lack: str, notices: list[str]) -> None:
    if not np.any(enough):
        raise TooFewPhotos("\n  ".join([f"The study has {lack}.", *notices]))
