"""A study's plain photos pasted into clutter, to see what background removal is worth.

Each photo gets one fixed scene, on a ground from its own split. Its mask is model-labelled.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image

from ..data.dataset import Dataset
from ..files import cached_array, digest
from ..models.network import to_pixels
from ..models.removers import MASK, resized
from ..recipe import Recipe
from .job import code_version
from .scenes import stage
from .stock import free_stock

SIZE = 384
SCENE = Recipe(
    image_size=SIZE,
    smallest=0.45,
    largest=0.7,
    bunches=0,
    hands=0.35,
    leaves=0,
    rotation=180,
    tint=0.05,
    brightness=0.1,
    contrast=0.1,
)


@dataclass(frozen=True)
class Clutter:
    data: Dataset
    cache: Path

    @cached_property
    def photos(self) -> pd.DataFrame:
        """Those that give their masks away. Any other keeps the ground that it has."""
        return self.data.maskable(*self.data.photos["split"].unique())

    @cached_property
    def key(self) -> str:
        grounds = self.data.others[["checksum", "split"]].to_numpy().tolist()
        return digest(self.data.fingerprint(self.photos), grounds, code_version())

    def frames(self, rows: pd.DataFrame) -> list[Image.Image]:
        return [Image.fromarray(scene[..., :3]) for scene in self._scenes(rows)]

    def masks(self, rows: pd.DataFrame) -> np.ndarray:
        return np.array([resized(scene[..., 3] > 127, MASK) for scene in self._scenes(rows)])

    def _scenes(self, rows: pd.DataFrame) -> np.ndarray:
        scenes = cached_array(
            self.cache / f"clutter-{self.key}.npy", lambda: [self._staged()], len(self.photos)
        )
        return scenes[self.photos.index.get_indexer(rows.index)]

    def _staged(self) -> np.ndarray:
        scenes = np.zeros((len(self.photos), SIZE, SIZE, 4), np.uint8)
        chance = torch.Generator().manual_seed(0)
        for split, places in self.photos.groupby("split").indices.items():
            grounds = "val" if split == "calibration" else split
            stock = free_stock(self.data, self.photos.iloc[places], grounds, 256, pasted=1)
            for batch in torch.arange(len(places)).split(8):
                scenes[places[batch.numpy()]] = to_pixels(
                    torch.cat(stage(stock, batch, SCENE, chance), 1)
                )
        return scenes
