"""What the heads learn from: the locator's crops, and copies that are painted into other grades."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from torch import Tensor

from ..common.threads import chunks
from ..data.dataset import Dataset
from ..evaluation.colour_rule import ColourRule
from ..recipe import Recipe
from .assets import backgrounds, drawing_weights, hardened
from .feeding import to_device
from .painting import browned, decayed, recoloured
from .scenes import SceneAssets

COPIES = 500  # of each sort
GREEN = 110, 127  # hues
SCARRED = 0.75  # of the `browning` fruit that are drawn to be spoiled, those that keep their grade


class Copy(NamedTuple):
    """How to paint a crop, and the grades that it then has."""

    paint: Callable[..., np.ndarray]  # takes the crop, and a `generator`
    low: int
    high: int


def grading_assets(
    data: Dataset,
    rows: pd.DataFrame,
    crops: Callable[[pd.DataFrame], np.ndarray],
    rule: ColourRule | None,
    recipe: Recipe,
    device: str,
) -> tuple[Callable[[Tensor], SceneAssets], pd.DataFrame]:
    """Of the training `rows`: a table of labels and weights, and the assets for places in it.

    The crops may not all fit in memory, so only those that are drawn are gathered.
    """
    shares = [(hardened(crops(part)[..., 3]) > 127).mean(axis=(1, 2)) for part in chunks(rows)]
    is_masked = np.concatenate(shares) > (0.1 if recipe.crop else 0.01)
    # White would give the studio away, and with it the grades that only a studio has.
    pasted = is_masked * np.where(rows["ground"] == "white", recipe.pasted**0.25, recipe.pasted)
    originals = rows.assign(
        origin=range(len(rows)),
        pasted=pasted,
        weight=drawing_weights(rows, ["fruit", "low", "source"]),
        paint=None,
    )
    table = _with_copies(originals, is_masked, len(data.grades) - 1, rule, recipe)
    origins = table["origin"].to_numpy()

    @cache  # a head whose scenes are replayed never needs them
    def empty() -> Tensor:
        return to_device(torch.from_numpy(backgrounds(data, "train", recipe.image_size)), device)

    def gathered(places: np.ndarray) -> np.ndarray:
        photos = crops(rows.iloc[origins[places]])
        photos[..., 3] = hardened(photos[..., 3])
        photos[~is_masked[origins[places]], ..., 3] = 255
        return photos

    @cache
    def painted(place: int) -> np.ndarray:
        [crop] = gathered(np.array([place]))
        return table["paint"].iloc[place](crop, generator=np.random.default_rng(place))

    def assets_of(drawn: Tensor) -> SceneAssets:
        photos, places = gathered(drawn.numpy()), drawn.numpy()
        for k in np.flatnonzero(places >= len(rows)):
            photos[k] = painted(places[k])
        pasted = torch.tensor(table["pasted"].to_numpy()[places])
        return SceneAssets(to_device(torch.from_numpy(photos), device), pasted, empty())

    return assets_of, table


def _with_copies(
    originals: pd.DataFrame,
    is_masked: np.ndarray,
    last: int,
    rule: ColourRule | None,
    recipe: Recipe,
) -> pd.DataFrame:
    generator, thresholds = np.random.default_rng(0), rule.thresholds if rule else {}
    sound = originals[is_masked & (originals["high"] < last)]
    can_spoil = (sound["high"] > 0) | sound["fruit"].isin(recipe.browning)
    sorts: list[tuple[float, pd.DataFrame, Callable[[Any], Copy]]] = [
        # A recoloured fruit leaves its background, which may have been recoloured with it.
        (recipe.greened, sound[sound["low"] > 0].assign(pasted=1.0), partial(_greened, generator)),
        (
            recipe.repainted,
            sound[sound["fruit"].isin(thresholds)].assign(pasted=1.0),
            partial(_repainted, generator, thresholds),
        ),
        # Shown rot on green fruit, a network takes any green rib or calyx for it.
        (recipe.spoiled, sound[can_spoil], partial(_spoiled, generator, recipe.browning, last)),
    ]
    tables = []
    for share, pool, copy_of in sorts:
        if share and len(pool):
            odds = pool["weight"] / pool["weight"].sum()
            picked = pool.iloc[generator.choice(len(pool), COPIES, p=odds)]
            paint, low, high = zip(*map(copy_of, picked.itertuples()), strict=True)
            tables.append(picked.assign(paint=paint, low=low, high=high, weight=share / COPIES))
    rest = max(1 - sum(each["weight"].sum() for each in tables), 0)
    return pd.concat([originals.assign(weight=originals["weight"] * rest), *tables])


def _greened(generator: Generator, row: Any) -> Copy:
    return Copy(partial(recoloured, hue=row.hue, new_hue=generator.uniform(*GREEN)), 0, 0)


def _repainted(generator: Generator, thresholds: dict[str, list[float]], row: Any) -> Copy:
    """To a hue that is clearly within one of the grades that colour tells."""
    own = thresholds[row.fruit]
    edges, grade = [own[0] + 22, *own, own[-1] - 16], int(generator.integers(len(own) + 1))
    high, low = edges[grade : grade + 2]
    margin = min(2.5, (high - low) / 3)
    new_hue = generator.uniform(low + margin, high - margin)
    return Copy(partial(recoloured, hue=row.hue, new_hue=new_hue), grade, grade)


def _spoiled(generator: Generator, browning: list[str], last: int, row: Any) -> Copy:
    if row.fruit not in browning:
        return Copy(decayed, last, last)
    if generator.random() < SCARRED or row.high == 0:
        return Copy(partial(browned, share=generator.uniform(0.02, 0.15)), row.low, row.high)
    return Copy(partial(browned, share=generator.uniform(0.55, 1)), last, last)
