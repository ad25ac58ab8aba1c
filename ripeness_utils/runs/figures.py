"""What a run is given: its recipe as a table, and its augmentation in words and pictures."""

import json

import pandas as pd
import torch
from IPython.display import HTML
from markupsafe import Markup
from pandas.io.formats.style import Styler

from ..common.errors import Settings
from ..common.html import show, table
from ..common.words import listed
from ..data.gallery import picture_row
from ..network import to_pixels
from ..recipe import (
    AugmentationSettings,
    NetworkSettings,
    Recipe,
    RemovalSettings,
    SceneSettings,
    TrainingSettings,
)
from .run import Run

SECTIONS: dict[str, type[Settings]] = {
    "Network": NetworkSettings,
    "Training": TrainingSettings,
    "Augmentation": AugmentationSettings,
    "Synthetic scenes": SceneSettings,
    "Background": RemovalSettings,
}


def recipe_table(run: Run) -> Styler:
    """Under the names that `--set` and a study's file use. Keys with no effect are left out."""
    used, rows = run.inputs.used_keys(), []
    for section, keys in SECTIONS.items():
        values = run.recipe.model_dump(include=set(keys.model_fields) & used, exclude_none=True)
        if values:
            rows.append(
                (section, ", ".join(f"{key}\u00a0=\u00a0{_toml(v)}" for key, v in values.items()))
            )
    return table(pd.DataFrame(rows, columns=["For", "Settings"]), "The recipe", words=["Settings"])


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def augmentation_summary(recipe: Recipe, *, locator: bool) -> str:
    steps = {
        "resized": locator or recipe.zoom > 1,
        "cropped": not locator and recipe.min_crop_area < 1,
        "flipped": recipe.flips,
        "turned": recipe.rotation,
        "made lighter or darker": recipe.brightness,
        "changed in contrast": recipe.contrast,
    }
    used = [step for step, is_used in steps.items() if is_used]
    sentences = [f"In this recipe, a photo can be {listed(used)}."] if used else []
    is_tinted = locator and recipe.tint
    is_painted = locator and (recipe.greened or recipe.repainted or recipe.spoiled)
    if is_tinted:
        sentences.append(
            "The colour of the light varies too. That shifts the peel's hue under the same grade, "
            "as a kitchen lamp does, at the risk of a wrong example near a boundary."
        )
    if is_painted:
        sentences.append("Some fruit are painted, and get the grade that the paint shows.")
    if recipe.augmentation:
        sentences.append(f"Your own “{recipe.augmentation}” is applied last.")
    elif not (is_tinted or is_painted):
        sentences.append("No step sets out to shift the hue, since colour can decide the grade.")
    return " ".join(sentences)


def augmented_photos(run: Run, count: int = 5) -> HTML:
    """A training photo of each grade, and some of what the run's augmentation makes of it."""
    generator, rows = torch.Generator().manual_seed(0), []
    own = run.architecture.augmentation or (lambda images: images)
    for grade, original, images in run.inputs.examples(count, generator):
        pictures = [original, *to_pixels(own(images))]
        labels = ["original", *["augmented"] * count]
        rows.append(Markup(picture_row(grade, pictures, labels).data))
    return show(*rows)
