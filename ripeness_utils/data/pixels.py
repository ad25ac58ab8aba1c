"""The pixel cache: each photo is decoded once, into one uint8 array."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from .. import photos
from ..files import digest, file_digest, staged


def cached_pixels(
    paths: list[str], checksums: list[str], size: int, cache: Path
) -> tuple[np.ndarray, list[str]]:
    """N × size × size × 3 bytes, and for each photo why it could not be read ("" if it could)."""
    key = digest(checksums, size, file_digest(photos.__file__))
    with suppress(OSError, SafetensorError), safe_open(cache, "numpy") as stored:
        if stored.metadata()["key"] == key:
            return stored.get_tensor("pixels"), json.loads(stored.metadata()["faults"])

    pixels = np.zeros((len(paths), size, size, 3), np.uint8)

    def decode(index: int) -> str:
        try:
            pixels[index] = photos.read_pixels(paths[index], size)
        except photos.UnreadablePhoto as error:
            return str(error)
        return ""

    # Pillow frees the interpreter while it decodes. More threads would only hold more photos.
    with ThreadPoolExecutor(4) as pool:
        faults = list(pool.map(decode, range(len(paths))))
    with staged(cache) as draft:
        save_file({"pixels": pixels}, draft, {"key": key, "faults": json.dumps(faults)})
    return pixels, faults
