"""What a grader's networks make of some photos: its probabilities, and the cues for its clocks."""

from collections.abc import Sequence

import numpy as np

from .. import scale
from .clock import peel_colours
from .compiled import Reader


def read(
    networks: Sequence[Reader], pixels: np.ndarray, colour: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The cues are the score, any days that the networks learnt to guess, and the peel's colour."""
    answers = zip(*(network.read(pixels) for network in networks), strict=True)
    raw, _, *days = (np.mean(answer, axis=0) for answer in answers)
    cues = [scale.score(raw)[:, None], *days]
    if colour:
        cues.append(peel_colours(pixels))
    return raw, np.hstack(cues)
