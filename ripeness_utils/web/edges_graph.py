"""The Canny remover as a graph, which comes before grader.onnx on the page.

A browser has no scikit-image, so these are the steps of `locate/removers.py` in tensor arithmetic.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..data.sources.drawn import draw
from ..locate.removers import MASK
from ..recipe import Cut
from ..runs.compiled import compile_module

SIGMA, WEAK, STRONG = 1.5, 0.15, 0.35
ROUNDS = 8  # of `regions`; each at least halves the pieces that a region is still in
FAR = 1e4  # pixels


class EdgesGraph(nn.Module):
    def __init__(self, size: int, cut: Cut) -> None:
        super().__init__()
        self.size, self.cut = size, cut

    def forward(self, photo: Tensor) -> tuple[Tensor]:
        """From H × W × 3 bytes to the `frame` that grader.onnx takes."""
        layers, whole = photo.permute(2, 0, 1).float(), torch.tensor([0.0, 0.0, 1.0, 1.0])
        mask = within_edges(resized(layers, whole, MASK))
        mask = (mask | (mask.float().mean() < 0.005)).float()
        window = whole if self.cut == "splash" else _box_of(mask)
        pixels = resized(layers, window, self.size)
        if self.cut != "box":
            pixels = torch.where(resized(255 * mask, window, self.size) > 127, pixels, 255)
        return (pixels.permute(1, 2, 0).byte(),)


def edges_graph(size: int, cut: Cut) -> bytes:
    sample = {"photo": np.array(draw("tomato", 0.5, (0, 0), 0).resize((200, 150)))}
    return compile_module(EdgesGraph(size, cut), [sample], {"photo": [0, 1]}, ["frame"])


def within_edges(layers: Tensor) -> Tensor:
    edges = canny(torch.stack([layers[2], layers.mean(dim=0)]) / 255).float().amax(dim=0)
    gaps = F.pad(_dilated(edges, 5), (1, 1, 1, 1)) == 0
    enclosed = (regions(gaps) != 0)[1:-1, 1:-1]  # region 0 is that of the padding
    labels = regions(enclosed)
    hull = convex_hull((edges > 0) & (labels == _counts(labels, enclosed).argmax()))
    outside = F.pad((~hull).float(), (1, 1, 1, 1))
    return hull & (sum(_beside(outside, *step) for step in ((0, 1), (1, 0), (0, -1), (-1, 0))) == 0)


def canny(layers: Tensor) -> Tensor:
    bell = (-(torch.arange(-6, 7) ** 2) / (2 * SIGMA**2)).exp()
    smooth = _filtered(layers, (bell[:, None] * bell / bell.sum() ** 2))
    sobel = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    across, down = _filtered(smooth, sobel), _filtered(smooth, sobel.T)
    slope = (across**2 + down**2).sqrt()

    # An edge is at least as steep as both of its neighbours along the gradient.
    across, down, middle = (_beside(each, 0, 0) for each in (across, down, slope))
    share = across.abs().minimum(down.abs()) / across.abs().maximum(down.abs()).clamp(min=1e-9)
    is_ridge = middle >= WEAK
    for way in (1, -1):
        straight = torch.where(
            down.abs() > across.abs(), _beside(slope, way, 0), _beside(slope, 0, way)
        )
        diagonal = torch.where(
            across * down >= 0,
            _beside(slope, way, way),
            torch.where(
                down.abs() > across.abs(), _beside(slope, way, -way), _beside(slope, -way, way)
            ),
        )
        is_ridge = is_ridge & (straight + share * (diagonal - straight) <= middle)

    # It is kept if it leads to a strong one. The rim is never an edge, so the layers stay apart.
    ridges = F.pad(middle * is_ridge, (1, 1, 1, 1)).flatten(0, 1)
    labels = regions(ridges > 0, diagonal=True)
    return (_counts(labels, ridges >= STRONG)[labels] > 0).view(layers.shape)


def regions(mask: Tensor, *, diagonal: bool = False) -> Tensor:
    """Each pixel gets the number of its region's first pixel: a union-find, with no branch."""
    labels, off = torch.arange(mask.numel()), float(mask.numel())
    for _ in range(ROUNDS):
        own = torch.where(mask, labels.view(mask.shape).float(), off)
        windows = [(3, 3)] if diagonal else [(1, 3), (3, 1)]
        lowest = torch.stack([-_dilated(-own, window) for window in windows]).amin(dim=0)
        lowest = torch.where(mask.flatten(), lowest.flatten().long(), labels)
        labels = labels.scatter_reduce(0, labels, lowest, "amin")
        for _ in range(ROUNDS):
            labels = labels.gather(0, labels)
    return labels.view(mask.shape)


