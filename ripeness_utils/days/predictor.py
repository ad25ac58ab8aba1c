"""A grader's survival models: which fruit and storages have one, and the columns that they fill."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ..common.errors import Settings, refuse_unknown
from ..common.words import listed
from ..data.sources.times import storage_key
from .history import Timeline, days_with_history
from .survival import Covariates, SurvivalModel

PREFIX = "clocks."  # of their arrays among the weights, in format 2
COMMON = ("10", "20", "ambient")  # never a typing slip, whether or not a grader knows them
ENDINGS = ("", "_low", "_high")


class SurvivalSpec(Settings):
    """What grader.json says of a survival model."""

    fruit: str
    event: str
    grade: str
    storages: list[str]
    first_grade: str | None = None  # a fruit that is not yet at it gets no days


@dataclass(frozen=True)
class DaysPredictor:
    specs: Sequence[SurvivalSpec] = ()
    models: Sequence[SurvivalModel] = ()
    history_models: Mapping[int, SurvivalModel] = field(default_factory=dict)  # by spec's place

    @classmethod
    def load(cls, specs: Sequence[SurvivalSpec], arrays: Mapping[str, np.ndarray]) -> Self:
        def model(key: object) -> SurvivalModel:
            names = SurvivalModel.__annotations__
            return SurvivalModel(*(arrays[f"{PREFIX}{key}.{name}"] for name in names))

        places = range(len(specs))
        followed = [k for k in places if f"{PREFIX}{k}.history.weights" in arrays]
        return cls(specs, list(map(model, places)), {k: model(f"{k}.history") for k in followed})

    def arrays(self) -> dict[str, np.ndarray]:
        models = {str(k): model for k, model in enumerate(self.models)}
        models |= {f"{k}.history": model for k, model in self.history_models.items()}
        return {
            f"{PREFIX}{key}.{name}": array
            for key, model in models.items()
            for name, array in vars(model).items()
        }

    @property
    def storages(self) -> list[str]:
        return sorted({storage for spec in self.specs for storage in spec.storages})

    @property
    def events(self) -> list[str]:
        return list(dict.fromkeys(spec.event for spec in self.specs))

    @property
    def columns(self) -> list[str]:
        days = [f"days_to_{event}{ending}" for ending in ENDINGS for event in self.events]
        return [*days, "storage"] if days else []

    def checked(self, storage: str | float | None) -> str:
        key = "" if storage is None else storage_key(str(storage))
        if key and self.specs and key not in COMMON:
            refuse_unknown("storage", [key], self.storages)
        return key

    def note(self, storage: str) -> str:
        """Why there are no days, if there are none."""
        known = " or ".join(self.storages)
        if not self.specs:
            return "This grader tells no days, in any storage." if storage else ""
        if not storage:
            return f"For the days that are left, add --storage {known}."
        if storage not in self.storages:
            return f"This grader tells days only for the storage {known}."
        return ""

    def history_note(self) -> str:
        """Which days make no use of a fruit's earlier photos, if any."""
        lacking = [
            f"until the {spec.fruit} is {spec.event}"
            for k, spec in enumerate(self.specs)
            if k not in self.history_models
        ]
        return f"The days {listed(lacking)} come from each photo alone." if lacking else ""

    def days(
        self,
        fruits: np.ndarray,
        storage: str,
        cues: np.ndarray,
        reached: dict[str, np.ndarray],
        timeline: Timeline | None = None,
    ) -> list[dict[str, Any]]:
        """For each photo, the columns that can be filled. `reached` is by grade."""
        told: list[dict[str, Any]] = [{} for _ in fruits]
        shows = {spec.fruit: fruits == spec.fruit for spec in self.specs}
        for event, days in self.estimates(shows, storage, cues, reached, np, timeline).items():
            names = [f"days_to_{event}{ending}" for ending in ENDINGS]
            for k in np.flatnonzero(np.isfinite(days[:, 0])):
                told[k] |= dict(zip(names, days[k].tolist(), strict=True), storage=storage)
        return told

    def estimates(
        self,
        shows: Mapping[str, Any],
        storage: str,
        cues: Any,
        reached: Mapping[str, Any],
        xp: Any = np,
        timeline: Timeline | None = None,
    ) -> dict[str, Any]:
        """By event, N × 3 days or NaN. `shows` is by fruit, and `xp` is numpy or torch."""
        zeros = xp.zeros_like(cues[:, 0], dtype=xp.int64)
        told = dict.fromkeys(self.events, zeros[:, None] + xp.full([3], xp.nan))
        for k, (spec, model) in enumerate(zip(self.specs, self.models, strict=True)):
            if storage in spec.storages:
                kind = zeros + spec.storages.index(storage)
                covariates = Covariates(cues, kind, reached[spec.grade])
                is_known = shows[spec.fruit]
                if spec.first_grade:
                    is_known = is_known & (reached[spec.first_grade] > 0.5)
                days = xp.where(is_known[:, None], model.days(covariates, xp), xp.nan)
                if timeline and k in self.history_models:
                    days = days_with_history(self.history_models[k], covariates, timeline, days)
                told[spec.event] = xp.where(is_known[:, None], days, told[spec.event])
        if {"ripe", "overripe"} <= told.keys():
            # Two models may disagree, but no fruit is overripe before it is ripe.
            told["ripe"] = xp.where(told["overripe"] < told["ripe"], told["overripe"], told["ripe"])
        return told


def in_words(row: Mapping[str, Any], event: str) -> str:
    """Such as `4 (2 to 6)`, or nothing."""
    days = [row.get(f"days_to_{event}{ending}", np.nan) for ending in ENDINGS]
    return "" if np.isnan(days[0]) else "{:g} ({:g} to {:g})".format(*days)
