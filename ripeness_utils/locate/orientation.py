"""One standard orientation for each photo, so that mirroring or turning it changes no answer.

Of its eight mirror images and quarter turns, that is the wide one which is brighter towards the
right and the bottom. Averaging over all eight would do as well, at eight times the cost.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ..network import to_images
from .decoding import extent_of


class Orientation(NamedTuple):
    flips: Tensor  # whether x runs backwards, and whether y does
    transposed: Tensor  # after those flips

    @classmethod
    def of(cls, frame: Tensor) -> "Orientation":
        """Of H × W × 3 bytes."""
        image = to_images(frame[None])
        brightness = F.avg_pool2d(image, 8).mean(dim=(0, 1))
        slopes = torch.stack([_slope(brightness.mean(dim=axis)) for axis in (0, 1)])
        width, height = extent_of(image)[:2]
        is_steeper_down = slopes[1].abs() > slopes[0].abs()  # settles it for a square
        return cls(slopes < 0, (height > width) | ((height == width) & is_steeper_down))

    def applied(self, frame: Tensor) -> Tensor:
        """By looking each pixel up, since a graph cannot branch."""
        height, width = frame.shape[:2]
        extent = extent_of(frame.permute(2, 0, 1)[None])[:2].long()
        strides = torch.stack([torch.ones_like(extent[0]), extent[0]])
        first = (self.flips * (extent - 1) * strides).sum()
        steps = torch.where(self.flips, -strides, strides)
        across, down = torch.where(self.transposed, steps.flip(0), steps)
        rows = torch.arange(torch.sym_min(height, width), device=frame.device)
        columns = torch.arange(torch.sym_max(height, width), device=frame.device)
        return F.embedding((first + rows * down)[:, None] + columns * across, frame.flatten(0, 1))

    def restored(self, boxes: Tensor) -> Tensor:
        """Boxes in the standard orientation, as they lie in the frame."""
        corners = boxes.view(-1, 2, 2)
        corners = torch.where(self.transposed, corners.flip(2), corners)
        return torch.where(self.flips, 1 - corners.flip(1), corners).flatten(1)


def _slope(profile: Tensor) -> Tensor:
    places = torch.ones_like(profile).cumsum(dim=0)
    return (profile * (places - places.mean())).sum()
