"""A label table, with a row per photo."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ....common.errors import WorkbookError
from ....common.words import few, listed
from ...photos import is_photo
from . import folders
from .base import NO_ID, Entry, Folder, Layout, is_kind, split_named
from .columns import TRUE, NoSuchColumn, roles_of, with_header
from .headers import HEADERS
from .names import Names
from .sheets import SUFFIXES, Unreadable, read_sheets

MEANINGS = {
    "file": "the photo",
    "grade": "the grade",
    "id": "the physical fruit",
    "fruit": "the fruit",
    "split": "the split",
    "day": "the day",
    "storage": "the storage",
}


class Table(NamedTuple):
    file: Path
    rows: pd.DataFrame  # indexed by line, with a column for each of HEADERS
    further: pd.DataFrame  # all columns but the photo and the grade, under their own headers
    notices: list[str]
    is_sure: bool = True  # that it holds the grades

    @property
    def has_labels(self) -> bool:
        return bool((self.rows["grade"] != "").any())


def read(folder: Folder) -> Layout | None:
    """A table that surely holds the grades comes first. Then come folders, to which any other table
    adds its columns; and last, a column that might be the grades."""
    names, tables, faults = Names(folder), list[Table](), list[str]()
    for file in _files(folder):
        try:
            tables += tables_in(file, folder, names)
        except (Unreadable, NoSuchColumn) as error:
            faults.append(str(error))
    if sure := [table for table in tables if table.is_sure]:
        return replace(layout_of(_one_set(sure, folder), folder, names), is_certain=True)
    if faults and (folder.chosen or folder.hints.label_column or folder.hints.id_column):
        raise WorkbookError("\n  ".join(faults))
    if folder.has_grades((by_folders := folders.read(folder)).entries):
        by_folders = replace(by_folders, notices=[f"not used: {fault[:-1]}" for fault in faults])
        return _joined(by_folders, tables, folder, names)
    if guessed := [table for table in tables if table.has_labels]:
        return layout_of(_one_set(guessed, folder), folder, names)
    problems = faults + [_no_grades(table) for table in tables]
    return Layout(folder.root, [], problems) if problems else None


def _files(folder: Folder) -> list[Path]:
    """The one that was chosen, or those at the top; or those of its splits, as Roboflow's are."""
    if folder.chosen:
        return [] if folder.chosen.suffix.lower() == ".json" else [folder.chosen]
    files = [f for f in folder.files if f.suffix.lower() in SUFFIXES and f.name[:2] != "~$"]
    below = [f for f in files if f.parents[1] == folder.root and _split_of(f, folder)]
    return [file for file in files if file.parent == folder.root] or below


def _one_set(tables: list[Table], folder: Folder) -> list[Table]:
    if len({table.file for table in tables}) < len(tables):
        raise WorkbookError(
            f"{tables[0].file.name} has labels in several sheets. Keep them in one."
        )
    if tables[1:] and not all(_split_of(table.file, folder) for table in tables):
        found = ", ".join(table.file.name for table in tables)
        raise WorkbookError(f"{folder.root.name} has several label tables ({found}). Give one.")
    return tables


def _joined(layout: Layout, tables: list[Table], folder: Folder, names: Names) -> Layout:
    """The folders' grades, with a table's ids, days and measurements."""
    if len(tables) != 1:
        unused = [f"not used, since there are several: {t.file.name}" for t in tables]
        return replace(layout, notices=layout.notices + list(dict.fromkeys(unused)))
    by_table = layout_of(tables, folder, names)
    rows = {entry.path: entry for entry in by_table.entries}

    def with_row(own: Entry) -> Entry:
        row = rows.get(own.path, own)
        kept = {
            name: getattr(row, name) or getattr(own, name) for name in ("kind", "fruit_id", "split")
        }
        return replace(row, label=own.label, **kept)

    name = tables[0].file.name
    notices = [f"the grades come from the folders, and all else from {name}", *by_table.problems]
    return replace(
        layout, entries=list(map(with_row, layout.entries)), notices=layout.notices + notices
    )


def _no_grades(table: Table) -> str:
    columns = table.further.iloc[:, :12].items()
    found = "; ".join(f"“{title}” ({few(own.unique()[:3])})" for title, own in columns)
    return (
        f"It is not clear which column of {table.file.name} holds the grades. Beside the photos "
        f"it has {found or 'none'}. Name one with --label-column, or give the --grades."
    )


def tables_in(file: Path, folder: Folder, names: Names) -> list[Table]:
    """One for each sheet that names photos."""
    find = partial(names.find, near=file.parent.relative_to(folder.root).parts)

    def is_known(text: str) -> bool:
        """A label's number would confirm none of its letters."""
        return bool((folder.grades and folder.is_grade(text)) or find(text))

    tables = []
    fault: WorkbookError = Unreadable(
        f"No column of {file.name} names a photo in or below its folder."
    )
    for sheet in read_sheets(file, folder.hints.encoding, is_known):
        if (cells := with_header(sheet.cells, find, folder, file.name)) is None:
            continue
        if file.suffix.lower() != ".xlsx" and "".join(sheet.cells[-1]).endswith(("\n", "\r")):
            raise WorkbookError(
                f"Line {len(sheet.cells)} of {file.name} opens a quote that never ends."
            )
        try:
            tables.append(table := _table(file, cells, folder))
        except NoSuchColumn as error:
            fault = error
            continue
        if sheet.code_page:
            guessed = [text for text in table.rows["grade"].unique() if not text.isascii()]
            table.notices.append(_code_page(file, sheet.code_page, guessed, is_known))
    if not tables:
        raise fault
    return tables


