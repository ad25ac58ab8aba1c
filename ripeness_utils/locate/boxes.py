"""Boxes are tensors or arrays whose last axis holds left, top, right and bottom. They broadcast."""

from typing import Any

MATCH = 0.5  # the IoU from which a box has found a fruit


def area(boxes: Any) -> Any:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def shared_area(first: Any, second: Any) -> Any:
    """One axis at a time, since ONNX Runtime is slow to broadcast over a short last axis."""
    width, height = (
        first[..., k + 2].clip(max=second[..., k + 2]) - first[..., k].clip(min=second[..., k])
        for k in (0, 1)
    )
    return width.clip(min=0) * height.clip(min=0)


def iou(first: Any, second: Any) -> Any:
    shared = shared_area(first, second)
    return shared / (area(first) + area(second) - shared + 1e-9)


def containment(first: Any, second: Any) -> Any:
    """The share of the smaller box that lies in the other."""
    return shared_area(first, second) / (area(first).clip(max=area(second)) + 1e-9)
