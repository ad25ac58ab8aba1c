"""A grader's clocks: which fruit and storages have one, and the columns that they fill."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..errors import Settings, refuse_unknown
from ..models.clock import Clock, Sights
from ..sources.times import storage_key

PREFIX = "clocks."
COMMON = ("10", "20", "ambient")  # never a typing slip, whether or not a grader knows them
ENDINGS = ("", "_low", "_high")


class Dial(Settings):
    """What grader.json says of a clock."""

    fruit: str
    event: str
    grade: str
    storages: list[str]


@dataclass(frozen=True)
class Almanac:
    dials: Sequence[Dial] = ()
    clocks: Sequence[Clock] = ()

    @classmethod
    def load(cls, dials: Sequence[Dial], arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(
            dials,
            [
                Clock(*(arrays[f"{PREFIX}{k}.{name}"] for name in Clock.__annotations__))
                for k in range(len(dials))
            ],
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            f"{PREFIX}{k}.{name}": array
            for k, clock in enumerate(self.clocks)
            for name, array in vars(clock).items()
        }

    @property
    def storages(self) -> list[str]:
        return sorted({storage for dial in self.dials for storage in dial.storages})

    @property
    def events(self) -> list[str]:
        return list(dict.fromkeys(dial.event for dial in self.dials))

    @property
    def columns(self) -> list[str]:
        days = [f"days_to_{event}{ending}" for ending in ENDINGS for event in self.events]
        return days + ["storage"] * bool(days)

    def checked(self, storage: str | float | None) -> str:
        key = "" if storage is None else storage_key(str(storage))
        if key and self.dials and key not in COMMON:
            refuse_unknown("storage", [key], self.storages)
        return key

    def note(self, storage: str) -> str:
        """Why there are no days, if there are none."""
        known = " or ".join(self.storages)
        if not self.dials:
            return "This grader tells no days, in any storage." * bool(storage)
        if not storage:
            return f"For the days that are left, add --storage {known}."
        return f"This grader tells days only for the storage {known}." * (
            storage not in self.storages
        )

    def days(
        self, fruits: np.ndarray, storage: str, cues: np.ndarray, reached: dict[str, np.ndarray]
    ) -> list[dict[str, Any]]:
        """For each photo, the columns that can be filled. `reached` is by grade."""
        told: list[dict[str, Any]] = [{} for _ in fruits]
        for dial, clock in zip(self.dials, self.clocks, strict=True):
            if storage in dial.storages:
                kind = np.full(len(cues), dial.storages.index(storage))
                days = clock.days(Sights(cues, kind, reached[dial.grade]))
                for k in np.flatnonzero((fruits == dial.fruit) & np.isfinite(days[:, 0])):
                    names = (f"days_to_{dial.event}{ending}" for ending in ENDINGS)
                    told[k] |= dict(zip(names, days[k].tolist(), strict=True), storage=storage)
        for row in told:  # two clocks may disagree, but no fruit is overripe before it is ripe
            for ending in ENDINGS:
                if {ripe := f"days_to_ripe{ending}", over := f"days_to_overripe{ending}"} <= set(
                    row
                ):
                    row[ripe] = min(row[ripe], row[over])
        return told


def in_words(verdict: Mapping[str, Any], event: str) -> str:
    """Such as `4 (2 to 6)`, or nothing."""
    days = [verdict.get(f"days_to_{event}{ending}", np.nan) for ending in ENDINGS]
    return "" if np.isnan(days[0]) else "{:g} ({:g} to {:g})".format(*days)
