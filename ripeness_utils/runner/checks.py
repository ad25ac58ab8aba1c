"""Checking a user's device, backbone and own parts before any work is done."""

import difflib
import inspect
import re
from typing import Any

import torch
from torch import Tensor

from ..common.errors import WorkbookError, refuse_unknown
from ..heads import Head
from ..locate.detector import Detector
from ..metrics import DECODERS
from ..parts import BACKBONES, Parts, build_network, errors_in_file
from ..recipe import Recipe
from ..study import Study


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


def check_networks(study: Study, parts: Parts) -> None:
    for recipe in study.finder_recipes():
        _check_name(recipe, [])
    with torch.device("meta"):  # tries the image size without allocating any weights
        if study.locator:
            Detector(study.locator, 1)
    for variant in study.variants().values():
        recipe = variant.recipe
        _check_name(recipe, [*BACKBONES, *parts.backbones])
        with errors_in_file(parts.file):
            with torch.device("cpu" if recipe.backbone in parts.backbones else "meta"):
                build_network(recipe, "ce", 2, parts=parts)
            if recipe.augmentation:
                _check_augmentation(recipe, parts)
            for head in set(variant.heads) & set(parts.heads):
                _check_head(head, parts, len(study.grades))


def _check_augmentation(recipe: Recipe, parts: Parts) -> None:
    name, shape = str(recipe.augmentation), (2, 3, recipe.image_size, recipe.image_size)
    if getattr(parts.augmentations[name](torch.rand(shape)), "shape", None) != shape:
        raise WorkbookError(
            f"The augmentation {name} must return images of the shape that it gets."
        )


def _check_head(name: str, parts: Parts, grades: int) -> None:
    """On a small batch, so that a mistake shows now and not after minutes of other runs."""
    kind, y = parts.heads[name], torch.arange(grades).repeat(2)
    fault = f"The head {name} in {parts.file}"
    if not (isinstance(kind, type) and issubclass(kind, Head)):
        raise WorkbookError(f"{fault} must be a subclass of ripeness_utils.heads.Head.")
    refuse_unknown(f"decoder of the head {name}:", [kind.decoder], DECODERS)
    head = _call(kind, f"{fault} needs __init__(self, features, grades).", 8, grades)
    outputs = head(torch.randn(len(y), 8))
    if not isinstance(outputs, Tensor):
        raise WorkbookError(f"{fault} must give one tensor from forward().")
    loss = _call(
        getattr(head, "loss", None), f"{fault} needs loss(self, outputs, y, high).", outputs, y, y
    )
    if not (isinstance(loss, Tensor) and loss.ndim == 0 and loss.requires_grad):
        raise WorkbookError(f"{fault} must give its loss as one number with a gradient.")
    needed = f"{fault} needs probabilities(self, outputs)."
    rows = _call(getattr(head, "probabilities", None), needed, outputs.double())
    is_table = isinstance(rows, Tensor) and rows.shape == (len(y), grades)
    if not (is_table and (rows >= 0).all() and ((rows.sum(dim=1) - 1).abs() < 1e-3).all()):
        raise WorkbookError(
            f"{fault} must give a probability per grade, and each row must add up to 1."
        )
    if not rows.requires_grad:
        raise WorkbookError(
            f"{fault} must give probabilities that change smoothly with its outputs, for the "
            "saliency maps. Use a softmax or a sigmoid, and no rounding."
        )


def _call(function: Any, complaint: str, *arguments: object) -> Any:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise WorkbookError(complaint) from None
    return function(*arguments)


def _check_name(recipe: Recipe, others: list[str]) -> None:
    """`others` are the backbones that are allowed besides timm's."""
    import timm

    if recipe.backbone in others and timm.is_model(recipe.backbone):
        raise WorkbookError(f"Rename your backbone {recipe.backbone}: timm has one of that name.")
    # Pretrained weights need their tag: timm's bare `resnet18` is not torchvision's.
    names = [*others, *timm.list_pretrained(), *([] if recipe.pretrained else timm.list_models())]
    if recipe.backbone not in names:
        tagged = [name for name in names if name.startswith(f"{recipe.backbone}.")]
        near = tagged or difflib.get_close_matches(recipe.backbone, names, n=5)
        raise WorkbookError(
            f"Unknown backbone {recipe.backbone!r}. Give a timm name, with its tag if pretrained, "
            f"such as: {', '.join(near or [Recipe().backbone])}."
        )
