"""An epoch of staged scenes. All heads of a seed get the same ones, so they are staged once."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from ..recipe import Recipe
from .batches import Draw, draw_order
from .scenes import Stock, stage

AT_HAND = 32  # batches whose photos are fetched together
ROOM = 2**29  # bytes; the epochs past this are staged again

_kept: dict[str, dict[int, list[tuple[Tensor, Tensor]]]] = {}


def scene_batches(
    stock_of: Callable[[Tensor], Stock], weights: Tensor, recipe: Recipe, chance: torch.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    for drawn in draw_order(weights, recipe, chance).split(AT_HAND * recipe.batch_size):
        stock = stock_of(drawn)
        for rows in torch.arange(len(drawn)).split(recipe.batch_size):
            yield stage(stock, rows, recipe, chance)[0], drawn[rows]


def replayed(draw: Draw, owner: str) -> Draw:
    """Keeps the scenes of the latest `owner`. They are rounded to bytes, as a photo is, whether
    they are kept or not: a run's result must not depend on which runs came before it."""
    if owner not in _kept:
        _kept.clear()
    epochs = _kept.setdefault(owner, {})

    def replay(chance: torch.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        seed, batches = chance.initial_seed(), []
        room = ROOM - sum(scenes.nbytes for epoch in epochs.values() for scenes, _ in epoch)
        fresh = ((images.mul_(255).round_().byte(), rows) for images, rows in draw(chance))
        for scenes, rows in epochs.get(seed) or fresh:
            if (room := room - scenes.nbytes) >= 0:
                batches.append((scenes, rows))
            yield scenes / 255, rows
        if room >= 0:
            epochs[seed] = batches

    return replay
