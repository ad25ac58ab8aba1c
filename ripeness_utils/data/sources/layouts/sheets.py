"""The cells of a table, as people and spreadsheets save it."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import pandas as pd
from charset_normalizer import from_bytes

from ....common.errors import WorkbookError

SUFFIXES = (".csv", ".tsv", ".xlsx")
OTHER_SPREADSHEETS = (".xls", ".xlsm", ".xlsb", ".ods", ".numbers")
MOST_ROWS, MOST_MEGABYTES = 100_000, 50
MOST_COLUMNS = 500  # any further ones, such as a spectrum, are passed over
TOP = 200  # rows that show how a table is laid out
UNICODE = ["utf_8", "utf_16"]
CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp932", "cp949", "cp950", "gbk"]

Cells = list[list[str]]


class Unreadable(WorkbookError):
    """A table that merely lies among the photos is no reason to stop."""


class Sheet(NamedTuple):
    name: str
    cells: Cells
    code_page: str = ""  # if the text had to be guessed


def read_sheets(file: Path, encoding: str | None, is_known: Callable[[str], object]) -> list[Sheet]:
    """Bytes do not say which code page they are in. So it takes the one in which the most cells
    are known, as a grade or a photo is."""
    if file.stat().st_size > MOST_MEGABYTES * 10**6:
        raise _too_large(file)
    try:
        if file.suffix.lower() == ".xlsx":
            return _workbook(file)
        content = file.read_bytes()
        if max(map(content.count, (b"\n", b"\r"))) > MOST_ROWS + 1:
            raise _too_large(file)
        if encoding:
            return [Sheet("", _cells(content.decode(encoding).removeprefix("\ufeff")))]
        readings = from_bytes(content, cp_isolation=UNICODE + CODE_PAGES, threshold=1)
        sheets = {each.encoding: _cells(str(each)) for each in readings}
    except WorkbookError:
        raise
    except Exception as error:  # the workbook reader has many error types
        raise Unreadable(f"Cannot read {file.name}: {error}.") from None
    if not sheets:
        raise Unreadable(f"Cannot read {file.name}: it is no text. Or name its --encoding.")
    if "utf_8" in sheets or content.startswith((b"\xff\xfe", b"\xfe\xff")):
        return [Sheet("", sheets.get("utf_8") or next(iter(sheets.values())))]

    def known(name: str) -> int:
        cells = {cell.strip() for row in sheets[name] for cell in row if not cell.isascii()}
        return sum(bool(is_known(cell)) for cell in islice(sorted(cells), TOP))

    likeliest = max(sheets, key=known)
    return [Sheet("", sheets[likeliest], likeliest)]


def _workbook(file: Path) -> list[Sheet]:
    with ZipFile(file) as packed:  # the limit is on its unpacked size
        if sum(member.file_size for member in packed.infolist()) > MOST_MEGABYTES * 10**6:
            raise _too_large(file)
    sheets = []
    with pd.ExcelFile(file, engine_kwargs={"read_only": False, "data_only": True}) as workbook:
        for name in workbook.sheet_names:
            table = pd.read_excel(workbook, name, header=None, dtype=str, na_filter=False)
            cells = table.to_numpy(copy=True)
            if len(cells) > MOST_ROWS + 1:
                raise _too_large(file)
            for merged in workbook.book[name].merged_cells.ranges:  # such as one id for three rows
                left, top, _, bottom = merged.bounds
                column = cells[top - 1 : bottom, left - 1 : left]
                column[:] = column[:1]
            sheets.append(Sheet(str(name), cells[:, :MOST_COLUMNS].tolist()))
    return sheets


def _cells(text: str) -> Cells:
    """By the delimiter that parts the most lines. A comma loses a tie: it may be a decimal one."""

    def rows(mark: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True)

    def lines_parted(mark: str) -> int:
        return sum(len(row) > 1 for row in islice(rows(mark), TOP))

    cells = list(rows(max("\t;|,", key=lines_parted)))
    width = min(max(map(len, cells), default=0), MOST_COLUMNS)
    return [(row + [""] * width)[:width] for row in cells]


def _too_large(file: Path) -> Unreadable:
    return Unreadable(
        f"{file.name} is too large: a label table may have {MOST_ROWS:,} rows and "
        f"{MOST_MEGABYTES} MB."
    )
