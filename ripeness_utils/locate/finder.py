"""Frames to find fruit in, and the `Finder`, which finds just one: a remover, or no search."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ..data.photos import WHOLE, Photo, open_photo, squeezed

DETAIL = 640  # pixels to decode, so that a fruit on 2% of the frame still fills a crop
WIDER = 1.25  # the picture that the detector is given, over those that it learnt from
ZOOM = 1.5  # the frame that crops are cut from, over that picture
MOST_FRUIT = 40  # in a photo
NO_FRUIT = 0  # kind k + 1 is the study's k-th fruit
REFUSE = 0.75  # the probability of no fruit; a small fruit in clutter often gets a half


class Found(NamedTuple):
    """What any `Finder` gives: a row per photo."""

    boxes: np.ndarray  # left, top, right and bottom, as shares of the frame
    kinds: np.ndarray  # the probability of no fruit, then of each fruit
    crops: np.ndarray  # bytes of red, green and blue; a search adds the fruit's mask

    @property
    def pixels(self) -> np.ndarray:
        """What gets graded."""
        return self.crops[..., :3]

    def refused(self) -> np.ndarray:
        return self.kinds[:, NO_FRUIT] > REFUSE

    def fruits(self) -> np.ndarray:
        return self.kinds[:, NO_FRUIT + 1 :].argmax(axis=1)


def box_text(box: Iterable[float]) -> str:
    return " ".join(f"{edge:.3f}" for edge in box)


def box_round_all(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])


def detail_for(size: int) -> int:
    """The pixels to decode for `resized_frame`. At 256, an eighth of a 12-megapixel photo does."""
    return round(1.4 * size)


def open_frame(photo: Photo, detail: int = DETAIL) -> Image.Image:
    frame = open_photo(photo, detail)
    return frame.reduce(max(1, min(frame.size) // detail))  # only a JPEG decodes to size


def resized_frame(frame: Image.Image, size: int) -> np.ndarray:
    """For a detector that learnt at `size`. It keeps its shape, to the nearest 48 pixels."""
    aspect = np.clip(frame.width / frame.height, 1 / 4, 4) ** np.array([0.5, -0.5])
    width, height = (48 * max(round(side / 48), 1) for side in WIDER * ZOOM * size * aspect)
    return np.array(frame.resize((width, height), Image.Resampling.BILINEAR))


class Finder(Protocol):
    def find(self, frames: Sequence[Image.Image], size: int) -> Found:
        """Where the fruit is in each frame, and the size × size picture of it to grade."""


def surely_fruit(boxes: Sequence[ArrayLike], crops: Sequence[np.ndarray]) -> Found:
    """For a finder that knows no kinds of fruit, and so refuses nothing."""
    return Found(np.array(boxes), np.tile([0.0, 1.0], (len(crops), 1)), np.stack(crops))


class WholeFrame:
    def find(self, frames: Sequence[Image.Image], size: int) -> Found:
        return surely_fruit([WHOLE] * len(frames), [squeezed(frame, size) for frame in frames])