def convex_hull(points: Tensor) -> Tensor:
    """Of the pixels' diamonds, as scikit-image takes them."""
    return _right_of_hull(points) & _right_of_hull(points.flip(1)).flip(1)


def _right_of_hull(points: Tensor) -> Tensor:
    """The hull's left side is the furthest in of the lines that leave all points to their right."""
    rows = columns = torch.arange(len(points)).float()
    first = torch.where(points, columns, FAR).amin(dim=1)
    x, y = torch.cat([first - 0.5, first, first]), torch.cat([rows, rows - 0.5, rows + 0.5])
    rises = y - y[:, None]
    slopes = torch.where((rises > 0) & (x < FAR / 2), (x - x[:, None]) / rises, FAR).amin(dim=1)
    slopes = slopes.clamp(-2.0 * MASK, 2.0 * MASK)[:, None]
    offsets = torch.where(x < FAR / 2, x - slopes * y, FAR**2).amin(dim=1, keepdim=True)
    side = (offsets + slopes * rows).amax(dim=0)
    so_far = (first < FAR).long().cumsum(dim=0)
    is_within = (so_far > 0) & ((so_far < so_far[-1]) | (first < FAR))
    return (columns >= side[:, None] - 1e-3) & is_within[:, None]


def resized(layers: Tensor, window: Tensor, size: int) -> Tensor:
    """A window of the last two axes, by Pillow's bilinear filter."""
    for start, end in (window[0::2], window[1::2]):
        places = torch.arange(layers.shape[-1]) + 0.5
        length = places[-1] + 0.5
        step = (end - start) * length / size
        centres = start * length + (torch.arange(size) + 0.5) * step
        weights = (1 - (places[:, None] - centres).abs() / step.clamp(min=1)).clamp(min=0)
        layers = (layers @ (weights / weights.sum(dim=0)) + 0.5).floor().mT
    return layers


def _counts(labels: Tensor, mask: Tensor) -> Tensor:
    """By region, how many of its pixels are in the mask."""
    return torch.zeros(labels.numel()).scatter_add(0, labels.flatten(), mask.flatten().float())


def _box_of(mask: Tensor) -> Tensor:
    places, profiles = torch.arange(MASK), torch.stack([mask.amax(dim=0), mask.amax(dim=1)]) > 0
    first, last = torch.where(profiles, places, MASK), torch.where(profiles, places + 1, 0)
    return torch.cat([first.amin(dim=1), last.amax(dim=1)]) / MASK


def _filtered(layers: Tensor, kernel: Tensor) -> Tensor:
    padded = F.pad(layers[:, None], [len(kernel) // 2] * 4, "replicate")
    return F.conv2d(padded, kernel[None, None])[:, 0]


def _dilated(layer: Tensor, window: int | tuple[int, int]) -> Tensor:
    return F.max_pool2d(layer[None, None], window, 1, (np.array(window) // 2).tolist())[0, 0]


def _beside(layers: Tensor, down: int, across: int) -> Tensor:
    """For all but the rim, the neighbour that lies so far down and across."""
    height, width = layers.shape[-2:]
    return layers[..., 1 + down : height - 1 + down, 1 + across : width - 1 + across]
