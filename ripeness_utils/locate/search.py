"""From a photo to one fruit, in two looks by a `Segmenter`: at the whole frame, and close up.

Saved graders of format 2 depend on every number here. The `fast` remover uses it too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.special import softmax

from ..data.photos import WHOLE
from ..runs.compiled import Predictor
from .finder import NO_FRUIT, Found

FIRST_LOOK = 1.25  # times the size that the locator learnt at, since the fruit may be small
LEADS = 3  # patches of a frame that get a close look
FAINT = 0.1  # a mask that never reaches this shows nothing
SURE = 0.65  # a patch must reach this; look closely at enough of a cat, and something will pass
BARE = 0.01  # a close look that marks less than this share has lost the fruit
FEWEST_PIXELS = 40  # across a patch; enlarged from fewer, anything round passes for a fruit
LONGEST = 1.5  # a crop's long side over its short one
NARROWEST = 0.12  # of the frame; a closer look would show only blur
DOUBT = 1.0  # logits held against the first look, where the close one finds no fruit


@dataclass(frozen=True)
class LocatorSearch:
    """The `Finder` of a format 2 grader with a locator."""

    locator: Predictor
    crop: bool = True

    def find(self, frames: Sequence[Image.Image], size: int) -> Found:
        return search(self.locator, frames, size, crop=self.crop)


def search(
    locator: Predictor, frames: Sequence[Image.Image], size: int, *, crop: bool = True
) -> Found:
    """With `crop` off, the boxes are still found but the crops are whole frames."""
    whole = np.array(WHOLE)
    wide = round(locator.size * FIRST_LOOK)
    overviews, from_afar = locator.infer(np.stack([_cut(frame, whole, wide) for frame in frames]))
    leads = [(k, view) for k, frame in enumerate(frames) for view in _leads(overviews[k], frame)]
    masks, close_up = locator.infer(np.stack([_cut(frames[k], v, locator.size) for k, v in leads]))
    owners = np.array([k for k, _ in leads])
    left, top, right, bottom = np.stack([view for _, view in leads]).T
    shares = (right - left) * (bottom - top)
    # The first look has a say in what a thing is, as far as that thing fills the frame.
    say = shares[:, None]
    kinds = softmax((close_up + say * from_afar[owners]) / (1 + say), axis=1)
    kinds[masks.mean(axis=(1, 2)) < BARE] = np.eye(kinds.shape[1])[NO_FRUIT]
    merit = (1 - kinds[:, NO_FRUIT]) ** 4 * shares**0.25  # the surest, and of those the largest
    from_afar[:, NO_FRUIT] += DOUBT
    overall = softmax(from_afar, axis=1)

    found = []
    for k, frame in enumerate(frames):
        best = np.where(owners == k, merit, -1).argmax()
        mask, view = masks[best], leads[best][1]
        box = _boxes(mask, view, 0.2, FAINT)[0]
        # A box that shrinks this much on a closer look holds only a part of the fruit.
        if np.max((box[2:] - box[:2]) / (view[2:] - view[:2])) < 0.4 and shares[best] > 0.05:
            box = view
        if crop:
            pixels = _with_mask(frame, around(box, frame, 0.04), mask, view, size)
        else:
            pixels = _with_mask(frame, whole, overviews[k], whole, size)
        kind = min(kinds[best], overall[k], key=lambda row: row[NO_FRUIT])
        found.append((box, kind, pixels))
    return Found(*map(np.stack, zip(*found, strict=True)))


def around(box: np.ndarray, frame: Image.Image, margin: float) -> np.ndarray:
    """The box with a margin and no longer than LONGEST, as far as the frame allows."""
    start, end = box.reshape(2, 2)
    sides = (end - start) * frame.size * (1 + 2 * margin)
    sides = np.minimum(
        np.maximum(sides, max(sides.max() / LONGEST, min(frame.size) * NARROWEST)) / frame.size, 1
    )
    corner = np.clip((start + end - sides) / 2, 0, 1 - sides)
    return np.concatenate([corner, corner + sides])


def _leads(overview: np.ndarray, frame: Image.Image) -> list[np.ndarray]:
    """The views that are worth a close look; at the least, the whole frame."""
    whole = np.array(WHOLE)
    views = (around(box, frame, 0.2) for box in _boxes(overview, whole, 0.07, SURE))
    sharp = [view for view in views if max((view[2:] - view[:2]) * frame.size) >= FEWEST_PIXELS]
    return sharp[:LEADS] or [whole]


def _boxes(mask: np.ndarray, view: np.ndarray, gap: float, peak: float) -> list[np.ndarray]:
    """Round each patch that reaches a `peak`, the weightiest first. Those within a `gap` are one:
    a bunch, or a fruit that a finger crosses."""
    if not mask.max() >= peak:
        return [view]
    marked = mask > mask.max() * 0.4
    patches = ndimage.label(ndimage.maximum_filter(marked, round(gap * len(mask))))[0] * marked
    weights = np.bincount(patches.ravel(), mask.ravel() ** 4)[1:]
    weights *= np.bincount(patches.ravel(), mask.ravel() >= peak)[1:] > 0
    start, end = view.reshape(2, 2)
    corners = np.array(
        [[[x.start, y.start], [x.stop, y.stop]] for y, x in ndimage.find_objects(patches)]
    )
    boxes = (start + corners / len(mask) * (end - start)).reshape(-1, 4)
    return [boxes[k] for k in np.argsort(-weights) if weights[k] >= weights.max() / 50]


def _cut(frame: Image.Image, box: np.ndarray, size: int) -> np.ndarray:
    edges = tuple(box.clip(0, 1) * (frame.size * 2))
    return np.asarray(frame.resize((size, size), Image.Resampling.BILINEAR, edges, reducing_gap=3))


def _with_mask(
    frame: Image.Image, window: np.ndarray, mask: np.ndarray, view: np.ndarray, size: int
) -> np.ndarray:
    """A window of the frame, with its part of a mask that covers `view`."""
    start, end = view.reshape(2, 2)
    extent = ((window.reshape(2, 2) - start) / (end - start) * len(mask)).ravel().tolist()
    alpha = Image.fromarray((mask * 255).astype(np.uint8)).transform(
        (size, size), Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR
    )
    return np.dstack([_cut(frame, window, size), np.asarray(alpha)])
