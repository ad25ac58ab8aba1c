"""Whether edges alone would find the fruit in a user's photos."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..common.threads import in_threads
from ..data.photos import UnreadablePhoto
from .finder import open_frame
from .removers import MASK, Remover

SAMPLE, MOST = 24, 0.8  # photos; and the share of them in which it must be so


def stands_on_plain_ground(photos: Sequence[Path]) -> bool:
    return holds_for_most(_is_clear, photos)


def holds_for_most(test: Callable[[Path], bool], photos: Sequence[Path]) -> bool:
    def holds(photo: Path) -> bool:
        with suppress(UnreadablePhoto):  # it is named later
            return test(photo)
        return False

    sample = sorted(photos)[:: len(photos) // SAMPLE + 1]
    return bool(sample) and np.mean(list(in_threads(holds, sample))).item() >= MOST


def _is_clear(photo: Path) -> bool:
    """Edges enclose something, which leaves room around it. In clutter they reach the rim."""
    [mask] = Remover("canny").masks([open_frame(photo, MASK)])
    rim = np.concatenate([mask[1], mask[-2], mask[:, 1], mask[:, -2]])
    return bool(0.02 < mask.mean() < 0.7 and rim.mean() < 0.1)
