"""Background removers. Each takes frames and gives masks, and the rest is the same for all."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from ..photos import WHOLE, squeezed
from ..recipe import Background, Cut
from ..threads import parts
from .compiled import Reader
from .finding import find

MASK = 128  # pixels a side, over the whole frame
TITLES = {"none": "None", "canny": "Canny edges", "mask_rcnn": "Mask R-CNN", "fast": "Fast locator"}

Remover = Reader | Background  # those that need no training go by their names


def fruit_masks(remover: Remover, frames: Sequence[Image.Image]) -> np.ndarray:
    """N × MASK × MASK, true on the fruit. Where none is found, nothing is removed."""
    if remover == "canny":
        masks = np.array([_within_edges(squeezed(frame, MASK)) for frame in frames])
    elif isinstance(remover, str):
        masks = np.zeros((len(frames), MASK, MASK), bool)
    elif hasattr(remover, "outlines"):
        pixels = np.stack([squeezed(frame, remover.size) for frame in frames])
        outlined = (mask for batch in parts(pixels, 8) for mask in remover.read(batch)[0])
        masks = np.array([resized(mask, MASK) for mask in outlined])
    else:
        found = find(remover, frames, MASK, crop=False)
        masks = (found.crops[..., 3] > 127) & np.array(list(map(_filled, found.boxes)))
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


def box_overlap(first: np.ndarray, second: np.ndarray) -> float:
    start, end = np.maximum(first[:2], second[:2]), np.minimum(first[2:], second[2:])
    shared = _area(start, end)
    return shared / (_area(first[:2], first[2:]) + _area(second[:2], second[2:]) - shared)


def _area(start: np.ndarray, end: np.ndarray) -> float:
    width, height = (end - start).clip(0)
    return width * height


def resized(mask: np.ndarray, size: int) -> np.ndarray:
    return squeezed(Image.fromarray(mask * np.uint8(255)), size) > 127


def _filled(box: np.ndarray) -> np.ndarray:
    left, top, right, bottom = np.round(np.multiply(box, MASK)).astype(int).clip(0, MASK)
    mask = np.zeros((MASK, MASK), bool)
    mask[top:bottom, left:right] = True
    return mask


def _within_edges(pixels: np.ndarray) -> np.ndarray:
    """The largest region that Canny's edges enclose. Blue is where peel and pale grounds differ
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
    return ndimage.binary_erosion(hull, border_value=1)  # an edge's pixel is half ground
