"""The paper's AlexNet and VGGs. Its ResNet34 is timm's, as it comes."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..common.weights import downloading
from ..network import timm_model
from ..recipe import NetworkSettings


def alexnet(recipe: NetworkSettings, pretrained: bool) -> nn.Module:
    """From torchvision, since timm lacks it."""
    from torchvision import models

    build = partial(models.alexnet, progress=False, dropout=recipe.dropout)
    if pretrained:
        with downloading("alexnet", "torchvision's own download", torch.hub.get_dir()):
            network = build(weights="DEFAULT")
    else:
        network = build()
    network.avgpool, network.classifier[-1] = _AveragePool(), nn.Identity()
    return network


class _AveragePool(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return pooled(maps, 6)


def vgg(recipe: NetworkSettings, pretrained: bool) -> nn.Module:
    model = timm_model(recipe, pretrained, num_classes=0)
    if recipe.image_size < 256:  # from there on, timm slides its dense layers over the maps
        model.pre_logits = _DenseLayers(model.pre_logits)
    return model


class _DenseLayers(nn.Module):
    """timm runs VGG's two dense layers as convolutions. As matrix products, with the same weights,
    a CPU's training step is two to three times as fast: see docs/performance.md."""

    def __init__(self, layers: Any) -> None:
        super().__init__()
        self.fc1, self.drop, self.fc2 = layers.fc1, layers.drop, layers.fc2

    def forward(self, maps: Tensor) -> Tensor:
        hidden = _dense(self.fc1, pooled(maps, 7).permute(0, 2, 3, 1).flatten(1))
        return _dense(self.fc2, self.drop(hidden))[..., None, None]


def _dense(layer: nn.Conv2d, inputs: Tensor) -> Tensor:
    return F.linear(inputs, layer.weight.permute(0, 2, 3, 1).flatten(1), layer.bias).relu()


def pooled(maps: Tensor, side: int) -> Tensor:
    """Adaptive average pooling as two products, since Apple's GPUs have it only for even ratios."""
    if maps.shape[-1] == side:
        return maps
    shares = F.adaptive_avg_pool1d(torch.eye(maps.shape[-1]), side).to(maps)
    return shares.T @ maps @ shares
