"""The locator's run: the verifier learns, and then all of the study's photos are cropped."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..augment import draw_order, steps_per_epoch
from ..common.cache import Record, digest
from ..common.errors import WorkbookError
from ..common.files import write_array
from ..common.spreadsheets import write_csv
from ..common.threads import chunks
from ..data.photos import Photo, UnreadablePhoto
from ..data.pixels import numbers, photo_of
from ..evaluation.colour_rule import PEEL, hue_of
from ..recipe import Recipe
from ..runs.compiled import Program, compile_module, fastest_predictor
from ..runs.job import Job
from ..train import TrainingData
from .boxes import MATCH, area, iou
from .detector_run import DetectorRun
from .feeding import to_device
from .finder import MOST_FRUIT, box_text, detail_for, open_frame, resized_frame
from .locator import Located, Locator, Proposer, TensorModule
from .many_frames import AT_HAND, InBatches, RunEach, one_by_one
from .verifier import Verifier
from .verifier_data import PER_PHOTO, VerifierData, balanced_weights, least_purity

WORTH_COMPILING = 3000  # photos; the export takes a quarter of a minute
PHOTO_CHANGED = "A photo changed during this run. Run the command again."
FREE_AXES = {"frame": (0, 1)}


@dataclass(frozen=True)
class LocatorRun(Job):
    """Its own recipe and network are the verifier's."""

    detector: DetectorRun
    grading: Recipe  # of the runs that take its crops

    @property
    def name(self) -> str:
        return "locator"

    @property
    def first(self) -> DetectorRun:
        return self.detector

    @property
    def finished(self) -> bool:
        return (
            self.trained
            and self.detector.trained
            and self._predictions_record().is_valid()
            and self._crops_are_whole()
        )

    def build(self, *, pretrained: bool = False) -> Verifier:
        return Verifier(self.recipe, len(self.data.fruits), pretrained=pretrained)

    def untrained(self) -> Verifier:
        verifier = super().untrained()
        if not self.recipe.pretrained:  # the detector's features are better than random ones
            verifier.backbone.load_state_dict(self.detector.network().backbone.state_dict(), False)
        return verifier

    def training_data(self, device: str) -> TrainingData:
        recipe = self.recipe
        network = Proposer(self.detector.network(), self._bunched, recipe.image_size)
        proposer = self._fastest(network, device, ["frame"], PER_PHOTO)
        source = VerifierData(self.data, proposer, self.detector.recipe)
        torch.manual_seed(self.seed)  # for the very backbone that will be trained
        backbone = self.untrained().to(device)

        def encoded(examples: pd.DataFrame) -> tuple[Tensor, Tensor]:
            features, kinds = backbone.infer(np.stack(list(examples["crop"])))[0], examples["kind"]
            return torch.tensor(features).to(device), torch.tensor(kinds.to_numpy()).to(device)

        examples, val_examples = source.training(), source.validation()
        (features, kinds), weights = encoded(examples), balanced_weights(examples)
        val, purity = encoded(val_examples), least_purity(val_examples)

        def batches(generator: torch.Generator) -> Iterator[tuple[Tensor, ...]]:
            order = to_device(draw_order(weights, recipe, generator), device)
            for rows in order.split(recipe.batch_size):
                yield features[rows], kinds[rows]

        def validate(verifier: Verifier) -> dict[str, float]:
            verifier.least_purity.fill_(purity)  # to be saved with its weights
            return {"val_loss": verifier.loss(*val).item()}

        return TrainingData(steps_per_epoch(len(weights), recipe), batches, validate)

    def locator(self) -> Locator:
        size, crop = self.grading.image_size, self.grading.crop
        return Locator(self.detector.network(), self.network(), self._bunched, size, crop=crop)

    @property
    def _bunched(self) -> list[bool]:
        return [fruit in self.detector.recipe.bunched for fruit in self.data.fruits]

    @cached_property
    def photos(self) -> pd.DataFrame:
        """The study's photos, and then those of other things."""
        return pd.concat([self.data.photos, self.data.others], ignore_index=True)

    def crops(self, rows: pd.DataFrame) -> np.ndarray:
        """Of rows of the manifest: red, green, blue and the fruit's mask."""
        return np.asarray(self._stored_crops()[self.data.photos.index.get_indexer(rows.index)])

    def located(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """What was found in each of `data.photos`, and `data.others` with the same."""
        columns = ["found", "called", "count", "presence", "refused", *PEEL]
        table = pd.read_csv(self._table_file(), keep_default_na=False)[columns]
        table["hue"] = hue_of(table["peel_a"], table["peel_b"])
        photos, others = self.data.photos, self.data.others
        return (
            table[: len(photos)].set_axis(photos.index),
            others.join(table[len(photos) :].set_axis(others.index)),
        )

    def save_predictions(self, device: str) -> None:
        locator, seen = self._fastest(self.locator(), device, ["frame", "fruit"], MOST_FRUIT), []

        def crops() -> Iterator[np.ndarray]:
            for rows in chunks(list(self.photos.itertuples()), AT_HAND):
                for each, main in self._labelled_fruit(locator, rows):
                    seen.append(self._findings(each, main))
                    yield each.crops[main].numpy()[None]

        for file in set(self.folder.glob("crops-*")) - set(self.folder.glob(f"{self._stem()}-*")):
            with suppress(PermissionError):  # Windows keeps a file that is mapped
                file.unlink()
        write_array(self._crops_file(), crops(), len(self.photos))
        table = self.photos[["source", "name", "split", "fruit"]].join(pd.DataFrame(seen))
        write_csv(self._table_file(), table)
        self._predictions_record().write([self._table_file()])

    def _labelled_fruit(self, locator: RunEach, rows: list[Any]) -> Iterator[tuple[Located, int]]:
        """The largest, or else the best guess. A label with a box is that of the fruit which
        is found there; if none is, the box is searched on its own."""

        def search(photos: Iterable[Photo]) -> dict[Photo, Located]:
            distinct = list(dict.fromkeys(photos))
            outputs = zip(distinct, locator(self._inputs, distinct), strict=True)
            return {photo: Located(*map(torch.as_tensor, each)) for photo, each in outputs}

        found = search(row.path for row in rows)
        matches = [(row, _fruit_at(row.box, found[row.path])) for row in rows]
        found |= search(photo_of(row) for row, match in matches if row.box and match is None)
        for row, match in matches:
            if match is None:
                each = found[photo_of(row)]
                yield each, int((area(each.boxes) * each.presence * each.found).argmax())
            else:
                yield found[row.path], match

    def _findings(self, each: Located, main: int) -> dict[str, Any]:
        return {
            "found": "|".join(map(box_text, each.boxes[each.found].tolist())),
            "called": self.data.fruits[each.fruits[main]],
            "count": int(each.found.sum()),
            "presence": round(float(each.presence.max()), 4),
            "refused": not each.found.any(),
        } | dict(zip(PEEL, each.peel[main].numpy().round(3), strict=True))

    def _inputs(self, photo: Photo) -> dict[str, np.ndarray]:
        size = self.detector.recipe.image_size
        try:
            frame = resized_frame(open_frame(photo, detail_for(size)), size)
        except UnreadablePhoto:
            raise WorkbookError(PHOTO_CHANGED) from None
        return {"frame": frame, "fruit": np.array(-1, np.int64)}

    def _fastest(self, module: TensorModule, device: str, inputs: list[str], rows: int) -> RunEach:
        """`rows` is the most things in a frame that will be looked at."""
        if device.startswith("cuda"):
            return InBatches(module, rows, device)
        if len(self.photos) < WORTH_COMPILING:
            return one_by_one(module.to(device))
        samples = [{k: self._inputs(path)[k] for k in inputs} for path in self.photos["path"][:2]]
        return one_by_one(
            fastest_predictor(
                module, device, lambda: Program(compile_module(module, samples, FREE_AXES))
            )
        )

    def _stem(self) -> str:
        return f"crops-{digest(self._predictions_record().inputs)[:8]}"

    def _framing(self) -> str:
        """A run that frames its crops otherwise must not replace those of the study's own runs,
        or the colours that were measured in them."""
        return f"{'fruit' if self.grading.crop else 'frame'}{self.grading.image_size}"

    def _crops_file(self) -> Path:
        return self.folder / f"{self._stem()}-{self._framing()}.npy"

    def _table_file(self) -> Path:
        return self.folder / f"predictions-{self._framing()}.csv"

    def _stored_crops(self) -> np.ndarray:
        return np.load(self._crops_file(), mmap_mode="r")

    def _crops_are_whole(self) -> bool:
        """By their length alone: they are too large to read at every check."""
        try:
            return len(self._stored_crops()) == len(self.photos)
        except (OSError, ValueError, EOFError):
            return False

    def _predictions_record(self) -> Record:
        return self.record_of(f"predictions-{self._framing()}.json", self._photos_digest)

    @cached_property
    def _photos_digest(self) -> str:
        return digest(self.photos[["checksum", "split"]].to_numpy().tolist())


def _fruit_at(box: str, located: Located) -> int | None:
    """The row of the fruit that was found at a label's box, if there is a box and such a fruit."""
    if not box:
        return None
    overlaps = iou(located.boxes, torch.tensor(numbers(box))) * located.found
    return int(overlaps.argmax()) if overlaps.max() >= MATCH else None
