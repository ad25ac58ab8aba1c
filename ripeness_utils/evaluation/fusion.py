"""Joining what the networks see with what the colour rule says. It is part of the ONNX graph."""

import math

import torch
from torch import Tensor

from .colour_rule import SOFTNESS, ColourRule


def fused(
    probabilities: Tensor, peel: Tensor, kinds: Tensor, rule: ColourRule, fruits: list[str]
) -> Tensor:
    """A weighted mean of the two. Grades past those that colour tells are the networks' alone,
    so that damage overrules colour. `kinds` are places in `fruits`."""
    if not rule.thresholds:
        return probabilities
    spare = next(iter(rule.thresholds.values()))  # for a fruit with none, whose weight is 0
    thresholds = torch.tensor([rule.thresholds.get(fruit, spare) for fruit in fruits])[kinds]
    has_rule = torch.tensor([[float(fruit in rule.thresholds)] for fruit in fruits])[kinds]
    weight, damage = rule.weight * has_rule, 1 + (rule.damage - 1) * has_rule

    hue = torch.atan2(peel[:, 2:], peel[:, 1:2] + 1e-6) * (180 / math.pi)
    past = ((thresholds - hue) / SOFTNESS).sigmoid()
    reached = torch.cat([torch.ones_like(hue), past, torch.zeros_like(hue)], dim=1)
    sound, damaged = probabilities[:, : len(spare) + 1], probabilities[:, len(spare) + 1 :]
    by_colour = (reached[:, :-1] - reached[:, 1:]) * sound.sum(dim=1, keepdim=True)
    joined = torch.cat([(1 - weight) * sound + weight * by_colour, damage * damaged], dim=1)
    return joined / joined.sum(dim=1, keepdim=True)
