"""The locator's run: it learns from synthetic scenes, and then crops all of the study's photos."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..augment import draw_order, steps_per_epoch
from ..common.cache import Record, digest
from ..common.errors import WorkbookError
from ..common.files import write_array
from ..common.spreadsheets import write_csv
from ..common.threads import chunks, in_threads
from ..data.photos import UnreadablePhoto
from ..data.pixels import photo_of
from ..recipe import Recipe
from ..runs.job import Job
from ..train import TrainingData
from .assets import locator_assets
from .finder import Found, open_frame
from .locator import Locator
from .scenes import compose_scenes
from .search import LocatorSearch

VALIDATION_SCENES = 384
PHOTO_CHANGED = "A photo changed during this run. Run the command again."


@dataclass(frozen=True)
class LocatorRun(Job):
    grading: Recipe  # of the runs that take its crops

    @property
    def name(self) -> str:
        return "locator"

    @property
    def finished(self) -> bool:
        return self.trained and self._predictions_record().is_valid() and self._crops_are_whole()

    def build(self, *, pretrained: bool = False) -> Locator:
        return Locator(self.recipe, len(self.data.fruits), pretrained=pretrained)

    def training_data(self, device: str) -> TrainingData:
        recipe = self.recipe
        assets_by_split = {
            name: locator_assets(self.data, name, recipe, device) for name in ("train", "val")
        }

        def scenes(
            split: str, recipe: Recipe, generator: torch.Generator
        ) -> Iterator[tuple[Tensor, ...]]:
            assets, table = assets_by_split[split]
            weights, kinds, masked = (
                torch.tensor(table[c].to_numpy()) for c in ("weight", "kind", "masked")
            )
            for rows in draw_order(weights, recipe, generator).split(recipe.batch_size):
                yield (
                    *compose_scenes(assets, rows, recipe, generator),
                    kinds[rows].to(device),
                    masked[rows].to(device),
                )

        few = recipe.model_copy(update={"epoch_photos": VALIDATION_SCENES})
        fixed = list(scenes("val", few, torch.Generator().manual_seed(0)))

        @torch.inference_mode()
        def validate(locator: Locator) -> dict[str, float]:
            return {"val_loss": float(np.mean([locator.loss(*batch).item() for batch in fixed]))}

        steps = steps_per_epoch(len(assets_by_split["train"][1]), recipe)
        return TrainingData(steps, lambda generator: scenes("train", recipe, generator), validate)

    @cached_property
    def photos(self) -> pd.DataFrame:
        """The study's photos, and then those of other things."""
        return pd.concat([self.data.photos, self.data.others.assign(fruit="")], ignore_index=True)

    def crops(self, rows: pd.DataFrame) -> np.ndarray:
        """Of rows of the manifest: red, green, blue and the fruit's mask."""
        return np.asarray(self._stored_crops()[self.data.photos.index.get_indexer(rows.index)])

    def located(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """`data.photos` and `data.others`, with the columns `found`, `called` and `refused`."""
        columns = ["found", "called", "p_no_fruit", "refused"]
        table = pd.read_csv(self.folder / "predictions.csv", keep_default_na=False)[columns]
        photos, others = self.data.photos, self.data.others
        return (
            photos.join(table[: len(photos)].set_axis(photos.index)),
            others.join(table[len(photos) :].set_axis(others.index)),
        )

    def save_predictions(self, device: str) -> None:
        locator, seen = LocatorSearch(self.predictor(device), self.grading.crop), []

        def locate(rows: pd.DataFrame) -> Found:
            try:
                frames = [open_frame(photo_of(row)) for row in rows.itertuples()]
            except UnreadablePhoto:
                raise WorkbookError(PHOTO_CHANGED) from None
            return locator.find(frames, self.grading.image_size)

        def crops() -> Iterator[np.ndarray]:
            for found in in_threads(locate, chunks(self.photos, 8)):
                seen.append(found._replace(crops=np.empty(0)))
                yield found.crops

        for file in set(self.folder.glob("crops-*")) - set(self.folder.glob(f"{self._stem()}-*")):
            with suppress(PermissionError):  # Windows keeps a file that is mapped
                file.unlink()
        write_array(self._crops_file(), crops(), len(self.photos))
        found = Found(*map(np.concatenate, zip(*seen, strict=True)))
        table = self.photos[["source", "name", "split", "fruit"]].assign(
            found=found.box_texts(),
            called=found.fruits(self.data.fruits),
            p_no_fruit=found.kinds[:, 0],
            refused=found.refused(),
        )
        write_csv(self.folder / "predictions.csv", table)
        self._predictions_record().write([self.folder / "predictions.csv"])

    def _stem(self) -> str:
        return f"crops-{digest(self._predictions_record().inputs)[:8]}"

    def _crops_file(self) -> Path:
        """A run with another size must not take these crops away from the study's own runs."""
        kind = "fruit" if self.grading.crop else "frame"
        return self.folder / f"{self._stem()}-{kind}{self.grading.image_size}.npy"

    def _stored_crops(self) -> np.ndarray:
        return np.load(self._crops_file(), mmap_mode="r")

    def _crops_are_whole(self) -> bool:
        """By their length alone: they are too large to read at every check."""
        try:
            return len(self._stored_crops()) == len(self.photos)
        except (OSError, ValueError, EOFError):
            return False

    def _predictions_record(self) -> Record:
        return self.record_of("predictions.json", self._photos_digest)

    @cached_property
    def _photos_digest(self) -> str:
        return digest(self.photos[["checksum", "split"]].to_numpy().tolist())
