"""A grader's probabilities for some photos, and the cues from which it predicts their days."""

from collections.abc import Sequence

import numpy as np

from ..metrics import score
from ..runs.compiled import Predictor
from .survival import peel_colours


def predict_with_cues(
    networks: Sequence[Predictor], pixels: np.ndarray, colour: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The cues are the score, any days that the networks predict, and the peel's colour."""
    outputs = zip(*(network.infer(pixels) for network in networks), strict=True)
    raw, _, *days = (np.mean(each, axis=0) for each in outputs)
    cues = [score(raw)[:, None], *days]
    if colour:
        cues.append(peel_colours(pixels))
    return raw, np.hstack(cues)
