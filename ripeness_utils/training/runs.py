"""A run is one entry of the grid: a head, trained from a seed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .. import scale
from ..files import digest, write_array, write_text
from ..models.autoencoder import build_network
from ..models.compiled import compile_network, quickest
from ..models.network import Network
from ..spreadsheets import write_csv
from ..threads import in_threads, parts
from .batches import Draw, epoch_batches, steps_per_epoch
from .clutter import Clutter
from .framing import Framing
from .job import Job, Lessons
from .locating import LocatorRun
from .removing import RemoverRun
from .replay import replayed, scene_batches
from .stock import grading_stock

PREDICTIONS = ("predictions.csv", "features.npy")
PHOTOS = "photos.txt"  # all that the study had when the run finished, by checksum
WORTH_COMPILING = 4000  # photos; an export takes seconds


@dataclass(frozen=True)
class Run(Job):
    locator: LocatorRun | None
    head: str
    cell: str = ""
    remover: RemoverRun | None = None

    @property
    def name(self) -> str:
        return f"{self.cell}-{self.head}-seed{self.seed}".removeprefix("-")

    @property
    def criterion(self) -> str:
        return "val_mae" if self.recipe.watch == "mae" else "val_error_rate"

    @property
    def first(self) -> Job | None:
        return self.locator or self.remover

    @cached_property
    def framing(self) -> Framing:
        return Framing(self.data, self.recipe, self.study_folder / "cache", self.remover)

    @property
    def finished(self) -> bool:
        return (
            self.trained
            and (self.first is None or self.first.finished)
            and self._intact("predictions.json", PREDICTIONS, **self._graded())
        )

    def build(self, *, pretrained: bool = False) -> Network:
        return build_network(self.recipe, self.head, len(self.data.grades), pretrained=pretrained)

    def untrained(self) -> Network:
        network = super().untrained()
        if self.recipe.scaling == "dataset":
            network.scale_by(self.pixels(self.data.split("train")))
        return network

    def pixels(self, rows: pd.DataFrame) -> np.ndarray:
        """What the network sees of these photos."""
        return self.locator.crops(rows)[..., :3] if self.locator else self.framing.pixels(rows)

    def lessons(self, device: str) -> Lessons:
        recipe, rows, val = self.recipe, self.data.split("train"), self.data.split("val")
        draw: Draw
        if self.locator:
            stock_of, rows = grading_stock(self.data, self.locator.crops, recipe, device)
            draw = partial(scene_batches, stock_of, torch.tensor(rows["weight"].to_numpy()), recipe)
            if device == "cpu":  # a GPU stages them in no time
                draw = replayed(draw, digest(self.key, self.seed, self.locator.record()))
        else:
            pixels = torch.from_numpy(self.framing.pixels(rows, device)).to(device)
            draw = partial(epoch_batches, pixels, torch.tensor(rows["y"].to_numpy()), recipe)
        targets = [torch.tensor(rows[end].to_numpy(), device=device) for end in ("low", "high")]
        if recipe.days_loss:
            targets.append(
                torch.tensor(self.data.countdowns(rows), dtype=torch.float, device=device)
            )

        def batches(chance: torch.Generator) -> Iterator[tuple[Tensor, ...]]:
            for images, drawn in draw(chance):
                yield images, *(each[drawn] for each in targets)

        val_pixels = self.pixels(val)

        def validate(network: Network) -> dict[str, float]:
            probabilities, _ = network.predict(val_pixels)
            errors = scale.DECODERS[network.head.decoder](probabilities) - val["y"].to_numpy()
            mae = np.abs(errors).mean() if np.isfinite(probabilities).all() else np.nan
            wrong = (errors != 0).mean() if np.isfinite(mae) else np.nan
            return {"val_mae": mae, "val_accuracy": 1 - wrong, "val_error_rate": wrong}

        return Lessons(steps_per_epoch(len(rows), recipe), batches, validate)

    def predict(self, network: Network, rows: pd.DataFrame, device: str) -> list[np.ndarray]:
        """A network's probabilities and features for rows of the manifest."""
        many = len(rows) > WORTH_COMPILING
        reader = quickest(network, device, lambda: compile_network(network) if many else None)
        self.pixels(rows[:1])  # any cache is filled once, before the threads want it
        answers = in_threads(lambda part: reader.read(self.pixels(part))[:2], parts(rows, 16))
        return [np.concatenate(column) for column in zip(*answers, strict=True)]

    def probabilities(self) -> np.ndarray:
        """A row for each of `data.held_out()`, as with `features`."""
        table = pd.read_csv(self.folder / "predictions.csv")
        return table.filter(regex=r"^p_").to_numpy()

    def features(self) -> np.ndarray:
        return np.load(self.folder / "features.npy").astype(np.float32)

    def save_predictions(self, device: str) -> None:
        network, rows, grades = self.network(), self.data.held_out(), self.data.grades
        probabilities, features = self.predict(network, rows, device)
        predictions = rows[["source", "name", "group", "split", "grade"]].assign(
            predicted=np.take(grades, scale.DECODERS[network.head.decoder](probabilities)),
            score=scale.score(probabilities),
            **{f"p_{grade}": column for grade, column in zip(grades, probabilities.T, strict=True)},
        )
        write_csv(self.folder / "predictions.csv", predictions)
        write_array(self.folder / "features.npy", [features.astype(np.float16)], len(features))
        write_text(self.folder / PHOTOS, "\n".join(sorted(self.data.checksums)))
        self._seal("predictions.json", PREDICTIONS, **self._graded())

    def _unused_keys(self) -> set[str]:
        return set(self.recipe.unused_keys(locator=bool(self.locator)))

    def _settings(self) -> object:
        return (
            self.recipe.clutter and Clutter(self.data, self.framing.cache).key,
            self.recipe.days_loss and self.data.countdowns(self.data.split("train")).tolist(),
        )

    def _graded(self) -> dict[str, str]:
        photos = self.data.fingerprint(self.data.held_out())
        return {"photos": photos, "weights": self._weights_checksum()}
