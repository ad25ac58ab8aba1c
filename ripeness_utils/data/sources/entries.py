"""From a user's layout to specimens: each one's grade, box, physical fruit and day."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from operator import attrgetter
from typing import NamedTuple

from ...common.errors import WorkbookError
from ...common.words import few
from ..photos import WHOLE, UnreadablePhoto, upright_size
from .base import OUTSIDE, Listing, Specimen, box_text
from .copies import originals
from .dates import day_numbers, fault_in
from .labels import grade_of, plain
from .layouts.base import Entry, Layout
from .times import bursts, storage_key

BURST = 10  # seconds; photos of one grade that follow each other faster are taken for one fruit
NO_LABEL = "it has no label"


class Days(NamedTuple):
    numbers: dict[str, float]  # by their text; none if they cannot be used
    why_not: str = ""


def listing_of(
    layout: Layout,
    grades: Sequence[str],
    days: Days,
    more_problems: Callable[[list[Specimen], Sequence[str]], list[str]] = lambda *_: [],
) -> Listing:
    """A specimen for each entry, in their order. All that is amiss is refused at once."""
    entries, grade = layout.entries, cache(partial(grade_of, grades=grades))
    names = [entry.path.relative_to(layout.root).as_posix() for entry in entries]
    boxes_in, so_far, specimens = Counter(names), Counter[str](), []
    for entry, name, group in zip(entries, names, _groups(entries, names), strict=True):
        so_far[name] += 1
        box, fruit = _box(entry), entry.kind.lower() or "fruit"
        specimens.append(
            Specimen(
                path=entry.path,
                name=f"{name}#{so_far[name]}" if boxes_in[name] > 1 else name,
                fruit=fruit,
                group=f"{fruit}/{plain(entry.fruit_id)}" if entry.fruit_id else group,
                label=entry.label,
                grade=grade(entry.label),
                split=entry.split,
                reason=_reason(entry.label, box),
                box=box,
                day=days.numbers.get(entry.day, math.nan),
                storage=entry.storage,
                identified=bool(entry.fruit_id),
            )
        )
    reading = layout.notices + _reading(entries, days.why_not)
    if problems := layout.problems + _unknown(specimens, grades) + more_problems(specimens, grades):
        lines = [f"Cannot use {layout.root.name}:", *problems, *(f"({line})" for line in reading)]
        raise WorkbookError("\n  ".join(lines))
    for reason, words in ((NO_LABEL, "no label"), (OUTSIDE, "a box outside the photo")):
        if lost := [specimen.name for specimen in specimens if specimen.reason == reason]:
            reading.append(f"left out, with {words}: {few(lost)}")
    return Listing(specimens, reading)


def _groups(entries: list[Entry], names: list[str]) -> list[str]:
    """For want of ids: a photo's copies and its burst are one fruit, under their first name."""
    original = dict(zip((entry.path for entry in entries), originals(names), strict=True))
    firsts = bursts({(e.label, e.path) for e in entries if not e.fruit_id}, BURST)
    burst = {original[path]: original[first] for path, first in firsts.items()}
    keys = [burst.get(original[entry.path], original[entry.path]) for entry in entries]
    first_names = dict(sorted(zip(keys, names, strict=True), reverse=True))
    return [first_names[key] for key in keys]


def _reason(label: str, box: str) -> str:
    left, top, right, bottom = map(float, box.split() or WHOLE)
    if not label:
        return NO_LABEL
    return OUTSIDE if min(right - left, bottom - top) < 0.01 else ""


def _box(entry: Entry) -> str:
    with suppress(UnreadablePhoto):  # it is named once the photos are decoded
        return box_text(entry.box, entry.frame or upright_size(entry.path)) if entry.box else ""
    return ""


def days_of(layout: Layout, way: str | None) -> Days:
    """A table may have a day column for reasons of its own, so only doubt is an error."""
    texts = list(dict.fromkeys(entry.day for entry in layout.entries if entry.day))
    seen, kept = defaultdict(set), defaultdict(set)
    for entry in layout.entries:
        if entry.fruit_id and entry.day:
            seen[entry.kind, plain(entry.fruit_id)].add(entry.day)
            kept[entry.kind, plain(entry.fruit_id)].add(storage_key(entry.storage))
    once = Days({}, "no fruit id has photos from several days" if texts else "")
    if not any(len(each) > 1 for each in seen.values()):
        return once
    if moved := [name for (_, name), storages in kept.items() if len(storages) > 1]:
        need = "a fruit needs an id of its own and one storage"
        return Days({}, f"{need}, and {few(moved, 3)} have several")
    days = day_numbers(texts, way)
    if fault := fault_in(days):
        return Days({}, fault)
    return Days(days) if any(len(set(map(days.get, each))) > 1 for each in seen.values()) else once


def _reading(entries: list[Entry], why_undated: str) -> list[str]:
    """How names were taken, since a kind of fruit and one physical fruit can look alike."""
    labelled = [entry for entry in entries if entry.label]
    kinds, ids = (sorted(set(map(attrgetter(f), labelled)) - {""}) for f in ("kind", "fruit_id"))
    loose = len({entry.path for entry in labelled if not entry.fruit_id})
    lines = {
        f"taken for kinds of fruit, not for single ones: {few(kinds, 6)}": len(kinds) > 1,
        f"taken for single fruit, each kept in one split: {few(ids, 6)}": ids,
        f"{loose} photos have no fruit id, and are grouped by looks, names and time": loose,
        f"no days are told, since {why_undated}": why_undated,
    }
    return [line for line, holds in lines.items() if holds]


def _unknown(specimens: list[Specimen], grades: Sequence[str]) -> list[str]:
    unknown = defaultdict(list)
    for specimen in sorted(specimens, key=attrgetter("name")):
        if specimen.label and not specimen.grade:
            unknown[specimen.label].append(specimen.name)
    return [
        f"“{label}” is none of the grades ({', '.join(grades)}): {few(names, 3)}"
        for label, names in unknown.items()
    ]
