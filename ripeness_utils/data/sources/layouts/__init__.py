"""What a user's folder says of each photo. There is a reader for each layout, and `read_layout`
tries them in turn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ....common.errors import WorkbookError
from ...photos import is_photo
from . import aicup, coco, folders, tables, yolo
from .base import Entry, Folder, Hints, Layout
from .files import open_folder

READERS: tuple[Callable[[Folder], Layout | None], ...] = (
    aicup.read,
    tables.read,
    coco.read,
    yolo.read,
    folders.read,
)


def read_layout(given: Path, results: Path, grades: Sequence[str], hints: Hints) -> Layout:
    """`given` is a folder, a label table or a zip file. The first layout that names a grade wins,
    or else the first that is there at all. A zip file is unpacked among the `results`."""
    folder, tried = open_folder(given, results, grades, hints), []
    for layout in filter(None, (read(folder) for read in READERS)):
        if layout.is_certain or folder.has_grades(layout.entries):
            return _with_unlisted(layout, folder)
        tried.append(layout)
    if not any(entry.label for entry in tried[0].entries):
        lack = (
            f"{given.name} has no labelled photos. Put them in a folder per grade, or add a table "
            "with the columns “file” and “grade”."
        )
        raise WorkbookError("\n  ".join(tried[0].problems) or lack)
    return _with_unlisted(tried[0], folder)


def _with_unlisted(layout: Layout, folder: Folder) -> Layout:
    """So that no photo is dropped without a word."""
    listed = {entry.path for entry in layout.entries}
    unlisted = [Entry(file, "") for file in folder.files if is_photo(file) and file not in listed]
    return replace(layout, entries=[*layout.entries, *unlisted])
