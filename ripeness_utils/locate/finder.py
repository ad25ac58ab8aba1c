"""What the locator and the background removers have in common: both find the fruit in a frame."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ..data.photos import WHOLE, Photo, open_photo, squeezed

DETAIL = 640  # pixels to decode, so that a fruit on 2% of the frame still fills a crop
NO_FRUIT = 0  # kind k + 1 is the study's k-th fruit
REFUSE = 0.75  # the probability of no fruit; a small fruit in clutter often gets a half


class Found(NamedTuple):
    """What any `Finder` gives: a row per photo."""

    boxes: np.ndarray  # left, top, right and bottom, as shares of the frame
    kinds: np.ndarray  # the probability of no fruit, then of each fruit
    crops: np.ndarray  # bytes of red, green and blue; the locator adds the fruit's mask

    @property
    def pixels(self) -> np.ndarray:
        """What gets graded."""
        return self.crops[..., :3]

    def refused(self) -> np.ndarray:
        return self.kinds[:, NO_FRUIT] > REFUSE

    def fruits(self, names: list[str]) -> np.ndarray:
        return np.take(names, self.kinds[:, NO_FRUIT + 1 :].argmax(axis=1))

    def box_texts(self) -> list[str]:
        return [" ".join(f"{edge:.3f}" for edge in box) for box in self.boxes]


def open_frame(photo: Photo) -> Image.Image:
    frame = open_photo(photo, DETAIL)
    return frame.reduce(max(1, min(frame.size) // DETAIL))  # only a JPEG decodes to size


class Finder(Protocol):
    def find(self, frames: Sequence[Image.Image], size: int) -> Found:
        """Where the fruit is in each frame, and the size × size picture of it to grade."""


def surely_fruit(boxes: Sequence[ArrayLike], crops: Sequence[np.ndarray]) -> Found:
    """For a finder that knows no kinds of fruit, and so refuses nothing."""
    return Found(np.array(boxes), np.tile([0.0, 1.0], (len(crops), 1)), np.stack(crops))


class WholeFrame:
    def find(self, frames: Sequence[Image.Image], size: int) -> Found:
        return surely_fruit([WHOLE] * len(frames), [squeezed(frame, size) for frame in frames])
