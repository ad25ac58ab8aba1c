"""A job is one network to train. Its folder is named after all that decides its result.

So a changed photo, recipe or head simply leads to another folder: an old run can neither be
taken for a new one, nor be overwritten by it.
"""

import ast
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
from safetensors.torch import load_file
from torch import Tensor

from ..data.dataset import Dataset
from ..errors import WorkbookError
from ..files import digest, file_digest, write_bytes, write_text
from ..models.compiled import Reader, compile_network, quickest
from ..models.network import Trunk, save_weights
from ..recipe import Recipe
from ..spreadsheets import write_csv

MODEL = ("weights.safetensors", "history.csv")
PROGRAM = "network.onnx"
CODE = (
    "photos.py",
    "scale.py",
    "data/masks.py",
    *(f"models/{name}.py" for name in ("heads", "backbones", "network", "autoencoder")),
    *(f"models/{name}.py" for name in ("convolution", "compiled")),
    *(f"models/{name}.py" for name in ("locator", "finding", "mask_rcnn", "removers")),
    *(
        f"training/{name}.py"
        for name in ("batches", "scenes", "props", "stock", "replay", "clutter")
    ),
    *(f"training/{name}.py" for name in ("annotated", "framing", "schedule", "loop")),
    *(f"training/{name}.py" for name in ("runs", "locating", "removing", "precision")),
)


class Lessons(NamedTuple):
    """What the loop needs of a job."""

    steps: int  # per epoch
    batches: Callable[[torch.Generator], Iterator[tuple[Tensor, ...]]]  # for the network's loss
    validate: Callable[[Any], dict[str, float]]


@dataclass(frozen=True)
class Job:
    data: Dataset
    recipe: Recipe
    seed: int
    study_folder: Path

    @property
    def criterion(self) -> str:
        """The validation figure that picks the checkpoint. Lower is better."""
        return "val_loss"

    @property
    def first(self) -> "Job | None":
        """What has to be trained before it."""
        return None

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def finished(self) -> bool:
        """Trained, and it has been through today's photos. New test photos cost no training."""
        raise NotImplementedError

    def build(self, *, pretrained: bool = False) -> Trunk:
        raise NotImplementedError

    def untrained(self) -> Any:
        return self.build(pretrained=self.recipe.pretrained)

    def lessons(self, device: str) -> Lessons:
        raise NotImplementedError

    def save_predictions(self, device: str) -> None:
        raise NotImplementedError

    @property
    def folder(self) -> Path:
        return self.study_folder / "runs" / f"{self.name}-{self.key[:10]}"

    @cached_property
    def key(self) -> str:
        rows = self.data.split("train", "val")
        return digest(
            self.data.fingerprint(rows),
            rows[["outline", "ground"]].to_numpy().tolist(),
            self.recipe.model_dump(exclude=self._unused_keys()),
            self.first and self.first.folder.name,
            self._settings(),
            code_version(),
        )

    def _unused_keys(self) -> set[str]:
        return set()

    def _settings(self) -> object:
        """Anything besides the recipe that decides its result. Staged scenes have their grounds."""
        others = self.data.others[self.data.others["split"].isin(["train", "val"])]
        return others[["checksum", "split"]].to_numpy().tolist()

    @property
    def trained(self) -> bool:
        return self._intact("run.json", MODEL)

    def record(self, name: str = "run.json") -> dict[str, Any]:
        return json.loads((self.folder / name).read_text(encoding="utf-8"))

    def history(self) -> pd.DataFrame:
        return pd.read_csv(self.folder / "history.csv")

    def network(self) -> Any:
        network = self.build()
        network.load_state_dict(load_file(self.folder / "weights.safetensors"))
        return network.eval()

    def program(self) -> bytes | None:
        """The trained network for ONNX Runtime. It is kept, since an export takes seconds."""
        file, weights = self.folder / PROGRAM, self._weights_checksum()
        if self._intact("export.json", (PROGRAM,), weights=weights):
            return file.read_bytes()
        if program := compile_network(self.network()):
            write_bytes(file, program)
            self._seal("export.json", (PROGRAM,), weights=weights)
        return program

    def reader(self, device: str) -> Reader:
        return quickest(self.network(), device, self.program)

    def save_model(
        self, weights: dict[str, Tensor], history: pd.DataFrame, **facts: object
    ) -> None:
        write_csv(self.folder / "history.csv", history)
        save_weights(weights, self.folder / "weights.safetensors")
        recipe, grades = self.recipe.model_dump(), self.data.grades
        self._seal(
            "run.json", MODEL, name=self.name, seed=self.seed, grades=grades, recipe=recipe, **facts
        )

    def _weights_checksum(self) -> str:
        return self.record()["files"]["weights.safetensors"]

    def _seal(self, record: str, files: tuple[str, ...], **facts: object) -> None:
        write_text(self.folder / record, json.dumps(facts | self._checksums(files), indent=2))

    def _intact(self, record: str, files: tuple[str, ...], **facts: object) -> bool:
        """Checks the files themselves, since a synced drive can lose the end of one."""
        try:
            return (facts | self._checksums(files)).items() <= self.record(record).items()
        except (OSError, ValueError):
            return False

    def _checksums(self, files: tuple[str, ...]) -> dict[str, Any]:
        return {"files": {name: file_digest(self.folder / name) for name in files}}


def _code_fingerprint() -> str:
    """Readers are invited to edit the heads and the loop. Their words and layout do not count."""
    package = Path(__file__).parents[1]
    return digest([_meaning((package / file).read_bytes()) for file in CODE])


@cache  # parsing takes a while
def _meaning(source: bytes) -> str:
    return re.sub(r'(?s)""".*?"""', "", ast.unparse(ast.parse(source)))


_IMPORTED_CODE = _code_fingerprint()


def code_version() -> str:
    """Code that was edited after its import would file a run under the wrong key."""
    if _code_fingerprint() != _IMPORTED_CODE:
        raise WorkbookError("The training code was edited. Restart the kernel or the command.")
    return _IMPORTED_CODE
