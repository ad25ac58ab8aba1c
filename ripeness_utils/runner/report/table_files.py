"""A table of the report as CSV and TeX, with its values as the report shows them."""

import re
from decimal import Decimal

import pandas as pd
from bs4 import Tag
from pylatexenc.latexencode import unicode_to_latex

from ...common.html_tables import read_table
from ...common.spreadsheets import csv_bytes
from .numbering import caption_of

NUMBER = re.compile(r"[+−-]?(0|[1-9]\d{0,2}(,\d{3})+|[1-9]\d*)(\.\d+)?")
LONG = 25  # letters, beyond which a column's text wraps


def table_files(table: Tag) -> dict[str, bytes]:
    """By suffix."""
    rows = read_table(table)
    if rows.columns.empty:
        return {}
    return {"csv": csv_bytes(rows.map(_value)), "tex": _tex(rows, caption_of(table)).encode()}


def _value(text: str) -> Decimal | str:
    """As text, a negative number would be kept from a spreadsheet as a formula is."""
    if NUMBER.fullmatch(text):
        return Decimal(text.replace(",", "").replace("−", "-"))
    return "" if text == "–" else text


def _tex(rows: pd.DataFrame, caption: str) -> str:
    """It needs the package booktabs."""
    lengths = [max(map(len, column), default=0) for _, column in rows.items()]
    wrapped = rf"p{{{0.6 / max(2, sum(length > LONG for length in lengths)):.2f}\linewidth}}"
    columns = [
        wrapped if length > LONG else "l" if column.str.contains("[A-Za-z]").any() else "r"
        for length, (_, column) in zip(lengths, rows.items(), strict=True)
    ]
    header, *body = (" & ".join(map(_escaped, row)) + r" \\" for row in [rows, *rows.to_numpy()])
    lines = [r"\begin{table}", r"\centering\small", rf"\caption{{{_escaped(caption)}}}"]
    lines += [rf"\begin{{tabular}}{{{''.join(columns)}}}", r"\toprule", header, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _escaped(text: str) -> str:
    latex = unicode_to_latex(text, unknown_char_policy="keep", unknown_char_warning=False)
    # At the start of a row, these would be read as part of the line break before it.
    return re.sub(r"^[\[*]", r"{\g<0>}", latex).replace("|", r"\textbar{}")
