"""Tables as files that spreadsheets open rightly, and in which text stays text."""

import io
import re
from pathlib import Path

import pandas as pd

from .files import write_bytes

FORMULA = r"^([=+\-@\t\r])"


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_bytes(path, csv_bytes(table))


def csv_bytes(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    inert = table.replace(FORMULA, r"'\1", regex=True)
    inert = inert.rename(columns=lambda name: re.sub(FORMULA, r"'\1", str(name)))
    text = inert.to_csv(index=False, lineterminator="\n")
    # Excel garbles accents without a byte order mark, but some programs trip over one.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def xlsx_bytes(table: pd.DataFrame) -> bytes:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        table.replace(ILLEGAL_CHARACTERS_RE, "\N{REPLACEMENT CHARACTER}", regex=True).to_excel(
            writer, sheet_name="grades", index=False
        )
        for row in writer.sheets["grades"].iter_rows():
            for cell in row:
                if cell.data_type in ("f", "e"):  # text that it took for a formula or an error
                    cell.data_type = "s"
    return content.getvalue()
