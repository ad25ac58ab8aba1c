"""YOLO's layout: a text file of boxes for each photo, and a list of the classes' names."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

from ....common.errors import WorkbookError
from ....common.words import few
from ...photos import is_photo
from .base import Entry, Folder, Layout

CLASSES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")


def read(folder: Folder) -> Layout | None:
    files, lists = set(folder.files), dict(_class_lists(folder))
    boxed = {f: boxes for f in folder.files if is_photo(f) and (boxes := label_file(f, files))}
    entries, faults = [], []
    for photo, file in boxed.items():
        # Each batch may have a list of its own, in another order.
        classes = next((lists[place] for place in file.parents if place in lists), None)
        classes = classes or next(iter(lists.values()), None)
        try:
            for number, box in boxes_in(file):
                label = classes[number] if classes else str(number)
                entries.append(Entry(photo, label, "", "", folder.split_of(photo), box, (1, 1)))
        except (ValueError, KeyError):
            faults.append(file.name)
    if not (boxed and (entries or lists)):  # such as a caption beside each photo
        return None
    problem = f"these have a line that is no box of a known class: {few(faults)}"
    notice = "read as YOLO's boxes" + ("" if lists else ", with numbers for classes")
    is_certain = bool(faults and lists)
    return Layout(
        folder.root, entries, [problem] if faults else [], [notice], is_certain=is_certain
    )


def label_file(photo: Path, files: set[Path]) -> Path | None:
    """Under `labels/` where the photo is under `images/`, or beside it."""
    beside = photo.with_suffix(".txt")
    places = [
        Path(f"{before}/{labels}/{after}")
        for images, labels in (("images", "labels"), ("Images", "Labels"))
        for before, _, after in [beside.as_posix().rpartition(f"/{images}/")]
    ]
    return next(filter(files.__contains__, [*places, beside]), None)


def boxes_in(file: Path) -> Iterator[tuple[int, tuple[float, ...]]]:
    """Each line's class, and x, y, width and height. A line gives a box's centre, or a polygon."""
    for line in filter(str.strip, file.read_text("utf-8-sig", "replace").splitlines()):
        number, *values = map(float, line.split())
        if not all(-0.5 < value < 1.5 for value in values):  # pixels, or a pose's key points
            raise ValueError(line)
        if len(values) in (4, 5):  # a detector's own output adds its confidence
            x, y, width, height = values[:4]
            yield int(number), (x - width / 2, y - height / 2, width, height)
        else:
            points = np.reshape(values, (-1, 2))
            yield int(number), (*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist())


def _class_lists(folder: Folder) -> Iterator[tuple[Path, dict[int, str]]]:
    """Each with the folder that it lies in."""
    for file in folder.files:
        try:
            if file.name in CLASSES:
                lines = file.read_text("utf-8-sig").splitlines()
                yield file.parent, dict(enumerate(map(str.strip, lines)))
            elif file.suffix in (".yaml", ".yml"):
                content = yaml.load(file.read_bytes(), yaml.BaseLoader)  # all stays text
                if names := isinstance(content, dict) and content.get("names"):
                    pairs = names.items() if isinstance(names, dict) else enumerate(names)
                    yield file.parent, {int(k): str(name) for k, name in pairs}
        except (ValueError, yaml.YAMLError) as error:
            raise WorkbookError(f"Cannot read the classes in {file.name}: {error}") from None
