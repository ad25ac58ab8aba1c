"""Knowing when the notebooks after training would only show the same again."""

import json
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from ..analysis.folds import FILE as FOLD_SCORES
from ..files import digest, file_digest, write_text
from .book import Workbook
from .project import PACKAGE, TRAINING, chapters_of, notebook_file

FILE = "chapters.json"


class Seal:
    """Make it before any notebook runs, so that code which is edited meanwhile counts as new."""

    def __init__(self, book: Workbook, parts: list[Workbook]) -> None:
        """`parts` are the study's folds, or else the study itself."""
        self._book, self._folder, data = book, book.folder, book.data
        self._jobs = [j for p in parts for j in (*p.runs, p.locator, *p.removers.values()) if j]
        files = [
            *map(notebook_file, chapters_of(book.study)),
            *sorted(notebook_file(TRAINING).parent.glob("*.py")),  # a reader's own helpers
            *sorted(PACKAGE.rglob("*.py")),
            *book.samples(),
        ]
        self._given = digest(
            book.options.model_dump_json(),
            book.study.model_dump_json(),
            [*book.fallback, *data.notices],
            [table.to_csv() for table in (data.manifest, data.others, data.outlined)],
            list(map(file_digest, files)),
            sorted({f"{library.name} {library.version}" for library in distributions()}),
        )

    def holds(self) -> bool:
        """Nothing that they read has changed, and all that they wrote is as they left it."""
        with suppress(OSError, ValueError, KeyError):
            record = json.loads((self._book.results_folder / FILE).read_bytes())
            return record["inputs"] == self._inputs() and all(
                file_digest(self._folder / name) == was for name, was in record["outputs"].items()
            )
        return False

    def set(self) -> None:
        results = self._book.results_folder
        patterns = ("*.ipynb", "*.csv", "*.safetensors", "grader/[!.]*")
        files = [file for pattern in patterns for file in results.glob(pattern)]
        for pattern in ("manifest.csv", "others.csv", "folds/*/*.csv"):
            files += self._folder.glob(pattern)
        outputs = {
            file.relative_to(self._folder).as_posix(): file_digest(file)
            for file in filter(Path.is_file, files)
        }
        record = {"inputs": self._inputs(), "outputs": outputs}
        write_text(results / FILE, json.dumps(record, indent=2))

    def _inputs(self) -> str:
        records = [
            job.folder / name for job in self._jobs for name in ("run.json", "predictions.json")
        ]
        records = list(filter(Path.is_file, records))
        records += sorted(self._folder.parent.glob(f"*/{FOLD_SCORES}"))
        return digest(self._given, list(map(file_digest, records)))
