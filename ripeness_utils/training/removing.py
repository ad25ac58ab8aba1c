"""A background remover's run: Mask R-CNN or the fast locator, on a few outlined pictures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..errors import WorkbookError
from ..models.mask_rcnn import build_remover
from ..models.network import Trunk
from ..models.removers import Remover, fruit_masks, overlap
from ..photos import squeezed
from . import annotated
from .batches import augment, draw_changes, draw_order, steps_per_epoch
from .clutter import Clutter
from .job import Job, Lessons


@dataclass(frozen=True)
class RemoverRun(Job):
    kind: str
    counts: tuple[int, int]  # of pictures to train and to validate on

    @property
    def name(self) -> str:
        return self.kind

    @property
    def finished(self) -> bool:
        return self.trained  # its masks are made when they are first asked for

    def build(self, *, pretrained: bool = False) -> Trunk:
        return build_remover(self.kind, self.recipe, pretrained=pretrained)

    def pictures(self) -> tuple[list[annotated.Annotated], list[annotated.Annotated]]:
        """To train and to validate on."""
        clutter = Clutter(self.data, self.study_folder / "cache")
        train, val = map(annotated.lessons, [clutter] * 2, ("train", "val"), self.counts)
        if not (train and val):
            raise WorkbookError(
                f"{self.name} has no outlines to learn from. Give [removal.outlines] a folder with "
                "polygons on a few dozen photos, or a source a plain `ground`."
            )
        return train, val

    def lessons(self, device: str) -> Lessons:
        recipe, size, (train, val) = self.recipe, self.recipe.image_size, self.pictures()
        pixels = torch.from_numpy(np.stack([squeezed(each.frame, size) for each in train]))
        instances = torch.from_numpy(np.stack([each.instances for each in train]))[:, None].float()

        def batches(chance: torch.Generator) -> Iterator[tuple[Tensor, ...]]:
            for rows in draw_order(torch.ones(len(train)), recipe, chance).split(recipe.batch_size):
                warp, *light = draw_changes(len(rows), recipe, chance)
                grid = F.affine_grid(warp, [len(rows), 1, size, size], align_corners=False)
                drawn = F.grid_sample(instances[rows], grid, "nearest", align_corners=False)
                batch = augment(pixels[rows], warp, *light), *self._targets(drawn)
                yield tuple(part.to(device) for part in batch)

        def validate(remover: Remover) -> dict[str, float]:
            masks = fruit_masks(remover, [each.frame for each in val])
            iou = float(np.mean(list(map(overlap, masks, (e.instances == 1 for e in val)))))
            return {"val_loss": 1 - iou, "val_iou": iou}

        return Lessons(steps_per_epoch(len(train), recipe), batches, validate)

    def _targets(self, instances: Tensor) -> tuple[Tensor, ...]:
        if self.kind == "mask_rcnn":
            return (instances[:, 0].long(),)
        fruit = torch.ones(len(instances), dtype=torch.long)
        return (instances > 0).float(), fruit, fruit.bool()

    def _settings(self) -> object:
        outlines = self.data.outlined[["checksum", "split", "outline", "reason"]]
        return super()._settings(), self.counts, outlines.to_numpy().tolist()
