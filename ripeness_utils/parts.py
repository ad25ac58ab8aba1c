"""From the names in a study to code: the built-in parts, and the user's own in my_parts.py."""

import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from .common.code import import_file, read_code
from .common.errors import WorkbookError, refuse_unknown
from .common.head_names import CHANGED
from .days.network import DaysNetwork
from .days.series import time_left_bounds
from .heads import HEADS, Head
from .network import Backbone, Network, timm_backbone
from .paper.autoencoder import Autoencoder, timm_encoder
from .paper.backbones import alexnet, vgg
from .paper.surface import SurfaceNetwork
from .recipe import Recipe
from .runs.run import Architecture

PARTS_FILE = "my_parts.py"
SUBCLASS_IT = f"Write a subclass in {PARTS_FILE}, and give it a name of its own in HEADS there."
BACKBONES: dict[str, Backbone] = {"alexnet": alexnet}  # any other name is timm's


class DaysAutoencoder(DaysNetwork, Autoencoder):
    """For a recipe with both `days_loss` and `reconstruction`."""


@dataclass(frozen=True)
class Parts:
    """The tables HEADS, BACKBONES and AUGMENTATIONS of a user's file."""

    heads: dict[str, type[Head]] = field(default_factory=dict)
    backbones: dict[str, Backbone] = field(default_factory=dict)
    augmentations: dict[str, Callable[[Tensor], Tensor]] = field(default_factory=dict)
    file: Path | None = None

    def architecture(self, recipe: Recipe, head: str) -> Architecture:
        heads, backbones = HEADS | self.heads, BACKBONES | self.backbones
        refuse_unknown("head", [head], heads)
        if recipe.augmentation and recipe.augmentation not in self.augmentations:
            raise WorkbookError(
                f"Unknown augmentation {recipe.augmentation!r}. AUGMENTATIONS in {PARTS_FILE} has: "
                f"{', '.join(self.augmentations) or 'none'}."
            )
        if recipe.reconstruction and recipe.backbone in backbones:
            raise WorkbookError(f"An autoencoder needs a timm backbone, not {recipe.backbone}.")
        if recipe.surface and (
            recipe.backbone in backbones or recipe.reconstruction or recipe.days_loss
        ):
            raise WorkbookError(
                "`surface` needs a timm backbone, with no reconstruction or days_loss. "
                "Set surface=false to train the whole network."
            )
        network: type[Network]
        backbone: Backbone
        if recipe.surface:
            network, backbone = SurfaceNetwork, timm_encoder
        elif recipe.reconstruction:
            network, backbone = DaysAutoencoder if recipe.days_loss else Autoencoder, timm_encoder
        else:
            network = DaysNetwork if recipe.days_loss else Network
            from_timm = vgg if recipe.backbone.startswith("vgg") else timm_backbone
            backbone = backbones.get(recipe.backbone, from_timm)
        augmentation = self.augmentations.get(recipe.augmentation or "")
        more_targets = time_left_bounds if recipe.days_loss else None
        return Architecture(network, backbone, heads[head], augmentation, more_targets)


def build_network(
    recipe: Recipe, head: str, grades: int, *, pretrained: bool = False, parts: Parts | None = None
) -> Network:
    architecture = (parts or Parts()).architecture(recipe, head.removesuffix(CHANGED))
    return architecture.build(recipe, grades, pretrained=pretrained)


def load_parts(*folders: Path) -> Parts:
    """From the first of the folders that has a my_parts.py."""
    file = next(filter(Path.is_file, (folder / PARTS_FILE for folder in folders)), None)
    if file is None:
        return Parts()
    standard = read_code(*HEADS.values()).key
    with errors_in_file(file), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # so that a random constant is the same everywhere
        module = import_file(file)
    if read_code(*HEADS.values()).key != standard:
        raise WorkbookError(
            f"{file} changes a built-in head. {SUBCLASS_IT} Then restart the kernel."
        )
    tables = {name: getattr(module, name, {}) for name in ("HEADS", "BACKBONES", "AUGMENTATIONS")}
    for title, table in tables.items():
        if not (isinstance(table, dict) and all(map(callable, table.values()))):
            raise WorkbookError(f'{title} in {file} must be a dict, such as {{"mine": Mine}}.')
        for name in table:
            # A name becomes part of a path, and of a key among saved weights.
            if not re.fullmatch(r"\w[\w-]*", str(name)) or str(name).endswith(CHANGED):
                raise WorkbookError(f"Rename {name!r} in {file}: use letters, digits and _ only.")
            if name in HEADS or name in BACKBONES:
                raise WorkbookError(f"Rename {name!r} in {file}: a built-in part has that name.")
    return Parts(tables["HEADS"], tables["BACKBONES"], tables["AUGMENTATIONS"], file)


@contextmanager
def errors_in_file(file: Path | None) -> Iterator[None]:
    """A mistake in the user's code is shown with its line, not with our traceback."""
    try:
        yield
    except SyntaxError as error:
        raise WorkbookError(f"{error.filename}, line {error.lineno}: {error.msg}.") from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(file)]
        if not lines:
            raise
        raise WorkbookError(f"{file}, line {lines[-1]}: {type(error).__name__}: {error}") from None
