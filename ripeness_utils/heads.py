"""A head turns a backbone's features into a probability for each grade."""

import math
from collections.abc import Callable
from types import MappingProxyType

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .common.head_names import head_title as head_title  # the notebooks take it from here


class Head(nn.Module):
    """What every head has. Yours goes in my_parts.py.

    `__init__(features, grades)` takes the number of features and the number of grades, K.
    `forward(features)` gives one tensor of outputs, with a row per photo.
    `loss(outputs, y, high)` gives one number. A photo's label is the range of grades from `y` to
    `high`, and most often they are equal.
    `probabilities(outputs)` gives N × K numbers, and each row adds up to 1. It gets float64.
    """

    decoder = "median"  # how probabilities become one grade: "median" or "mode"
    loss: Callable[..., Tensor]
    probabilities: Callable[..., Tensor]


class CrossEntropy(Head):
    """One logit per grade. Nothing tells it that the grades have an order."""

    decoder = "mode"

    def __init__(self, features: int, grades: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, grades)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features)

    @staticmethod
    def loss(logits: Tensor, y: Tensor, high: Tensor | None = None) -> Tensor:
        accepted = logits.log_softmax(dim=1).masked_fill(~_within(logits, y, high), -math.inf)
        return -accepted.logsumexp(dim=1).mean()

    @staticmethod
    def probabilities(logits: Tensor) -> Tensor:
        return logits.softmax(dim=1)


class Coral(Head):
    """One direction in feature space, cut by K − 1 thresholds: P(y > k) = σ(w·x + b_k)."""

    # A gap g caps a middle grade's probability at tanh(g/4), and biases move slowly at
    # fine-tuning rates. So they start wide apart: at 4, a middle grade can reach 0.76.
    FIRST_GAP = 4.0

    def __init__(self, features: int, grades: int) -> None:
        super().__init__()
        self.direction = nn.Linear(features, 1, bias=False)
        self.first_bias = nn.Parameter(torch.tensor([self.FIRST_GAP * (grades - 2) / 2]))
        self.log_gaps = nn.Parameter(torch.full((grades - 2,), math.log(self.FIRST_GAP)))

    def biases(self) -> Tensor:
        """Falling by construction, so no grade's probability can be negative."""
        return torch.cat([self.first_bias, self.first_bias - self.log_gaps.exp().cumsum(0)])

    def forward(self, features: Tensor) -> Tensor:
        return self.direction(features) + self.biases()

    @staticmethod
    def loss(logits: Tensor, y: Tensor, high: Tensor | None = None) -> Tensor:
        open_questions = _within(logits, y, (y if high is None else high) - 1)
        return (_threshold_losses(logits, y) * ~open_questions).sum(dim=1).mean()

    @staticmethod
    def probabilities(logits: Tensor) -> Tensor:
        return _differences(logits.sigmoid())


class Corn(Head):
    """K − 1 conditional questions, each with weights of its own: P(y > k | y ≥ k)."""

    def __init__(self, features: int, grades: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, grades - 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features)

    @staticmethod
    def loss(logits: Tensor, y: Tensor, high: Tensor | None = None) -> Tensor:
        # A fruit passes each question below its range, and not all of those within it.
        # Masks, not subsets: a batch may hold no fruit that reaches the last question.
        passes, last = F.logsigmoid(logits), logits.shape[1]
        below = torch.arange(last, device=y.device) < y[:, None]
        stops = (y if high is None else high) < last  # nothing lies past the top grade
        passes_range = (passes * _within(logits, y, high)).sum(dim=1)
        fails = (-passes_range.expm1()).clamp(min=1e-30).log()
        likelihood = (passes * below).sum() + (fails * stops).sum()
        return -likelihood / (below.sum() + stops.sum()).clamp(min=1)

    @staticmethod
    def probabilities(logits: Tensor) -> Tensor:
        return _differences(logits.sigmoid().log().cumsum(dim=1).exp())  # ONNX has no cumprod


def _within(logits: Tensor, y: Tensor, high: Tensor | None) -> Tensor:
    """For each logit, whether its place lies from `y` to `high`."""
    places = torch.arange(logits.shape[1], device=y.device)
    return (y[:, None] <= places) & (places <= (y if high is None else high)[:, None])


def _threshold_losses(logits: Tensor, y: Tensor) -> Tensor:
    """N × (K − 1): the binary cross-entropy of each question "is y > k?"."""
    exceeds = y[:, None] > torch.arange(logits.shape[1], device=y.device)
    return F.binary_cross_entropy_with_logits(logits, exceeds.to(logits.dtype), reduction="none")


def _differences(above: Tensor) -> Tensor:
    """From P(y > k) to P(y = k)."""
    return F.pad(above, (1, 0), value=1.0) - F.pad(above, (0, 1), value=0.0)


# Read-only, so that these names always mean these heads.
HEADS = MappingProxyType[str, type[Head]]({"ce": CrossEntropy, "coral": Coral, "corn": Corn})
