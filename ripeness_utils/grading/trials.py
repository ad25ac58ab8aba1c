"""Trying the grader, with and without its crop, on test fruit staged in hard conditions."""

from dataclasses import dataclass, replace
from typing import Any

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
from ..training.scenes import stage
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
    stock, drawn = free_stock(data, rows, split, 256, pasted=1), torch.arange(len(rows))
    size, locator = grader.spec.network.image_size, grader.networks["locator"]
    scenes, examples = [], []
    for condition, changes in CONDITIONS.items():
        recipe = Recipe.model_validate(_EASY | changes)
        for batch in drawn.split(32):
            images, masks = stage(stock, batch, recipe, chance)
            frames = list(map(Image.fromarray, to_pixels(images)))
            y, scores = rows["y"].to_numpy()[batch.numpy()], dict[str, Any]()
            found, whole = find(locator, frames, size), [squeezed(frame, size) for frame in frames]
            for name, pixels in (("cropped", found.crops[..., :3]), ("whole", np.stack(whole))):
                scores[name] = np.abs(scale.median(grader.weigh(pixels)[0]) - y)
            scores["refused"] = found.refused()
            scores["overlap"] = list(map(_overlap, found.boxes, masks[:, 0]))
            scenes.append(pd.DataFrame(scores).assign(condition=condition))
            if batch[0] == 0:
                examples += [
                    (condition, *pair) for pair in zip(frames[:2], found.boxes, strict=False)
                ]
    means = pd.concat(scenes).groupby("condition", sort=False).mean()
    return Trials(means.assign(n=len(drawn)), examples)


def _overlap(box: np.ndarray, mask: torch.Tensor) -> float:
    """Intersection over union with the box of the fruit that can be seen."""
    return box_overlap(box, box_of((mask > 0.5).numpy()))
