"""torchvision's AlexNet as a backbone, since timm lacks it."""

from functools import partial

import torch
from torch import Tensor, nn

from ..common.vgg import pooled
from ..common.weights import downloading
from ..recipe import NetworkSettings


def alexnet(recipe: NetworkSettings, pretrained: bool) -> nn.Module:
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
