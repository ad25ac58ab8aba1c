"""What a run's network is shown of each photo. Here, the whole frame; `locate` has other ways."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..augment import Draw, augment, draw_changes, epoch_batches
from ..data.dataset import Dataset
from ..data.picks import specimens
from ..recipe import Recipe
from .job import Job


@dataclass(frozen=True)
class Inputs:
    data: Dataset
    recipe: Recipe
    finder: Job | None  # a network that has to find the fruit first

    def pixels(self, rows: pd.DataFrame, device: str = "cpu") -> np.ndarray:
        """N × H × W × 3 bytes, for rows of the manifest."""
        return self.data.pixels(rows, self.recipe.image_size)

    def training_batches(self, device: str, seed: int) -> tuple[Draw, pd.DataFrame]:
        """How an epoch is drawn, and the table of labels that its row numbers point into."""
        rows = self.data.split("train")
        pixels = torch.from_numpy(self.pixels(rows, device)).to(device)
        return partial(epoch_batches, pixels, torch.tensor(rows["y"].to_numpy()), self.recipe), rows

    def settings(self) -> object:
        """What decides the pixels, besides the photos, the code and the finder."""
        return self.recipe.model_dump(include=self.used_keys())

    def used_keys(self) -> set[str]:
        return set(Recipe.model_fields) - set(self.recipe.unused_keys(locator=False))

    def examples(
        self, count: int, generator: torch.Generator
    ) -> Iterator[tuple[str, np.ndarray, Tensor]]:
        """Per grade, a photo and `count` augmented images of it. It needs no trained finder."""
        rows = specimens(self.data.split("train"), per_grade=1)
        for grade, pixels in zip(rows["grade"], self.data.pixels(rows), strict=True):
            copies = torch.from_numpy(pixels).expand(count, -1, -1, -1)
            yield grade, pixels, augment(copies, *draw_changes(count, self.recipe, generator))

    def colour_rule(self) -> Any:
        """Fitted on its training photos, where the study has one."""
        return None

    def located(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """What was found in each of the study's photos; and the others that were searched."""
        return self.data.photos[[]], self.data.others[:0].assign(refused=False, called="")
