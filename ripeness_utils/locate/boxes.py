"""Boxes are tensors whose last axis holds left, top, right and bottom. They broadcast."""

import torch
from torch import Tensor

MATCH = 0.5  # the IoU from which a box has found a fruit


def area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def shared_area(first: Tensor, second: Tensor) -> Tensor:
    """One axis at a time, since ONNX Runtime is slow to broadcast over a short last axis."""
    width, height = (
        first[..., k + 2].minimum(second[..., k + 2]) - first[..., k].maximum(second[..., k])
        for k in (0, 1)
    )
    return width.clamp(min=0) * height.clamp(min=0)


def iou(first: Tensor, second: Tensor) -> Tensor:
    shared = shared_area(first, second)
    return shared / (area(first) + area(second) - shared + 1e-9)


def containment(first: Tensor, second: Tensor) -> Tensor:
    """The share of the smaller box that lies in the other."""
    return shared_area(first, second) / (torch.minimum(area(first), area(second)) + 1e-9)
