"""A run is one cell of the grid. Its folder is named after all that decides its result.

So a changed photo, recipe or head simply leads to another folder: an old run can neither be
taken for a new one, nor be overwritten by it.
"""

import ast
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.torch import load_file, save_file
from torch import Tensor

from .. import scale
from ..data.dataset import Dataset
from ..errors import WorkbookError
from ..files import digest, file_digest, staged, write_csv, write_text
from ..models.network import Network
from ..study import Recipe

MODEL = ("weights.safetensors", "history.csv")
PREDICTIONS = ("predictions.csv", "features.npy")
CODE = (
    "photos.py",
    "scale.py",
    "models/heads.py",
    "models/network.py",
    "training/batches.py",
    "training/loop.py",
)


@dataclass(frozen=True)
class Run:
    data: Dataset
    recipe: Recipe
    head: str
    seed: int
    study_folder: Path

    @property
    def name(self) -> str:
        return f"{self.head}-seed{self.seed}"

    @cached_property
    def folder(self) -> Path:
        photos = self.data.fingerprint(self.data.split("train", "val"))
        key = digest(photos, self.recipe.model_dump(), code_version())
        return self.study_folder / "runs" / f"{self.name}-{key[:10]}"

    @property
    def trained(self) -> bool:
        return self._intact("run.json", MODEL)

    @property
    def finished(self) -> bool:
        """Trained, and it has graded today's test photos. New ones cost no training."""
        return self.trained and self._intact("predictions.json", PREDICTIONS, **self._graded())

    def record(self, name: str = "run.json") -> dict[str, Any]:
        return json.loads((self.folder / name).read_text(encoding="utf-8"))

    def history(self) -> pd.DataFrame:
        return pd.read_csv(self.folder / "history.csv")

    def probabilities(self) -> np.ndarray:
        """A row for each of `data.held_out()`, as with `features`."""
        table = pd.read_csv(self.folder / "predictions.csv")
        return table.filter(regex=r"^p_").to_numpy()

    def features(self) -> np.ndarray:
        return np.load(self.folder / "features.npy").astype(np.float32)

    def network(self) -> Network:
        network = Network(self.recipe, self.head, len(self.data.grades))
        network.load_state_dict(load_file(self.folder / "weights.safetensors"))
        return network.eval()

    def save_model(
        self, weights: dict[str, Tensor], history: pd.DataFrame, **facts: object
    ) -> None:
        write_csv(self.folder / "history.csv", history)
        with staged(self.folder / "weights.safetensors") as draft:
            save_file({key: value.contiguous() for key, value in weights.items()}, draft)
        recipe, grades = self.recipe.model_dump(), self.data.grades
        self._seal(
            "run.json", MODEL, head=self.head, seed=self.seed, grades=grades, recipe=recipe, **facts
        )

    def save_predictions(self, device: str) -> None:
        network, rows, grades = self.network().to(device), self.data.held_out(), self.data.grades
        probabilities, features = network.predict(self.data.pixels(rows))
        predictions = rows[["source", "name", "group", "split", "grade"]].assign(
            predicted=np.take(grades, scale.DECODERS[network.head.decoder](probabilities)),
            score=scale.score(probabilities),
            **{f"p_{grade}": column for grade, column in zip(grades, probabilities.T, strict=True)},
        )
        write_csv(self.folder / "predictions.csv", predictions)
        with staged(self.folder / "features.npy") as draft:
            np.save(draft, features.astype(np.float16))
        self._seal("predictions.json", PREDICTIONS, **self._graded())

    def _graded(self) -> dict[str, str]:
        photos = self.data.fingerprint(self.data.held_out())
        return {"photos": photos, "weights": self.record()["files"]["weights.safetensors"]}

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
    """Readers are invited to edit the heads and the loop. Comments and layout do not count."""
    package = Path(__file__).parents[1]
    return digest([ast.unparse(ast.parse((package / file).read_bytes())) for file in CODE])


_IMPORTED_CODE = _code_fingerprint()


def code_version() -> str:
    """Code that was edited after its import would file a run under the wrong key."""
    if _code_fingerprint() != _IMPORTED_CODE:
        raise WorkbookError("The training code was edited. Restart the kernel or the command.")
    return _IMPORTED_CODE
