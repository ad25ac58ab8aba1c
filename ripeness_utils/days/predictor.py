"""A grader's survival models: which fruit and storages have one, and the columns that they fill."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..common.errors import Settings, refuse_unknown
from ..data.sources.times import storage_key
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

    @classmethod
    def load(cls, specs: Sequence[SurvivalSpec], arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(
            specs,
            [
                SurvivalModel(
                    *(arrays[f"{PREFIX}{k}.{name}"] for name in SurvivalModel.__annotations__)
                )
                for k in range(len(specs))
            ],
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            f"{PREFIX}{k}.{name}": array
            for k, model in enumerate(self.models)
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

    def days(
        self, fruits: np.ndarray, storage: str, cues: np.ndarray, reached: dict[str, np.ndarray]
    ) -> list[dict[str, Any]]:
        """For each photo, the columns that can be filled. `reached` is by grade."""
        told: list[dict[str, Any]] = [{} for _ in fruits]
        shows = {spec.fruit: fruits == spec.fruit for spec in self.specs}
        for event, days in self.estimates(shows, storage, cues, reached).items():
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
    ) -> dict[str, Any]:
        """By event, N × 3 days or NaN. `shows` is by fruit, and `xp` is numpy or torch."""
        zeros = xp.zeros_like(cues[:, 0], dtype=xp.int64)
        told = dict.fromkeys(self.events, zeros[:, None] + xp.full([3], xp.nan))
        for spec, model in zip(self.specs, self.models, strict=True):
            if storage in spec.storages:
                kind = zeros + spec.storages.index(storage)
                days = model.days(Covariates(cues, kind, reached[spec.grade]), xp)
                is_known = shows[spec.fruit]
                if spec.first_grade:
                    is_known = is_known & (reached[spec.first_grade] > 0.5)
                told[spec.event] = xp.where(is_known[:, None], days, told[spec.event])
        if {"ripe", "overripe"} <= told.keys():
            # Two models may disagree, but no fruit is overripe before it is ripe.
            told["ripe"] = xp.where(told["overripe"] < told["ripe"], told["overripe"], told["ripe"])
        return told


def in_words(row: Mapping[str, Any], event: str) -> str:
    """Such as `4 (2 to 6)`, or nothing."""
    days = [row.get(f"days_to_{event}{ending}", np.nan) for ending in ENDINGS]
    return "" if np.isnan(days[0]) else "{:g} ({:g} to {:g})".format(*days)
