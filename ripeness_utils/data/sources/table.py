"""A table of labels, as people and spreadsheets save it."""

import csv
import io
import re
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from ...common.errors import WorkbookError

SUFFIXES = (".csv", ".tsv", ".xlsx")
BOX = ["posx", "posy", "width", "height"]  # in pixels, as AI CUP gives it
# Per column, the headers that may stand for it. One that comes earlier wins over a later one.
HEADERS = {
    "file": (
        "file(name|path)?|(image|img|photo|picture)(file)?(name|path)?|path",
        "(image|img|photo)#?id|name",
    ),
    "grade": ("grade", "label|class|stage|ripeness"),
    "id": ("(fruit|specimen|sample)(#?id|no|number)|group(#?id)?", "(?!im|photo|file|row).+#id"),
    "fruit": ("fruit",),
    "split": ("split", "set|subset"),
    "day": ("(storage)?days?|day(no|number)|daysinstorage", "date"),
    "storage": ("storage(temp(erature)?|type|conditions?)?(deg)?c?", "temp(erature)?c?"),
    **{name: (name,) for name in BOX},
}
OWN_OUTPUT = {"status", "plausible"}  # what `ripeness grade` writes is no label

Cells = list[list[str]]


def read_table(file: Path, header: list[str] | None = None) -> pd.DataFrame | None:
    """Text in the columns of HEADERS, indexed by line. None if no row names a file and a grade.

    `header` is for a file that has none.
    """
    try:
        sheets = _sheets(file)
    except Exception as error:  # the workbook reader has many error types
        raise WorkbookError(f"Cannot read {file.name}: {error}.") from None
    if header:
        sheets = {"": [header, *max(sheets.values(), key=lambda cells: sum(map(len, cells)))]}
    tables = {name: rows for name in sheets if (rows := _labels(sheets[name], file)) is not None}
    if len(tables) > 1:
        raise WorkbookError(
            f"{file.name} has labels in several sheets ({', '.join(tables)}). Keep them in one."
        )
    return next(iter(tables.values()), None)


def _sheets(file: Path) -> dict[str, Cells]:
    """A workbook's sheets, or a text file as each delimiter would part it."""
    if file.suffix.lower() == ".xlsx":
        sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=str, na_filter=False)
        return {name: sheet.to_numpy().tolist() for name, sheet in sheets.items()}
    text = str(from_bytes(file.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best())
    return {
        mark: list(csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True))
        for mark in ",;\t|"
    }


def _labels(cells: Cells, file: Path) -> pd.DataFrame | None:
    for line, header in enumerate(cells[:50], start=1):
        words = list(map(_word, header))
        places = {name: _places(words, choices) for name, choices in HEADERS.items()}
        if not (places["file"] and places["grade"]) or set(words) >= OWN_OUTPUT:
            continue
        if doubles := next((found for found in places.values() if len(found) > 1), None):
            names = " and ".join(f"“{header[k]}”" for k in doubles)
            raise WorkbookError(f"In {file.name}, {names} could be the same column. Rename one.")
        if file.suffix.lower() != ".xlsx" and "".join(cells[-1]).endswith(("\n", "\r")):
            raise WorkbookError(f"Line {len(cells)} of {file.name} opens a quote that never ends.")
        rows = {
            number: {
                name: "".join(row[k] for k in at if k < len(row)) for name, at in places.items()
            }
            for number, row in enumerate(cells[line:], start=line + 1)
            if row != header
        }
        table = pd.DataFrame(list(rows.values()), list(rows), list(HEADERS), str).map(str.strip)
        return table[(table != "").any(axis=1)]
    return None


def _word(header: str) -> str:
    """Only its letters and digits, with a mark before an "id" that is a word: `acid` is no id."""
    marked = re.sub(r"[\W_](?i:id)$|(?<=[a-z])I[dD]$", "#id", header.replace("#", "").strip())
    return re.sub(r"[^\w#]|_", "", marked).casefold()


def _places(words: list[str], choices: tuple[str, ...]) -> list[int]:
    found = ([k for k, word in enumerate(words) if re.fullmatch(c, word)] for c in choices)
    return next(filter(None, found), [])
