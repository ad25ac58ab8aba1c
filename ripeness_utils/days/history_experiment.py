"""Fitting the survival model of histories, and testing it against baselines on unseen fruit.

In a study, every fruit is photographed from its first day on, so the days so far would give its
age away. People start on any day and skip some. So the histories here are drawn in that way.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from .experiment import AHEAD, ESTIMATE, LEAST_COVERAGE, DaysExperiment, errors, is_covered
from .history import Timeline, last_day, or_alone, trends
from .survival import PEEL_CUES, Covariates, SurvivalModel

LEAST_SPAN = 2  # days from the first photo to the last, in the histories that are scored
DRAWS = 5  # of such histories, for each photo


@dataclass(frozen=True)
class HistoryExperiment:
    """On the same photos and folds as the experiment with one photo."""

    single: DaysExperiment

    @cached_property
    def is_better(self) -> bool:
        """Than one photo, on the fruit outside the test. Only then does the grader use it."""
        rows = self.validated
        gains = errors(rows, "days").mean() < errors(rows, "by_one_photo").mean()
        return bool(gains and rows["covered"].mean() >= LEAST_COVERAGE)

    def final_model(self) -> SurvivalModel:
        return self._on_trends.final_model()

    @cached_property
    def validated(self) -> pd.DataFrame:
        """A row per history of the held-out fruit outside the test."""
        return self._scored(*self._draw(self.single.unlearnt & ~self.single.set_aside))

    @cached_property
    def tested(self) -> pd.DataFrame:
        """A row per history of the test fruit, with each baseline's and each control's estimate."""
        return self.with_controls(self.single.photos.index.isin(self.single.tested.index))

    def with_controls(self, chosen: np.ndarray) -> pd.DataFrame:
        rows, histories = self._draw(chosen)
        table, days, generator = self._scored(rows, histories), self._days, np.random.default_rng(2)
        if table.empty:
            return table
        pairs = list(zip(rows, histories, strict=True))
        fewer_photos = {
            "by_last_day": [last_day(history, days) for history in histories],
            "by_half": [skip_days(history, days, 0.5, generator) for history in histories],
            "by_two_photos": [np.array([history[0], row]) for row, history in pairs],
        }
        for name, fewer in fewer_photos.items():
            table[name] = self._predict(rows, fewer)[:, 0]

        photos, control = self.single.photos, self.single.predict_control
        grades = photos[["y"]].to_numpy(float)
        for name, cues in {"by_grades": grades, "by_background": self.single.corners()}.items():
            learnt = self._trends(cues, self._examples).cues
            table[name] = control(learnt, self._trends(cues, histories).cues, rows)
        learnt = np.column_stack([grades, spans(self._examples, days)])
        table["by_grade_and_span"] = control(learnt, table[["y", "span"]].to_numpy(float), rows)
        ages = photos["day"] - photos.groupby("series")["day"].transform("min")
        learnt = np.column_stack([grades, ages])
        table["by_grade_and_age"] = control(learnt, learnt[rows], rows)
        return table

    @cached_property
    def _days(self) -> np.ndarray:
        return self.single.photos["day"].to_numpy()

    @cached_property
    def _whole(self) -> list[np.ndarray]:
        """Each photo's history, from its fruit's first day on."""
        timeline = Timeline(self.single.photos["series"].to_numpy(), self._days)
        return timeline.histories(usable=self.single.held_out["days"].notna().to_numpy())

    @cached_property
    def _examples(self) -> list[np.ndarray]:
        """To learn from, a history for each photo. Half of them have one photo a day."""
        generator, days, examples = np.random.default_rng(0), self._days, []
        for whole in self._whole:
            history = start_on_any_day(whole, days, 0, generator)
            history = skip_days(history, days, generator.random(), generator)
            is_one_sided = generator.random() < 0.5
            examples.append(one_a_day(history, days, generator) if is_one_sided else history)
        return examples

    @cached_property
    def _network_cues(self) -> np.ndarray:
        """The trend of the peel's colour adds nothing to theirs."""
        cues, settings = self.single.covariates.cues, self.single.ensemble.results.study.days
        return cues[:, :-PEEL_CUES] if settings and settings.colour else cues

    @cached_property
    def _on_trends(self) -> DaysExperiment:
        return replace(self.single, covariates=self._trends(self._network_cues, self._examples))

    def _trends(self, cues: np.ndarray, histories: Sequence[np.ndarray]) -> Covariates:
        return trends(self.single.covariates._replace(cues=cues), self._days, histories)

    def _draw(self, chosen: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Histories with no gaps, for those of the `chosen` photos that can be scored."""
        generator, days = np.random.default_rng(1), self._days
        chosen = chosen & self.single.photos.eval(AHEAD).to_numpy()
        rows = np.flatnonzero(chosen & (spans(self._whole, days) >= LEAST_SPAN)).repeat(DRAWS)
        return rows, [start_on_any_day(self._whole[k], days, LEAST_SPAN, generator) for k in rows]

    def _scored(self, rows: np.ndarray, histories: list[np.ndarray]) -> pd.DataFrame:
        table = self.single.held_out.iloc[rows].reset_index(drop=True)
        table = table.assign(by_one_photo=table["days"], span=spans(histories, self._days))
        if histories:
            table[ESTIMATE] = self._predict(rows, histories)
        return table.assign(covered=is_covered(table))

    def _predict(self, rows: np.ndarray, histories: list[np.ndarray]) -> np.ndarray:
        days = self._on_trends.predict(self._trends(self._network_cues, histories), rows)
        return or_alone(days, self.single.held_out[ESTIMATE].to_numpy()[rows], histories)


def spans(histories: Sequence[np.ndarray], days: np.ndarray) -> np.ndarray:
    return np.array([np.ptp(days.take(history)) for history in histories])


def start_on_any_day(
    history: np.ndarray, days: np.ndarray, least_span: int, generator: np.random.Generator
) -> np.ndarray:
    own = days[history]
    starts = sorted({day for day in own if day <= own[-1] - least_span})
    is_kept = own >= generator.choice(starts)
    return history[is_kept]


def skip_days(
    history: np.ndarray, days: np.ndarray, chance: float, generator: np.random.Generator
) -> np.ndarray:
    """Each day between the first and the last is skipped with that `chance`."""
    own = days[history]
    between = np.unique(own)[1:-1]
    is_skipped = generator.random(len(between)) < chance
    is_kept = ~np.isin(own, between[is_skipped])
    return history[is_kept]


def one_a_day(history: np.ndarray, days: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    shuffled = generator.permutation(history)
    _, firsts = np.unique(days.take(shuffled), return_index=True)
    return shuffled[firsts]
