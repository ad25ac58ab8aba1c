"""The detector: every cell of a fine grid says which fruit it lies on, and where that one's box is.

All of a fruit's cells learn its box, not only the central one, so a few minutes of training do.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..network import ImageModel, timm_model
from ..recipe import Recipe
from .boxes import iou
from .pyramid import Pyramid, conv_unit

STRIDE = 4  # pixels to a cell
WIDTH, CONTEXT = 48, 128  # channels
BACKGROUND = 0  # kind k + 1 is the study's k-th fruit


class Cells(NamedTuple):
    """Each is N × cells × ..., with the cells row by row."""

    kinds: Tensor  # logits of the background, then of each fruit
    boxes: Tensor  # left, top, right and bottom, in pixels
    heat: Tensor  # logits of the centre heat map, which peaks once on each fruit


class Targets(NamedTuple):
    """What each cell should say. Only a fruit's cells have a box and a weight."""

    kinds: Tensor
    boxes: Tensor
    heat: Tensor
    weights: Tensor  # they add up to 1 on each fruit, and to less on a sliver of one


class Detector(ImageModel):
    def __init__(self, recipe: Recipe, fruits: int, *, pretrained: bool = False) -> None:
        super().__init__(recipe, timm_model(recipe, pretrained))
        self.backbone.prune_intermediate_layers(4)  # its classifier
        stages = [level.shape[1] for level in self.dry_run(self.stages, recipe)]
        # A fruit that fills the frame needs a wide view, which is cheap on the coarsest grid.
        self.context = nn.Sequential(
            conv_unit(stages[-1], CONTEXT, 1), *(_Residual(CONTEXT) for _ in range(2))
        )
        self.pyramid = Pyramid([*stages[:-1], CONTEXT], WIDTH)
        self.head = nn.Conv2d(WIDTH, 1 + fruits + 4 + 1, 1)
        self.to(memory_format=torch.channels_last)

    def stages(self, images: Tensor) -> list[Tensor]:
        """The backbone's last four, from fine to coarse."""
        return self.backbone.forward_intermediates(
            self.scaled(images), indices=4, intermediates_only=True
        )

    def forward(self, images: Tensor) -> Cells:
        rows, columns = (side // STRIDE for side in images.shape[2:])
        *finer, coarsest = self.stages(images)
        maps = self.head(self.pyramid([*finer, self.context(coarsest)])).float()
        maps = F.interpolate(maps, (rows, columns), mode="bilinear")  # backbones' grids differ
        kinds, reach, heat = maps.flatten(2).mT.split([maps.shape[1] - 5, 4, 1], dim=2)
        y, x = (STRIDE * (torch.arange(n, device=images.device) + 0.5) for n in (rows, columns))
        centres = torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=2).flatten(0, 1)
        before, after = (reach.clamp(max=4).exp() * self.size / 12).chunk(2, dim=2)
        return Cells(kinds, torch.cat([centres - before, centres + after], dim=2), heat[..., 0])

    def loss(self, images: Tensor, *targets: Tensor) -> Tensor:
        """The last target is 0 for an outlined scene. For any other, it is the kind of fruit that
        is somewhere in it."""
        cells, somewhere = self(images), targets[-1]
        outlined = _outlined_loss(cells, Targets(*targets[:-1]))
        return torch.where(somewhere == BACKGROUND, outlined, _weak_loss(cells, somewhere)).mean()


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.step = conv_unit(width, width, 3)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.step(maps)


def _outlined_loss(cells: Cells, true: Targets) -> Tensor:
    log_p = cells.kinds.log_softmax(dim=2)
    wrong_kind = -log_p.gather(2, true.kinds[..., None])[..., 0]
    found, fruit = 1 - log_p[..., BACKGROUND].exp(), (true.kinds != BACKGROUND).float()
    dice = (2 * (found * fruit).sum(dim=1) + 8) / ((found + fruit).sum(dim=1) + 8)
    masks = 2 * wrong_kind.mean(dim=1) + (1 - dice) * fruit.amax(dim=1)

    wrong_heat = F.binary_cross_entropy_with_logits(cells.heat, true.heat, reduction="none")
    wrong_box = 1 - iou(cells.boxes, true.boxes)
    by_fruit = true.weights * (5 * true.heat * wrong_box + 2 * wrong_heat + wrong_kind / 4)
    # By the root, a lone fruit counts for more than one of a pile, but not for the whole pile.
    fruits = by_fruit.sum(dim=1) / true.weights.sum(dim=1).clamp(min=1).sqrt()

    # Nearly all of the background is easy, so only its worst cells are held against the score.
    false = found * cells.heat.sigmoid() * (1 - fruit)
    return masks + fruits - (1 - 0.99 * false.topk(8).values).log().mean(dim=1)


def _weak_loss(cells: Cells, kind: Tensor) -> Tensor:
    """Some cells show that fruit, some show the background, and none shows another fruit."""
    log_p = cells.kinds.log_softmax(dim=2)
    fruit = log_p.take_along_dim(kind[:, None, None], dim=2)[..., 0]
    background, count = log_p[..., BACKGROUND], log_p.shape[1]
    return -(
        fruit.topk(count // 8).values.mean(dim=1) / 2
        + (fruit + F.logsigmoid(cells.heat)).amax(dim=1) / 2
        + background.topk(count // 8).values.mean(dim=1) / 2
        + 2 * torch.logaddexp(fruit, background).mean(dim=1)
    )
