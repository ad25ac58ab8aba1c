"""Cutting fruit out of a frame. Windows are boxes, as shares of that frame."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .decoding import extent_of
from .finder import ZOOM

MARGIN, LONGEST = 0.04, 1.5  # round a box; and a window's long side over its short one
SQUARE_MARGIN = 0.1


def tight_windows(boxes: Tensor, image: Tensor) -> Tensor:
    """For grading: as much peel as may be, and nothing from beyond the frame."""
    extent = extent_of(image)
    (start, end), frame = (boxes * extent).chunk(2, dim=1), extent[:2]
    sides = (end - start) * (1 + 2 * MARGIN)
    sides = sides.maximum(sides.amax(dim=1, keepdim=True) / LONGEST).minimum(frame)
    corner = ((start + end - sides) / 2).clamp(min=0).minimum(frame - sides)
    return torch.cat([corner, corner + sides], dim=1) / extent


def square_windows(boxes: Tensor, image: Tensor) -> Tensor:
    """For naming: they keep a thing's shape, even if they leave the frame."""
    extent = extent_of(image)
    start, end = (boxes * extent).chunk(2, dim=1)
    half = (end - start).amax(dim=1, keepdim=True) * (0.5 + SQUARE_MARGIN)
    return torch.cat([(start + end) / 2 - half, (start + end) / 2 + half], dim=1) / extent


def mipmap(image: Tensor, small: Tensor) -> Tensor:
    """The image, with its smaller copy below it. Cut from that, a large fruit is not grainy."""
    return torch.cat([image, F.pad(small, (0, image.shape[3] - small.shape[3]))], dim=2)


def cut(levels: Tensor, masks: Tensor, windows: Tensor, size: int) -> Tensor:
    """From a `mipmap`, N × size × size × 4 bytes; the fourth is the mask. Beyond the frame, its
    edge is repeated."""
    steps = (torch.arange(size, device=windows.device) + 0.5) / size
    left, top, right, bottom = windows[..., None].unbind(dim=1)
    x, y = left + steps * (right - left), top + steps * (bottom - top)  # as shares of the frame
    cover = _sampled(masks[:, None], x, y)

    width, full_height = extent_of(levels)[:2]
    height = full_height * ZOOM / (ZOOM + 1)
    is_large = (right - left) * width * (bottom - top) * height > (ZOOM * size) ** 2
    scale = torch.where(is_large, 1 / ZOOM, 1.0)
    x = (x * width * scale).clamp(min=0.5).minimum(width * scale - 0.5)
    y = (y * height * scale).clamp(min=0.5).minimum(height * scale - 0.5) + is_large * height
    colours = _sampled(levels, x / width, y / full_height, shared=True)
    return (torch.cat([colours, cover], dim=3) * 255).round().byte()


def _sampled(pictures: Tensor, x: Tensor, y: Tensor, *, shared: bool = False) -> Tensor:
    """N × size × size × channels, from a picture each or from one that all share."""
    size = x.shape[1]
    grid = torch.stack(torch.broadcast_tensors(2 * x[:, None] - 1, 2 * y[..., None] - 1), dim=3)
    samples = F.grid_sample(
        pictures, grid.flatten(0, 1)[None] if shared else grid, align_corners=False
    )
    return samples.permute(0, 2, 3, 1).reshape(-1, size, size, pictures.shape[1])
