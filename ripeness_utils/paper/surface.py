"""Grading by the peel's surface: its texture, and the measured area of its blemishes.

The paper finds that a mango's grade follows its blemishes, and that small ones are easily lost.
A hundred fruit are few to fine-tune a network on. So here only the head learns, from features
that are computed once.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ..augment import Draw, augment, draw_changes, draw_order
from ..common.cache import digest
from ..common.code import read_code
from ..common.cores import use_free_cores
from ..network import Network
from ..recipe import FIXED_BY_SURFACE, NetworkSettings, Recipe, TrainingSettings
from ..runs.run import Run
from .blemishes import MEASURES, blemish_areas, is_measurable, on_neutral_ground

VIEWS = 4  # of each training photo, flipped and relit: texture is easily fooled by the light
# On standardised features. The few areas would otherwise be lost among hundreds of textures.
TEXTURE_WEIGHT, AREA_WEIGHT = 0.25, 1.0
# With a penalty on its squared weights, a linear head has one best fit. This gets close to it.
FITTING = TrainingSettings(
    epoch_photos=51_200,
    batch_size=256,
    optimiser="sgd",
    learning_rate=0.1,
    head_rate_factor=1,
    weight_decay=0.003,
    keep="last",
)
WHOLE_FRAME = {"min_crop_area": 1, "zoom": 1, "rotation": 0}  # a crop would change the areas


def head_only(recipe: Recipe) -> Recipe:
    """The recipe that a run with `surface` follows."""
    fixed = FITTING.model_dump(include=FIXED_BY_SURFACE) | WHOLE_FRAME | {"frozen": 1}
    return recipe.model_copy(update=fixed)


class SurfaceNetwork(Network):
    weights: Tensor
    takes_half_precision = False

    def add_neck(self, recipe: NetworkSettings) -> int:
        width = self.dry_run(self.measure, recipe).shape[1]
        self.standardise = nn.BatchNorm1d(width, momentum=None, affine=False)
        weights = [TEXTURE_WEIGHT] * (width - MEASURES) + [AREA_WEIGHT] * MEASURES
        self.register_buffer("weights", torch.tensor(weights))
        return width

    def measure(self, images: Tensor) -> Tensor:
        images = on_neutral_ground(images)
        *stages, _ = self.backbone(self.scaled(images))  # the last tells objects apart, not marks
        areas = (1000 * blemish_areas(images)).log1p() / 7  # from 0 to about 1
        return torch.cat([*map(texture, stages), areas], dim=1)

    def neck(self, measured: Tensor) -> Tensor:
        return self.standardise(measured) * self.weights

    def features(self, images: Tensor) -> Tensor:
        return self.neck(self.measure(images))

    def general_features(self, images: Tensor) -> Tensor:
        return self.backbone(self.scaled(images))[-1].mean(dim=(2, 3))

    def suits(self, images: Tensor) -> Tensor:
        return is_measurable(images)

    def loss(self, measured: Tensor, *targets: Tensor) -> Tensor:
        return self.grading_loss(self.neck(measured), *targets)


def texture(maps: Tensor) -> Tensor:
    """Each channel's mean and spread over the picture."""
    mean = maps.mean(dim=(2, 3))
    variance = (maps - mean[..., None, None]).square().mean(dim=(2, 3))
    return torch.cat([mean, (variance + 1e-6).sqrt()], dim=1)


class SurfaceRun(Run):
    """Its batches hold measurements in place of images."""

    def settings(self) -> object:
        return super().settings(), self.recipe.model_dump(include=FIXED_BY_SURFACE)

    def training_batches(self, device: str) -> tuple[Draw, pd.DataFrame]:
        rows = self.inputs.data.split("train")
        y, views = torch.tensor(rows["y"].to_numpy()), self._measured(rows, device).to(device)

        def draw(generator: torch.Generator) -> Iterator[tuple[Tensor, Tensor]]:
            order = draw_order(1 / y.bincount()[y], self.recipe, generator)
            plan = torch.stack([order, torch.randint(VIEWS, order.shape, generator=generator)])
            for drawn, view in plan.to(device).split(self.recipe.batch_size, dim=1):
                yield views[drawn, view], drawn

        return draw, rows

    @torch.no_grad()
    def _measured(self, rows: pd.DataFrame, device: str) -> Tensor:
        """N × VIEWS × features. A photo's views depend on it alone, so that all runs share them."""
        torch.manual_seed(self.seed)  # for the very backbone that will be saved
        network = cast(SurfaceNetwork, self.untrained()).to(device).eval()
        own = self.architecture.augmentation
        weights = [each.sum().item() for each in (network.mean, *network.backbone.parameters())]
        known = _views_of(digest(self.recipe.model_dump(), weights, read_code(type(self), own).key))

        def views(pixels: np.ndarray) -> Tensor:
            if (key := digest(pixels.tobytes().hex())) not in known:
                use_free_cores()
                generator = torch.manual_seed(int(key, 16))
                copies = torch.from_numpy(pixels).expand(VIEWS, -1, -1, -1)
                images = augment(copies, *draw_changes(VIEWS, self.recipe, generator)).to(device)
                known[key] = network.measure(own(images) if own else images).cpu()
            return known[key]

        return torch.stack([views(pixels) for pixels in self.pixels(rows)])


@lru_cache(1)
def _views_of(owner: str) -> dict[str, Tensor]:
    """By the digest of a photo's pixels."""
    return {}
