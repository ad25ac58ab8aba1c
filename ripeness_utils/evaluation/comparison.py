"""Whether two heads, or two variants of a recipe, really differ."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import pandas as pd

from ..common.words import share
from ..metrics import paired_interval
from .results import Results


@dataclass(frozen=True)
class PairedDifference:
    test_set: str
    first: str
    second: str
    fruit: int
    seeds: int
    identified: bool  # False where groups of photos had to stand in for fruit
    difference: float  # the first one's MAE minus the second's
    interval: tuple[float, float] | None  # 95%; None with too few fruit

    @property
    def winner(self) -> str | None:
        if self.interval is None or self.interval[0] <= 0 <= self.interval[1]:
            return None
        return self.second if self.difference > 0 else self.first

    @property
    def is_firm(self) -> bool:
        """With one seed, or with groups in place of fruit, the interval may be too narrow."""
        return self.identified and self.seeds > 1


def compare_heads(results: Results) -> list[PairedDifference]:
    """Every pair of heads on every test set."""
    by_head = dict(list(results.tested.groupby("head", sort=False)))
    return [
        difference
        for test_set in results.test_sets
        for first, second in combinations(results.heads, 2)
        if (difference := paired_difference(by_head, first, second, test_set))
    ]


def paired_difference(
    predictions: Mapping[Any, pd.DataFrame], first: str, second: str, test_set: str
) -> PairedDifference | None:
    """Between two tables of `predictions`, over the seeds that both have. None without any."""
    rows = [predictions[name].loc[lambda t: t["split"] == test_set] for name in (first, second)]
    gaps = (errors_by_seed(rows[0]) - errors_by_seed(rows[1])).dropna(axis=1)
    if gaps.empty:
        return None
    fruit = gaps.index.get_level_values("group")
    sizes = fruit.nunique(), gaps.shape[1], bool(rows[0]["identified"].all())
    difference, interval = float(gaps.to_numpy().mean()), paired_interval(gaps, fruit)
    return PairedDifference(test_set, first, second, *sizes, difference, interval)


def errors_by_seed(predictions: pd.DataFrame) -> pd.DataFrame:
    """Of one head: a row per photo, with its `group` in the index, and a column per seed."""
    return predictions.set_index(["group", "seed"], append=True)["distance"].unstack("seed")


def accuracy_text(predictions: pd.DataFrame) -> str:
    """Of one head, with its 95% interval."""
    right = (errors_by_seed(predictions) == 0).astype(float)
    interval = paired_interval(right, right.index.get_level_values("group"))
    span = f" ({share(interval[0])}–{share(interval[1])})" if interval else ""
    return share(right.to_numpy().mean()) + span
