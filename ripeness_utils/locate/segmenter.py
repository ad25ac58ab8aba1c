"""A network that marks one fruit's pixels: the `fast` remover, and the locator of format 2."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..common.errors import WorkbookError
from ..network import ImageModel, timm_model
from ..recipe import Recipe
from .finder import NO_FRUIT
from .pyramid import Pyramid

WIDTH = 32
HEAD_START = 2.0  # logits for the few `akin` classes, against the hundreds of others
MAX_HINT = 4.0  # logits, so that the backbone cannot overrule a head that is sure
SPECK = 0.04  # a fruit under this share of the picture is to be found, but not yet named


class Segmenter(ImageModel):
    """Gives mask logits at the backbone's finest grid, and a logit per kind.

    A study has few photos of other things, but a pretrained backbone knows a thousand kinds. So its
    own odds on the recipe's `akin` classes are added as a hint. In training they are not, or the
    head would lean on them.
    """

    akin: Tensor

    def __init__(self, recipe: Recipe, fruits: int, *, pretrained: bool = False) -> None:
        super().__init__(recipe, timm_model(recipe, pretrained))
        classes = self.backbone.num_classes
        if max(recipe.akin, default=-1) >= classes:
            raise WorkbookError(f"`akin` goes past the {classes} classes of {recipe.backbone}.")
        akin = torch.tensor([k in recipe.akin for k in range(classes)]) if recipe.akin else None
        self.register_buffer("akin", akin, persistent=False)
        maps, features = self.dry_run(self.pyramid, recipe)
        self.head = _Head([level.shape[1] for level in maps], features.shape[1], 1 + fruits)
        self.to(memory_format=torch.channels_last)

    def pyramid(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        """The backbone's last four stages, from fine to coarse, and its pooled features."""
        last, maps = self.backbone.forward_intermediates(self.scaled(images), indices=4)
        return maps, self.backbone.forward_head(last, pre_logits=True)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        maps, features = self.pyramid(images)
        masks, kinds = self.head.mask(self.head(maps)), self.head.kind(features)
        if self.akin is None or self.training:
            return masks, kinds
        own = self.backbone.get_classifier()(features).float()
        others, akin = (own.masked_fill(m, -math.inf).logsumexp(1) for m in (self.akin, ~self.akin))
        hint = (others - akin - HEAD_START).clamp(-MAX_HINT, MAX_HINT)
        return masks, kinds + F.pad(hint[:, None], (0, kinds.shape[1] - 1))

    def outputs(self, images: Tensor) -> tuple[Tensor, ...]:
        """Mask probabilities, and the kinds' logits."""
        masks, kinds = self(images)
        return masks[:, 0].sigmoid(), kinds

    def loss(self, images: Tensor, masks: Tensor, kinds: Tensor, masked: Tensor) -> Tensor:
        """`masked` is false for photos of a fruit whose place in them is not known."""
        mask_logits, kind_logits = (logits.float() for logits in self(images))
        truth = F.adaptive_avg_pool2d(masks, mask_logits.shape[2:]).flatten(1)
        logits, area = mask_logits.flatten(1), truth.mean(dim=1)
        # Dice counts a small fruit as much as a large one.
        found = logits.sigmoid()
        dice = 1 - (2 * (found * truth).sum(dim=1) + 1) / ((found + truth).sum(dim=1) + 1)
        pixelwise = F.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean(dim=1)
        somewhere = F.softplus(-logits.topk(logits.shape[1] // 8).values).mean(dim=1)
        where = torch.where(masked, 2 * pixelwise + dice * (area > 0), somewhere / 4)

        kinds = kinds.masked_fill(masked & (area == 0), NO_FRUIT)  # it fell outside the picture
        nameable = ~masked | (area == 0) | (area > SPECK)
        what = F.cross_entropy(kind_logits, kinds, reduction="none", label_smoothing=0.02)
        return (where + what * nameable).mean()


class _Head(Pyramid):
    def __init__(self, stages: list[int], features: int, kinds: int) -> None:
        super().__init__(stages, WIDTH)
        self.mask = nn.Conv2d(WIDTH, 1, 1)
        self.kind = nn.Sequential(nn.Dropout(0.2), nn.Linear(features, kinds))
