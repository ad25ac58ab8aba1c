"""What a network is shown of each photo: the locator's crop, or a remover's cut."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor

from ..augment import Draw
from ..common.cache import cached_array, digest
from ..common.code import read_code
from ..common.threads import chunks, in_threads
from ..data.picks import specimens
from ..data.pixels import photo_of
from ..evaluation.colour_rule import ColourRule
from ..recipe import Recipe
from ..runs.inputs import Inputs
from ..study import Colour
from .assets import masked_assets
from .clutter import Clutter
from .finder import open_frame
from .grading_data import grading_assets
from .locator_run import LocatorRun
from .remover_run import RemoverRun
from .removers import Remover, cut_out
from .scene_cache import replayed, scene_batches
from .scenes import compose_scenes


@dataclass(frozen=True)
class LocatedInputs(Inputs):
    """The locator's crops. For training, they are composed into synthetic scenes."""

    finder: LocatorRun
    colour: Colour | None

    def pixels(self, rows: pd.DataFrame, device: str = "cpu") -> np.ndarray:
        return self.finder.crops(rows)[..., :3]

    def training_batches(self, device: str, seed: int) -> tuple[Draw, pd.DataFrame]:
        photos, rule = self.data.split("train").join(self.located()[0]), self.colour_rule()
        photos = photos[~photos["refused"] | (photos["box"] == "")]  # such crops are mere scraps
        photos = rule.settled(photos) if rule else photos
        assets_of, rows = grading_assets(
            self.data, photos, self.finder.crops, rule, self.recipe, device
        )
        weights = torch.tensor(rows["weight"].to_numpy())
        draw = partial(scene_batches, assets_of, weights, self.recipe)
        inputs = self.finder.key, self.finder.record(), self.settings(), read_code(type(self)).key
        learnt = self.data.fingerprint(self.data.split("train"))
        return replayed(draw, digest(*inputs, learnt, seed, device)), rows

    def used_keys(self) -> set[str]:
        return set(Recipe.model_fields) - set(self.recipe.unused_keys(locator=True))

    def settings(self) -> object:
        return super().settings(), self.colour and self.colour.until

    def colour_rule(self) -> ColourRule | None:
        return self._colour_rule

    @cached_property  # as `_located` is; `Run.reread_code` drops both
    def _colour_rule(self) -> ColourRule | None:
        if self.colour is None:
            return None
        photos, last = self.data.split("train"), self.data.grades.index(self.colour.until)
        photos = photos.join(self.located()[0])
        return ColourRule.fit(
            photos, last, self.colour.weight, self.colour.damage, self.recipe.browning
        )

    def examples(
        self, count: int, generator: torch.Generator
    ) -> Iterator[tuple[str, np.ndarray, Tensor]]:
        rows, recipe = specimens(self.data.maskable("train"), per_grade=1), self.recipe
        assets = masked_assets(self.data, rows, "train", recipe.image_size, recipe.pasted)
        for k, (grade, pixels) in enumerate(
            zip(rows["grade"], self.data.pixels(rows), strict=True)
        ):
            yield (
                grade,
                pixels,
                compose_scenes(assets, torch.full([count], k), recipe, generator)[0],
            )

    def located(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return self._located

    @cached_property
    def _located(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return self.finder.located()


@dataclass(frozen=True)
class CutOutInputs(Inputs):
    """Photos that are pasted into clutter, or cut out by a background remover, or both."""

    finder: RemoverRun | None
    cache: Path

    def settings(self) -> object:
        return super().settings(), self.recipe.clutter and self._clutter.key

    def pixels(self, rows: pd.DataFrame, device: str = "cpu") -> np.ndarray:
        """Runs that frame photos alike share one file of pixels, and one of masks."""
        size, cut = self.recipe.image_size, self.recipe.cut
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

        return in_threads(cut, chunks(self.data.photos, 8))

    def _masks(self, device: str) -> Iterator[np.ndarray]:
        remover = self.finder.remover(device) if self.finder else Remover(self.recipe.background)
        return in_threads(
            lambda rows: remover.masks(self._frames(rows)), chunks(self.data.photos, 8)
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
            self.finder.record()["files"] if self.finder else self.recipe.background,
            read_code(type(self)).key,
        )
