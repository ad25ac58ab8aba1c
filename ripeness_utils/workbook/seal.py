"""Knowing when the notebooks after training would only show the same again."""

import json
from contextlib import suppress
from importlib.metadata import distributions

from ..analysis.folds import FILE as FOLD_SCORES
from ..files import digest, file_digest, write_text
from ..photos import list_files
from .book import Workbook
from .project import PACKAGE, TRAINING, chapters_of, notebook_file

FILE = "chapters.json"


def inputs_of(book: Workbook, parts: list[Workbook]) -> str:
    """All that they read. `parts` are the study's folds, or else the study itself."""
    data, removal, data_dir = book.data, book.study.removal, book.options.data_dir
    jobs = [job for p in parts for job in (*p.runs, p.locator, *p.removers.values()) if job]
    files = [
        *map(notebook_file, chapters_of(book.study)),
        *sorted(notebook_file(TRAINING).parent.glob("*.py")),  # a reader's own helpers
        *sorted(PACKAGE.rglob("*.py")),
        *(record for job in jobs for record in sorted(job.folder.glob("*.json"))),
        *sorted(book.folder.parent.glob(f"*/{FOLD_SCORES}")),
        *(
            list_files(data_dir / removal.samples)
            if removal and removal.samples and data_dir
            else []
        ),
    ]
    return digest(
        book.options.model_dump_json(),
        book.study.model_dump_json(),
        book.notices,
        [table.to_csv() for table in (data.manifest, data.others, data.outlined)],
        list(map(file_digest, files)),
        sorted({f"{library.name} {library.version}" for library in distributions()}),
    )


def seal(book: Workbook, parts: list[Workbook]) -> None:
    kept = [*book.folder.glob("[!.]*.*"), *book.folder.glob("grader/[!.]*")]
    kept += book.folder.glob("folds/*/*.csv")
    outputs = {
        file.relative_to(book.folder).as_posix(): file_digest(file)
        for file in kept
        if file.is_file() and file.name not in (FILE, "report.html")
    }
    record = {"inputs": inputs_of(book, parts), "outputs": outputs}
    write_text(book.folder / FILE, json.dumps(record, indent=2))


def is_sealed(book: Workbook, parts: list[Workbook]) -> bool:
    """Nothing that they read has changed, and all that they wrote is as they left it."""
    with suppress(OSError, ValueError, KeyError):
        record = json.loads((book.folder / FILE).read_bytes())
        outputs = record["outputs"].items()
        whole = all(file_digest(book.folder / name) == checksum for name, checksum in outputs)
        return whole and record["inputs"] == inputs_of(book, parts)
    return False
