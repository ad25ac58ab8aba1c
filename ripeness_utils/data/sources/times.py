"""When photos were taken. Those that follow each other closely are likely to show one fruit."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from PIL import ExifTags, Image

_TIME = re.compile(r"(20\d\d)\D?(\d\d)\D?(\d\d)\D{0,4}(\d\d)\D?(\d\d)\D?(\d\d)")


def bursts(labelled: Iterable[tuple[str, Path]], seconds: float) -> dict[Path, Path]:
    """From each photo that comes within `seconds` of one with its label, to their burst's first."""
    experiments = sorted((label, time, path) for label, path in labelled if (time := taken(path)))
    firsts: dict[Path, Path] = {}
    for (last_label, last_time, last), (label, time, path) in pairwise(experiments):
        if label == last_label and (time - last_time).total_seconds() <= seconds:
            firsts[path] = firsts.get(last, last)
    return firsts


def day_number(text: str) -> float:
    """Of `3`, `2,5`, `Day 3` or `2027-01-04`, else NaN. A date such as 3/4/27 has two readings."""
    if number := re.fullmatch(r"(?:d|day)?\s*(-?\d{1,5}(?:[.,]\d+)?)\s*(?:d|days?)?", text.lower()):
        return float(number[1].replace(",", "."))
    with suppress(ValueError):
        text = re.sub(r"^(\d\d)\.(\d\d)\.(\d{4})", r"\3-\2-\1", text)  # dots put the day first
        return datetime.fromisoformat(text.replace("/", "-")).toordinal()
    return math.nan


def storage_key(text: str) -> str:
    """`10`, `10.0` and `10 °C` are one storage, and so are `Fridge` and `fridge`."""
    text = text.strip().casefold()
    number = re.fullmatch(r"(-?\d+(?:[.,]\d+)?)\s*[°º]?\s*c?", text)
    return f"{float(number[1].replace(',', '.')):g}" if number else text


def storage_name(storage: str) -> str:
    """A key as a label."""
    return f"{storage}\u00a0°C" if storage.lstrip("-").replace(".", "").isdigit() else storage


def taken(photo: Path) -> datetime | None:
    """By its name, such as IMG_20270104_113000, or else by the camera's own record."""
    with suppress(Exception):  # a photo that cannot be read is named later
        if not (found := _TIME.search(photo.stem)):
            with Image.open(photo) as image:
                record = Image.Image.getexif(image).get_ifd(ExifTags.IFD.Exif)  # decodes nothing
            found = _TIME.search(record[ExifTags.Base.DateTimeOriginal])
        return (
            datetime.fromisoformat("{}-{}-{} {}:{}:{}".format(*found.groups())) if found else None
        )
    return None
