"""The folders `figures/` and `tables/`, in which a user may keep other files too."""

import re
from collections.abc import Callable
from pathlib import Path

from bs4 import Tag

from ...common.cache import Record, file_digest
from ...common.files import write_bytes
from .figure_files import figure_files
from .table_files import table_files

OURS = re.compile(r"report-(figure|table)-\d{2,}\.(pdf|png|csv|tex)")


def export(folder: Path, figures: list[Tag], tables: list[Tag], notes: list[str]) -> None:
    _export(folder, "figure", figures, figure_files, notes)
    _export(folder, "table", tables, table_files, notes)


def _export(
    results: Path,
    word: str,
    items: list[Tag],
    files_of: Callable[[Tag], dict[str, bytes]],
    notes: list[str],
) -> None:
    """Drawing takes some seconds, so it waits until something has changed."""
    folder = results / f"{word}s"
    present = sorted(file for file in folder.glob("*") if OURS.fullmatch(file.name))
    code = [file_digest(file) for file in sorted(Path(__file__).parent.glob("*.*"))]
    record = Record(results / f"{word}s.json", [code, list(map(str, items))])
    if record.is_valid() and len(record.read()["files"]) == len(present):
        return
    for file in present:  # one may show a photo that is now to be left out
        file.unlink()
    written = []
    for number, item in enumerate(items, start=1):
        try:
            files = files_of(item)
        except (RuntimeError, ValueError) as error:  # Typst is stricter than a browser
            notes.append(f"{word.title()} {number} is not in {folder.name}/: {error}")
            continue
        for suffix, content in files.items():
            write_bytes(file := folder / f"report-{word}-{number:02}.{suffix}", content)
            written.append(file)
    record.write(written)
