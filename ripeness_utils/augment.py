"""Drawing and augmenting batches, by a random generator that no head touches.

So all heads of one seed see the same batches. Whole batches are changed at once, on the device.
"""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from .network import to_images
from .recipe import AugmentationSettings, Recipe, TrainingSettings

LUMA = (0.299, 0.587, 0.114)

# An epoch: each batch's images, and their rows among the training photos.
Draw = Callable[[torch.Generator], Iterator[tuple[Tensor, Tensor]]]


def steps_per_epoch(photos: int, recipe: TrainingSettings) -> int:
    return math.ceil((recipe.epoch_photos or photos) / recipe.batch_size)


def draw_order(weights: Tensor, recipe: TrainingSettings, generator: torch.Generator) -> Tensor:
    """The photos of an epoch of full batches."""
    count = steps_per_epoch(len(weights), recipe) * recipe.batch_size
    if recipe.balanced:
        return torch.multinomial(weights, count, replacement=True, generator=generator)
    return torch.randperm(len(weights), generator=generator)[torch.arange(count) % len(weights)]


def epoch_batches(
    pixels: Tensor, y: Tensor, recipe: Recipe, generator: torch.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    """Images and their rows. All random numbers are drawn first, so that a GPU never waits."""
    order = draw_order(1 / y.bincount()[y], recipe, generator)
    plan = (order, *draw_changes(len(order), recipe, generator))
    for rows, *changes in zip(
        *(p.to(pixels.device).split(recipe.batch_size) for p in plan), strict=True
    ):
        yield augment(pixels.index_select(0, rows), *changes), rows


def draw_changes(
    count: int, recipe: AugmentationSettings, generator: torch.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """Per photo: one 2 × 3 warp for crop, flips and rotation together; brightness; contrast."""

    def within(limit: float | Tensor) -> Tensor:
        return (2 * torch.rand(count, generator=generator) - 1) * limit

    area = 1 - within(1 - recipe.min_crop_area).abs()
    # Aspect ratios from 3:4 to 4:3, as far as a crop of that area still fits in the frame.
    aspect = within((-area.log()).clamp(max=math.log(4 / 3))).exp()
    width, height = (area * aspect).sqrt(), (area / aspect).sqrt()
    x, y = within(1 - width), within(1 - height)
    if recipe.zoom > 1:
        zoom = within(math.log(recipe.zoom)).exp()
        width, height = width * zoom, height * zoom
    if recipe.flips:
        width, height = width.copysign(within(1)), height.copysign(within(1))
    angle = within(math.radians(recipe.rotation))
    cos, sin = angle.cos(), angle.sin()
    warp = torch.stack([width * cos, -width * sin, x, height * sin, height * cos, y], dim=1)
    return warp.view(count, 2, 3), 1 + within(recipe.brightness), 1 + within(recipe.contrast)


def augment(pixels: Tensor, warp: Tensor, brightness: Tensor, contrast: Tensor) -> Tensor:
    """Hue and saturation are left alone: colour is the label."""
    grid = sharp_grid(warp, pixels.shape[1], pixels.shape[1])
    # Zero padding works on every device; on the negative, it fills the corners with white.
    images = 1 - F.grid_sample(1 - to_images(pixels), grid, align_corners=False)
    return relit(images, brightness, contrast)


def sharp_grid(warp: Tensor, size: int, source_size: int) -> Tensor:
    """Sampling between pixels blurs, and a network trained on blur takes sharp peel for blemished.
    Two thirds of the way to the nearest pixel, a sample keeps the detail of an untouched photo."""
    half, line = source_size / 2, (2 * torch.arange(size, device=warp.device) + 1) / size - 1
    across, down, shift = (warp * half)[..., None, None].unbind(dim=2)
    # In pixels, and with x and y in planes of their own: affine_grid is several times slower.
    grid = across * line + (down * line[:, None] + shift + half)
    grid = grid.floor().add_(0.5).lerp_(grid, 1 / 3).div_(half).sub_(1)
    return grid.permute(0, 2, 3, 1)


def relit(images: Tensor, brightness: Tensor, contrast: Tensor) -> Tensor:
    images = (images * brightness.view(-1, 1, 1, 1)).clamp_(0, 1)
    red, green, blue = images.mean(dim=(2, 3), keepdim=True).split(1, dim=1)
    grey = LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue
    return torch.lerp(grey, images, contrast.view(-1, 1, 1, 1)).clamp_(0, 1)
