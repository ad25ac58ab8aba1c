"""Checking a user's backbone and device before any work is done."""

import difflib
import re

import torch

from ..errors import WorkbookError, refuse_unknown
from ..recipe import TRAINED_REMOVERS, Recipe
from ..study import Study
from .autoencoder import build_network
from .backbones import ALEXNET
from .locator import Locator


def pick_device(name: str | None) -> str:
    cards = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    gpus = [f"cuda:{index}" for index in cards if _has_kernels(index)]
    too_old = [f"cuda:{index}" for index in cards if not _has_kernels(index)]
    if ("cuda:0" if name == "cuda" else name) in too_old:
        raise WorkbookError(
            f"The NVIDIA card {name} is too old for torch {torch.__version__}, which has kernels "
            f"for {', '.join(torch.cuda.get_arch_list())}. Use --device cpu."
        )
    present = ["cuda", *gpus] if "cuda:0" in gpus else gpus
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    refuse_unknown("or absent device", [name or present[0]], present)
    return name or present[0]


def _has_kernels(card: int) -> bool:
    """torch calls a card available even if it is older than all that torch was built for."""
    built_for = re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))  # none for AMD's
    major, minor = torch.cuda.get_device_capability(card)
    return 10 * major + minor >= min(map(int, built_for), default=0)


def check_networks(study: Study) -> None:
    with torch.device("meta"):  # tries the image size without allocating any weights
        for part in study.parts().values():
            build_network(_named(part.recipe), "ce", 2)
        if study.removal:
            for name in TRAINED_REMOVERS:
                _named(getattr(study.removal, name))
        if study.locator:
            Locator(_named(study.locator), 1)


def _named(recipe: Recipe) -> Recipe:
    import timm

    # Pretrained weights need their tag: timm's bare `resnet18` is not torchvision's.
    names = [ALEXNET, *timm.list_pretrained()] + ([] if recipe.pretrained else timm.list_models())
    if recipe.backbone not in names:
        tagged = [name for name in names if name.startswith(f"{recipe.backbone}.")]
        near = tagged or difflib.get_close_matches(recipe.backbone, names, n=5)
        raise WorkbookError(
            f"Unknown backbone {recipe.backbone!r}. Give a timm name, with its tag if pretrained, "
            f"such as: {', '.join(near or [Recipe().backbone])}."
        )
    return recipe
