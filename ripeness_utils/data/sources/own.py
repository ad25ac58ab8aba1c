"""A user's own photos on the user's own scale: what `--photos` reads."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from typing import ClassVar, Literal

import pandas as pd

from ...common.errors import Share, WorkbookError
from ...common.words import few
from ..photos import WHOLE, UnreadablePhoto, list_files, upright_size
from .base import (
    FEWEST_GROUPS,
    NEAR_COPY,
    OUTSIDE,
    Likeness,
    Listing,
    Places,
    Source,
    Specimen,
    box_text,
)
from .collected import Collected
from .labels import grade_of, plain
from .layouts import Entry, Layout, read_layout
from .times import bursts, day_number, storage_key

BURST = 10  # seconds; photos of one grade that follow each other faster are taken for one fruit
COLLECTION = "from_the_bench"
NO_LABEL = "it has no label"


class Own(Source):
    """Unlike a public set, it is never gone on without: all that is amiss is refused at once."""

    kind: Literal["own"]
    photos: Path  # a folder or a label table, from the project's folder
    download: None = None
    test_share: Share = 0.15
    likeness: Likeness | None = NEAR_COPY
    regroups: ClassVar[bool] = True

    def layout(self, project: Path, grades: Sequence[str], results: Path) -> Layout:
        given = project / self.photos.expanduser()
        return read_layout(
            given, own_files(given, results), cache(partial(grade_of, grades=grades))
        )

    def collection(self, project: Path) -> Path:
        """Where the bench saves photos: with the others, whatever layout those have."""
        return folder_of(project / self.photos.expanduser()) / COLLECTION

    def read(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        given = places.project / self.photos.expanduser()
        grade = cache(partial(grade_of, grades=grades))
        layout = self.layout(places.project, grades, places.cache.parent)
        root = folder_of(given)
        firsts = bursts(((e.label, e.path) for e in layout.entries if not e.fruit_id), BURST)
        specimens, dated = [], is_dated(layout.entries)
        for entry in layout.entries:
            relative, fruit = entry.path.relative_to(root).as_posix(), entry.kind.lower() or "fruit"
            which = f"{fruit}/{plain(entry.fruit_id)}"
            box = _box(entry)
            first = firsts.get(entry.path, entry.path).relative_to(root).as_posix()
            specimens.append(
                Specimen(
                    path=entry.path,
                    name=relative,
                    fruit=fruit,
                    group=which if entry.fruit_id else first,
                    label=entry.label,
                    grade=grade(entry.label),
                    split=self.test_set if entry.split == "test" else entry.split,
                    reason=_reason(entry.label, box),
                    box=box,
                    day=day_number(entry.day) if dated else math.nan,
                    storage=entry.storage,
                    identified=bool(entry.fruit_id),
                )
            )
        specimens.sort(key=lambda specimen: specimen.name)  # a table's order must not matter
        reading = layout.notices + _reading(layout.entries)
        if problems := layout.problems + _problems(specimens, grades):
            lines = [f"Cannot use {root.name}:", *problems, *(f"({line})" for line in reading)]
            raise WorkbookError("\n  ".join(lines))
        for reason, words in ((NO_LABEL, "no label"), (OUTSIDE, "a box outside the photo")):
            if names := [specimen.name for specimen in specimens if specimen.reason == reason]:
                reading.append(f"left out, with {words}: {few(names)}")
        collected = self._collected(name, grades, places)
        return Listing(specimens + collected.specimens, reading + collected.notices)

    def _collected(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        folder = self.collection(places.project)
        if not folder.is_dir():
            return Listing([])
        listing = Collected(kind="collected", folder=folder).read(name, grades, places)
        specimens = [
            # Not `identified`, since any of them may show a fruit of the other photos again.
            replace(
                s, name=f"{COLLECTION}/{s.name}", group=f"{COLLECTION}/{s.group}", identified=False
            )
            for s in listing.specimens
        ]
        return Listing(specimens, listing.notices)

    def lacks(self, used: pd.DataFrame, grades: Sequence[str]) -> tuple[list[str], list[str]]:
        if self.test_only:
            return [], []
        counts = Counter(zip(used["grade"], used["split"], strict=True))
        faults, notices = [], []
        for grade in grades:
            absent = [name for name in ("train", "val", self.test_set) if not counts[grade, name]]
            if "train" in absent or (absent and (used["grade"] == grade).sum() < FEWEST_GROUPS):
                faults.append(f"too few usable photos of “{grade}”")
            elif absent:
                notices.append(f"No {' or '.join(absent)} photo is {grade}.")
        return faults, notices


def _reason(label: str, box: str) -> str:
    left, top, right, bottom = map(float, box.split() or WHOLE)
    if not label:
        return NO_LABEL
    return OUTSIDE if min(right - left, bottom - top) < 0.01 else ""


def _box(entry: Entry) -> str:
    with suppress(UnreadablePhoto):  # it is named once the photos are decoded
        return box_text(entry.box, upright_size(entry.path)) if entry.box else ""
    return ""


def is_dated(entries: list[Entry]) -> bool:
    return any(entry.day for entry in entries) and not _why_undated(entries)


def _why_undated(entries: list[Entry]) -> str:
    """A table may have a day column for reasons of its own, so none of this is an error."""
    days = {entry.day: day_number(entry.day) for entry in entries if entry.day}
    if odd := [text for text, day in days.items() if math.isnan(day)]:
        return f"a day is a number, or a date such as 2027-01-31, and not {few(odd, 3)}"
    if len({day > 100_000 for day in days.values()}) > 1:
        return "the days are partly numbers and partly dates"
    seen, kept = defaultdict(set), defaultdict(set)
    for entry in entries:
        if entry.fruit_id and entry.day:
            seen[entry.kind, plain(entry.fruit_id)].add(days[entry.day])
            kept[entry.kind, plain(entry.fruit_id)].add(storage_key(entry.storage))
    if moved := [name for (_, name), storages in kept.items() if len(storages) > 1]:
        return f"a fruit needs an id of its own and one storage, and {few(moved, 3)} have several"
    if days and not any(len(each) > 1 for each in seen.values()):
        return "no fruit id has photos from several days"
    return ""


def _reading(entries: list[Entry]) -> list[str]:
    """How names were taken, since a kind of fruit and one physical fruit can look alike."""
    labelled = [entry for entry in entries if entry.label]
    kinds, ids = (sorted(set(map(attrgetter(f), labelled)) - {""}) for f in ("kind", "fruit_id"))
    why = _why_undated(entries)
    loose = sum(not entry.fruit_id for entry in labelled)
    lines = {
        f"taken for kinds of fruit, not for single ones: {few(kinds, 6)}": len(kinds) > 1,
        f"taken for single fruit, each kept in one split: {few(ids, 6)}": ids,
        f"{loose} photos have no fruit id, and are grouped by looks and time": loose,
        f"no days are told, since {why}": why,
    }
    return [line for line, holds in lines.items() if holds]


def folder_of(given: Path) -> Path:
    return given if given.is_dir() else given.parent


def own_files(given: Path, results: Path) -> list[Path]:
    """All but those that the workbook wrote: the bench's, and any output among the photos."""
    if not given.exists():
        raise WorkbookError(f"There is no folder or table called {given}.")
    root = folder_of(given)
    if root.is_relative_to(results):
        raise WorkbookError(f"The results would land among the photos in {root}. Change --out.")
    ours = results.parent if root in results.parent.parents else results
    apart = (ours, root / COLLECTION)
    return [file for file in list_files(root) if not any(map(file.is_relative_to, apart))]


def _problems(specimens: list[Specimen], grades: Sequence[str]) -> list[str]:
    unknown = defaultdict(list)
    for specimen in specimens:
        if specimen.label and not specimen.grade:
            unknown[specimen.label].append(specimen.name)
    problems = [
        f"“{label}” is none of the grades ({', '.join(grades)}): {few(names, 3)}"
        for label, names in unknown.items()
    ]
    needed = 1 if len({specimen.split for specimen in specimens} - {""}) == 2 else FEWEST_GROUPS
    for grade in grades:
        own = [specimen for specimen in specimens if specimen.grade == grade]
        units = {s.group if s.identified else s.name for s in own if not s.split}
        what = "fruit" if any(specimen.identified for specimen in own) else "photos"
        if not own:
            problems.append(f"the grade “{grade}” has no photos")
        elif len(units) < needed:
            problems.append(
                f"the grade “{grade}” has too few {what} to split: {len(units)}, not {needed}"
            )
    return problems