def _table(file: Path, cells: pd.DataFrame, folder: Folder) -> Table:
    roles, is_sure = roles_of(cells, folder, file.name)
    rows = pd.DataFrame({role: _column(cells, roles.get(role, [])) for role in HEADERS})
    quoted = {role: listed(f"“{title}”" for title in titles) for role, titles in roles.items()}
    reading = ", ".join(
        f"{quoted[role]} as {words}" for role, words in MEANINGS.items() if role in roles
    )
    if unused := [
        f"“{title}”"
        for title in cells.columns.drop([t for titles in roles.values() for t in titles])
    ]:
        reading += f"; and {few(unused, 8)} as none of these"
    further = cells.drop(columns=roles["file"] + (roles["grade"] if is_sure else []))
    return Table(file, rows, further, [f"{file.name} is read with {reading}"], is_sure)


def _code_page(file: Path, name: str, labels: list[str], is_known: Callable[[str], bool]) -> str:
    """A notice that names it. Labels that nothing confirms are refused."""
    if labels and not any(map(is_known, labels)):
        raise WorkbookError(
            f"{file.name} is not UTF-8. Read as {name}, it has the labels {few(labels, 4)}. If "
            f"those are right, add --encoding {name}. If not, name another encoding, such as "
            "cp1250, cp1251 or shift_jis, or save it as “CSV UTF-8”."
        )
    return f"{file.name} is not UTF-8, and is read as {name}; --encoding names another"


def _column(cells: pd.DataFrame, titles: list[str]) -> pd.Series:
    """Of one-hot columns, the header of each row's 1."""
    if len(titles) == 1:
        return cells[titles[0]]
    hot = cells[titles].map(lambda text: text.lower() in TRUE).to_numpy(bool)
    return pd.Series([" and ".join(pd.Index(titles)[row]) for row in hot], cells.index, str)


def _split_of(file: Path, folder: Folder) -> str:
    """The word by which a table's name or folder says that it is one split, or ""."""
    words = [file.stem, *file.parent.relative_to(folder.root).parts]
    return next((word for word in words if split_named(word) is not None), "")


def layout_of(tables: list[Table], folder: Folder, names: Names) -> Layout:
    """A table's rows may have a `box` too."""
    entries, faults, passed = dict[Path, Entry](), defaultdict(list), list[str]()
    for table in tables:
        name, near = table.file.name, table.file.parent.relative_to(folder.root).parts
        own_split = _split_of(table.file, folder) if tables[1:] else ""
        further = table.further.to_dict("index")
        for row in _tidied(table.rows).itertuples():
            place, said = (
                f"{row.file or 'an empty cell'} (line {row.Index})",
                row.split or own_split,
            )
            paths = names.find(row.file, near or (said,))
            if not (paths or is_photo(Path(row.file)) or folder.is_grade(row.grade)):
                passed.append(place)  # such as units, or a total
                continue
            if len(paths) != 1:
                why = "names that fit several photos" if paths else "files that are missing"
                faults[f"{name} has {why}"].append(place)
                continue
            if said and split_named(said) is None:
                faults[f"{name} has splits other than train, val and test"].append(place)
            kind = row.fruit if row.id or is_kind(row.fruit) else ""
            entry = Entry(
                path=paths[0],
                label=row.grade,
                kind=kind,
                fruit_id=row.id if kind or row.id else row.fruit,
                split=(split_named(said) or "") if said else folder.split_of(paths[0]),
                box=getattr(row, "box", ()),
                day=row.day,
                storage=row.storage,
                further=further[row.Index],
            )
            if entries.setdefault(entry.path, entry) != entry:
                faults[f"{name} says two things of one photo"].append(place)
    notices = list(dict.fromkeys(line for table in tables for line in table.notices))
    return Layout(
        folder.root,
        list(entries.values()),
        [f"{fault}: {few(places)}" for fault, places in faults.items()],
        [*notices, f"passed over, with no photo and no grade: {few(passed)}"]
        if passed
        else notices,
        tables=tuple(table.file for table in tables),
    )


def _tidied(rows: pd.DataFrame) -> pd.DataFrame:
    rows, optional = rows.copy(), ["id", "fruit", "day", "storage"]
    rows[optional] = rows[optional].map(lambda text: "" if text.lower() in NO_ID else text)
    # People write a fruit's storage once, not on each of its rows.
    named = rows["storage"].mask(rows["storage"] == "").groupby([rows["fruit"], rows["id"]])
    return rows.assign(
        storage=rows["storage"].mask(rows["storage"] == "", named.transform("first")).fillna("")
    )
