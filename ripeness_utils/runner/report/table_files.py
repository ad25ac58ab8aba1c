"""A table of the report as CSV and TeX, with its values as the report shows them."""

import copy
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import pandas as pd
from bs4 import Tag
from pylatexenc.latexencode import unicode_to_latex

from ...common.html_tables import read_table
from ...common.spreadsheets import csv_bytes
from .numbering import caption_of

NUMBER = re.compile(r"[+−-]?(0|[1-9]\d{0,2}(,\d{3})+|[1-9]\d*)(\.\d+)?(e[+-]\d+)?")
FORMULA = "\ue000"  # stands on both sides of one, since a $ may be plain text
LONG = 25  # letters, beyond which a column's text wraps


def table_files(table: Tag) -> dict[str, bytes]:
    """By suffix."""
    table = copy.copy(table)
    for formula in table.select("math[alttext]"):
        formula.replace_with(f"{FORMULA}{formula['alttext']}{FORMULA}")
    rows = read_table(table)
    if rows.columns.empty:
        return {}
    tex = _tex(rows, caption_of(table), sections="sections" in table.get_attribute_list("class"))
    values = rows.map(_value).rename(columns=lambda title: title.replace(FORMULA, "$"))
    return {"csv": csv_bytes(values), "tex": tex.encode()}


def _value(text: str) -> Decimal | str:
    """As text, a negative number would be kept from a spreadsheet as a formula is."""
    if NUMBER.fullmatch(text):
        return Decimal(text.replace(",", "").replace("−", "-"))
    return "" if text == "–" else text.replace(FORMULA, "$")


def _tex(rows: pd.DataFrame, caption: str, *, sections: bool) -> str:
    """It needs the package booktabs. With `sections`, the first column groups the rows."""
    values = rows.iloc[:, 1:] if sections else rows
    lines = [r"\begin{table}", r"\centering\small", rf"\caption{{{_escaped(caption)}}}"]
    lines += [rf"\begin{{tabular}}{{{_columns(values)}}}", r"\toprule", _row(values), r"\midrule"]
    groups = values.groupby(rows.iloc[:, 0], sort=False) if sections else [("", values)]
    for name, group in groups:
        if name:
            title = rf"\emph{{{_escaped(str(name))}}}"
            lines.append(rf"\multicolumn{{{values.shape[1]}}}{{l}}{{{title}}} \\")
        lines += map(_row, group.to_numpy())
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _columns(rows: pd.DataFrame) -> str:
    """Long text wraps, other words align left, and numbers right."""
    texts = [column.tolist() for _, column in rows.items()]
    is_long = [any(len(text) > LONG for text in column) for column in texts]
    wrapped = rf"p{{{0.6 / max(2, sum(is_long)):.2f}\linewidth}}"
    return "".join(
        wrapped if long else "l" if any(map(str.isalpha, "".join(column))) else "r"
        for long, column in zip(is_long, texts, strict=True)
    )


def _row(cells: Iterable[Any]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def _escaped(text: str) -> str:
    parts = enumerate(text.split(FORMULA))
    return "".join(f"${part}$" if k % 2 else _escaped_words(part) for k, part in parts)


def _escaped_words(text: str) -> str:
    latex = unicode_to_latex(text, unknown_char_policy="keep", unknown_char_warning=False)
    # At the start of a row, these would be read as part of the line break before it.
    return re.sub(r"^[\[*]", r"{\g<0>}", latex).replace("|", r"\textbar{}")
