"""The saved grader: a folder that grades photos with no data sets and no network."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, compress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
from PIL import Image
from safetensors import safe_open

from ..common.cache import file_digest
from ..common.errors import WorkbookError
from ..common.threads import WORKERS, chunks, in_threads
from ..data.photos import SUFFIXES, UnreadablePhoto, is_photo, list_files
from ..days.cues import predict_with_cues
from ..days.predictor import PREFIX, DaysPredictor
from ..locate.finder import Finder, Found, WholeFrame, open_frame
from ..locate.removers import Remover
from ..locate.search import LocatorSearch
from ..metrics import median, score
from ..runs.compiled import Compiled, Predictor
from .spec import COMPILED, WEIGHTS, Spec, find_spec, read_spec

if TYPE_CHECKING:
    from ..parts import Parts

COLUMNS = ["path", "status", "fruit", "grade", "score", "confidence", "plausible", "box", "reason"]
BATCH = 8  # photos to a thread, at most

Paths = str | Path | Iterable[str | Path]


@dataclass(frozen=True)
class Grader:
    spec: Spec
    networks: Mapping[str, Predictor]  # by the names in `spec.shapes()`
    days_predictor: DaysPredictor = field(default_factory=DaysPredictor)

    @classmethod
    def load(cls, folder: str | Path, parts: "Parts | None" = None) -> "Grader":
        """From a study's output folder, or from the `grader` folder in it, wherever that now is.

        No code is run from the folder: a user's own head or backbone is saved as an ONNX graph.
        Only if that export failed does the caller have to supply those `parts`.
        """
        spec_file = find_spec(Path(folder).expanduser())
        spec, weights = read_spec(spec_file), spec_file.with_name(WEIGHTS)
        if not weights.is_file() or file_digest(weights) != spec.checksum:
            raise WorkbookError(f"{weights} is missing or damaged. Copy or save the grader again.")
        with safe_open(weights, "numpy") as stored:
            keys = [key for key in stored.keys() if key.startswith(PREFIX)]  # noqa: SIM118 (no dict)
            days_predictor = DaysPredictor.load(
                spec.dials, {key: stored.get_tensor(key) for key in keys}
            )
        networks = _compiled(spec, spec_file.with_name(COMPILED))
        if missing := [name for name in spec.shapes() if name not in networks]:
            from .weights import load_networks

            networks |= load_networks(spec, weights, missing, parts)
        return cls(spec, networks, days_predictor)

    def grade(self, paths: Paths, storage: str | float | None = None) -> pd.DataFrame:
        """A row for each photo, and for each photo below a folder. Days need the `storage`."""
        return self.table(self.rows(list_photos(paths), self.days_predictor.checked(storage)))

    def table(self, rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
        columns = [*COLUMNS, *(f"p_{grade}" for grade in self.spec.grades)]
        columns[7:7] = self.days_predictor.columns
        return pd.DataFrame(list(rows), columns=columns)

    def rows(self, paths: Sequence[Path], storage: str = "") -> Iterator[dict[str, Any]]:
        """One at a time, with only a batch of photos per core in memory."""
        batches = chunks(paths, min(len(paths) // WORKERS + 1, BATCH))
        return chain.from_iterable(in_threads(partial(self._batch, storage=storage), batches))

    def _batch(self, paths: Sequence[Path], storage: str) -> list[dict[str, Any]]:
        rows, frames = [dict[str, Any](path=str(path)) for path in paths], {}
        for k, path in enumerate(paths):
            try:
                frames[k] = open_frame(path)
            except UnreadablePhoto as error:
                rows[k] |= {"status": "unreadable", "reason": str(error)}
        if frames:
            graded = self.grade_found(self.find(list(frames.values())), storage)
            for k, columns in zip(frames, graded, strict=True):
                rows[k] |= columns
        return rows

    @property
    def finder(self) -> Finder:
        shape = self.spec.network
        if self.spec.locator:
            return LocatorSearch(self.networks["locator"], self.spec.crop)
        if shape.background != "none":
            return Remover(shape.background, self.networks.get("remover"), shape.cut)
        return WholeFrame()

    def find(self, frames: Sequence[Image.Image]) -> Found:
        return self.finder.find(frames, self.spec.network.image_size)

    def grade_found(self, found: Found, storage: str = "") -> list[dict[str, Any]]:
        """The table's columns for each photo, but for its path."""
        grades, known = self.spec.grades, self.spec.fruits
        probabilities, cues = self.predict(found.pixels)
        calls, scores = median(probabilities), score(probabilities)
        plausible = self.spec.calibration.plausible(probabilities)
        if self.spec.locator:
            fruits = found.fruits(known)
        else:  # it cannot tell one kind of fruit from another
            fruits = np.full(len(calls), known[0] if len(known) == 1 else None)
        reached = {grade: probabilities[:, k:].sum(axis=1) for k, grade in enumerate(grades)}
        rows = self.days_predictor.days(fruits, storage, cues, reached)
        for k, (box, refused) in enumerate(zip(found.box_texts(), found.refused(), strict=True)):
            rows[k] |= {
                "status": "graded",
                "fruit": fruits[k],
                "grade": grades[calls[k]],
                "score": round(float(scores[k]), 3),
                "confidence": round(float(probabilities[k, calls[k]]), 3),
                "plausible": "|".join(compress(grades, plausible[k])),
            }
            for grade, probability in zip(grades, probabilities[k], strict=True):
                rows[k][f"p_{grade}"] = round(float(probability), 3)
            if self.spec.locator:
                rows[k]["box"] = box
            if refused:
                rows[k] = {"status": "no_fruit"}
        return rows

    def predict(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The calibrated probabilities, and the cues for the days left."""
        members = [self.networks[f"members.{k}"] for k in range(self.spec.members)]
        raw, cues = predict_with_cues(members, pixels, self.spec.peel_colour)
        return self.spec.calibration.probabilities(raw), cues


def list_photos(paths: Paths, skipped: list[Path] | None = None) -> list[Path]:
    """A file that is named is always tried. In a folder, those without a photo's ending are
    `skipped`."""
    photos, searched = [], set[Path]()
    for path in [paths] if isinstance(paths, str | Path) else paths:
        path = Path(os.path.expanduser(path))  # noqa: PTH111 (never raises)
        if not path.is_dir():
            photos.append(path)
            continue
        files = list_files(path)
        if not any(map(is_photo, files)):
            raise WorkbookError(f"The folder {path} holds no photos ({', '.join(SUFFIXES)}).")
        real = {folder: folder.resolve() for folder in {file.parent for file in files}}
        files = [file for file in files if real[file.parent] not in searched]
        searched.update(real.values())
        photos += filter(is_photo, files)
        if skipped is not None:
            skipped += [file for file in files if not is_photo(file)]
    return photos


def _compiled(spec: Spec, file: Path) -> dict[str, Any]:
    """Those that are absent, outdated or will not load are left to torch and the weights."""
    with suppress(Exception), ZipFile(file) as archive:
        if archive.comment == spec.checksum.encode():
            return {
                name: Compiled(archive.read(f"{name}.onnx"), shape.image_size)
                for name, shape in spec.shapes().items()
                if f"{name}.onnx" in archive.namelist()
            }
    return {}
