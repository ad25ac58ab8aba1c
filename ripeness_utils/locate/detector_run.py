"""The detector's run."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..augment import steps_per_epoch
from ..runs.job import Job
from ..train import TrainingData
from .detector import Detector
from .detector_data import DetectorData

VALIDATION_SCENES = 192


@dataclass(frozen=True)
class DetectorRun(Job):
    @property
    def name(self) -> str:
        return "detector"

    @property
    def finished(self) -> bool:
        return self.trained  # the locator's run takes it through the photos

    def build(self, *, pretrained: bool = False) -> Detector:
        return Detector(self.recipe, len(self.data.fruits), pretrained=pretrained)

    def training_data(self, device: str) -> TrainingData:
        recipe = self.recipe
        train, val = (DetectorData.of(self.data, split, recipe) for split in ("train", "val"))
        steps = steps_per_epoch(len(self.data.split("train")), recipe)
        few = max(1, VALIDATION_SCENES // recipe.batch_size)
        fixed = list(val.batches(few, torch.Generator().manual_seed(0), device))

        def batches(generator: torch.Generator) -> Iterator[tuple[Tensor, ...]]:
            return train.batches(steps, generator, device)

        @torch.inference_mode()
        def validate(detector: Detector) -> dict[str, float]:
            return {"val_loss": float(np.mean([detector.loss(*batch).item() for batch in fixed]))}

        return TrainingData(steps, batches, validate)
