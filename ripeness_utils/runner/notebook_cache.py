"""Knowing when a notebook would only show the same again."""

from importlib.metadata import distributions
from pathlib import Path

from ..common.cache import Record, digest, file_digest
from ..runs.run import Run
from .book import Workbook
from .project import PACKAGE, TRAINING, chapters_of, notebook_file


class NotebookCache:
    """Make it before any notebook runs, so that code which is edited meanwhile counts as new.

    A notebook can call anything, so here every file of code counts, and every library.
    """

    def __init__(self, book: Workbook) -> None:
        self._book, data = book, book.data
        files = [
            *sorted(notebook_file(TRAINING).parent.glob("*.py")),  # a user's own helpers
            *sorted(PACKAGE.rglob("*.py")),
        ]
        libraries = sorted({f"{library.name} {library.version}" for library in distributions()})
        code = digest(list(map(file_digest, files)), libraries)
        self._training = digest(code, file_digest(notebook_file(TRAINING)))
        files = [*map(notebook_file, chapters_of(book.study)), *book.samples()]
        self._chapters = digest(
            code,
            list(map(file_digest, [*files, *filter(None, [book.parts.file])])),
            book.options.model_dump_json(),
            book.study.model_dump_json(exclude={"authors", "course"}),  # only the report has these
            [*book.fallback, *data.notices],
            [table.to_csv() for table in (data.manifest, data.others, data.outlined)],
        )

    def training(self, run: Run) -> Record:
        """For a finished run's own copy of the training notebook."""
        return run.record_of("notebook.json", self._training)

    def chapters(self) -> Record:
        """For the notebooks after training, which also read the runs."""
        book = self._book
        jobs = [*book.runs, *(run.first for run in book.runs), *book.removers.values()]
        records = [
            file
            for job in filter(None, jobs)
            for file in (job.folder / "run.json", *sorted(job.folder.glob("predictions*.json")))
        ]
        inputs = [self._chapters, [file_digest(file) for file in records if file.is_file()]]
        return Record(book.results_folder / "chapters.json", inputs)

    def chapter_outputs(self) -> list[Path]:
        results, folder = self._book.results_folder, self._book.folder
        patterns = ("*.csv", "*.safetensors", "grader/[!.]*")
        files = [file for pattern in patterns for file in results.glob(pattern)]
        files += [results / f"{chapter}.ipynb" for chapter in chapters_of(self._book.study)]
        for pattern in ("manifest.csv", "others.csv"):
            files += folder.glob(pattern)
        return list(filter(Path.is_file, files))
