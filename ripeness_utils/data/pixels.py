"""The pixel cache: each photo is decoded once, into one uint8 array."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..common.cache import digest
from ..common.code import read_code
from ..common.files import locked, write_array, write_text
from ..common.threads import chunks, in_threads
from . import photos


def photo_of(row: Any) -> photos.Photo:
    """What a manifest row shows: a file, or a box in one."""
    return photos.Crop(row.path, numbers(row.box)) if row.box else row.path


def numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split()))


def decode(rows: pd.DataFrame, size: int) -> tuple[np.ndarray, list[str]]:
    """N × size × size × 3 bytes, and for each photo why it could not be read ("" if it could)."""
    pixels = np.zeros((len(rows), size, size, 3), np.uint8)

    def read(numbered: tuple[int, Any]) -> str:
        try:
            pixels[numbered[0]] = photos.read_pixels(photo_of(numbered[1]), size)
        except photos.UnreadablePhoto as error:
            return str(error)
        return ""

    return pixels, list(in_threads(read, enumerate(rows.itertuples())))


def at_size(rows: pd.DataFrame, size: int, cache: np.ndarray) -> np.ndarray:
    """From the pixel cache if it has that size, and else from the files."""
    return np.asarray(cache[rows.index]) if size == cache.shape[1] else decode(rows, size)[0]


def cached_pixels(rows: pd.DataFrame, size: int, stem: Path) -> tuple[np.ndarray, list[str]]:
    """As `decode`, but mapped from a file, so that the photos need not fit in memory."""
    key = digest(rows["checksum"].tolist(), size, read_code(decode).key)
    array, record = (stem.with_name(f"{stem.name}-{key}.{kind}") for kind in ("npy", "json"))
    faults: list[str] = []

    def decoded() -> Iterator[np.ndarray]:
        for part in chunks(rows):
            pixels, failures = decode(part, size)
            faults.extend(failures)
            yield pixels

    with locked(stem.with_name(f".{stem.name}.lock"), "decoding photos"):
        with suppress(OSError, ValueError, EOFError):
            return np.load(array, mmap_mode="r"), json.loads(record.read_bytes())
        for outdated in stem.parent.glob(f"{stem.name}[-.]*"):
            with suppress(PermissionError):  # Windows keeps a file that is mapped
                outdated.unlink()
        write_array(array, decoded(), len(rows))
        write_text(record, json.dumps(faults))
        return np.load(array, mmap_mode="r"), faults
