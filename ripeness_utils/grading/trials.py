"""Trying the grader, with and without its crop, on test fruit staged in hard conditions."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from PIL import Image

from .. import scale
from ..analysis.results import Results
from ..models.finding import find
from ..models.network import to_pixels
from ..models.removers import box_of, box_overlap
from ..photos import squeezed
from ..recipe import Recipe
from ..training.scenes import Stock, stage
from ..training.stock import even_weights, free_stock
from .grader import Grader

SIZE, COUNT = 512, 96
_EASY = {"smallest": 0.6, "largest": 0.6, "pasted": 1, "bunches": 0, "hands": 0, "leaves": 0}
_EASY |= {"tint": 0, "brightness": 0, "contrast": 0, "rotation": 180, "image_size": SIZE}
CONDITIONS: dict[str, dict[str, float]] = {
    "On another ground": {},
    "Small: its box is 2% of the frame": {"smallest": 0.145, "largest": 0.145},
    "Cut off by the frame": {"smallest": 1.5, "largest": 1.5},
    "In a bunch": {"bunches": 1, "smallest": 0.45, "largest": 0.45},
    "In a hand": {"hands": 1, "smallest": 0.45, "largest": 0.45},
    "In dim or coloured light": {"brightness": 0.6, "tint": 0.25},
}


@dataclass(frozen=True)
class Trials:
    scores: pd.DataFrame  # a row per condition; none if no test photo has a mask
    examples: list[tuple[str, Image.Image, np.ndarray]]  # condition, scene and the box found


def run_trials(grader: Grader, results: Results) -> Trials:
    """Each condition gets the same fruit, on grounds from photos that were never trained on."""
    split = results.test_sets[0]
    rows = results.data.maskable(split)
    if rows.empty or grader.spec.locator is None:
        return Trials(pd.DataFrame(), [])
    weights = torch.tensor(even_weights(rows, ["fruit", "grade", "source"]))
    chance = torch.Generator().manual_seed(0)
    rows = rows.iloc[torch.multinomial(weights, min(COUNT, len(rows)), generator=chance).numpy()]
    others = results.data.others  # of which unknown fruit would make an unfair ground
    learnt = others["source"].isin(others.query("split == 'train'")["source"])
    data = replace(results.data, others=others[learnt])
    stock = free_stock(data, rows, split, 256, pasted=1)
    size, locator = grader.spec.network.image_size, grader.networks["locator"]
    scores, examples = {}, []
    for condition, changes in CONDITIONS.items():
        frames, true_boxes = _staged(stock, Recipe.model_validate(_EASY | changes), chance)
        found, whole = find(locator, frames, size), [squeezed(frame, size) for frame in frames]
        scores[condition] = {
            name: np.abs(scale.median(grader.weigh(pixels)[0]) - rows["y"].to_numpy()).mean()
            for name, pixels in (("cropped", found.crops[..., :3]), ("whole", np.stack(whole)))
        } | {
            "refused": found.refused().mean(),
            "overlap": np.mean(list(map(box_overlap, found.boxes, true_boxes))),
            "n": len(frames),
        }
        examples += [(condition, *pair) for pair in zip(frames[:2], found.boxes, strict=False)]
    return Trials(pd.DataFrame.from_dict(scores, "index").rename_axis("condition"), examples)


def _staged(
    stock: Stock, recipe: Recipe, chance: torch.Generator
) -> tuple[list[Image.Image], list[np.ndarray]]:
    """A scene for each fruit, and the box of as much of it as can be seen."""
    frames, boxes = list[Image.Image](), list[np.ndarray]()
    for batch in torch.arange(len(stock.photos)).split(2):  # more would not fit a CPU's cache
        images, masks = stage(stock, batch, recipe, chance)
        frames += map(Image.fromarray, to_pixels(images))
        boxes += map(box_of, (masks[:, 0] > 0.5).numpy())
    return frames, boxes
