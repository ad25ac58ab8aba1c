"""A study's plain photos pasted into clutter, to see what background removal is worth.

Each photo gets one fixed scene, on a background from its own split. Its mask is model-labelled.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image

from ..common.cache import cached_array, digest
from ..common.code import read_code
from ..data.dataset import Dataset
from ..network import to_pixels
from ..recipe import Recipe
from .assets import masked_assets
from .removers import MASK, resized
from .scenes import compose_scenes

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
        """Those that give their masks away. Any other keeps the background that it has."""
        return self.data.maskable(*self.data.photos["split"].unique())

    @cached_property
    def key(self) -> str:
        backgrounds = self.data.others[["checksum", "split"]].to_numpy().tolist()
        return digest(self.data.fingerprint(self.photos), backgrounds, read_code(Clutter).key)

    def frames(self, rows: pd.DataFrame) -> list[Image.Image]:
        return [Image.fromarray(scene[..., :3]) for scene in self._scenes(rows)]

    def masks(self, rows: pd.DataFrame) -> np.ndarray:
        return np.array([resized(scene[..., 3] > 127, MASK) for scene in self._scenes(rows)])

    def _scenes(self, rows: pd.DataFrame) -> np.ndarray:
        scenes = cached_array(
            self.cache / f"clutter-{self.key}.npy", lambda: [self._composed()], len(self.photos)
        )
        return scenes[self.photos.index.get_indexer(rows.index)]

    def _composed(self) -> np.ndarray:
        scenes = np.zeros((len(self.photos), SIZE, SIZE, 4), np.uint8)
        generator = torch.Generator().manual_seed(0)
        for split, places in self.photos.groupby("split").indices.items():
            backgrounds = "val" if split == "calibration" else split
            assets = masked_assets(self.data, self.photos.iloc[places], backgrounds, 256, pasted=1)
            for batch in torch.arange(len(places)).split(8):
                scenes[places[batch.numpy()]] = to_pixels(
                    torch.cat(compose_scenes(assets, batch, SCENE, generator), 1)
                )
        return scenes
