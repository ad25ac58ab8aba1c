"""Knowing when the notebooks after training would only show the same again."""

import json
from contextlib import suppress
from importlib.metadata import distributions

from ..analysis.folds import FILE as FOLD_SCORES
from ..files import digest, file_digest, write_text
from .book import Workbook
from .project import PACKAGE, TRAINING, chapters_of, notebook_file

FILE = "chapters.json"


class Seal:
    """Make it before any notebook runs, so that code which is edited meanwhile counts as new."""

    def __init__(self, book: Workbook, parts: list[Workbook]) -> None:
        """`parts` are the study's folds, or else the study itself."""
        self._folder, data = book.folder, book.data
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
            record = json.loads((self._folder / FILE).read_bytes())
            return record["inputs"] == self._inputs() and all(
                file_digest(self._folder / name) == was for name, was in record["outputs"].items()
            )
        return False

    def set(self) -> None:
        patterns = ("*.ipynb", "*.csv", "*.safetensors", "grader/[!.]*", "folds/*/*.csv")
        outputs = {
            file.relative_to(self._folder).as_posix(): file_digest(file)
            for pattern in patterns
            for file in self._folder.glob(pattern)
            if file.is_file()
        }
        record = {"inputs": self._inputs(), "outputs": outputs}
        write_text(self._folder / FILE, json.dumps(record, indent=2))

    def _inputs(self) -> str:
        records = [file for job in self._jobs for file in sorted(job.folder.glob("*.json"))]
        records += sorted(self._folder.parent.glob(f"*/{FOLD_SCORES}"))
        return digest(self._given, list(map(file_digest, records)))
