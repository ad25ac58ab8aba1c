"""Which of a table's columns is which: by its header if that is a known one, else by its cells."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from ....common.errors import WorkbookError
from ....common.words import few, listed
from ...photos import is_photo
from .base import NO_ID, Folder
from .headers import distinct, headed, header_row, word_of
from .sheets import TOP, Cells

# What an id's header may name: one fruit for certain, and for certain something else.
A_FRUIT = "tomato|banana|mango|avocado|apple|pear|peach|plum|melon|pepper|citrus|plant|.*berry|item"
NO_FRUIT = (
    "(im(g|age)|photo|picture|file|row|record|entry|class|category|label|grade|stage|annotat(or|ion)"
    "|user|worker|rater|reviewer|observer|judge|expert|panelist|scorer|person|operator|assessor|task"
    "|job|project|hit|assignment|camera|device|session|b?box|day|treatment|cultivar)"
)
FEWEST_IDS = 10  # under any other header; fewer are more likely people or treatments
OWN_OUTPUT = {"status", "plausible"}  # what `ripeness grade` writes is no label
MOSTLY = 0.8  # of a column's cells
TRUE, FALSE = ("1", "1.0", "true"), ("0", "0.0", "false")

Roles = dict[str, list[str]]  # a role's column; a one-hot grade has several


def with_header(
    cells: Cells, find: Callable[[str], list[Path]], folder: Folder, name: str
) -> pd.DataFrame | None:
    """Indexed by line, and with the column of photos first. None if it has no such column."""
    cells = [[cell.strip() for cell in row] for row in cells]
    top = pd.DataFrame(cells[:TOP])
    photos = top.map(lambda text: next(filter(is_photo, find(text)), None))
    line = header_row(top[: photos.first_valid_index()], folder)
    header = [""] * top.shape[1] if line is None else cells[line]
    start, titles = 0 if line is None else line + 1, distinct(header)
    rows = {k + 1: row for k, row in enumerate(cells) if k >= start and any(row) and row != header}
    if not rows or (folder.is_labelled and OWN_OUTPUT.issubset(map(word_of, titles))):
        return None
    table = pd.DataFrame(list(rows.values()), list(rows), titles, str)
    first = _photo_column(table, photos[start:].set_axis(titles, axis=1), name)
    return table[[first, *table.columns.drop(first)]] if first else None


def _photo_column(table: pd.DataFrame, photos: pd.DataFrame, name: str) -> str | None:
    """Row numbers and grades fit numbered photos too, so a header or an ending comes first."""
    photos = photos.dropna(axis=1, how="all")
    if photos.empty:  # then each of its photos is named as missing
        return next(iter(headed(table, "file")), None)
    with_endings = [t for t in photos if table[t].map(lambda text: is_photo(Path(text))).any()]
    fullest = photos.columns[photos.nunique() >= MOSTLY * photos.nunique().max()].tolist()
    titles = headed(photos, "file") or with_endings or fullest
    return _only(photos[titles], name, "Head the one with the photos' names “file”")


def roles_of(table: pd.DataFrame, folder: Folder, name: str) -> tuple[Roles, bool]:
    """The roles that are filled, and whether the grade's column is more than a guess."""
    roles = {"file": [table.columns[0]]}
    for role, title in {"grade": folder.hints.label_column, "id": folder.hints.id_column}.items():
        if title:
            roles[role] = [own for own in table if word_of(own) == word_of(title)][:1]
            if not roles[role] and (role, title.lower()) != ("id", "none"):
                raise NoSuchColumn(f"{name} has no column “{title}”. It has: {few(table.columns)}.")

    def free() -> pd.DataFrame:
        return table.drop(columns=[title for titles in roles.values() for title in titles])

    for role in ("fruit", "split", "day", "storage"):
        if titles := headed(free(), role):
            roles[role] = [_only(table[titles], name, "Rename one")]
    if "id" not in roles and (titles := headed(free(), "id") or _fruit_ids(free())):
        roles["id"] = [_only(table[titles], name, "Name the right one with --id-column")]
    is_sure = folder.is_labelled
    if folder.is_labelled and "grade" not in roles:
        roles["grade"], is_sure = _grade_columns(free(), folder, name)
    return {role: titles for role, titles in roles.items() if titles}, is_sure


class NoSuchColumn(WorkbookError):
    """Another sheet or table may have it."""


def _grade_columns(table: pd.DataFrame, folder: Folder, name: str) -> tuple[list[str], bool]:
    """In this order: a known header; columns of 0 and 1; a column of the scale's grades. With no
    scale to go by, any column of a few numbers is a guess, and failing that, of a few words."""
    cure = "Name the right one with --label-column"
    graded = [title for title in table if _holds_grades(table[title], folder)]
    # Such as `class`, where that says "tomato" of every photo.
    telling = table[[title for title in table if table[title].nunique() > 1 or title in graded]]
    if titles := (folder.grades and headed(table[graded], "grade")) or headed(telling, "grade"):
        return [_only(table[titles], name, cure)], True
    flags = [title for title in table if table[title].str.lower().isin(TRUE + FALSE).all()]
    classes = [title for title in flags if word_of(title) != "unlabeled"]
    if len(classes) > 1 and (len(flags) == table.shape[1] or any(map(folder.is_grade, classes))):
        return classes, True
    scales = [t for t in telling if table[t].nunique() <= 12 and not word_of(t).endswith("#id")]
    titles = [title for title in scales if title in graded]
    if folder.grades:
        return [_only(table[titles], name, cure)] if titles else [], bool(titles)
    guesses = titles or [title for title in scales if table[title].duplicated().any()]
    return guesses if len(guesses) == 1 else [], False


def _holds_grades(column: pd.Series, folder: Folder) -> bool:
    counts = column[column != ""].value_counts()
    return counts[list(map(folder.is_grade, counts.index))].sum() > MOSTLY * counts.sum()


def _fruit_ids(table: pd.DataFrame) -> list[str]:
    things = {t: word_of(t).removesuffix("#id") for t in table if word_of(t).endswith("#id")}
    counts = {t: table[t][~table[t].str.lower().isin(["", *NO_ID])].nunique() for t in things}
    named = [title for title, thing in things.items() if re.fullmatch(A_FRUIT, thing)]
    return named or [
        title
        for title, thing in things.items()
        if not re.search(f"{NO_FRUIT}$", thing) and FEWEST_IDS <= counts[title] < len(table)
    ]


def _only(candidates: pd.DataFrame, name: str, cure: str) -> str:
    """Columns that agree are as good as one."""
    if candidates.shape[1] > 1 and candidates.nunique(axis=1).max() > 1:
        titles = listed(f"“{title}”" for title in candidates)
        raise WorkbookError(f"In {name}, {titles} could be the same column. {cure}.")
    return candidates.columns[0]
