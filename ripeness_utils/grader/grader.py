"""The saved grader: a folder that grades photos with no data sets and no network."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from PIL import Image
from safetensors import safe_open

from ..common.cache import file_digest
from ..common.errors import WorkbookError, refuse_unknown
from ..common.threads import WORKERS, chunks, in_threads
from ..data.photos import SUFFIXES, UnreadablePhoto, is_photo, list_files
from ..data.sources.dated import is_table
from ..days.predictor import PREFIX, DaysPredictor
from ..locate.finder import open_frame
from ..runs.compiled import Program
from .dated import DATED_COLUMNS, dated_photos, dated_results, with_storages
from .drawing import drawing_files, is_drawing_in, save_drawing
from .format2 import Format2
from .format3 import Format3
from .spec import WEIGHTS, Spec, find_spec, read_spec
from .verdict import PEEL_COLUMNS, Row, Verdict, fruit_rows, photo_row

if TYPE_CHECKING:
    from ..parts import Parts

COLUMNS = ["path", "status", "fruit", "grade", "score", "confidence", "plausible", "box", "reason"]
NOT_ALONE = "a table of photos is read only if it is the one path given"
BATCH = 8  # photos to a thread, at most

Paths = str | Path | Iterable[str | Path]
Progress = Callable[[Iterable[list[Row]]], Iterable[list[Row]]]


@dataclass(frozen=True)
class Grader:
    spec: Spec
    model: Format2 | Format3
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
        model = Format2 if spec.format == 2 else Format3
        return cls(spec, model.load(spec, weights.parent, parts), days_predictor)

    def grade(
        self,
        paths: Paths,
        storage: str | float | None = None,
        *,
        each: bool = False,
        fruit: str | None = None,
        draw: str | Path | None = None,
        id_column: str | None = None,
        dates: str | None = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """A row for each photo, and for each photo below a folder; or for `each` fruit in them.

        Days need the `storage`. `fruit` says which kind it is. `draw` is a folder for copies of
        the photos with their boxes and grades. A table of photos, fruit ids and dates may stand
        for the `paths`, and the last three options say how to read it.
        """
        paths = [paths] if isinstance(paths, str | Path) else list(paths)
        dated, _ = dated_photos(paths, id_column=id_column, dates=dates, encoding=encoding)
        photos = list_photos(paths) if dated is None else dated
        return self.table(self.results(photos, storage, fruit, draw), each=each)

    def results(
        self,
        photos: Sequence[Path] | pd.DataFrame,
        storage: str | float | None = None,
        fruit: str | None = None,
        draw: str | Path | None = None,
        progress: Progress = lambda results: results,
    ) -> Iterable[list[Row]]:
        """For each photo, a row per fruit. `photos` may be the table from `dated_photos`."""
        predictor = self.days_predictor
        kept = predictor.checked(storage)
        self._place_of(fruit)  # a wrong name is refused before any work
        folder = Path(draw).expanduser() if draw else None
        if isinstance(photos, pd.DataFrame):
            dated = with_storages(photos, kept, predictor)
            results = progress(self._each_alone(dated["path"].tolist(), "", fruit, folder))
            return dated_results(results, dated, predictor, self.spec.grades)
        photos = [photo for photo in photos if not (folder and is_drawing_in(folder, photo))]
        return progress(self._each_alone(photos, kept, fruit, folder))

    def _each_alone(
        self, photos: Sequence[Path], storage: str, fruit: str | None, draw: Path | None
    ) -> Iterator[list[Row]]:
        """Only a batch per core is in memory."""
        drawings = drawing_files(photos, draw) if draw else {}

        def grade_batch(paths: Sequence[Path]) -> list[list[Row]]:
            results, frames = {}, {}
            for path in paths:
                try:
                    frames[path] = open_frame(path, self.spec.detail)
                except UnreadablePhoto as error:
                    reason = NOT_ALONE if is_table(path) else str(error)
                    results[path] = [{"status": "unreadable", "reason": reason}]
            verdicts = self.verdicts(list(frames.values()), fruit)
            for path, verdict in zip(frames, verdicts, strict=True):
                results[path] = self.rows(verdict, storage)
                if draw:
                    save_drawing(path, results[path], self.spec.grades, drawings[path])
            return [[{"path": str(path)} | row for row in results[path]] for path in paths]

        batches = chunks(photos, min(len(photos) // WORKERS + 1, BATCH))
        return chain.from_iterable(in_threads(grade_batch, batches))

    def verdicts(self, frames: Sequence[Image.Image], fruit: str | None = None) -> list[Verdict]:
        named = self._place_of(fruit)
        return self.model.verdicts(frames, named) if frames else []

    @property
    def is_compiled(self) -> bool:
        """Whether it runs its grader.onnx, and not its weights under torch."""
        return isinstance(self.model, Format3) and isinstance(self.model.graph, Program)

    def rows(self, verdict: Verdict, storage: str = "") -> list[Row]:
        """One per fruit, with all of the table's columns but the path."""
        return fruit_rows(verdict, self.spec, self.days_predictor, storage)

    def table(self, results: Iterable[list[Row]], *, each: bool = False) -> pd.DataFrame:
        grades = self.spec.grades
        rows = [row for own in results for row in (own if each else [photo_row(own, grades)])]
        columns = [*COLUMNS, *(f"p_{grade}" for grade in grades)]
        columns[7:7] = self.days_predictor.columns
        dated = DATED_COLUMNS if rows and "fruit_id" in rows[0] else []
        if self.spec.format == 2:  # its table stays as it was released
            rows = [row | {"reason": nan} if row["status"] == "no_fruit" else row for row in rows]
            return pd.DataFrame(rows, columns=[*columns, *dated])
        counts = ["count", *(f"n_{grade}" for grade in grades)]
        columns += ["fruit_confidence", *PEEL_COLUMNS, *counts, *dated]
        return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(counts, "Int64"))

    def _place_of(self, fruit: str | None) -> int:
        if fruit is None:
            return -1
        names = [name.casefold() for name in self.spec.fruits]
        refuse_unknown("fruit", [fruit.strip().casefold()], names)
        return names.index(fruit.strip().casefold())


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
