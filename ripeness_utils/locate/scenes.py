"""Synthetic scenes of fruit as people photograph it: any size, in a bunch or a hand, in any light.

A scene is a stack of layers, each a warped picture. A whole batch is composed at once.
The layout is drawn on the CPU, so that no shape depends on what a GPU has yet to compute.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ..augment import relit, sharp_grid
from ..common.cores import use_free_cores
from ..network import to_images
from ..recipe import Recipe
from . import drawings
from .feeding import to_device

DECOYS, BLURRED, GRAINY = 0.25, 0.25, 0.25  # shares of the scenes


@dataclass(frozen=True)
class SceneAssets:
    """What scenes are made of."""

    photos: Tensor  # N × H × W × 4 bytes; the fourth is the fruit's mask
    pasted: Tensor  # per photo, the probability that it leaves its own background
    backgrounds: Tensor  # M × H × W × 3 bytes, with no fruit

    @cached_property
    def spots(self) -> Tensor:
        """Each fruit's centre (x, y) and half its longer side, in a frame from −1 to 1."""
        mask = self.photos[..., 3] > 127
        lines = torch.stack([mask.any(dim=1), mask.any(dim=2)], dim=1).byte().cpu()
        start, end = lines.argmax(dim=2), lines.shape[2] - lines.flip(2).argmax(dim=2)
        spots = torch.cat([start + end, (end - start).amax(dim=1, keepdim=True)], dim=1)
        return spots / lines.shape[2] - torch.tensor([1, 1, 0])


@cache
def _sprites(device: torch.device) -> tuple[Tensor, Tensor]:
    hands, greenery = map(torch.from_numpy, (drawings.hands(24, 96), drawings.greenery(48, 96)))
    return hands.to(device), greenery.to(device)


@dataclass(frozen=True)
class _Sampler:
    generator: torch.Generator
    count: int

    def between(self, low: float, high: float, *shape: int) -> Tensor:
        return low + (high - low) * torch.rand(self.count, *shape, generator=self.generator)

    def some(self, share: float | Tensor) -> Tensor:
        return self.between(0, 1) < share

    def picks(self, pictures: Tensor) -> Tensor:
        return torch.randint(len(pictures), (self.count,), generator=self.generator)

    def turns(self, degrees: float) -> Tensor:
        angle = self.between(-1, 1) * math.radians(degrees)
        return torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)


class _Pose(NamedTuple):
    linear: Tensor  # from the scene's coordinates to the picture's
    centre: Tensor  # this point of the picture ...
    place: Tensor  # ... lies here in the scene

    def warp(self) -> Tensor:
        shift = self.centre[..., None] - self.linear @ self.place[..., None]
        return torch.cat([self.linear, shift], dim=2)


