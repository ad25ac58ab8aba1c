"""Joining what the networks see with what the colour rule says. It is part of the ONNX graph."""

import math

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .colour_rule import PEEL, SOFTNESS, ColourRule

GREY = 8  # chroma
STRONGEST = 4.5  # logits


def fused(
    probabilities: Tensor, peel: Tensor, kinds: Tensor, rule: ColourRule, fruits: list[str]
) -> Tensor:
    """A weighted mean of the two. Grades past those that colour tells are not shared out, so
    that damage overrules colour. `kinds` are places in `fruits`."""
    if not rule.thresholds:
        return probabilities
    spare = next(iter(rule.thresholds.values()))  # for a fruit with none, whose weight is 0
    thresholds = torch.tensor([rule.thresholds.get(fruit, spare) for fruit in fruits])[kinds]
    has_rule = torch.tensor([[float(fruit in rule.thresholds)] for fruit in fruits])[kinds]
    weight, damage = rule.weight * has_rule, 1 + (rule.damage - 1) * has_rule

    hue = torch.atan2(peel[:, 2:], peel[:, 1:2] + 1e-6) * (180 / math.pi)
    damage = damage * _browning(hue, peel, kinds, rule, fruits)
    past = ((thresholds - hue) / SOFTNESS).sigmoid()
    reached = torch.cat([torch.ones_like(hue), past, torch.zeros_like(hue)], dim=1)
    sound, damaged = probabilities[:, : len(spare) + 1], probabilities[:, len(spare) + 1 :]
    by_colour = (reached[:, :-1] - reached[:, 1:]) * sound.sum(dim=1, keepdim=True)
    joined = torch.cat([(1 - weight) * sound + weight * by_colour, damage * damaged], dim=1)
    return joined / joined.sum(dim=1, keepdim=True)


def with_colour(
    probabilities: np.ndarray, found: pd.DataFrame, rule: ColourRule, fruits: list[str]
) -> np.ndarray:
    """The same for a table of what the locator `found`."""
    columns = probabilities, found[PEEL].to_numpy(), found["called"].map(fruits.index).to_numpy()
    seen, peel, kinds = map(torch.tensor, columns)
    return fused(seen, peel, kinds, rule, fruits).numpy()


def _browning(
    hue: Tensor, peel: Tensor, kinds: Tensor, rule: ColourRule, fruits: list[str]
) -> Tensor:
    """A factor on the odds of damage: a brown peel raises them, and a yellow one lowers them.
    A black peel's hue is mere noise, so the factor fades with the chroma."""
    table = [[rule.brown.get(fruit, 0.0), float(fruit in rule.brown)] for fruit in fruits]
    threshold, browns = torch.tensor(table)[kinds].split(1, dim=1)
    is_coloured = ((peel[:, 1:].norm(dim=1, keepdim=True) - GREY) / 12).clamp(0, 1)
    return (
        ((threshold - hue) / SOFTNESS).clamp(-STRONGEST, STRONGEST) * is_coloured * browns
    ).exp()
