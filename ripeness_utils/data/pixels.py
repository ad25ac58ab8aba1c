"""The pixel cache: each photo is decoded once, into one uint8 array."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from .. import photos
from ..files import digest, file_digest, staged


def photo_of(row: Any) -> photos.Photo:
    """What a manifest row shows: a file, or a box in one."""
    return photos.Crop(row.path, numbers(row.box)) if row.box else row.path


def numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split()))


def decode(rows: pd.DataFrame, size: int) -> tuple[np.ndarray, list[str]]:
    """N × size × size × 3 bytes, and for each photo why it could not be read ("" if it could)."""
    pixels = np.zeros((len(rows), size, size, 3), np.uint8)

    def read(index: int, row: Any) -> str:
        try:
            pixels[index] = photos.read_pixels(photo_of(row), size)
        except photos.UnreadablePhoto as error:
            return str(error)
        return ""

    # Pillow frees the interpreter while it decodes. More threads would only hold more photos.
    with ThreadPoolExecutor(4) as pool:
        return pixels, list(pool.map(read, range(len(rows)), rows.itertuples()))


def cached_pixels(rows: pd.DataFrame, size: int, cache: Path) -> tuple[np.ndarray, list[str]]:
    key = digest(rows["checksum"].tolist(), size, file_digest(photos.__file__))
    with suppress(OSError, SafetensorError), safe_open(cache, "numpy") as stored:
        if stored.metadata()["key"] == key:
            return stored.get_tensor("pixels"), json.loads(stored.metadata()["faults"])
    pixels, faults = decode(rows, size)
    with staged(cache) as draft:
        save_file({"pixels": pixels}, draft, {"key": key, "faults": json.dumps(faults)})
    return pixels, faults
