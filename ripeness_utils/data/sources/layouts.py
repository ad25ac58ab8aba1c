"""What a user's folder says of each photo, by its sub-folders or by a table in it."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

import pandas as pd

from ...common.errors import WorkbookError
from ...common.words import few
from ..photos import is_photo
from . import aicup, table

# "" leaves a photo to be dealt: any split that the user lacks is drawn from the training photos.
SPLITS = {"train(ing)?": "", "val(id|idation)?|dev": "val", "test(ing)?": "test"}
NO_ID = ("na", "n/a", "nan", "none", "null", "unknown", "-", "?")


@dataclass(frozen=True)
class Entry:
    path: Path
    label: str  # empty for a photo that has none
    kind: str = ""
    fruit_id: str = ""
    split: str = ""
    box: tuple[float, ...] = ()  # x, y, width and height in pixels
    day: str = ""
    storage: str = ""


@dataclass(frozen=True)
class Layout:
    entries: list[Entry]
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    grades: tuple[str, ...] = ()  # where the layout is a known one
    tables: tuple[Path, ...] = ()  # that the labels come from


def read_layout(given: Path, files: list[Path], is_grade: Callable[[str], object]) -> Layout:
    """`given` is a folder or a table, and `files` are those in or below its folder."""
    root = given if given.is_dir() else given.parent
    if given.is_dir() and (contest := aicup.read_tables(files)):
        layout = _from_tables(root, files, contest.tables)
        return replace(layout, notices=contest.notices, grades=aicup.GRADES)
    beside = [f for f in files if f.parent == root and f.suffix.lower() in table.SUFFIXES]
    beside = [file for file in beside if not file.name.startswith("~$")]  # Excel's lock
    candidates = beside if given.is_dir() else [given]
    tables = {file: rows for file in candidates if (rows := table.read_table(file)) is not None}
    if len(tables) > 1 and any(_split(file.stem) is None for file in tables):
        names = ", ".join(file.name for file in tables)
        raise WorkbookError(f"{root.name} has several label tables ({names}). Give --photos one.")
    if tables:
        return _from_tables(root, files, tables)
    layout = _from_folders(root, files, is_grade)
    if candidates and not (given.is_dir() and any(is_grade(e.label) for e in layout.entries)):
        raise WorkbookError(
            f"{', '.join(file.name for file in candidates)} has no header row that names the "
            "columns “file” and “grade”."
        )
    return layout


def _is_kind(name: str) -> bool:
    """A fruit level or column may say `banana`, or which one: `b7`."""
    return len(name) > 2 and not re.search(r"\d|[\W_].$", name)


def _split(*names: str) -> str | None:
    """That of the first name that is one, such as `Test` or `training_set`."""
    for name in names:
        for words, split in SPLITS.items():
            if re.fullmatch(rf"({words})[ _-]?(set|data|images|photos)?", name.lower()):
                return split
    return None


def _from_folders(root: Path, files: list[Path], is_grade: Callable[[str], object]) -> Layout:
    parts = {file: file.relative_to(root).parent.parts for file in files}
    levels = {file: [p for p in parts[file] if _split(p) is None] for file in files}
    pictured = [names for file, names in levels.items() if is_photo(file)]
    # The level with the most grades in it; on a tie, a bare number is more likely a fruit's.
    votes: Counter[int] = Counter()
    for names in pictured:
        votes.update({k: 10 - name.isdigit() for k, name in enumerate(names) if is_grade(name)})
    votes = votes or Counter(len(names) - 1 for names in pictured if names)
    depth = max(sorted(votes), key=votes.__getitem__, default=0)
    entries = []
    for file, names in levels.items():
        above, label = names[:depth], "".join(names[depth : depth + 1])
        if is_photo(file) or is_grade(label):  # a grade's folder may hold other formats too
            which = [name for name in above if not _is_kind(name)] + names[depth + 1 : depth + 2]
            kind = " ".join(filter(_is_kind, above))
            entries.append(Entry(file, label, kind, "/".join(which), _split(*parts[file]) or ""))
    return Layout(entries)


def _from_tables(root: Path, files: list[Path], tables: dict[Path, pd.DataFrame]) -> Layout:
    find, entries, faults = _finder(root, files), dict[Path, Entry](), defaultdict(list)
    for source, rows in tables.items():
        optional = ["id", "fruit", "day", "storage"]
        rows[optional] = rows[optional].map(lambda text: "" if text.lower() in NO_ID else text)
        # People write a fruit's storage once, not on each of its rows.
        named = rows["storage"].mask(rows["storage"] == "").groupby([rows["fruit"], rows["id"]])
        rows["storage"] = (
            rows["storage"].mask(rows["storage"] == "", named.transform("first")).fillna("")
        )
        for row in rows.itertuples():
            place = f"{row.file or 'an empty cell'} (line {row.Index})"
            said = row.split or (source.stem if len(tables) > 1 else "")
            if len(paths := find(row.file, said.lower())) != 1:
                why = "names that fit several photos" if paths else "files that are missing"
                faults[f"{source.name} has {why}"].append(place)
                continue
            if said and _split(said) is None:
                faults[f"{source.name} has splits other than train, val and test"].append(place)
            split = _split(said, *paths[0].relative_to(root).parent.parts) or ""
            kind = row.fruit if row.id or _is_kind(row.fruit) else ""
            fruit_id = row.id if kind or row.id else row.fruit
            entry = Entry(paths[0], row.grade, kind, fruit_id, split)
            entry = replace(entry, box=getattr(row, "box", ()), day=row.day, storage=row.storage)
            if entries.setdefault(entry.path, entry) != entry:
                faults[f"{source.name} says two things of one photo"].append(place)
    unlisted = [Entry(file, "") for file in files if is_photo(file) and file not in entries]
    return Layout(
        [*entries.values(), *unlisted],
        [f"{fault}: {few(places)}" for fault, places in faults.items()],
        [f"the labels come from {', '.join(file.name for file in tables)}"],
        tables=tuple(tables),
    )


def _finder(root: Path, files: list[Path]) -> Callable[[str, str], list[Path]]:
    """Tables give paths from any folder or machine, in any letter case, or only a name's stem."""

    def parts(path: str) -> tuple[str, ...]:
        return PurePosixPath(unicodedata.normalize("NFC", path).casefold().replace("\\", "/")).parts

    named = defaultdict(list)
    for file in files:
        own = parts(file.relative_to(root).as_posix())
        for name in {own[-1], *(parts(file.stem) if is_photo(file) else ())}:
            named[name].append((own[:-1], file))

    def find(text: str, split: str) -> list[Path]:
        *folders, name = parts(text) or [""]
        fits = {
            file: (own == tuple(folders), min(len(own), len(folders)), split in own)
            for own, file in named[name]
            if all(a == b for a, b in zip(own[::-1], folders[::-1], strict=False))
        }
        return [file for file, fit in fits.items() if fit == max(fits.values())]

    return find
