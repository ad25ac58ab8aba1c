"""Measuring how much of a peel is blemished, for one colourful fruit on a white or grey ground.

It is tensor arithmetic, so that it becomes part of the saved grader.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..locate.peel import to_lab

GRID = 160  # pixels a side, at which blemishes are measured
COLOURFUL, DARK = 15, 40  # the ground has less chroma than this, and more lightness
SMALLEST, LARGEST = 0.3, 0.8  # the peel's share of the frame
WIDTHS = (5, 25)  # in pixels: of specks, and of patches
DEPTHS = (3, 6, 12, 20)  # a blemish is so much darker or duller than the peel around it ...
SHADES = (0.4, 0.55, 0.7)  # ... or has only this share of the whole peel's lightness or chroma
MEASURES = 2 * (len(WIDTHS) * len(DEPTHS) + len(SHADES))


def on_neutral_ground(images: Tensor) -> Tensor:
    """Without the light's colour, which is taken from the palest pixels."""
    some = images[..., ::8, ::8]
    ground = (some * some.amin(dim=1, keepdim=True) ** 4).mean(dim=(2, 3), keepdim=True) + 1e-6
    return (images * ground.mean(dim=1, keepdim=True) / ground).clamp(max=1)


def tones_and_peel(images: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's lightness and chroma, and the peel's mask."""
    lab = to_lab(F.interpolate(images, GRID, mode="bilinear").permute(0, 2, 3, 1))
    lightness, chroma = lab[:, None, ..., 0], lab[:, None, ..., 1:].square().sum(dim=-1).sqrt()
    not_ground = ((chroma > COLOURFUL) | (lightness < DARK)).float()
    peel = eroded(closed(not_ground, 9), 7)  # without its shaded rim, and without a stalk
    return torch.cat([lightness, chroma], dim=1), peel


def is_measurable(images: Tensor) -> Tensor:
    """A small fruit's marks shrink away, and a dark or coloured ground passes for peel."""
    share = tones_and_peel(images)[1].mean(dim=(1, 2, 3))
    return (share > SMALLEST) & (share < LARGEST)


def blemish_areas(images: Tensor) -> Tensor:
    """The share of the peel that is blemished, by each of several measures."""
    tones, peel = tones_and_peel(images)

    def over_peel(values: Tensor) -> Tensor:
        return (values * peel).sum(dim=(2, 3)) / (peel.sum(dim=(2, 3)) + 1)

    dips, usual = [closed(tones, w) - tones for w in WIDTHS], over_peel(tones)[..., None, None]
    marks = [dip > depth for dip in dips for depth in DEPTHS]
    marks += [tones < shade * usual for shade in SHADES]
    return torch.cat([over_peel(mark) for mark in marks], dim=1)


def closed(maps: Tensor, width: int) -> Tensor:
    """With every dip that is narrower than `width` filled up."""
    return eroded(dilated(maps, width), width)


def eroded(maps: Tensor, width: int) -> Tensor:
    return -dilated(-maps, width)


def dilated(maps: Tensor, width: int) -> Tensor:
    """The maximum over a square. Doubling its reach is many times faster than max pooling."""
    maps = F.pad(maps, [width // 2] * 4, mode="replicate")
    for axis in (2, 3):
        reach = 1
        while step := min(reach, width - reach):
            length = maps.shape[axis] - step
            maps = torch.maximum(maps.narrow(axis, 0, length), maps.narrow(axis, step, length))
            reach += step
    return maps
