"""The saved grader: a folder that grades photos with no data sets and no network."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, compress
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
from PIL import Image
from safetensors import safe_open

from .. import scale
from ..errors import WorkbookError
from ..files import file_digest, whole_folder
from ..models import cues
from ..models.compiled import Compiled, Reader
from ..models.finding import Found, find, open_frame
from ..models.removers import cut_out, fruit_masks
from ..photos import SUFFIXES, UnreadablePhoto, is_photo, list_files, squeezed
from ..threads import WORKERS, in_threads, parts
from .almanac import PREFIX, Almanac
from .spec import COMPILED, FOLDER, SPEC, WEIGHTS, Spec, read_spec

COLUMNS = ["path", "status", "fruit", "grade", "score", "confidence", "plausible", "box", "reason"]
BATCH = 8  # photos to a thread, at most

Paths = str | Path | Iterable[str | Path]


@dataclass(frozen=True)
class Grader:
    spec: Spec
    networks: Mapping[str, Reader]  # by the names in `spec.shapes()`
    almanac: Almanac = field(default_factory=Almanac)

    @classmethod
    def load(cls, folder: str | Path) -> "Grader":
        """From a study's output folder, or from the `grader` folder in it, wherever that now is."""
        folder = Path(folder).expanduser()
        places = (whole_folder(place) / SPEC for place in (folder, folder / FOLDER))
        spec_file = next(filter(Path.is_file, places), None)
        if spec_file is None:
            raise WorkbookError(
                f"There is no saved grader in {folder}. `ripeness run` saves one in <out>/<study>."
            )
        spec, weights = read_spec(spec_file), spec_file.with_name(WEIGHTS)
        if not weights.is_file() or file_digest(weights) != spec.checksum:
            raise WorkbookError(f"{weights} is missing or damaged. Copy or save the grader again.")
        with safe_open(weights, "numpy") as stored:
            keys = [key for key in stored.keys() if key.startswith(PREFIX)]  # noqa: SIM118 (no dict)
            almanac = Almanac.load(spec.dials, {key: stored.get_tensor(key) for key in keys})
        if not (networks := _compiled(spec, spec_file.with_name(COMPILED))):
            from .weights import load_networks

            networks = load_networks(spec, weights)
        return cls(spec, networks, almanac)

    def grade(self, paths: Paths, storage: str | float | None = None) -> pd.DataFrame:
        """A row for each photo, and for each photo below a folder. Days need the `storage`."""
        return self.table(self.rows(list_photos(paths), self.almanac.checked(storage)))

    def table(self, rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
        columns = [*COLUMNS, *(f"p_{grade}" for grade in self.spec.grades)]
        columns[7:7] = self.almanac.columns
        return pd.DataFrame(list(rows), columns=columns)

    def rows(self, paths: Sequence[Path], storage: str = "") -> Iterator[dict[str, Any]]:
        """One at a time, with only a batch of photos per core in memory."""
        batches = parts(paths, min(len(paths) // WORKERS + 1, BATCH))
        return chain.from_iterable(in_threads(partial(self._batch, storage=storage), batches))

    def _batch(self, paths: Sequence[Path], storage: str) -> list[dict[str, Any]]:
        rows, frames = [dict[str, Any](path=str(path)) for path in paths], {}
        for k, path in enumerate(paths):
            try:
                frames[k] = open_frame(path)
            except UnreadablePhoto as error:
                rows[k] |= {"status": "unreadable", "reason": str(error)}
        verdicts = self.judge(*self.crops(list(frames.values())), storage) if frames else []
        for k, verdict in zip(frames, verdicts, strict=True):
            rows[k] |= verdict
        return rows

    def judge(
        self, found: Found | None, pixels: np.ndarray, storage: str = ""
    ) -> list[dict[str, Any]]:
        """A verdict on each of some `crops`."""
        grades, known = self.spec.grades, self.spec.fruits
        probabilities, seen = self.weigh(pixels)
        calls, scores = scale.median(probabilities), scale.score(probabilities)
        plausible = self.spec.calibration.plausible(probabilities)
        fruits = (
            found.fruits(known) if found else np.full(len(pixels), None if known[1:] else known[0])
        )
        boxes, refused = (found.box_texts(), found.refused()) if found else (None, None)
        reached = {grade: probabilities[:, k:].sum(axis=1) for k, grade in enumerate(grades)}
        verdicts = self.almanac.days(fruits, storage, seen, reached)
        for k, (row, call) in enumerate(zip(probabilities, calls, strict=True)):
            verdicts[k] |= {
                "status": "graded",
                "fruit": fruits[k],
                "grade": grades[call],
                "score": round(float(scores[k]), 3),
                "confidence": round(float(row[call]), 3),
                "plausible": "|".join(compress(grades, plausible[k])),
                **({"box": boxes[k]} if boxes else {}),
            } | {f"p_{grade}": round(float(p), 3) for grade, p in zip(grades, row, strict=True)}
            if refused is not None and refused[k]:
                verdicts[k] = {"status": "no_fruit"}
        return verdicts

    def crops(self, frames: Sequence[Image.Image]) -> tuple[Found | None, np.ndarray]:
        """What the locator finds, and the pixels that get graded."""
        shape = self.spec.network
        size = shape.image_size
        if shape.background != "none":
            masks = fruit_masks(self.networks.get("remover", shape.background), frames)
            pairs = zip(frames, masks, strict=True)
            return None, np.stack([cut_out(frame, mask, size, shape.cut) for frame, mask in pairs])
        if not self.spec.locator:
            return None, np.stack([squeezed(frame, size) for frame in frames])
        found = find(self.networks["locator"], frames, size, crop=self.spec.crop)
        return found, found.crops[..., :3]

    def weigh(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The calibrated probabilities, and the clocks' cues."""
        members = [network for name, network in self.networks.items() if "members" in name]
        raw, seen = cues.read(members, pixels, self.spec.peel_colour)
        return self.spec.calibration.probabilities(raw), seen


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
    """They only save time: if they are absent, outdated or will not load, torch does the work."""
    with suppress(Exception), ZipFile(file) as archive:
        if archive.comment == spec.checksum.encode():
            return {
                name: Compiled(archive.read(f"{name}.onnx"), shape.image_size)
                for name, shape in spec.shapes().items()
            }
    return {}
