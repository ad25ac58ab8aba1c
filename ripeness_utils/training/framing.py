"""What a network is shown of each photo: at its own size, perhaps in clutter, perhaps cut out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from ..data.dataset import Dataset
from ..data.pixels import photo_of
from ..files import cached_array, digest
from ..models.finding import open_frame
from ..models.removers import cut_out, fruit_masks
from ..recipe import Recipe
from ..threads import in_threads, parts
from .clutter import Clutter
from .job import code_version
from .removing import RemoverRun


@dataclass(frozen=True)
class Framing:
    data: Dataset
    recipe: Recipe
    cache: Path
    remover: RemoverRun | None

    def pixels(self, rows: pd.DataFrame, device: str = "cpu") -> np.ndarray:
        """Runs that frame photos alike share one file of pixels, and one of masks."""
        size, cut = self.recipe.image_size, self.recipe.cut
        if self.recipe.background == "none" and not self.recipe.clutter:
            return self.data.pixels(rows, size)

        pixels = self._cached(f"framed-{self._key}-{cut}{size}", partial(self._cuts, device))
        return np.asarray(pixels[self.data.photos.index.get_indexer(rows.index)])

    def _cuts(self, device: str) -> Iterator[np.ndarray]:
        if self.recipe.clutter:  # pasted once, before the threads want it
            self._clutter.frames(self._clutter.photos[:1])
        masks = self._cached(f"masks-{self._key}", partial(self._masks, device))
        size, how = self.recipe.image_size, self.recipe.cut

        def cut(rows: pd.DataFrame) -> np.ndarray:
            own = masks[self.data.photos.index.get_indexer(rows.index)]
            pairs = zip(self._frames(rows), own, strict=True)
            return np.stack([cut_out(*pair, size, how) for pair in pairs])

        return in_threads(cut, parts(self.data.photos, 8))

    def _masks(self, device: str) -> Iterator[np.ndarray]:
        remover = self.remover.network().to(device) if self.remover else self.recipe.background
        return in_threads(
            lambda rows: fruit_masks(remover, self._frames(rows)), parts(self.data.photos, 8)
        )

    def _cached(self, name: str, compute: Callable[[], Iterator[np.ndarray]]) -> np.ndarray:
        return cached_array(self.cache / f"{name}.npy", compute, len(self.data.photos))

    def _frames(self, rows: pd.DataFrame) -> list[Image.Image]:
        pasted = rows[rows.index.isin(self._clutter.photos.index) & self.recipe.clutter]
        frames = self._clutter.frames(pasted) if len(pasted) else []
        scenes = dict(zip(pasted.index, frames, strict=True))
        return [scenes.get(row.Index) or open_frame(photo_of(row)) for row in rows.itertuples()]

    @cached_property
    def _clutter(self) -> Clutter:
        return Clutter(self.data, self.cache)

    @cached_property
    def _key(self) -> str:
        return digest(
            self.data.photos["checksum"].tolist(),
            self.recipe.clutter and self._clutter.key,
            self.remover.record()["files"] if self.remover else self.recipe.background,
            code_version(),
        )
