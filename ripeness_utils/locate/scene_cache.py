"""An epoch of synthetic scenes. All heads of a seed get the same ones, so they are made once."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import torch
from torch import Tensor

from ..augment import Draw, draw_order
from ..recipe import Recipe
from .feeding import to_device
from .scenes import SceneAssets, compose_scenes

AT_HAND = 32  # batches whose photos are fetched together
AT_ONCE = 8  # batches that a GPU composes together; its time goes by calls, not by pixels
ROOM = 2**29  # bytes, on the device; the epochs past this are made again


def scene_batches(
    assets_of: Callable[[Tensor], SceneAssets],
    weights: Tensor,
    recipe: Recipe,
    generator: torch.Generator,
) -> Iterator[tuple[Tensor, Tensor]]:
    for drawn in draw_order(weights, recipe, generator).split(AT_HAND * recipe.batch_size):
        assets = assets_of(drawn)
        at_once = 1 if assets.photos.is_cpu else AT_ONCE
        for rows in torch.arange(len(drawn)).split(at_once * recipe.batch_size):
            scenes, _ = compose_scenes(assets, rows, recipe, generator)
            places = to_device(drawn[rows], scenes.device)
            yield from zip(
                *(part.split(recipe.batch_size) for part in (scenes, places)), strict=True
            )


def replayed(draw: Draw, owner: str) -> Draw:
    """Keeps the scenes of the latest `owner`. They are rounded to bytes, as a photo is, whether
    they are kept or not: a run's result must not depend on which runs came before it."""
    epochs = _epochs_of(owner)

    def replay(generator: torch.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        seed, batches = generator.initial_seed(), []
        room = ROOM - sum(scenes.nbytes for epoch in epochs.values() for scenes, _ in epoch)
        fresh = ((images.mul_(255).round_().byte(), rows) for images, rows in draw(generator))
        for scenes, rows in epochs.get(seed) or fresh:
            if (room := room - scenes.nbytes) >= 0:
                batches.append((scenes, rows))
            yield scenes / 255, rows
        if room >= 0:
            epochs[seed] = batches

    return replay


@lru_cache(1)
def _epochs_of(owner: str) -> dict[int, list[tuple[Tensor, Tensor]]]:
    """By their random generator's seed."""
    return {}
