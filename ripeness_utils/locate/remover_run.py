"""A background remover's run: Mask R-CNN or the fast locator, on a few outlined pictures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..augment import augment, draw_changes, draw_order, steps_per_epoch
from ..common.errors import WorkbookError
from ..data.photos import squeezed
from ..network import ImageModel
from ..runs.job import Job
from ..train import TrainingData
from . import annotated
from .clutter import Clutter
from .mask_rcnn import build_remover
from .removers import Remover, overlap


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

    def build(self, *, pretrained: bool = False) -> ImageModel:
        return build_remover(self.kind, self.recipe, pretrained=pretrained)

    def remover(self, device: str) -> Remover:
        return Remover(self.kind, self.network().to(device))

    def pictures(self) -> tuple[list[annotated.Annotated], list[annotated.Annotated]]:
        """To train and to validate on."""
        clutter = Clutter(self.data, self.study_folder / "cache")
        train, val = map(annotated.training_pictures, [clutter] * 2, ("train", "val"), self.counts)
        if not (train and val):
            raise WorkbookError(
                f"{self.name} has no outlines to learn from. Give [removal.outlines] a folder with "
                "polygons on a few dozen photos, or a source a plain `ground`."
            )
        return train, val

    def training_data(self, device: str) -> TrainingData:
        recipe, size, (train, val) = self.recipe, self.recipe.image_size, self.pictures()
        pixels = torch.from_numpy(np.stack([squeezed(each.frame, size) for each in train]))
        instances = torch.from_numpy(np.stack([each.instances for each in train]))[:, None].float()

        def batches(generator: torch.Generator) -> Iterator[tuple[Tensor, ...]]:
            for rows in draw_order(torch.ones(len(train)), recipe, generator).split(
                recipe.batch_size
            ):
                warp, *light = draw_changes(len(rows), recipe, generator)
                grid = F.affine_grid(warp, [len(rows), 1, size, size], align_corners=False)
                drawn = F.grid_sample(instances[rows], grid, "nearest", align_corners=False)
                batch = augment(pixels[rows], warp, *light), *self._targets(drawn)
                yield tuple(part.to(device) for part in batch)

        def validate(network: ImageModel) -> dict[str, float]:
            masks = Remover(self.kind, network).masks([each.frame for each in val])
            iou = float(np.mean(list(map(overlap, masks, (e.instances == 1 for e in val)))))
            return {"val_loss": 1 - iou, "val_iou": iou}

        return TrainingData(steps_per_epoch(len(train), recipe), batches, validate)

    def _targets(self, instances: Tensor) -> tuple[Tensor, ...]:
        if self.kind == "mask_rcnn":
            return (instances[:, 0].long(),)
        fruit = torch.ones(len(instances), dtype=torch.long)
        return (instances > 0).float(), fruit, fruit.bool()

    def settings(self) -> object:
        outlines = self.data.outlined[["checksum", "split", "outline", "reason"]]
        return super().settings(), self.counts, outlines.to_numpy().tolist()
