"""A job is one network to train. Its folder is named after all that decides its result.

So a changed photo, recipe or head simply leads to another folder: an old run can neither be
taken for a new one, nor be overwritten by it.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from safetensors.torch import load_file

from ..common.cache import Record, digest
from ..common.code import Code, read_code
from ..common.files import write_bytes
from ..common.spreadsheets import write_csv
from ..common.weights import save_weights
from ..data.dataset import Dataset
from ..network import ImageModel
from ..recipe import Recipe
from ..train import TrainingData, TrainingState, fit, start
from .compiled import Compiled, Predictor, compile_network, fastest_predictor

WEIGHTS_FILE, HISTORY_FILE = "weights.safetensors", "history.csv"


@dataclass(frozen=True)
class Job:
    data: Dataset
    recipe: Recipe
    seed: int
    study_folder: Path

    # What each kind of job defines.

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def first(self) -> "Job | None":
        """What has to be trained before it."""
        return None

    @property
    def finished(self) -> bool:
        """Trained, and it has been through today's photos. New test photos cost no training."""
        raise NotImplementedError

    def build(self, *, pretrained: bool = False) -> ImageModel:
        raise NotImplementedError

    def training_data(self, device: str) -> TrainingData:
        raise NotImplementedError

    def save_predictions(self, device: str) -> None:
        raise NotImplementedError

    def with_earlier(self) -> list["Job"]:
        """Itself, and all that has to be trained before it."""
        return [self, *(self.first.with_earlier() if self.first else [])]

    def chosen_code(self) -> list[object]:
        """The functions and classes that it picks by name, such as its head."""
        return []

    def settings(self) -> object:
        """What decides its result, besides its own photos and its code."""
        others = self.data.others[self.data.others["split"].isin(["train", "val"])]
        return self.recipe.model_dump(), others[
            ["checksum", "split", "fruit", "ground"]
        ].to_numpy().tolist()

    # Its folder.

    @cached_property
    def code(self) -> Code:
        own = read_code(type(self), Dataset, start, fit, *self.chosen_code())
        earlier = self.first.code.edits if self.first else []
        return own._replace(edits=sorted({*own.edits, *earlier}))

    @cached_property
    def key(self) -> str:
        rows = self.data.split("train", "val")
        return digest(
            self.data.fingerprint(rows),
            rows[["outline", "ground"]].to_numpy().tolist(),
            self.first and self.first.key,
            self.settings(),
            self.code.key,
        )

    def reread_code(self) -> None:
        """A notebook may have changed a head, or anything else, since the study was opened."""
        if self.first:
            self.first.reread_code()
        before = vars(self).pop("code", None)
        if before != self.code:
            vars(self).pop("key", None)

    @property
    def folder(self) -> Path:
        return self.study_folder / "runs" / f"{self.name}-{self.key[:10]}"

    @property
    def trained(self) -> bool:
        return Record(self.folder / "run.json").is_valid()

    def record(self) -> dict[str, Any]:
        return Record(self.folder / "run.json").read()

    def record_of(self, name: str, *inputs: object) -> Record:
        """For files that are made from its weights, and perhaps from further inputs."""
        return Record(self.folder / name, [self.record()["files"][WEIGHTS_FILE], *inputs])

    def save_model(self, state: TrainingState, kept_epoch: int, device: str) -> None:
        write_csv(history := self.folder / HISTORY_FILE, pd.DataFrame(state.history))
        save_weights(state.best_weights, weights := self.folder / WEIGHTS_FILE)
        Record(self.folder / "run.json").write(
            [weights, history],
            name=self.name,
            seed=self.seed,
            grades=self.data.grades,
            recipe=self.recipe.model_dump(),
            edits=self.code.edits,
            kept_epoch=kept_epoch,
            device=device,
            precision=str(state.precision),
        )

    def history(self) -> pd.DataFrame:
        return pd.read_csv(self.folder / HISTORY_FILE)

    # Its network.

    @property
    def published_weights(self) -> str | None:
        """The name of the pretrained weights that it starts from, for the credits."""
        return self.recipe.backbone if self.recipe.pretrained else None

    def untrained(self) -> Any:
        return self.build(pretrained=self.recipe.pretrained)

    def network(self) -> Any:
        network = self.build()
        network.load_state_dict(load_file(self.folder / WEIGHTS_FILE))
        return network.eval()

    def program(self) -> bytes:
        """The trained network for ONNX Runtime. It is kept, since an export takes seconds."""
        file, record = self.folder / "network.onnx", self.record_of("export.json")
        if not record.is_valid():
            write_bytes(file, compile_network(self.network()))
            record.write([file])
        return file.read_bytes()

    def predictor(self, device: str) -> Predictor:
        size = self.recipe.image_size
        return fastest_predictor(self.network(), device, lambda: Compiled(self.program(), size))
