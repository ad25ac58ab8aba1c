"""The three layouts in which Taiwan's AI CUP 2020 gave out its mangoes."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ...common.cache import digest
from ...common.errors import WorkbookError
from ...common.words import few
from .table import BOX, read_table

GRADES = ("A", "B", "C")
SAMPLE_TABLES = ("Sample_Label.csv", "Sample_SurveyLabel.csv")  # they hold the same labels
VALIDATION = 800 / 5600  # of train.csv, as in Wu, Tung and Hsu's paper on round 1
SPLIT = "dev.csv is the test, and a seventh of train.csv is for validation"
BOXES = "each photo is cut to its box, so the grader too needs photos that the mango fills"


class Contest(NamedTuple):
    tables: dict[Path, pd.DataFrame]  # as `read_table` gives them
    notices: list[str]


def read_tables(files: list[Path]) -> Contest | None:
    """None unless the files hold one of the layouts, at any depth."""
    folders = sorted({file.parent for file in files if file.suffix == ".csv"})
    found = {folder: c for folder in folders if (c := _round(folder) or _sample_pack(folder))}
    if len(found) > 1:
        names = few(folder.name for folder in found)
        raise WorkbookError(f"There are several AI CUP sets here ({names}). Give --photos one.")
    return next(iter(found.values()), None)


def _round(folder: Path) -> Contest | None:
    first = (folder / "C1-P1_Train").is_dir()
    files = [folder / "train.csv", folder / "dev.csv"]
    if not all(map(Path.is_file, files)):
        return None
    train, dev = map(read_table, files)
    if train is None or dev is None or not (first or (train["posx"] != "").any()):
        return None
    place = train["file"].map(digest).rank(method="first")
    train["split"] = (place <= round(len(train) * VALIDATION)).map({True: "val", False: "train"})
    dev["split"] = "test"
    for file, rows in zip(files, (train, dev), strict=True):
        rows["file"] = ("C1-P1_" if first else "") + file.stem.title() + "/" + rows["file"]
        rows["fruit"] = "mango"
        if not first:
            rows["box"] = _boxes(rows, file)
    notices = [f"read as AI CUP 2020 round {2 - first}: {SPLIT}"]
    if not first:
        notices.append(BOXES)
    return Contest(dict(zip(files, (train, dev), strict=True)), notices)


def _boxes(rows: pd.DataFrame, file: Path) -> list[tuple[float, ...]]:
    boxes = rows[BOX].apply(pd.to_numeric, errors="coerce")
    faulty = boxes.isna().any(axis=1) | (boxes[["width", "height"]] <= 0).any(axis=1)
    if faulty.any():
        lines = few(map(str, rows.index[faulty]))
        raise WorkbookError(f"{file.name} lacks a box's four numbers on line {lines}.")
    return list(boxes.itertuples(index=False, name=None))


def _sample_pack(folder: Path) -> Contest | None:
    file = next((folder / name for name in SAMPLE_TABLES if (folder / name).is_file()), None)
    if file is None:
        return None
    rows = read_table(file, header=["file", "grade"])
    assert rows is not None  # it was given its header
    # A label is the Chinese for "grade", and then the letter.
    rows = rows[rows["file"] != "Pics"].assign(grade=rows["grade"].str[-1:], fruit="mango")
    notice = "read as the AI CUP 2020 sample pack, whose backgrounds give grade A away"
    return Contest({file: rows}, [notice])
