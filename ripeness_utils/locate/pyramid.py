"""A feature pyramid: coarse stages know what a thing is, and fine ones where it ends."""

from torch import Tensor, nn
from torch.nn import functional as F


class Pyramid(nn.Module):
    """From a backbone's stages, fine to coarse, to one map on the finest grid."""

    def __init__(self, stages: list[int], width: int) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(conv_unit(channels, width, 1) for channels in stages)
        self.blend = nn.ModuleList(conv_unit(width, width, 3) for _ in stages[1:])

    def forward(self, maps: list[Tensor]) -> Tensor:
        *finer, merged = (unit(level) for unit, level in zip(self.lateral, maps, strict=True))
        for blend, level in zip(self.blend, reversed(finer), strict=True):
            merged = level + F.interpolate(blend(merged), level.shape[2:], mode="bilinear")
        return merged


def conv_unit(channels: int, width: int, kernel: int) -> nn.Module:
    convolution = nn.Conv2d(channels, width, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True))
