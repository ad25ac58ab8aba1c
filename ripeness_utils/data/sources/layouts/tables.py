"""A label table, with a row per photo."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ....common.errors import WorkbookError
from ....common.words import few, listed
from ...photos import is_photo
from .base import NO_ID, Entry, Folder, Layout, is_kind, split_named
from .columns import HEADERS, NoLabels, roles_of, with_header
from .names import Names
from .sheets import SUFFIXES, read_sheets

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


def read(folder: Folder) -> Layout | None:
    """The one that was chosen, or those at the top; or those of its splits, as Roboflow's are."""
    files = [f for f in folder.files if f.suffix.lower() in SUFFIXES and f.name[:2] != "~$"]
    files = [f for f in files if f.parent == folder.root] or [
        f
        for f in files
        if f.parent.parent == folder.root and split_named(f.parent.name) is not None
    ]
    if folder.chosen:
        files = [] if folder.chosen.suffix.lower() == ".json" else [folder.chosen]
    names, tables, problems = Names(folder), [], []
    for file in files:
        try:
            tables.append(read_table(file, folder, names))
        except NoLabels as error:
            problems.append(str(error))
    if not tables:
        if problems and (folder.chosen or folder.hints.label_column):
            raise WorkbookError("\n  ".join(problems))
        return Layout(folder.root, [], problems) if problems else None
    if tables[1:] and any(_split_of(table.file, folder) == "" for table in tables):
        found = ", ".join(table.file.name for table in tables)
        raise WorkbookError(f"{folder.root.name} has several label tables ({found}). Give one.")
    return layout_of(tables, folder, names)


def read_table(file: Path, folder: Folder, names: Names) -> Table:
    near, found = file.parent.relative_to(folder.root).parts, {}
    faults = [NoLabels(f"No column of {file.name} names a photo in or below its folder.")]
    for sheet in read_sheets(
        file, folder.hints.encoding, lambda text: _is_word(text, folder, names)
    ):
        if (cells := with_header(sheet.cells, names, near)) is not None:
            if file.suffix.lower() != ".xlsx" and "".join(sheet.cells[-1]).endswith(("\n", "\r")):
                raise WorkbookError(
                    f"Line {len(sheet.cells)} of {file.name} opens a quote that never ends."
                )
            try:
                found[sheet.name] = sheet.code_page, cells, roles_of(cells, folder, file.name)
            except NoLabels as error:
                faults.append(error)
    if not found:
        raise faults[-1]
    if len(found) > 1:
        raise WorkbookError(
            f"{file.name} has labels in several sheets ({', '.join(found)}). Keep them in one."
        )
    [(code_page, cells, roles)] = found.values()
    rows = pd.DataFrame({role: _column(cells, roles.get(role, [])) for role in HEADERS})
    reading = (
        f"{listed(f'“{t}”' for t in roles[r])} as {MEANINGS[r]}" for r in MEANINGS if r in roles
    )
    notices = [f"{file.name} is read with {', '.join(reading)}"]
    if unused := [f"“{t}”" for t in cells if not any(t in titles for titles in roles.values())]:
        notices[0] += f"; and {few(unused, 8)} as none of these"
    if code_page:
        _refuse_unconfirmed(rows["grade"], file, code_page, folder, names)
        notices.append(
            f"{file.name} is not UTF-8, and is read as {code_page}; --encoding names another"
        )
    return Table(file, rows, cells.drop(columns=[*roles["file"], *roles["grade"]]), notices)


def _is_word(text: str, folder: Folder, names: Names) -> bool:
    """A photo's name, or a grade's. A label's number confirms none of its letters."""
    is_named_grade = isinstance(grade := folder.is_grade(text), str) and grade
    return bool(is_named_grade or names.find(text))


def _refuse_unconfirmed(
    labels: pd.Series, file: Path, code_page: str, folder: Folder, names: Names
) -> None:
    guessed = [text for text in labels.unique() if not text.isascii()]
    if guessed and not any(_is_word(text, folder, names) for text in guessed):
        raise WorkbookError(
            f"{file.name} is not UTF-8. Read as {code_page}, it has the labels {few(guessed, 4)}. "
            f"If those are right, add --encoding {code_page}. If not, name another encoding, such "
            "as cp1250, cp1251 or shift_jis, or save it as “CSV UTF-8”."
        )


def _column(cells: pd.DataFrame, titles: list[str]) -> pd.Series:
    """Of one-hot columns, the header of each row's 1."""
    if len(titles) == 1:
        return cells[titles[0]]
    hot = (cells[titles] == "1").to_numpy(bool)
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
        is_certain=bool(folder.chosen or faults),
    )


def _tidied(rows: pd.DataFrame) -> pd.DataFrame:
    rows, optional = rows.copy(), ["id", "fruit", "day", "storage"]
    rows[optional] = rows[optional].map(lambda text: "" if text.lower() in NO_ID else text)
    # People write a fruit's storage once, not on each of its rows.
    named = rows["storage"].mask(rows["storage"] == "").groupby([rows["fruit"], rows["id"]])
    return rows.assign(
        storage=rows["storage"].mask(rows["storage"] == "", named.transform("first")).fillna("")
    )
