"""Trying the grader, with and without its crop, on test fruit in hard synthetic scenes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from PIL import Image

from ..data.photos import squeezed
from ..evaluation.results import Results
from ..locate.assets import even_weights, masked_assets
from ..locate.removers import box_of, box_overlap
from ..locate.scenes import SceneAssets, compose_scenes
from ..locate.search import search
from ..metrics import median
from ..network import to_pixels
from ..recipe import Recipe
from .grader import Grader

SIZE, COUNT = 512, 96
_EASY = {"smallest": 0.6, "largest": 0.6, "pasted": 1, "bunches": 0, "hands": 0, "leaves": 0}
_EASY |= {"tint": 0, "brightness": 0, "contrast": 0, "rotation": 180, "image_size": SIZE}
CONDITIONS: dict[str, dict[str, float]] = {
    "On another background": {},
    "Small: its box is 2% of the frame": {"smallest": 0.145, "largest": 0.145},
    "Cut off by the frame": {"smallest": 1.5, "largest": 1.5},
    "In a bunch": {"bunches": 1, "smallest": 0.45, "largest": 0.45},
    "In a hand": {"hands": 1, "smallest": 0.45, "largest": 0.45},
    "In dim or coloured light": {"brightness": 0.6, "tint": 0.25},
}


@dataclass(frozen=True)
class StressTest:
    scores: pd.DataFrame  # a row per condition; none if no test photo has a mask
    examples: list[tuple[str, Image.Image, np.ndarray]]  # condition, scene and the box found


def run_stress_test(
    grader: Grader, results: Results, conditions: dict[str, dict[str, float]] = CONDITIONS
) -> StressTest:
    """A condition changes keys of the scenes' recipe. Each gets the same fruit, on backgrounds
    from photos that were never trained on."""
    split = results.test_sets[0]
    rows = results.data.maskable(split)
    if rows.empty or grader.spec.locator is None:
        return StressTest(pd.DataFrame(), [])
    weights = torch.tensor(even_weights(rows, ["fruit", "grade", "source"]))
    generator = torch.Generator().manual_seed(0)
    rows = rows.iloc[torch.multinomial(weights, min(COUNT, len(rows)), generator=generator).numpy()]
    others = results.data.others  # of which unknown fruit would make an unfair background
    learnt = others["source"].isin(others.query("split == 'train'")["source"])
    data = replace(results.data, others=others[learnt])
    assets = masked_assets(data, rows, split, 256, pasted=1)
    size, locator = grader.spec.network.image_size, grader.networks["locator"]
    scores, examples = {}, []
    for condition, changes in conditions.items():
        frames, true_boxes = _composed(assets, Recipe.model_validate(_EASY | changes), generator)
        found, whole = search(locator, frames, size), [squeezed(frame, size) for frame in frames]
        scores[condition] = {
            name: np.abs(median(grader.predict(pixels)[0]) - rows["y"].to_numpy()).mean()
            for name, pixels in (("cropped", found.crops[..., :3]), ("whole", np.stack(whole)))
        } | {
            "refused": found.refused().mean(),
            "overlap": np.mean(list(map(box_overlap, found.boxes, true_boxes))),
            "n": len(frames),
        }
        examples += [(condition, *pair) for pair in zip(frames[:2], found.boxes, strict=False)]
    return StressTest(pd.DataFrame.from_dict(scores, "index").rename_axis("condition"), examples)


def _composed(
    assets: SceneAssets, recipe: Recipe, generator: torch.Generator
) -> tuple[list[Image.Image], list[np.ndarray]]:
    """A scene for each fruit, and the box of as much of it as can be seen."""
    frames, boxes = list[Image.Image](), list[np.ndarray]()
    for batch in torch.arange(len(assets.photos)).split(2):  # more would not fit a CPU's cache
        images, masks = compose_scenes(assets, batch, recipe, generator)
        frames += map(Image.fromarray, to_pixels(images))
        boxes += map(box_of, (masks[:, 0] > 0.5).numpy())
    return frames, boxes
