"""Metrics for grades on a scale. One that is undefined is NaN, never a made-up number."""

import numpy as np
from numpy.typing import ArrayLike

SEVERE = 2  # grades off
TITLES = {
    "accuracy": "Accuracy",
    "mae": "MAE",
    "severe_rate": "Severe errors",
    "qwk": "QWK",
    "within_one": "Within one",
    "macro_f1": "Macro-F1",
}


def distances(grades: int) -> np.ndarray:
    """How far apart each true grade (row) and predicted grade (column) are."""
    return np.abs(np.subtract.outer(np.arange(grades), np.arange(grades)))


def confusion(y: ArrayLike, predicted: ArrayLike, grades: int) -> np.ndarray:
    """Always K × K, so that a grade with no photos still keeps its neighbours apart."""
    cells = np.asarray(y) * grades + np.asarray(predicted)
    return np.bincount(cells, minlength=grades**2).reshape(grades, grades)


def measure(y: ArrayLike, predicted: ArrayLike, grades: list[str]) -> dict[str, float]:
    counts, distance = confusion(y, predicted, len(grades)), distances(len(grades))
    n, true, called, right = counts.sum(), counts.sum(axis=1), counts.sum(axis=0), counts.diagonal()
    by_chance = (np.outer(true, called) / n * distance**2).sum()
    present = true > 0
    recall = np.divide(right, true, out=np.full(len(grades), np.nan), where=present)
    return {
        "accuracy": right.sum() / n,
        "mae": (counts * distance).sum() / n,
        "severe_rate": counts[distance >= SEVERE].sum() / n,
        "qwk": 1 - (counts * distance**2).sum() / by_chance if by_chance else np.nan,
        "within_one": counts[distance <= 1].sum() / n,
        "macro_f1": (2 * right[present] / (true + called)[present]).mean(),
    } | {f"recall_{grade}": value for grade, value in zip(grades, recall, strict=True)}


def ranked_probability_scores(y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Per photo, the squared distance between the predicted and the true cumulative grades."""
    reached = np.arange(probabilities.shape[1]) >= y[:, None]
    return ((probabilities.cumsum(axis=1) - reached) ** 2).sum(axis=1)
