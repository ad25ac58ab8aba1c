"""Temporary."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def pooled(maps: Tensor, side: int) -> Tensor:
    """Adaptive average pooling as two products, since Apple's GPUs have it only for even ratios."""
    if maps.shape[-1] == side:
        return maps
    shares = F.adaptive_avg_pool1d(torch.eye(maps.shape[-1]), side).to(maps)
    return shares.T @ maps @ shares


def vgg_dense(layers: Any, maps: Tensor) -> Tensor:
    """timm runs these two layers as convolutions, which takes a CPU several times as long."""

    def dense(layer: nn.Conv2d, inputs: Tensor) -> Tensor:
        return F.linear(inputs, layer.weight.permute(0, 2, 3, 1).flatten(1), layer.bias).relu()

    hidden = dense(layers.fc1, pooled(maps, 7).permute(0, 2, 3, 1).flatten(1))
    return dense(layers.fc2, layers.drop(hidden))[..., None, None]
