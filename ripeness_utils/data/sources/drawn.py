"""Drawn bananas and tomatoes, for a study that needs no download."""

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np
from PIL import Image
from pydantic import NonNegativeInt, PositiveInt

from ...common.cache import digest
from ...common.code import read_code
from ...common.errors import Share
from ...common.files import atomic_path
from .base import Listing, Places, Source, Specimen

SIZE = 96
# Peel colour at even steps from the first day to the last.
PEEL = {
    "banana": [(70, 135, 45), (130, 175, 55), (225, 205, 65), (230, 180, 55), (85, 55, 30)],
    "tomato": [(95, 160, 65), (170, 185, 75), (230, 105, 45), (200, 35, 30), (105, 25, 25)],
}
STALK, SPOT = (65, 85, 35), (55, 35, 20)


class Drawn(Source):
    kind: Literal["drawn"]
    fruit_per_grade: PositiveInt  # of each kind
    views: PositiveInt
    seed: NonNegativeInt = 0
    test_share: Share = 0.25

    def read(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        key = digest(
            self.fruit_per_grade, self.views, self.seed, len(grades), read_code(type(self)).key
        )
        folder = places.cache / f"{name}-{key}"
        specimens = []
        cells = product(PEEL, range(len(grades)), range(self.fruit_per_grade))
        for number, (fruit, rank, _) in enumerate(cells):
            # Ripeness is continuous, so fruit near a boundary are as hard to call as real ones.
            ripeness = (rank + np.random.default_rng([self.seed, number]).random()) / len(grades)
            for view in range(self.views):
                path = folder / f"{fruit}-{number}-{view}.png"
                if not path.exists():
                    with atomic_path(path) as draft:
                        draw(fruit, ripeness, (self.seed, number), view).save(draft)
                group = f"{fruit} {number}"
                specimens.append(
                    Specimen(
                        path,
                        path.stem,
                        fruit,
                        group,
                        f"drawn {fruit}",
                        grades[rank],
                        identified=True,
                    )
                )
        return Listing(specimens)


def draw(fruit: str, ripeness: float, identity: tuple[int, int], view: int) -> Image.Image:
    """One view of a fruit. Its identity fixes shape and marks; the view, all the rest."""
    own = np.random.default_rng([*identity, 1])
    scene = np.random.default_rng([*identity, 2, view])
    y, x = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j]
    angle, zoom = scene.uniform(0, 2 * np.pi), scene.uniform(0.6, 0.9)
    dx, dy = (x - scene.uniform(-0.12, 0.12)) / zoom, (y - scene.uniform(-0.12, 0.12)) / zoom
    u, v = dx * np.cos(angle) + dy * np.sin(angle), dy * np.cos(angle) - dx * np.sin(angle)
    radius, stalk = _banana(u, v, own) if fruit == "banana" else _tomato(u, v, own)

    local = ripeness + 0.05 * np.sin(2 * u + own.uniform(0, 6))  # no fruit ripens evenly
    steps = np.linspace(0, 1, len(PEEL[fruit]))
    peel = np.dstack([np.interp(local, steps, channel) for channel in np.transpose(PEEL[fruit])])
    for su, sv, reach in own.uniform((-0.9, -0.7, 0.03), (0.9, 0.7, 0.11), (_spots(ripeness), 3)):
        peel = _paint(peel, SPOT, 2 * (1 - np.hypot(u - su, v - sv) / reach))
    peel *= (0.65 + 0.4 * np.sqrt(np.clip(1 - radius**2, 0, 1)))[..., None]

    picture = _paint(_ground(x, y, scene), peel, 12 * (1 - radius))
    picture = _paint(picture, STALK, stalk)
    warmth = scene.uniform(-0.08, 0.08)
    light = scene.uniform(0.7, 1.1) * np.array([1 + warmth, 1, 1 - warmth])
    return Image.fromarray(np.clip(picture * light, 0, 255).astype(np.uint8))


def _spots(ripeness: float) -> int:
    return int(max(0, ripeness - 0.65) * 110)


def _banana(
    u: np.ndarray, v: np.ndarray, own: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Distance from the core (1 at the peel), and where the stalk is."""
    across = v - own.uniform(0.25, 0.55) * (u**2 - 0.4)
    radius = np.sqrt((across / own.uniform(0.22, 0.32)) ** 2 + u**6)
    return radius, 25 * np.minimum(0.07 - abs(across), 0.12 - abs(u - 1.02))


def _tomato(
    u: np.ndarray, v: np.ndarray, own: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    lobes = 1 + own.uniform(0, 0.04) * np.cos(own.integers(4, 8) * np.arctan2(v, u))
    radius = np.hypot(u / own.uniform(0.75, 0.95), v / own.uniform(0.7, 0.85)) / lobes
    calyx = 0.16 + 0.09 * np.cos(5 * np.arctan2(v + 0.45, u))
    return radius, 25 * (calyx - np.hypot(u, v + 0.45))


def _ground(x: np.ndarray, y: np.ndarray, scene: np.random.Generator) -> np.ndarray:
    """Plain, striped or checked, in a muted colour from dark to white."""
    waves = scene.uniform(5, 14)
    patterns = (y, np.sin(waves * y), np.sign(np.sin(waves * x) * np.sin(waves * y)))
    colour = scene.uniform(50, 235) + scene.uniform(-22, 22, 3)
    return colour + scene.uniform(4, 18) * patterns[scene.integers(3)][..., None]


def _paint(
    under: np.ndarray, colour: np.ndarray | tuple[int, ...], cover: np.ndarray
) -> np.ndarray:
    return under + (np.asarray(colour) - under) * np.clip(cover, 0, 1)[..., None]
