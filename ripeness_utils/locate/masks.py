"""Masks that come free: from a source's polygons, or from a white or plain background."""

from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from scipy import ndimage

from ..data.photos import WHOLE
from ..data.pixels import numbers


def free_masks(rows: pd.DataFrame, pixels: np.ndarray) -> np.ndarray:
    """N × H × W: true on the fruit, and false all over where the source gives nothing away."""
    masks = np.zeros(pixels.shape[:3], bool)
    for index, row in enumerate(rows.itertuples()):
        masks[index] = _mask(row, pixels[index])
    return masks


def drawn_mask(outline: str, size: int, box: tuple[float, ...] = WHOLE) -> np.ndarray:
    """The polygons as they lie in a `box` of their photo, squeezed to size × size."""
    canvas, (start, end) = Image.new("1", (size, size)), np.reshape(box, (2, 2))
    for polygon in filter(None, outline.split("|")):
        points = (np.reshape(numbers(polygon), (-1, 2)) - start) / (end - start) * size - 0.5
        ImageDraw.Draw(canvas).polygon(points.ravel().tolist(), fill=1)
    return np.array(canvas)


def _mask(row: Any, photo: np.ndarray) -> np.ndarray:
    if row.outline:
        return drawn_mask(row.outline, len(photo), numbers(row.box) or WHOLE)
    if not row.ground:
        return np.zeros(photo.shape[:2], bool)
    apart = photo.min(axis=2) < 225 if row.ground == "white" else _unlike_the_rim(photo)
    regions, count = ndimage.label(ndimage.binary_opening(apart, iterations=len(photo) // 100 + 1))
    if not count:
        return np.zeros_like(apart)
    largest = regions == 1 + np.bincount(regions.ravel())[1:].argmax()
    # The outermost pixels are half background, and would give a pasted fruit a halo.
    return ndimage.binary_erosion(ndimage.binary_fill_holes(largest), border_value=1)


def _unlike_the_rim(photo: np.ndarray) -> np.ndarray:
    """By colour, or by being far darker than a shadow, which stays part of the background."""
    light = photo.sum(axis=2, dtype=np.float32)
    colour = photo / (light[..., None] + 60)
    colour -= colour.mean(axis=2, keepdims=True)
    distance = np.linalg.norm(colour - _rim(colour), axis=2)
    coloured = distance > 0.36 * np.quantile(distance, 0.995)
    near = ndimage.maximum_filter(coloured, len(photo) // 12)
    return ndimage.grey_closing(coloured | near & (light < 0.4 * _rim(light)), len(photo) // 32)


def _rim(values: np.ndarray) -> np.ndarray:
    return np.median(np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]]), axis=0)
