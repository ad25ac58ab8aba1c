"""A whole study in one go: 02 for each head and seed, the other notebooks, then the report."""

import sys
import time
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..errors import WorkbookError
from ..files import locked
from .book import Workbook, open_workbook
from .execute import execute, is_whole_copy
from .project import CHAPTERS, TRAINING, chapters_of, notebook_file
from .report import write_report


def run_study(book: Workbook, *, photos: bool = True) -> Path:
    """Returns the report's path. Notebooks run one at a time: parallel kernels race for ports."""
    grid = book.options.model_dump(mode="json", exclude={"device", "prepare", "fold"})
    with locked(book.folder / ".study.lock", f"running the study in {book.folder}"):
        parts = list(book.folds().values()) if book.study.folds else [book]
        for part in parts:
            _train(part, {key: grid[key] for key in grid.keys() - {"heads", "seeds"}})
        _require_unchanged(book, parts)
        for chapter in chapters_of(book.study):
            if chapter != TRAINING:
                extra = {"prepare": False} if chapter == CHAPTERS[0] else {}
                _step(chapter, chapter, book.folder / f"{chapter}.ipynb", grid | extra)
        _require_unchanged(book, parts)
        return write_report(book, photos=photos)


def _train(book: Workbook, parameters: dict[str, Any]) -> None:
    parameters, fold = parameters | {"device": book.device, "prepare": False}, book.options.fold
    if fold:
        parameters["fold"] = fold
    for run in book.runs:
        label = f"{TRAINING} {run.name}" + (f" without {fold}" if fold else "")
        copy = run.folder / f"{TRAINING}.ipynb"
        if run.finished and is_whole_copy(copy, notebook_file(TRAINING)):
            print(f"{label}: already done", file=sys.stderr)
        else:
            _step(label, TRAINING, copy, parameters | {"head": run.head, "seed": run.seed})


def _step(label: str, chapter: str, copy: Path, parameters: dict[str, Any]) -> None:
    started = time.monotonic()
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(desc=label, total=1, bar_format=layout, leave=False, disable=None) as bar:

        def progress(done: float, text: str) -> None:
            bar.set_postfix_str(text, refresh=False)
            bar.update(done - bar.n)

        execute(notebook_file(chapter), copy, parameters, progress)
    print(f"{label}: {time.monotonic() - started:.0f} s", file=sys.stderr)


def _require_unchanged(book: Workbook, parts: list[Workbook]) -> None:
    """Each notebook reads the photos and the study afresh, and a report must not mix states."""
    now = open_workbook(**book.options.model_dump() | {"prepare": False})
    same = now.study == book.study and now.data.manifest.equals(book.data.manifest)
    if not (same and all(run.finished for part in parts for run in part.runs)):
        raise WorkbookError(
            "The photos, the study or the code changed during this run. Run the command again."
        )
