"""Whether edges alone would find the fruit in a user's photos."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..common.threads import in_threads
from ..data.photos import UnreadablePhoto
from .finder import open_frame
from .removers import MASK, Remover

SAMPLE, MOST = 24, 0.8  # photos; and the share of them in which it must be so


def stands_on_plain_ground(photos: Sequence[Path]) -> bool:
    sample = sorted(photos)[:: len(photos) // SAMPLE + 1]
    return bool(sample) and np.mean(list(in_threads(_is_clear, sample))).item() >= MOST


def _is_clear(photo: Path) -> bool:
    """Edges enclose something, which leaves room around it. In clutter they reach the rim."""
    with suppress(UnreadablePhoto):  # it is named later
        [mask] = Remover("canny").masks([open_frame(photo, MASK)])
        rim = np.concatenate([mask[1], mask[-2], mask[:, 1], mask[:, -2]])
        return bool(0.02 < mask.mean() < 0.7 and rim.mean() < 0.1)
    return False
