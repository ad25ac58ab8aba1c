"""Background removers. Each takes frames and gives masks, and the rest is the same for all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from ..common.threads import chunks
from ..data.photos import WHOLE, squeezed
from ..recipe import Cut
from .finder import Found, surely_fruit
from .search import search

MASK = 128  # pixels a side, over the whole frame
REMOVER_TITLES = {
    "none": "None",
    "canny": "Canny edges",
    "mask_rcnn": "Mask R-CNN",
    "fast": "Fast locator",
}


@dataclass(frozen=True)
class Remover:
    """A `Finder` that cuts the fruit out by its mask."""

    method: str  # one of REMOVER_TITLES
    network: Any = None  # a Predictor, for the methods that need training
    cut: Cut = "box"

    def find(self, frames: Sequence[Image.Image], size: int) -> Found:
        masks = self.masks(frames)
        crops = [cut_out(*pair, size, self.cut) for pair in zip(frames, masks, strict=True)]
        return surely_fruit([box_of(mask) for mask in masks], crops)

    def masks(self, frames: Sequence[Image.Image]) -> np.ndarray:
        """N × MASK × MASK, true on the fruit. Where none is found, nothing is removed."""
        match self.method:
            case "canny":
                masks = np.array([_within_edges(squeezed(frame, MASK)) for frame in frames])
            case "mask_rcnn":
                pixels = np.stack([squeezed(frame, self.network.size) for frame in frames])
                batches = (self.network.infer(batch)[0] for batch in chunks(pixels, 8))
                masks = np.array([resized(mask, MASK) for batch in batches for mask in batch])
            case "fast":
                found = search(self.network, frames, MASK, crop=False)
                masks = (found.crops[..., 3] > 127) & np.array(list(map(_filled, found.boxes)))
            case _:
                masks = np.zeros((len(frames), MASK, MASK), bool)
        return masks | (masks.mean(axis=(1, 2), keepdims=True) < 0.005)


def box_of(mask: np.ndarray) -> np.ndarray:
    """From its extreme points, as shares of the frame."""
    return np.array(Image.fromarray(mask).getbbox() or (0, 0, 0, 0)) / len(mask)


def cut_out(frame: Image.Image, mask: np.ndarray, size: int, cut: Cut) -> np.ndarray:
    """A `box` fills the picture. A `splash` stays where it was, with white around it."""
    window = np.array(WHOLE) if cut == "splash" else box_of(mask)
    pixels, kept = (
        np.array(
            layer.resize((size, size), Image.Resampling.BILINEAR, tuple(window * (layer.size * 2)))
        )
        for layer in (frame, Image.fromarray(mask * np.uint8(255)))
    )
    return pixels if cut == "box" else np.where(kept[..., None] > 127, pixels, np.uint8(255))


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    """Two masks' intersection over their union."""
    return (first & second).sum() / max((first | second).sum(), 1)


def resized(mask: np.ndarray, size: int) -> np.ndarray:
    return squeezed(Image.fromarray(mask * np.uint8(255)), size) > 127


def _filled(box: np.ndarray) -> np.ndarray:
    left, top, right, bottom = np.round(np.multiply(box, MASK)).astype(int).clip(0, MASK)
    mask = np.zeros((MASK, MASK), bool)
    mask[top:bottom, left:right] = True
    return mask


def _within_edges(pixels: np.ndarray) -> np.ndarray:
    """The largest region that Canny's edges enclose. Blue is where peel and pale backgrounds differ
    most, and grey is for the rest."""
    from skimage.feature import canny
    from skimage.morphology import convex_hull_image

    layers = pixels[..., 2] / 255, pixels.mean(axis=2) / 255
    edges = np.any([canny(layer, 1.5, 0.15, 0.35, mode="nearest") for layer in layers], axis=0)
    enclosed = ndimage.binary_fill_holes(ndimage.maximum_filter(edges, 5))
    regions, count = ndimage.label(enclosed)
    if not count:
        return edges
    # An outline is seldom closed all the way round.
    hull = convex_hull_image(edges & (regions == 1 + np.bincount(regions.ravel())[1:].argmax()))
    return ndimage.binary_erosion(hull, border_value=1)  # an edge's pixel is half background
