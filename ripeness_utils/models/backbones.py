"""Backbones by name: any of timm's, and torchvision's AlexNet, which timm lacks."""

import errno
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..errors import WorkbookError
from ..recipe import Recipe
from .convolution import quicken

ALEXNET = "alexnet"


class MissingWeights(WorkbookError):
    def __init__(self, name: str, cause: Exception) -> None:
        origin = "torchvision's own download" if name == ALEXNET else "Hugging Face"
        self.reason = f"pretrained weights {name} could not be loaded from {origin}"
        super().__init__(
            f"The {self.reason} ({type(cause).__name__}). Check the network, or run the "
            "sketchbook study, which needs none."
        )


def create_backbone(recipe: Recipe, pretrained: bool, **options: Any) -> Any:
    """Takes timm's options. Random weights never stand in for pretrained ones."""
    import timm  # seconds to import, and not every notebook builds a network
    from huggingface_hub.constants import HF_HUB_CACHE

    if recipe.backbone == ALEXNET and options != {"num_classes": 0}:
        raise WorkbookError("AlexNet can only grade: it has no stages to decode or locate from.")
    if recipe.dropout:
        options["drop_rate"] = recipe.dropout
    try:
        if recipe.backbone == ALEXNET:
            backbone = _alexnet(pretrained, recipe.dropout)
        else:
            backbone = timm.create_model(recipe.backbone, pretrained=pretrained, **options)
    except Exception as error:  # each download has error types of its own
        if not pretrained:
            raise
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            cache = torch.hub.get_dir() if recipe.backbone == ALEXNET else HF_HUB_CACHE
            raise OSError(error.errno, error.strerror, cache) from None
        raise MissingWeights(recipe.backbone, error) from error
    if isinstance(backbone, timm.models.VGG) and recipe.image_size < 256:
        dense: Any = backbone.pre_logits
        dense.forward = partial(_vgg_dense, dense)
    if recipe.he_uniform and not recipe.pretrained:
        he_uniform(backbone)
    quicken(backbone)
    return backbone


def he_uniform(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def pooled(maps: Tensor, side: int) -> Tensor:
    """Adaptive average pooling as two products, since Apple's GPUs have it only for even ratios."""
    if maps.shape[-1] == side:
        return maps
    shares = F.adaptive_avg_pool1d(torch.eye(maps.shape[-1]), side).to(maps)
    return shares.T @ maps @ shares


def _vgg_dense(layers: Any, maps: Tensor) -> Tensor:
    """timm runs these two layers as convolutions, which takes a CPU several times as long."""

    def dense(layer: nn.Conv2d, inputs: Tensor) -> Tensor:
        return F.linear(inputs, layer.weight.permute(0, 2, 3, 1).flatten(1), layer.bias).relu()

    hidden = dense(layers.fc1, pooled(maps, 7).permute(0, 2, 3, 1).flatten(1))
    return dense(layers.fc2, layers.drop(hidden))[..., None, None]


def _alexnet(pretrained: bool, dropout: float) -> Any:
    from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
    from torchvision.models import alexnet

    network = alexnet(weights="DEFAULT" if pretrained else None, progress=False, dropout=dropout)
    network.avgpool, network.classifier[-1] = nn.Identity(), nn.Identity()
    network.avgpool.register_forward_pre_hook(lambda _, maps: pooled(maps[0], 6))
    network.pretrained_cfg = {"mean": IMAGENET_DEFAULT_MEAN, "std": IMAGENET_DEFAULT_STD}
    return network
