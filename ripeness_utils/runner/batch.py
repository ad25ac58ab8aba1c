"""A whole study in one go: 02 for each head and seed, the other notebooks, then the report."""

import sys
import time
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..common.errors import WorkbookError
from ..common.files import locked
from ..grader.spec import FOLDER, SPEC, read_spec
from ..parts import SUBCLASS_IT
from ..runs.run import Run
from ..web.page import PAGE, update_page
from .book import Workbook, open_workbook
from .execute import Kernel, execute, execute_own, parameters_of
from .notebook_cache import NotebookCache
from .plan import plan
from .project import TRAINING, chapters_of, notebook_file, own_chapters
from .report import check_writing, write_report


def run_study(
    book: Workbook, *, photos: bool = True, exercises: bool = False, pdf: bool = False
) -> Path:
    """Returns the report's path."""
    check_writing(book, exercises=exercises)
    grid = book.options.model_dump(mode="json", exclude={"device", "prepare"})
    if not book.study.cells:
        del grid["cells"]
    each_run = {key: grid[key] for key in grid.keys() - {"heads", "seeds", "cells"}}
    with locked(book.folder / ".study.lock", f"running the study in {book.folder}"):
        trained, cache = plan(book), NotebookCache(book)
        with Kernel() as kernel:
            for run in trained:
                _train(kernel, cache, book, run, each_run)
        folder = book.start_saving()
        for line in book.narrowing():
            print(f"Note: {line}", file=sys.stderr)
        if cache.chapters().is_valid():
            print("The other notebooks: already done", file=sys.stderr)
        else:
            _require_unchanged(book, trained)
            with Kernel() as kernel:  # a new one, free of all that training held in memory
                for chapter in (name for name in chapters_of(book.study) if name != TRAINING):
                    _step(kernel, book, chapter, chapter, folder / f"{chapter}.ipynb", grid)
            _require_unchanged(book, trained)
            cache.chapters().write(cache.chapter_outputs())
        _tell_of_the_grader(book, folder)
        for chapter in own_chapters():  # every time, since they may read any file
            _run_own(book, chapter, folder, grid)
        return write_report(book, photos=photos, exercises=exercises, pdf=pdf)


def _run_own(book: Workbook, chapter: str, folder: Path, grid: dict[str, Any]) -> None:
    started, parameters = time.monotonic(), grid | {"device": book.device, "prepare": False}
    execute_own(notebook_file(chapter), folder / f"{chapter}.ipynb", parameters)
    print(f"{chapter}: {time.monotonic() - started:.0f} s", file=sys.stderr)


def _tell_of_the_grader(book: Workbook, folder: Path) -> None:
    """What came up as it was saved, such as an export that failed."""
    if (file := folder / FOLDER / SPEC).is_file():
        lines = read_spec(file).notices
        if not (folder / PAGE).is_file():  # there may be a network now
            lines += update_page(folder)
        for line in lines:
            if line not in book.caveats:
                print(f"Note: {line}", file=sys.stderr)


def _train(
    kernel: Kernel, cache: NotebookCache, book: Workbook, run: Run, parameters: dict[str, Any]
) -> None:
    label, copy = f"{TRAINING} {run.name}", run.folder / f"{TRAINING}.ipynb"
    if run.finished and cache.training(run).is_valid():
        print(f"{label}: already done", file=sys.stderr)
        return
    own = {"head": run.head_name, "seed": run.seed} | ({"cell": run.variant} if run.variant else {})
    trained = _step(kernel, book, label, TRAINING, copy, parameters | own)
    if not (run.finished and run.name in trained):
        raise WorkbookError(
            f"{TRAINING} did not train {run.name} as the study has it. If a cell there changes a "
            f"head or other code, the other notebooks cannot see that. {SUBCLASS_IT} If "
            "the photos, the study or a file were edited meanwhile, run the command again."
        )
    cache.training(run).write([copy])


def _step(
    kernel: Kernel, book: Workbook, label: str, chapter: str, copy: Path, parameters: dict[str, Any]
) -> set[str]:
    """Returns the names of the runs that it was asked to train."""
    names = set()
    started, notebook = time.monotonic(), notebook_file(chapter)
    offered = {"device": book.device, "prepare": False}
    taken = {name: offered[name] for name in sorted(parameters_of(notebook) & set(offered))}
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(desc=label, total=1, bar_format=layout, leave=False, disable=None) as bar:

        def progress(done: float, text: str) -> None:
            name, _, status = text.partition(": ")
            names.add(name)
            bar.set_postfix_str(status, refresh=False)
            bar.update(done - bar.n)

        execute(kernel, notebook, copy, parameters | taken, progress)
    print(f"{label}: {time.monotonic() - started:.0f} s", file=sys.stderr)
    return names


def _require_unchanged(book: Workbook, runs: list[Run]) -> None:
    """Each notebook reads the photos and the study afresh, and a report must not mix states."""
    now = open_workbook(**book.options.model_dump() | {"prepare": False})
    same = now.study == book.study and now.data.manifest.equals(book.data.manifest)
    same = same and [run.key for run in now.runs] == [run.key for run in book.runs]
    if not (same and all(run.finished for run in runs)):
        raise WorkbookError(
            "The photos, the study or the code changed during this run. Run the command again."
        )
