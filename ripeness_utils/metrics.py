"""From probabilities to grades, from grades to scores, and from scores to intervals.

Grades are numbered from 0. `probabilities` is always N × K: a row per photo, a column per grade.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

SEVERE = 2  # grades off
RESAMPLES = 4000
BINS = 8  # of confidence, in a reliability diagram
MIN_FRUIT = 10  # with fewer, a bootstrap interval is far narrower than the truth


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


def nearest_label(predicted: ArrayLike, photos: pd.DataFrame) -> np.ndarray:
    """A label is the range of grades from `low` to `high`. This is the one to score against."""
    return np.clip(np.asarray(predicted), photos["low"].to_numpy(), photos["high"].to_numpy())


def grades_off(predicted: ArrayLike, photos: pd.DataFrame) -> np.ndarray:
    """0 inside a label's range, and otherwise the number of grades to its nearer end."""
    return np.abs(np.asarray(predicted) - nearest_label(predicted, photos))


def within_range(photos: pd.DataFrame, grades: int) -> np.ndarray:
    """N × K, true for the grades that each photo's label allows."""
    places = np.arange(grades)
    return (photos[["low"]].to_numpy() <= places) & (places <= photos[["high"]].to_numpy())


def distances(grades: int) -> np.ndarray:
    """How far apart each true grade (row) and predicted grade (column) are."""
    return np.abs(np.subtract.outer(np.arange(grades), np.arange(grades)))


def confusion(y: ArrayLike, predicted: ArrayLike, grades: int) -> np.ndarray:
    """Always K × K, so that a grade with no photos still keeps its neighbours apart."""
    cells = np.asarray(y) * grades + np.asarray(predicted)
    return np.bincount(cells, minlength=grades**2).reshape(grades, grades)


def measure(y: ArrayLike, predicted: ArrayLike, grades: list[str]) -> dict[str, float]:
    """A metric that is undefined is NaN, never a made-up number."""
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


def measure_photos(
    photos: pd.DataFrame, predicted: ArrayLike, grades: list[str]
) -> dict[str, float]:
    """As `measure`. Since ranges forgive, recall is of the labels that are exactly one grade."""
    predicted, exact = np.asarray(predicted), (photos["low"] == photos["high"]).to_numpy()
    right = pd.Series(predicted == photos["low"].to_numpy())[exact]
    recall = right.groupby(photos["low"].to_numpy()[exact]).mean()
    recalls = {f"recall_{grade}": recall.get(k, np.nan) for k, grade in enumerate(grades)}
    return measure(nearest_label(predicted, photos), predicted, grades) | recalls


def ranked_probability_scores(
    y: np.ndarray, probabilities: np.ndarray, high: np.ndarray | None = None
) -> np.ndarray:
    """Per photo, the squared distance between the predicted and the true cumulative grades.
    Within a range from `y` to `high`, the truth is open."""
    places = np.arange(probabilities.shape[1])
    possible, certain = places >= y[:, None], places >= (y if high is None else high)[:, None]
    return ((probabilities.cumsum(axis=1) - certain) ** 2 * (possible == certain)).sum(axis=1)


def paired_interval(gaps: pd.DataFrame, fruit: pd.Index) -> tuple[float, float] | None:
    """The paired bootstrap: a 95% interval for the mean of photos × seeds differences in error.

    Frames of one fruit are near copies, so whole fruit are resampled. So are seeds, since a
    lucky seed is no more a finding than a lucky fruit.
    """
    per_fruit = gaps.groupby(fruit.to_numpy())
    totals, photos = per_fruit.sum().to_numpy(), per_fruit.size().to_numpy()
    if len(totals) < MIN_FRUIT:
        return None
    generator = np.random.default_rng(0)
    # How often each fruit, and each seed, is drawn into each resample.
    fruit_draws, seed_draws = (
        generator.multinomial(n, [1 / n] * n, RESAMPLES) for n in totals.shape
    )
    means = (fruit_draws @ totals * seed_draws).sum(axis=1) / (fruit_draws @ photos) / gaps.shape[1]
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def fruit_interval(
    rows: pd.DataFrame, statistic: Callable[[pd.DataFrame], float]
) -> tuple[float, float] | None:
    """A 95% interval for any figure of some photos, from resamples of their whole fruit."""
    fruit, rows = list(rows.groupby("group").indices.values()), rows.select_dtypes(["number", bool])
    if len(fruit) < MIN_FRUIT:
        return None
    draws = np.random.default_rng(0).integers(len(fruit), size=(RESAMPLES // 4, len(fruit)))
    values = [statistic(rows.iloc[np.concatenate([fruit[k] for k in draw])]) for draw in draws]
    low, high = pd.Series(values).quantile([0.025, 0.975])
    return float(low), float(high)


def reliability(photos: pd.DataFrame, column: str = "confidence") -> pd.DataFrame:
    """Per bin of confidence: its mean, the share that was right, and how many photos."""
    right = photos.assign(right=photos["predicted"] == photos["y"])
    bins = right.groupby(np.minimum(photos[column] * BINS // 1, BINS - 1).to_numpy())
    return bins.agg(confidence=(column, "mean"), right=("right", "mean"), n=("right", "size"))


def calibration_error(photos: pd.DataFrame, column: str = "confidence") -> float:
    bins = reliability(photos, column)
    return float(np.average((bins["confidence"] - bins["right"]).abs(), weights=bins["n"]))
