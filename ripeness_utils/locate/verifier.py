"""The verifier: a second opinion on each box, by logistic regression on a frozen backbone.

The detector's backbone is reshaped to find fruit, and forgets the thousand other things that it
knew. This one still knows them.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..network import ImageModel, timm_backbone
from ..recipe import Recipe

NOTHING, OTHER_PRODUCE, FIRST_FRUIT = range(3)  # its classes; the study's fruits come last
PENALTY = 3e-5  # on the squared weights; with less, it learns the photographers


def on_grey(crops: Tensor) -> Tensor:
    """Fades all but the mask, or a hand, a shop or a plain table would tell what the thing is."""
    mask = crops[..., 3:].float()
    kept = (2 * mask / mask.amax(dim=(1, 2), keepdim=True).clamp(min=25)).clamp(max=1)
    return (128 + (crops[..., :3] - 128.0) * (0.35 + 0.65 * kept)).byte()


class Verifier(ImageModel):
    takes_half_precision = False
    least_purity: Tensor  # of a detection; it is set from validation photos, and saved

    def __init__(self, recipe: Recipe, fruits: int, *, pretrained: bool = False) -> None:
        super().__init__(recipe.model_copy(update={"frozen": 1}), timm_backbone(recipe, pretrained))
        self.head = nn.Linear(self.dry_run(self.features, recipe).shape[1], FIRST_FRUIT + fruits)
        self.register_buffer("least_purity", torch.zeros(()))

    def features(self, images: Tensor) -> Tensor:
        return F.normalize(self.backbone(self.scaled(images)), dim=1)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images)).softmax(dim=1)

    def outputs(self, images: Tensor) -> tuple[Tensor, ...]:
        return (self.features(images),)

    def loss(self, features: Tensor, classes: Tensor) -> Tensor:
        """From features, since those never change and are computed once."""
        penalty = PENALTY * self.head.weight.square().sum()
        return F.cross_entropy(self.head(features), classes) + penalty
