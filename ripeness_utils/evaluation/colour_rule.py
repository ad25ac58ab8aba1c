"""Grading by the hue of the peel alone. It falls as a fruit ripens: 120° is green and 35° red."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import expit

from ..common.errors import Settings

PEEL = ["peel_l", "peel_a", "peel_b"]  # columns
HUES = np.arange(0, 180, 0.5)  # the thresholds that are tried
SOFTNESS = 2.0  # degrees
FEWEST = 10  # photos on each side of a threshold
WORST = 0.25  # the share of photos on the wrong side, at which hue says too little of a fruit


class ColourRule(Settings):
    """Each threshold parts two neighbouring grades, from the first grade on."""

    thresholds: dict[str, list[float]]  # by fruit
    brown: dict[str, float] = Field(default_factory=dict)  # below this hue, a fruit has browned
    weight: float  # its say beside the networks
    damage: float = 1  # a factor on the networks' odds of the grades that hue cannot tell

    @classmethod
    def fit(
        cls,
        photos: pd.DataFrame,
        last: int,
        weight: float,
        damage: float = 1,
        browning: Collection[str] = (),
    ) -> Self:
        """On photos with a `hue`. Colour tells the grades up to the `last` one, and hints at any
        later ones in a fruit that is `browning`."""
        thresholds = {}
        for fruit, own in photos[photos["low"] <= last].groupby("fruit"):
            errors = [_errors(own, grade) for grade in range(last)]
            if all(each.min() < WORST for each in errors):
                thresholds[str(fruit)] = sorted((HUES[e.argmin()] for e in errors), reverse=True)
        brown = {
            fruit: HUES[past.argmin()]
            for fruit in thresholds.keys() & set(browning)
            if (past := _errors(photos[photos["fruit"] == fruit], last)).min() < WORST
        }
        return cls(thresholds=thresholds, brown=brown, weight=weight, damage=damage)

    def grades(self, photos: pd.DataFrame) -> np.ndarray:
        """The count of thresholds that each hue is below. NaN for a fruit that has none."""
        pairs = zip(photos["fruit"], photos["hue"], strict=True)
        return np.array(
            [
                np.less(hue, self.thresholds[fruit]).sum() if fruit in self.thresholds else np.nan
                for fruit, hue in pairs
            ]
        )

    def settled(self, photos: pd.DataFrame) -> pd.DataFrame:
        """Each range narrowed to the grade in it that the hue suggests, if colour tells them all.
        A network that is given few exact labels for a middle grade learns to skip it."""
        told = photos["fruit"].map(lambda fruit: len(self.thresholds.get(fruit, ())))
        grades = np.clip(np.nan_to_num(self.grades(photos)), photos["low"], photos["high"])
        ends = {end: photos[end].mask(photos["high"] <= told, grades) for end in ("low", "high")}
        return photos.assign(**ends).astype(dict.fromkeys(ends, int))


def hue_of(a: Any, b: Any) -> Any:
    return np.degrees(np.arctan2(b, a))


def _errors(photos: pd.DataFrame, grade: int) -> np.ndarray:
    """For each of HUES as the end of this grade, the share of photos on the wrong side.
    Both sides count equally, and so does each label of each source."""
    errors = []
    for side, sign in ((photos[photos["high"] <= grade], 1), (photos[photos["low"] > grade], -1)):
        if len(side) < FEWEST:
            return np.ones_like(HUES)
        wrong = pd.DataFrame(expit(sign * (HUES - side[["hue"]].to_numpy()) / SOFTNESS), side.index)
        errors.append(wrong.groupby([side["source"], side["low"], side["high"]]).mean().mean())
    return np.mean(errors, axis=0)
