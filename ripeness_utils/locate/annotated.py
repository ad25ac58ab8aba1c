"""Pictures whose fruit is outlined, for background removers to learn from and be scored on."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from ..common.cache import digest
from ..data.photos import Crop
from ..data.pixels import decode, numbers, photo_of
from .clutter import Clutter
from .finder import open_frame
from .masks import drawn_mask, free_masks
from .removers import MASK

PLAIN, CLUTTERED = "plain background", "pasted into clutter"


class Annotated(NamedTuple):
    group: str
    frame: Image.Image
    instances: np.ndarray  # MASK × MASK: 1 on the fruit in question, and 2, 3, ... on any others


def training_pictures(clutter: Clutter, split: str, count: int) -> list[Annotated]:
    """Each source of outlines takes its turn, and so do the study's own photos in clutter."""
    sets = [each for name, each in annotated_sets(clutter, split).items() if name != PLAIN]
    return list(islice(filter(None, chain.from_iterable(zip_longest(*sets))), count))


def annotated_sets(clutter: Clutter, split: str) -> dict[str, Iterator[Annotated]]:
    """By name, each in a fixed random order. Masks of the study's own photos are model-labelled."""
    data = clutter.data
    outlined = data.outlined[data.outlined["split"] == split]
    sets = {str(name): _drawn(rows) for name, rows in outlined.groupby("source")}
    if len(own := data.maskable(split).sort_values("checksum")):
        sets |= {PLAIN: _plain(own), CLUTTERED: _cluttered(clutter, own)}
    return sets


def _drawn(rows: pd.DataFrame) -> Iterator[Annotated]:
    """One picture from each photo: its largest fruit, off centre, with room around it."""
    for _, fruit in rows.groupby("checksum"):
        fruit = fruit.sort_values("box", key=lambda boxes: -boxes.map(_area))
        main: Any = next(fruit.itertuples())
        if not main.reason:
            window, instances = _window(main.box), np.zeros((MASK, MASK), np.uint8)
            for number, outline in reversed(list(enumerate(fruit["outline"][:255], start=1))):
                instances[drawn_mask(outline, MASK, window)] = number
            yield Annotated(main.group, open_frame(Crop(main.path, window)), instances)


def _area(box: str) -> float:
    left, top, right, bottom = numbers(box)
    return (right - left) * (bottom - top)


def _window(box: str) -> tuple[float, ...]:
    generator = np.random.default_rng(int(digest(box), 16))
    start, end = np.reshape(numbers(box), (2, 2))
    sides = np.minimum((end - start) * generator.uniform(1.4, 2.2), 1)
    corner = np.clip(start - (sides - end + start) * generator.uniform(0.15, 0.85, 2), 0, 1 - sides)
    return (*corner, *(corner + sides).clip(max=1))


def _plain(rows: pd.DataFrame) -> Iterator[Annotated]:
    masks = free_masks(rows, decode(rows, MASK)[0])
    for row, mask in zip(rows.itertuples(), masks, strict=True):
        yield Annotated(row.group, open_frame(photo_of(row)), mask.astype(np.uint8))


def _cluttered(clutter: Clutter, rows: pd.DataFrame) -> Iterator[Annotated]:
    for k, group in enumerate(rows["group"]):
        row = rows[k : k + 1]
        yield Annotated(group, clutter.frames(row)[0], clutter.masks(row)[0].astype(np.uint8))
