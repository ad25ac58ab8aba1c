"""The three layouts in which Taiwan's AI CUP 2020 gave out its mangoes."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from ....common.cache import digest
from ....common.errors import WorkbookError
from ....common.words import few
from .base import Folder, Layout
from .headers import HEADERS
from .names import Names
from .sheets import read_sheets
from .tables import Table, layout_of

GRADES = ("A", "B", "C")
BOX = ["pos_x", "pos_y", "width", "height"]  # in pixels
SAMPLE_TABLES = ("Sample_Label.csv", "Sample_SurveyLabel.csv")  # they hold the same labels
VALIDATION = 800 / 5600  # of train.csv, as in Wu, Tung and Hsu's paper on round 1
SPLIT = "dev.csv is the test, and a seventh of train.csv is for validation"
BOXES = "each photo is cut to its box, so the grader too needs photos that the mango fills"


def read(folder: Folder) -> Layout | None:
    """At any depth."""
    places = [] if folder.chosen else sorted({f.parent for f in folder.files if f.suffix == ".csv"})
    found = {place: tables for place in places if (tables := _round(place) or _sample_pack(place))}
    if len(found) > 1:
        names = few(place.name for place in found)
        raise WorkbookError(f"There are several AI CUP sets here ({names}). Give --photos one.")
    if not found:
        return None
    [tables] = found.values()
    return replace(layout_of(tables, folder, Names(folder)), grades=GRADES, is_certain=True)


def _round(folder: Path) -> list[Table]:
    first = (folder / "C1-P1_Train").is_dir()
    files = [folder / "train.csv", folder / "dev.csv"]
    if not all(map(Path.is_file, files)):
        return []
    train, dev = map(_rows, files)
    if train.empty or not (first or set(BOX) <= set(train.iloc[0])):
        return []
    train, dev = train[1:].copy(), dev[1:].copy()
    place = train[0].map(digest).rank(method="first")
    train["split"] = (place <= round(len(train) * VALIDATION)).map({True: "val", False: "train"})
    dev["split"] = "test"
    notices = [f"read as AI CUP 2020 round {2 - first}: {SPLIT}", *([] if first else [BOXES])]
    for file, rows in zip(files, (train, dev), strict=True):
        rows[0] = ("C1-P1_" if first else "") + file.stem.title() + "/" + rows[0]
        if not first:
            rows["box"] = _boxes(rows, file)
    return [_table(file, rows, notices) for file, rows in zip(files, (train, dev), strict=True)]


def _boxes(rows: pd.DataFrame, file: Path) -> list[tuple[float, ...]]:
    boxes = rows.reindex(columns=range(2, 6)).apply(pd.to_numeric, errors="coerce")
    faulty = boxes.isna().any(axis=1) | (boxes[[4, 5]] <= 0).any(axis=1)
    if faulty.any():
        lines = few(map(str, rows.index[faulty]))
        raise WorkbookError(f"{file.name} lacks a box's four numbers on line {lines}.")
    return list(boxes.itertuples(index=False, name=None))


def _sample_pack(folder: Path) -> list[Table]:
    file = next((folder / name for name in SAMPLE_TABLES if (folder / name).is_file()), None)
    if file is None:
        return []
    rows = _rows(file).loc[lambda each: each[0] != "Pics"].copy()
    rows[1] = rows[1].str[-1:]  # a label is the Chinese for "grade", and then the letter
    notice = "read as the AI CUP 2020 sample pack, whose backgrounds give grade A away"
    return [_table(file, rows, [notice])]


def _rows(file: Path) -> pd.DataFrame:
    """By line and by the column's number: the photo, the grade, and then any box."""
    [sheet] = read_sheets(file, None, lambda text: "等級" in text)
    rows = pd.DataFrame(sheet.cells, range(1, len(sheet.cells) + 1)).map(str.strip)
    return rows[(rows != "").any(axis=1)]


def _table(file: Path, rows: pd.DataFrame, notices: list[str]) -> Table:
    rows = rows.rename(columns={0: "file", 1: "grade"}).assign(fruit="mango")
    columns = [*HEADERS, *(["box"] if "box" in rows else [])]
    return Table(file, rows.reindex(columns=columns, fill_value=""), rows[[]], notices)
