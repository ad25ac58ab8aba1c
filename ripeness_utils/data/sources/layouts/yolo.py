"""YOLO's layout: a text file of boxes for each photo, and a list of the classes' names."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

from ....common.errors import WorkbookError
from ....common.words import few
from ...photos import is_photo
from .base import Entry, Folder, Layout

CLASSES = ("classes.txt", "obj.names", "classes.names")


def read(folder: Folder) -> Layout | None:
    files = set(folder.files)
    boxed = {f: boxes for f in folder.files if is_photo(f) and (boxes := label_file(f, files))}
    if not boxed:
        return None
    listing, classes = _classes(folder)
    entries, faults = [], []
    for photo, file in boxed.items():
        try:
            entries += [
                Entry(
                    photo,
                    classes[k] if classes else str(k),
                    "",
                    "",
                    folder.split_of(photo),
                    box,
                    (1, 1),
                )
                for k, box in boxes_in(file)
            ]
        except (ValueError, KeyError):
            faults.append(file.name)
    if not (entries or listing):  # such as a caption beside each photo
        return None
    problems = (
        [f"these have a line that is no box of a known class: {few(faults)}"] if faults else []
    )
    named = f"the classes in {listing.name}" if listing else "numbers for classes"
    return Layout(
        folder.root,
        entries,
        problems,
        [f"read as YOLO's boxes, with {named}"],
        is_certain=bool(faults and listing),
    )


def label_file(photo: Path, files: set[Path]) -> Path | None:
    """Under `labels/` where the photo is under `images/`, or beside it."""
    before, _, after = photo.with_suffix(".txt").as_posix().rpartition("/images/")
    return next(
        filter(files.__contains__, [Path(f"{before}/labels/{after}"), photo.with_suffix(".txt")]),
        None,
    )


def boxes_in(file: Path) -> Iterator[tuple[int, tuple[float, ...]]]:
    """Each line's class, and x, y, width and height. A line gives a box's centre, or a polygon."""
    for line in filter(str.strip, file.read_text("utf-8-sig", "replace").splitlines()):
        number, *values = map(float, line.split())
        if len(values) in (4, 5):  # a detector's own output adds its confidence
            x, y, width, height = values[:4]
            yield int(number), (x - width / 2, y - height / 2, width, height)
        else:
            points = np.reshape(values, (-1, 2))
            yield int(number), (*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist())


def _classes(folder: Folder) -> tuple[Path | None, dict[int, str]]:
    for file in sorted(folder.files, key=lambda each: len(each.parts)):
        try:
            if file.name in CLASSES:
                return file, dict(
                    enumerate(map(str.strip, file.read_text("utf-8-sig").splitlines()))
                )
            if file.suffix in (".yaml", ".yml"):
                content = yaml.load(file.read_bytes(), yaml.BaseLoader)  # all stays text
                if names := isinstance(content, dict) and content.get("names"):
                    pairs = names.items() if isinstance(names, dict) else enumerate(names)
                    return file, {int(k): str(name) for k, name in pairs}
        except (ValueError, yaml.YAMLError) as error:
            raise WorkbookError(f"Cannot read the classes in {file.name}: {error}") from None
    return None, {}
