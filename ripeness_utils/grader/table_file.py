"""The file that `ripeness grade --csv` writes. It replaces only its own earlier table."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ..common.errors import WorkbookError
from ..common.files import write_bytes
from ..common.spreadsheets import csv_bytes, xlsx_bytes
from ..data.sources.layouts.sheets import OTHER_SPREADSHEETS
from .dated import DATED_COLUMNS
from .grader import COLUMNS
from .verdict import REASONS

DAYS = r"(,days_to_\w+){3,},storage"  # each event has a number and two bounds
COUNTS = r",fruit_confidence(,peel_[a-z]+){0,5},count(,n_[^,]+)+"  # a grader of format 2 gives none
OUR_HEADER = re.compile(
    f"{','.join(COLUMNS[:7])}({DAYS})?,{','.join(COLUMNS[7:])}(,p_[^,]+)+({COUNTS})?"
    f"(,{','.join(DATED_COLUMNS)})?"
)


def check_destination(file: Path) -> None:
    if file.suffix.lower() in OTHER_SPREADSHEETS:
        raise WorkbookError(f"--csv writes .csv or .xlsx files, not {file.suffix}.")
    if file.exists() and not _can_be_replaced(file):
        raise WorkbookError(
            f"--csv would write over {file}, which is not a table as `ripeness grade` left it. "
            "Choose another name, or delete the file."
        )


def save_table(table: pd.DataFrame, file: Path) -> None:
    check_destination(file)  # it may have been edited while the photos were graded
    write_bytes(file.resolve(), xlsx_bytes(table) if _is_workbook(file) else csv_bytes(table))


def _is_workbook(file: Path) -> bool:
    return file.suffix.lower() == ".xlsx"


def _can_be_replaced(file: Path) -> bool:
    if not file.is_file():
        return False
    if file.stat().st_size == 0:
        return True
    try:
        if _is_workbook(file):
            [table] = pd.read_excel(file, sheet_name=None, dtype=str, na_filter=False).values()
        else:
            table = pd.read_csv(file, dtype=str, na_filter=False)
    except Exception:  # the readers have many error types, and all mean that it is not ours
        return False
    return _is_unedited(table)


def _is_unedited(table: pd.DataFrame) -> bool:
    """People add columns of their own to our table, correct its grades, and make notes in it."""
    if not OUR_HEADER.fullmatch(",".join(map(str, table.columns))):
        return False
    return all(map(_is_our_row, table.to_dict("records")))


def _is_our_row(row: Mapping[Any, str]) -> bool:
    if row["status"] != "graded":
        has_note = row["status"] != "unreadable" and row["reason"] not in ("", *REASONS.values())
        return not (row["grade"] or row["fruit"] or has_note)
    grade = row["grade"] if f"p_{row['grade']}" in row else row["grade"][1:]  # see `csv_bytes`
    try:
        expected = float(row[f"p_{grade}"]) * float(row.get("fruit_confidence") or 1)
        counts = [int(value) for name, value in row.items() if name.startswith("n_")]
        is_tallied = sum(counts) == int(row.get("count", 0))
        return is_tallied and not row["reason"] and abs(float(row["confidence"]) - expected) < 0.002
    except (KeyError, ValueError):
        return False