class _Canvas:
    """A batch of scenes, built up from the background. Each layer goes on `which` of them."""

    def __init__(self, backgrounds: Tensor, size: int, sampler: _Sampler) -> None:
        zoom = sampler.between(0.25, 0.7, 1)
        linear, centre = (
            sampler.turns(180) * zoom[..., None],
            sampler.between(-1, 1, 2) * (1 - 1.4 * zoom),
        )
        pose = _Pose(linear, centre, torch.zeros_like(centre))
        self.images, _ = _warped(_take(backgrounds, sampler.picks(backgrounds)), pose.warp(), size)
        self.masks = torch.zeros_like(self.images[:, :1])

    def warp(
        self, which: Tensor, pictures: Tensor, rows: Tensor, pose: _Pose
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The colours, the mask, and where the scene lies within the picture."""
        chosen, size = _take(pictures, rows[which]), self.images.shape[-1]
        layer, inside = _warped(chosen, pose.warp()[which], size)
        return layer[:, :3], layer[:, 3:] * inside, inside

    def lay(self, which: Tensor, colours: Tensor, cover: Tensor, fruit: Tensor | float) -> None:
        rows = to_device(which.nonzero()[:, 0], self.images.device)
        _put(self.images, rows, _take(self.images, rows).lerp_(colours, cover))
        _put(self.masks, rows, _take(self.masks, rows) * (1 - cover) + fruit * cover)


def compose_scenes(
    assets: SceneAssets, rows: Tensor, recipe: Recipe, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """A scene for each of the assets' `rows`: N × 3 × H × W pixels, and N × 1 × H × W masks."""
    use_free_cores()
    sampler = _Sampler(generator, len(rows))
    pasted, held = sampler.some(assets.pasted[rows]), sampler.some(recipe.hands)
    pose, reach = _pose(assets, rows, pasted, recipe, sampler)
    canvas = _Canvas(assets.backgrounds, recipe.image_size, sampler)
    hands, greenery = _sprites(assets.photos.device)

    def overlay(which: Tensor, sprites: Tensor, size: float, grip: Tensor) -> None:
        linear = sampler.turns(180) / (size * reach * sampler.between(0.7, 1.3, 1))[..., None]
        colours, cover, _ = canvas.warp(
            which, sprites, sampler.picks(sprites), _Pose(linear, grip, pose.place)
        )
        canvas.lay(which, colours, cover, 0)

    _decoys(canvas, assets, sampler)
    overlay(held, hands, 1.6, sampler.between(-0.2, 0.2, 2) + torch.tensor([0, 0.2]))
    fading = torch.where(sampler.some(recipe.faded) & pasted, sampler.between(0.4, 0.95), 0)
    bunch = pasted & sampler.some(recipe.bunches)
    for share in (1, 0.7, 0.4):
        which, beside = (
            bunch & sampler.some(share),
            pose.place + reach * sampler.between(-0.6, 0.6, 2),
        )
        colours, mask, _ = canvas.warp(
            which, assets.photos, rows, _Pose(pose.linear @ sampler.turns(20), pose.centre, beside)
        )
        shade = _each(sampler.between(0.7, 1)[which], colours)
        canvas.lay(which, _faded(colours, fading[which]) * shade, mask, 1)
    everywhere = torch.ones_like(pasted)
    colours, mask, inside = canvas.warp(everywhere, assets.photos, rows, pose)
    cut_out = _each(pasted, mask)
    canvas.lay(
        everywhere, _faded(colours, fading), mask.where(cut_out, inside), mask.where(~cut_out, 1)
    )
    overlay(sampler.some(recipe.leaves), greenery, 1.2, sampler.between(-0.6, 0.6, 2))
    overlay(
        held & sampler.some(0.7),
        hands,
        1.6,
        sampler.between(-0.2, 0.2, 2) - torch.tensor([0, 0.75]),
    )
    return photographed(canvas.images, recipe, generator), canvas.masks


def _decoys(canvas: _Canvas, assets: SceneAssets, sampler: _Sampler) -> None:
    """Fruit-shaped pieces of other backgrounds, or any pasted edge would pass for a fruit."""
    shapes = sampler.picks(assets.photos)
    which = sampler.some(DECOYS) & (assets.pasted[shapes] > 0)
    centre, extent = assets.spots[shapes].split([2, 1], dim=1)
    linear = sampler.turns(180) * (extent / sampler.between(0.15, 0.9, 1))[..., None]
    _, shape, _ = canvas.warp(
        which, assets.photos, shapes, _Pose(linear, centre, sampler.between(-0.7, 0.7, 2))
    )
    canvas.lay(which, _take(canvas.images, (which.nonzero()[:, 0] - 1) % len(which)), shape, 0)


def _take(pictures: Tensor, rows: Tensor) -> Tensor:
    """Whole pictures at a time, where indexing would copy them number by number."""
    return pictures.index_select(0, to_device(rows, pictures.device))


def _put(pictures: Tensor, rows: Tensor, new: Tensor) -> None:
    if pictures.is_cpu:  # Apple's GPUs have long lacked this quicker way
        pictures.index_copy_(0, rows, new)
    else:
        pictures[rows] = new


def _faded(colours: Tensor, amount: Tensor) -> Tensor:
    return colours.lerp(colours[:, 1:2] * 0.2, _each(amount, colours)) if amount.any() else colours


def _each(values: Tensor, images: Tensor) -> Tensor:
    """A value per scene, shaped to apply to all of its pixels."""
    return to_device(values.view(-1, 1, 1, 1), images.device)


def _pose(
    assets: SceneAssets, rows: Tensor, pasted: Tensor, recipe: Recipe, sampler: _Sampler
) -> tuple[_Pose, Tensor]:
    """Where each fruit goes, and its length as a share of the scene's side."""
    centre, extent = assets.spots[rows].split([2, 1], dim=1)
    # Half of the scenes are close-ups, as the grader's crops are.
    smallest = torch.where(
        sampler.some(0.5), recipe.smallest, max(recipe.smallest, recipe.largest / 2)
    )
    reach = (smallest * (recipe.largest / smallest) ** sampler.between(0, 1))[:, None]
    # On its own background, a fruit can only be as small as it was photographed.
    reach = torch.where(pasted[:, None], reach, reach.maximum(extent * 0.9))
    stretch = (sampler.between(-1, 1, 1) * torch.tensor([0.2, -0.2])).exp()
    if recipe.flips:
        stretch = stretch.copysign(sampler.between(-1, 1, 2))
    linear = (extent / reach * stretch)[..., None] * sampler.turns(recipe.rotation)
    place = sampler.between(-1, 1, 2) * ((1 - reach).abs() + 0.15 * reach)
    # A photo that keeps its background should also fill most of the scene.
    room = (1 - extent / reach).clamp(min=0) + 0.1
    middle = (centre - (linear @ place[..., None])[..., 0]).clamp(-room, room)
    kept = torch.linalg.solve(linear, centre - middle)
    return _Pose(linear, centre, torch.where(pasted[:, None], place, kept)), reach


def _warped(pictures: Tensor, warp: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The pictures' channels, and where the scene lies within them."""
    if not len(pictures):
        nothing = torch.zeros(0, pictures.shape[3], size, size, device=pictures.device)
        return nothing, nothing[:, :1]
    grid = sharp_grid(to_device(warp, pictures.device), size, pictures.shape[1])
    within = grid.clamp(1 / pictures.shape[1] - 1, 1 - 1 / pictures.shape[1])
    inside = (1 - torch.maximum(*grid.abs().unbind(dim=3))).clamp_(min=0).ceil_()
    return F.grid_sample(to_images(pictures), within, align_corners=False), inside[:, None]


def photographed(images: Tensor, recipe: Recipe, generator: torch.Generator) -> Tensor:
    """Light and lens. They change the background too, which is how to tell them from peel."""
    device, size, sampler = images.device, images.shape[-1], _Sampler(generator, len(images))
    blurred = to_device(sampler.some(BLURRED).nonzero()[:, 0], device)
    if len(blurred):
        coarse = F.interpolate(
            images[blurred], round(size / sampler.between(1.3, 3)[0].item()), mode="bilinear"
        )
        images[blurred] = F.interpolate(coarse, size, mode="bilinear")
    warm, green = (sampler.between(-1, 1, 2) * recipe.tint).unbind(dim=1)
    colour = torch.stack([warm / 2, green / 3, -1.5 * warm], dim=1).exp()
    shadows = to_device(sampler.between(0.75, 1.15, 1, 3, 3), device)
    brightness = 1 + sampler.between(-1, 0.5) * recipe.brightness
    contrast = 1 + sampler.between(-1, 1) * recipe.contrast
    images = images * F.interpolate(shadows, size, mode="bilinear")
    images = images * to_device(colour.view(-1, 3, 1, 1), device)
    images = relit(images, *to_device(torch.stack([brightness, contrast]), device))
    grain = to_device(torch.randn(3, size, size, generator=sampler.generator), device)
    strength = _each(sampler.some(GRAINY) * sampler.between(0, 0.04), images)
    return images.addcmul_(strength, grain).clamp_(0, 1)
