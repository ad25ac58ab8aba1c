"""Trying the grader, with and without its crop, on test fruit in hard synthetic scenes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from PIL import Image

from ..data.photos import squeezed
from ..evaluation.ensemble import Ensemble
from ..evaluation.results import Results
from ..locate.assets import drawing_weights, masked_assets
from ..locate.boxes import iou
from ..locate.finder import box_round_all
from ..locate.removers import box_of
from ..locate.scenes import SceneAssets, compose_scenes
from ..metrics import grades_off, median
from ..network import to_pixels
from ..recipe import Recipe
from .grader import Grader
from .verdict import Verdict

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
    weights = torch.tensor(drawing_weights(rows, ["fruit", "grade", "source"]))
    generator = torch.Generator().manual_seed(0)
    rows = rows.iloc[torch.multinomial(weights, min(COUNT, len(rows)), generator=generator).numpy()]
    assets = masked_assets(results.data, rows, split, 256, pasted=1)
    size, members = grader.spec.network.image_size, [r.network() for r in Ensemble(results).members]
    scores, examples = {}, []
    for condition, changes in conditions.items():
        frames, true_boxes = _composed(assets, Recipe.model_validate(_EASY | changes), generator)
        verdicts, whole = grader.verdicts(frames), np.stack([squeezed(f, size) for f in frames])
        raw = np.mean([member.predict(whole)[0] for member in members], axis=0)
        grades = {
            "cropped": np.array([each.grades[each.found.argmax()] for each in verdicts]),
            "whole": median(grader.spec.calibration.probabilities(raw)),
        }
        boxes = list(map(_box_of_all, verdicts))
        scores[condition] = {
            name: grades_off(each, rows).mean() for name, each in grades.items()
        } | {
            "refused": np.mean([not each.found.any() for each in verdicts]),
            "overlap": iou(np.array(boxes), np.array(true_boxes)).mean(),
            "n": len(frames),
        }
        examples += [(condition, *pair) for pair in zip(frames[:2], boxes, strict=False)]
    return StressTest(pd.DataFrame.from_dict(scores, "index").rename_axis("condition"), examples)


def _box_of_all(verdict: Verdict) -> np.ndarray:
    """Or that of its best guess, if it found no fruit."""
    return box_round_all(verdict.boxes[verdict.found] if verdict.found.any() else verdict.boxes[:1])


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
