"""A network that also learns to predict the days left, which tell apart the fruit of one grade."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from ..network import Network
from ..recipe import NetworkSettings


class DaysNetwork(Network):
    def __init__(self, recipe: NetworkSettings, *arguments: Any, **options: Any) -> None:
        super().__init__(recipe, *arguments, **options)
        self.days, self.days_loss = _DaysHead(self.width), recipe.days_loss

    def grading_loss(self, features: Tensor, *targets: Tensor) -> Tensor:
        *labels, bounds = targets  # see `series.time_left_bounds`
        loss, predicted = super().grading_loss(features, *labels), self.days(features).float()
        # A prediction costs nothing between the least and the most time that may be left.
        allowed = predicted.detach().clamp(bounds[..., 0], bounds[..., 1])
        return loss + self.days_loss * F.smooth_l1_loss(predicted, allowed, beta=0.1)

    def outputs(self, images: Tensor) -> tuple[Tensor, ...]:
        probabilities, features = super().outputs(images)
        return probabilities, features, self.days(features)


class _DaysHead(nn.Linear):
    """The time to ripe, and the time to overripe."""

    def __init__(self, features: int) -> None:
        super().__init__(features, 2)
        nn.init.zeros_(self.weight)

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features) / 5  # or the head's learning rate would throw it about
