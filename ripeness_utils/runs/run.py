"""A run is one entry of the grid: a head, trained from a seed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..augment import Draw, steps_per_epoch
from ..common.cache import Record
from ..common.code import is_ours
from ..common.files import write_array, write_text
from ..common.head_names import CHANGED
from ..common.spreadsheets import write_csv
from ..common.threads import chunks, in_threads
from ..data.dataset import LEFT_OUT, Dataset
from ..heads import Head
from ..metrics import DECODERS, grades_off, score
from ..network import Backbone, Network
from ..recipe import Recipe
from ..train import TrainingData
from .compiled import Compiled, Predictor, compile_network, fastest_predictor
from .inputs import Inputs
from .job import Job

PHOTOS = "photos.txt"  # all that the study had when the run finished, by checksum
WORTH_COMPILING = 4000  # photos; an export takes seconds


class Architecture(NamedTuple):
    """The code that the names in a recipe stand for."""

    network: type[Network]
    backbone: Backbone
    head: type[Head]
    augmentation: Callable[[Tensor], Tensor] | None
    more_targets: Callable[[Dataset, pd.DataFrame], np.ndarray] | None  # for the network's loss

    def build(self, recipe: Recipe, grades: int, *, pretrained: bool = False) -> Network:
        return self.network(recipe, self.backbone(recipe, pretrained), self.head, grades)


@dataclass(frozen=True)
class Run(Job):
    head_name: str
    variant: str  # its name in the study's [cells], or ""
    inputs: Inputs  # its data set lacks the sources that this run leaves out
    look_up: Callable[[Recipe, str], Architecture]  # from the recipe and the head's name

    @property
    def architecture(self) -> Architecture:
        return self.look_up(self.recipe, self.head_name)

    @property
    def head(self) -> str:
        """A run whose code was changed in a notebook must not pass for the standard one."""
        return self.head_name + CHANGED if self.code.edits else self.head_name

    @property
    def name(self) -> str:
        return f"{self.variant}-{self.head}-seed{self.seed}".removeprefix("-")

    @property
    def first(self) -> Job | None:
        return self.inputs.finder

    @property
    def finished(self) -> bool:
        return (
            self.trained
            and (self.first is None or self.first.finished)
            and self._predictions_record().is_valid()
        )

    @property
    def left_out(self) -> pd.DataFrame:
        """All photos of the sources in its fold."""
        return self.data.photos.loc[self.inputs.data.split(LEFT_OUT).index]

    def reread_code(self) -> None:
        super().reread_code()
        vars(self)["inputs"] = replace(self.inputs)  # without what it has cached under the old code

    @property
    def is_built_in(self) -> bool:
        """Whether any copy of this package can rebuild its network from the weights alone."""
        parts = self.architecture.backbone, self.architecture.head
        return not self.code.edits and all(is_ours(part.__module__) for part in parts)

    @property
    def published_weights(self) -> str | None:
        return super().published_weights if is_ours(self.architecture.backbone.__module__) else None

    def chosen_code(self) -> list[object]:
        return [type(self.inputs), *self.architecture]

    def settings(self) -> object:
        targets = self._more_targets(self.data.split("train"))
        fold = sorted(set(self.left_out["source"]))
        return self.inputs.settings(), [each.tolist() for each in targets], fold

    def build(self, *, pretrained: bool = False) -> Network:
        return self.architecture.build(self.recipe, len(self.data.grades), pretrained=pretrained)

    def untrained(self) -> Network:
        network = super().untrained()
        if self.recipe.scaling == "dataset":
            network.scale_by(self.pixels(self.inputs.data.split("train")))
        return network

    def pixels(self, rows: pd.DataFrame) -> np.ndarray:
        """What the network sees of these photos."""
        return self.inputs.pixels(rows)

    def decode(self, probabilities: np.ndarray) -> np.ndarray:
        """A grade for each row, in the way of this run's head."""
        return DECODERS[self.architecture.head.decoder](probabilities)

    def training_batches(self, device: str) -> tuple[Draw, pd.DataFrame]:
        """As its inputs draw them, with any augmentation of the user's own."""
        draw, rows = self.inputs.training_batches(device, self.seed)
        if (own := self.architecture.augmentation) is None:
            return draw, rows
        return lambda generator: ((own(images), drawn) for images, drawn in draw(generator)), rows

    def training_data(self, device: str) -> TrainingData:
        draw, rows = self.training_batches(device)
        targets = [torch.tensor(rows[end].to_numpy(), device=device) for end in ("low", "high")]
        targets += [torch.tensor(each).float().to(device) for each in self._more_targets(rows)]
        val = self.inputs.data.split("val")
        val_pixels = self.pixels(val)

        def batches(generator: torch.Generator) -> Iterator[tuple[Tensor, ...]]:
            for images, drawn in draw(generator):
                yield images, *(each[drawn] for each in targets)

        def validate(network: Network) -> dict[str, float]:
            probabilities, _ = network.predict(val_pixels)
            errors = grades_off(self.decode(probabilities), val)
            mae = errors.mean() if np.isfinite(probabilities).all() else np.nan
            wrong = (errors != 0).mean() if np.isfinite(mae) else np.nan
            return {"val_mae": mae, "val_accuracy": 1 - wrong, "val_error_rate": wrong}

        criterion = "val_mae" if self.recipe.watch == "mae" else "val_error_rate"
        return TrainingData(steps_per_epoch(len(rows), self.recipe), batches, validate, criterion)

    def predict(self, network: Network, rows: pd.DataFrame, device: str) -> list[np.ndarray]:
        """A network's probabilities and features for rows of the manifest."""
        predictor: Predictor = network.to(device)
        if len(rows) > WORTH_COMPILING:
            predictor = fastest_predictor(
                network, device, lambda: Compiled(compile_network(network), network.size)
            )
        self.pixels(rows[:1])  # any cache is filled once, before the threads want it
        outputs = in_threads(lambda some: predictor.infer(self.pixels(some))[:2], chunks(rows, 16))
        return [np.concatenate(column) for column in zip(*outputs, strict=True)]

    def probabilities(self, rows: pd.DataFrame | None = None) -> np.ndarray:
        """Of photos that it did not learn from: by default `data.held_out()`, as in `features`."""
        table = pd.read_csv(self.folder / "predictions.csv")
        return table.filter(regex=r"^p_").to_numpy()[self._places(rows)]

    def features(self) -> np.ndarray:
        return np.load(self.folder / "features.npy")[self._places(None)].astype(np.float32)

    def _places(self, rows: pd.DataFrame | None) -> np.ndarray:
        wanted = self.data.held_out() if rows is None else rows
        return self.inputs.data.held_out().index.get_indexer(wanted.index)

    def save_predictions(self, device: str) -> None:
        rows, grades = self.inputs.data.held_out(), self.data.grades
        probabilities, features = self.predict(self.network(), rows, device)
        predictions = rows[["source", "name", "group", "split", "grade"]].assign(
            predicted=np.take(grades, self.decode(probabilities)),
            score=score(probabilities),
            **{f"p_{grade}": column for grade, column in zip(grades, probabilities.T, strict=True)},
        )
        table_file, features_file = self.folder / "predictions.csv", self.folder / "features.npy"
        write_csv(table_file, predictions)
        write_array(features_file, [features.astype(np.float16)], len(features))
        write_text(self.folder / PHOTOS, "\n".join(sorted(self.data.checksums)))
        self._predictions_record().write([table_file, features_file])

    def _more_targets(self, rows: pd.DataFrame) -> list[np.ndarray]:
        more = self.architecture.more_targets
        return [more(self.data, rows)] if more else []

    def _predictions_record(self) -> Record:
        rows = self.inputs.data.held_out()
        return self.record_of("predictions.json", self.data.fingerprint(rows))
