"""Reading an N × K table of grade probabilities, whichever head it came from."""

import numpy as np


def mode(probabilities: np.ndarray) -> np.ndarray:
    """The likeliest grade: the best guess when all mistakes cost the same."""
    return probabilities.argmax(axis=1)


def median(probabilities: np.ndarray) -> np.ndarray:
    """The count of P(y > k) > 0.5: the best guess when a mistake costs its distance."""
    return (1 - probabilities.cumsum(axis=1)[:, :-1] > 0.5).sum(axis=1)


def score(probabilities: np.ndarray) -> np.ndarray:
    """The expected grade, Σ k·P(k)."""
    return probabilities @ np.arange(probabilities.shape[1])


DECODERS = {"mode": mode, "median": median}
