"""The words that head a table's columns, and the row that they stand in."""

import re
from pathlib import Path

import pandas as pd

from ...photos import is_photo
from .base import Folder

# Per role, the headers that may stand for it. One that comes earlier wins over a later one.
HEADERS = {
    "file": (
        "file(name|path)?|(image|img|photo|picture)(file)?(name|path)?|path",
        "(image|img|photo)#?id|name",
    ),
    "grade": ("grade", "label|class|stage|ripeness"),
    "id": ("(fruit|specimen|sample)(#?id|no|number)|group(#?id)?",),
    "fruit": ("fruit",),
    "split": ("split", "set|subset"),
    "day": ("(storage)?days?|day(no|number)|daysinstorage", "date"),
    "storage": ("storage(temp(erature)?|type|conditions?)?(deg)?c?", "temp(erature)?c?"),
}
SEARCHED = 50  # rows


def header_row(above: pd.DataFrame, folder: Folder) -> int | None:
    """Of the rows `above` the first photo, that with two known headers, or else the fullest.
    Titles and units fill fewer cells, and a row with a photo's name or one grade is no header."""
    merits = {}
    for line, row in enumerate(above[:SEARCHED].to_numpy().tolist()):
        cells = list(filter(None, row))
        known = sum(any(rank(cell, role) is not None for role in HEADERS) for cell in cells)
        is_data = sum(map(folder.is_grade, cells)) == 1 or any(is_photo(Path(c)) for c in cells)
        if len(cells) > 1 and (known > 1 or not is_data):
            merits[line] = known > 1, len(cells), known
    return max(merits, key=merits.__getitem__, default=None)


def distinct(header: list[str]) -> list[str]:
    """A header that is empty, or taken already, gets its column's number."""
    titles: list[str] = []
    for number, title in enumerate(header, start=1):
        titles.append(
            title if title and title not in titles else f"{title} column {number}".strip()
        )
    return titles


def headed(table: pd.DataFrame, role: str) -> list[str]:
    """The columns whose headers fit the role best."""
    ranks = {title: own for title in table if (own := rank(title, role)) is not None}
    return [title for title, own in ranks.items() if own == min(ranks.values())]


def rank(title: str, role: str) -> int | None:
    word = word_of(title)
    return next((k for k, words in enumerate(HEADERS[role]) if re.fullmatch(words, word)), None)


def word_of(header: str) -> str:
    """Only its letters and digits, with a mark before an "id" that is a word: `acid` is no id."""
    header = re.sub(r" column \d+$", "", header.replace("#", "").strip())
    marked = re.sub(r"[\W_](?i:id)$|(?<=[a-z])I[dD]$", "#id", header)
    return re.sub(r"[^\w#]|_", "", marked).casefold()
