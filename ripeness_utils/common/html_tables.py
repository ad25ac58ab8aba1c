"""Reading a table of HTML, and fitting it to a screen of any width."""

import copy
import re
from functools import cache

import pandas as pd
from bs4 import Tag
from matplotlib.font_manager import FontProperties, findfont
from PIL import ImageFont

from .html import parse

PADDING = 0.6  # of a cell, in em
IN_NAME = re.compile(r"(?<=\w[_/])(?=\w)")  # where a name such as banana_espol may break
WORD_END = re.compile(r"[ \n]|(?<=[a-z]-)(?=[a-z])")  # not a no-break space
LONG = 40  # letters, beyond which a value in a list takes the whole width


def read_table(table: Tag) -> pd.DataFrame:
    """Its text. A cell that spans rows or columns is repeated in each."""
    header, body = _grid(table)
    return pd.DataFrame([list(map(_text, row)) for row in body], columns=_labels(header, body))


def fit_tables(html: Tag) -> None:
    """Where its columns would not fit, the style sheet shows each row as a list of labelled values.

    For that it needs the labels, and the width that the table needs.
    """
    for table in html.select("table:not(table table)"):
        _unspan_rows(table)
        _let_names_break(table)
        header, body = _grid(table)
        for row in body:
            for cell, label in zip(row, _labels(header, body), strict=True):
                if label:
                    cell.attrs.setdefault("data-label", label)
                if len(_text(cell)) > LONG:
                    cell["class"] = " ".join([*cell.get_attribute_list("class"), "long"])
        columns = list(zip(*header, *body, strict=True))
        if "sections" in table.get_attribute_list("class"):
            _give_sections_a_row(table)
            columns = columns[1:]
        width = sum(max(map(_longest_word, column)) + PADDING for column in columns)
        table.attrs.pop("border", None)
        table.wrap(parse(f'<div class="table" style="--needs:{width:.1f}"></div>'))


def _grid(table: Tag) -> tuple[list[list[Tag]], list[list[Tag]]]:
    """The rows of its header and of its body, with a cell for every column."""
    rows = table.select(":scope > tr, :scope > * > tr")
    places: dict[tuple[int, int], Tag] = {}
    for y, row in enumerate(rows):
        x = 0
        for cell in row.select(":scope > :is(th, td)"):
            while (y, x) in places:
                x += 1
            down, across = range(_span(cell, "rowspan")), range(_span(cell, "colspan"))
            places |= {(y + dy, x + dx): cell for dy in down for dx in across}
    width = max((x + 1 for _, x in places), default=0)
    grid = [[places.get((y, x)) or parse("<td/>") for x in range(width)] for y in range(len(rows))]
    headers = len(table.select(":scope > thead > tr")) or int(bool(rows and not rows[0].td))
    return grid[:headers], grid[headers:]


def _span(cell: Tag, attribute: str) -> int:
    value = str(cell.get(attribute))
    return max(1, int(value)) if value.isdecimal() else 1


def _labels(header: list[list[Tag]], body: list[list[Tag]]) -> list[str]:
    if not header:
        return [""] * len(body[0]) if body else []
    columns = zip(*header, strict=True)
    return [", ".join(filter(None, dict.fromkeys(map(_text, column)))) for column in columns]


def _text(cell: Tag) -> str:
    lines = ("\n" if getattr(part, "name", "") == "br" else part.text for part in cell.children)
    return " ".join("".join(lines).split())


def _unspan_rows(table: Tag) -> None:
    """A row that is shown by itself needs all of its cells."""
    if "sections" in table.get_attribute_list("class") or not table.select("tbody [rowspan]"):
        return
    _, body = _grid(table)
    for row, cells in zip(table.select(":scope > tbody > tr"), body, strict=False):
        copies = [copy.copy(cell) for cell in cells]
        row.clear()
        row.extend(copies)
    for cell in table.select(":scope > tbody > tr > *"):
        cell.attrs = {key: value for key, value in cell.attrs.items() if not key.endswith("span")}


def _give_sections_a_row(table: Tag) -> None:
    """As a column, a group's name would take much of a phone's width."""
    for heading in table.select("th.row_heading"):
        row, section = heading.find_parent("tr"), parse('<tr class="section"></tr>')
        assert row is not None
        heading.attrs = {"colspan": str(len(row.select("td"))), "class": "row_heading"}
        row.insert_before(section)
        section.append(heading)
        if all(cell.get_text() == "–" for cell in row.select("td")):
            row.extract()
    for corner in table.select("th.blank"):
        corner.extract()


def _let_names_break(table: Tag) -> None:
    for text in table.find_all(string=IN_NAME):
        if " " not in text and not text.find_parent(["math", "svg", "style"]):
            first, *rest = IN_NAME.split(text)
            text.replace_with(first, *(each for part in rest for each in (parse("<wbr>"), part)))


def _longest_word(cell: Tag) -> float:
    """In em."""
    font = _font("bold" if cell.name == "th" or cell.select("b, strong") else "normal")
    words = WORD_END.split(cell.get_text("\n" if cell.select("wbr, br") else ""))
    return max(map(font.getlength, words)) / font.size


@cache
def _font(weight: str) -> ImageFont.FreeTypeFont:
    """Few of the fonts that a reader may have are wider."""
    return ImageFont.truetype(findfont(FontProperties(family="DejaVu Sans", weight=weight)), 100)
