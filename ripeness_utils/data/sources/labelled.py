"""Public sets with labels of their own: in folder names, in file names, or in YOLO's files."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, Literal

import pandas as pd
from pydantic import Field, PositiveInt, field_validator

from ...common.cache import digest
from ..photos import is_photo, list_files
from .base import NEAR_COPY, UNMAPPED, Likeness, Listing, Places, Source, Specimen, stem_in
from .download import Unavailable
from .layouts import yolo
from .times import bursts, day_number, taken


class Labelled(Source):
    fruit: str
    labels: dict[str, str]  # the source's own label → grade

    def grades_used(self) -> list[str]:
        return list(self.labels.values())

    def _specimen(self, path: Path, name: str, group: str, label: str, **more: Any) -> Specimen:
        grade = self.labels.get(label, "")
        details: dict[str, Any] = {"reason": "" if grade else UNMAPPED} | more
        return Specimen(path, name, self.fruit, group, label, grade, **details)

    def _listing(self, specimens: list[Specimen]) -> Listing:
        if not specimens:
            raise Unavailable("the data folder holds none of its photos")
        found = {specimen.label for specimen in specimens}
        missing = [label for label in self.labels if label not in found]
        return Listing.lacking(specimens, missing)


class Folders(Labelled):
    """A photo's label is its folder's name. Any split above that is ignored: such splits leak."""

    kind: Literal["folders"]
    likeness: Likeness | None = NEAR_COPY
    run_length: PositiveInt = 1  # so many numbers in a row, in the file names, form a group
    every: PositiveInt = 1  # take one photo in so many, at random
    only_labelled: bool = False  # other folders are not even listed as left out
    relabelled: dict[str, list[str]] = Field(default_factory=dict)  # label → stems of file names
    originals: dict[str, tuple[int, int]] = Field(default_factory=dict)  # label → first, last
    burst: PositiveInt | None = None  # seconds; photos that follow each other faster form a group
    pause: PositiveInt | None = None  # seconds; bursts this close to a test photo are left out
    same_fruit: list[str] = Field(default_factory=list)  # each: endings of names, joined by spaces

    def read(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        root, specimens = self._own_folder(places.downloads / name), []
        files = [f for f in list_files(root) if f.parent.name in self.labels or is_photo(f)]
        files = list(filter(self.uses if self.only_labelled else self._is_taken, files))
        firsts = bursts(((f.parent.name, f) for f in files), self.burst) if self.burst else {}
        for path in files:
            label = self._label(path)
            stem, group = (stem_in(root, file) for file in (path, firsts.get(path, path)))
            if self.run_length > 1:
                group = f"{label} run {_number(path) // self.run_length + 1}"
            more = {} if self._is_original(path) else {"reason": "an altered copy, by its number"}
            specimens.append(self._specimen(path, stem, group, label, **more))
        return self._listing(self._joined(specimens))

    def uses(self, file: PurePath) -> bool:
        return self._label(file) in self.labels and self._is_original(file) and self._is_taken(file)

    def fetch(self, folder: Path) -> None:
        super().fetch(self._own_folder(folder))

    def _own_folder(self, whole: Path) -> Path:
        """A part of the set must not pass for all of it in another study."""
        is_part = self.download and self.every > 1 and not whole.exists()
        return whole.with_name(f"{whole.name}-1-in-{self.every}") if is_part else whole

    def _label(self, file: PurePath) -> str:
        own = (label for label, stems in self.relabelled.items() if file.stem in stems)
        return next(own, file.parent.name)

    def _is_taken(self, file: PurePath) -> bool:
        return self.every == 1 or int(digest(file.parent.name, file.stem), 16) % self.every == 0

    def _is_original(self, file: PurePath) -> bool:
        first, last = self.originals.get(file.parent.name, (0, math.inf))
        return first <= _number(file) <= last

    def too_close(self, rows: pd.DataFrame) -> list[int]:
        """A longer `burst` would chain most photos together. This costs only training ones."""
        if not (self.pause and self.burst):
            return []
        shots = rows.assign(time=pd.to_datetime(rows["path"].map(Path).map(taken)))
        shots = shots.dropna(subset="time").sort_values("time")
        gaps, tested = shots["time"].diff().dt.total_seconds(), shots["split"] == self.test_set
        burst = (gaps > self.burst).cumsum()
        follows = (gaps <= self.pause) & tested.shift(1, fill_value=False)
        leads = (gaps.shift(-1) <= self.pause) & tested.shift(-1, fill_value=False)
        return list(shots.index[burst.isin(burst[follows | leads]) & (shots["split"] == "train")])

    def _joined(self, specimens: list[Specimen]) -> list[Specimen]:
        for endings in map(str.split, self.same_fruit):
            groups = {s.group for s in specimens if s.name.endswith(tuple(endings))}
            specimens = [
                replace(s, group=min(groups)) if s.group in groups else s for s in specimens
            ]
        return specimens


class Named(Labelled):
    """A file's name says which physical fruit it shows, and its label."""

    kind: Literal["named"]
    pattern: re.Pattern[str]  # its first group is the fruit, and the others make up the label
    day: re.Pattern[str] | None = None  # its group is the day's number, or a date
    storage: re.Pattern[str] | None = None  # its group is a key of `storages`
    storages: dict[str, str] = Field(default_factory=dict)  # to the names that users give

    @field_validator("pattern")
    @classmethod
    def _has_groups(cls, pattern: re.Pattern[str]) -> re.Pattern[str]:
        if pattern.groups < 2:
            raise ValueError("it needs a (group) for the fruit, and then one for the label")
        return pattern

    def read(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        root, specimens = places.downloads / name, []
        for path in list_files(root):
            if is_photo(path):
                stem = stem_in(root, path)
                match = self.pattern.fullmatch(path.stem)
                group, *label = match.groups("") if match else [stem]
                day, storage = (_found(part, path.stem) for part in (self.day, self.storage))
                more = {"day": day_number(day), "storage": self.storages.get(storage, storage)}
                specimens.append(
                    self._specimen(
                        path, stem, group, " ".join(label), identified=bool(match), **more
                    )
                )
        return self._listing(specimens)


class Yolo(Labelled):
    """One fruit a photo. Its label is the class's number in the photo's file under `labels/`."""

    kind: Literal["yolo"]
    likeness: Likeness | None = NEAR_COPY

    def read(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        root, specimens = places.downloads / name, []
        files = set(listed := list_files(root))
        for path in filter(is_photo, listed):
            file, stem = yolo.label_file(path, files), stem_in(root, path)
            try:
                classes = sorted({str(number) for number, _ in yolo.boxes_in(file)}) if file else []
            except ValueError:  # then it is left out
                classes = []
            specimens.append(self._specimen(path, stem, stem, " ".join(classes)))
        return self._listing(specimens)


def _number(file: PurePath) -> int:
    """The last one in its name."""
    return int([0, *re.findall(r"\d+", file.stem)][-1])


def _found(pattern: re.Pattern[str] | None, name: str) -> str:
    match = pattern and pattern.search(name)
    return match[min(1, match.re.groups)] or "" if match else ""
