"""Which of a table's columns is which. What they hold counts for more than their headers."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from ....common.errors import WorkbookError
from ....common.words import few, listed
from ...photos import is_photo
from ..base import FEWEST_GROUPS
from .base import NO_ID, Folder
from .names import Names
from .sheets import TOP, Cells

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
# An id may be that of a `tomato` or of a `tray`, but not of any of these.
NO_FRUIT = (
    "im|photo|pic|file|row|record|entry|class|cat|label|grade|stage|annot|user|worker|rater|review"
    "|observer|person|operator|assessor|task|job|project|hit|assign|camera|device|session|box#|bbox"
)
OWN_OUTPUT = {"status", "plausible"}  # what `ripeness grade` writes is no label
MOSTLY = 0.8  # of a column's cells


class NoLabels(WorkbookError):
    """A table among the photos need not be about their grades."""


def with_header(cells: Cells, names: Names, near: tuple[str, ...]) -> pd.DataFrame | None:
    """Indexed by line, and with the column of photos first. None if it has no such column."""
    cells = [[cell.strip() for cell in row] for row in cells]
    top = pd.DataFrame(cells[:TOP])
    photos = top.map(lambda text: next(filter(is_photo, names.find(text, near)), None))
    is_named = top.map(lambda text: _rank(text, "file") is not None)
    is_named[(top != "").sum(axis=1) < 2] = False  # a title
    # Numbers for grades or days fit photos that are numbered too, but fewer different ones.
    fit = photos.nunique() + is_named.any() / 2 + top.map(lambda text: "." in text).mean() / 4
    if top.empty or fit.max() < 0.5:
        return None
    column = int(fit.argmax())
    filled = top.index[(top != "").sum(axis=1) > 1]
    above = filled[filled < photos[column].first_valid_index()] if fit.max() >= 1 else filled[:0]
    # Failing a known header, it is the first row over the photos that has a word in their column.
    wide = above[(top.loc[above] != "").sum(axis=1) >= (top != "").sum(axis=1).median()]
    worded = [k for k in wide if not is_photo(Path(top.iat[k, column]))]
    line = next(iter([*top.index[is_named[column]], *worded[-1:]]), -1)

    header = cells[line] if line >= 0 else []
    rows = {k + 1: row for k, row in enumerate(cells) if k > line and any(row) and row != header}
    titles: list[str] = []
    for number, title in enumerate(header or [""] * top.shape[1], start=1):
        titles.append(
            title if title and title not in titles else f"{title} column {number}".strip()
        )
    table = pd.DataFrame(list(rows.values()), list(rows), titles, str)
    if OWN_OUTPUT.issubset(map(_word, titles)):
        return None
    return table[[titles.pop(column), *titles]]


def roles_of(table: pd.DataFrame, folder: Folder, name: str) -> dict[str, list[str]]:
    """From each role that is filled to its column. A one-hot grade has several."""
    roles, hints = {"file": [table.columns[0]]}, folder.hints
    asked = {"grade": hints.label_column, "id": hints.id_column}
    for role, title in asked.items():
        if title:
            roles[role] = [] if title.lower() == "none" else [_asked_for(table, title, name)]

    def free() -> pd.DataFrame:
        return table.drop(columns=[title for titles in roles.values() for title in titles])

    for role in ("id", "fruit", "split", "day", "storage"):
        if role not in roles and (titles := _headed(free(), role)):
            roles[role] = [_only(table[titles], name, "--id-column" if role == "id" else "")]
    if not roles.get("grade"):
        roles["grade"] = _grade_columns(free(), folder.is_grade, name)
    if "id" not in roles:
        grades = table[roles["grade"]].agg("|".join, axis=1)
        if titles := [title for title, own in free().items() if _is_fruit_id(own, grades)]:
            roles["id"] = [_only(table[titles], name, "--id-column")]
    return {role: titles for role, titles in roles.items() if titles}


def _grade_columns(table: pd.DataFrame, is_grade: Callable[[str], object], name: str) -> list[str]:
    def share(column: pd.Series) -> float:
        counts = column[column != ""].value_counts()
        return counts[[bool(is_grade(text)) for text in counts.index]].sum() / max(counts.sum(), 1)

    headed = _headed(table, "grade")
    flags = [t for t, own in table.items() if own.isin(["0", "1"]).all()]
    if not headed and len(flags) > 1 and (table[flags] == "1").sum(axis=1).median() == 1:
        return [title for title in map(str, flags) if _word(title) != "unlabeled"]
    scales = table.loc[:, table.replace("", None).nunique().between(1, 12)]
    graded = [str(title) for title, own in scales.items() if share(own) >= MOSTLY]
    graded = [t for t in graded if t in headed] or [t for t in graded if not _is_id(t)]
    if any(share(table[title]) for title in headed) and not set(headed) & set(graded):
        graded = headed  # with faults in it, which are named later
    if len(graded) > 1:  # one that says the same of every photo is the less likely
        graded = [title for title in graded if table[title].nunique() > 1] or graded
    repeated = [
        str(t) for t, own in scales.items() if 1 < own.nunique() < len(own) and not _is_id(t)
    ]
    if not (titles := graded or headed or (repeated if len(repeated) == 1 else [])):
        found = "; ".join(
            f"“{t}” ({few(own.unique()[:3])})" for t, own in table.iloc[:, :12].items()
        )
        raise NoLabels(
            f"No column of {name} holds the grades. Its others are: {found or 'none'}. "
            "Name one with --label-column."
        )
    return [_only(table[titles], name, "--label-column")]


def _is_fruit_id(column: pd.Series, grades: pd.Series) -> bool:
    """It must group the photos, and into more than their grades or a few people."""
    title, given = str(column.name), column[~column.str.lower().isin(["", *NO_ID])]
    is_the_grade = given.nunique() == grades.nunique() == (given + "|" + grades).nunique()
    is_grouping = FEWEST_GROUPS <= given.nunique() < len(given) and not is_the_grade
    return _is_id(title) and not re.match(NO_FRUIT, _word(title)) and is_grouping


def _only(candidates: pd.DataFrame, name: str, option: str) -> str:
    """Columns that agree are as good as one."""
    if candidates.nunique(axis=1).max() > 1:
        titles = listed(f"“{title}”" for title in candidates)
        cure = f"Name the right one with {option}" if option else "Rename one"
        raise WorkbookError(f"In {name}, {titles} could be the same column. {cure}.")
    return candidates.columns[0]


def _asked_for(table: pd.DataFrame, asked: str, name: str) -> str:
    fitting = [title for title in table if _word(title) == _word(asked)]
    if not fitting:
        raise NoLabels(f"{name} has no column “{asked}”. It has: {few(table.columns)}.")
    return asked if asked in fitting else fitting[0]


def _headed(table: pd.DataFrame, role: str) -> list[str]:
    ranks = {title: rank for title in table if (rank := _rank(title, role)) is not None}
    return [title for title, rank in ranks.items() if rank == min(ranks.values())]


def _rank(title: str, role: str) -> int | None:
    word = _word(title)
    return next((k for k, words in enumerate(HEADERS[role]) if re.fullmatch(words, word)), None)


def _is_id(title: object) -> bool:
    return _word(str(title)).endswith("#id")


def _word(header: str) -> str:
    """Only its letters and digits, with a mark before an "id" that is a word: `acid` is no id."""
    header = re.sub(r" column \d+$", "", header)  # a second column with the same header
    marked = re.sub(r"[\W_](?i:id)$|(?<=[a-z])I[dD]$", "#id", header.replace("#", "").strip())
    return re.sub(r"[^\w#]|_", "", marked).casefold()
