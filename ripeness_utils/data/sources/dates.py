"""A table's column of days. It is read as a whole, since one date seldom shows its own order."""

import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date

import pandas as pd
from dateutil import parser

from ...common.errors import WorkbookError
from ...common.words import few
from .times import day_number

TIME = r"(?:[ T,]+\d.*)?"
YEAR_FIRST = re.compile(rf"(\d{{4}})[./-](\d\d?)[./-](\d\d?){TIME}")
YEAR_LAST = re.compile(rf"(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{{4}}|\d\d){TIME}")
NO_YEAR = re.compile(r"(\d\d?)[.,/](\d\d?)\.?")
WEEKDAY = re.compile(r"^[^\W\d]+\.?,? +(?=\d+[./-])")
WAYS = {
    "dmy": "with the day first",
    "mdy": "with the month first",
    "ymd": "with the year first",
    "numbers": "as numbers",
}
SEASON = 400  # days; a reading that spreads the photos wider loses to one that does not


def day_numbers(texts: Collection[str], way: str | None) -> dict[str, float]:
    """NaN for a text that is no day. It refuses to guess between `WAYS` that give other days."""
    readings = {each: pd.Series(_read(texts, each)) for each in ([way] if way else WAYS)}
    faults = {
        each: (days.isna().sum(), days.max() - days.min() > SEASON)
        for each, days in readings.items()
    }
    best = {each: days for each, days in readings.items() if faults[each] == min(faults.values())}
    first, *others = best.values()
    if first.notna().all() and any((days - first).nunique() > 1 for days in others):
        choices = " or ".join(f"--dates {each} ({WAYS[each]})" for each in best)
        raise WorkbookError(f"The days {few(texts, 3)} can be read in several ways. Add {choices}.")
    return {str(text): day for text, day in first.items()}


def fault_in(days: Mapping[str, float]) -> str:
    """Why these `day_numbers` cannot be used, or ""."""
    if odd := [text for text, day in days.items() if math.isnan(day)]:
        return f"a day is a number, or a date such as 2027-01-31, and not {few(odd, 3)}"
    if len({day > 100_000 for day in days.values()}) > 1:
        return "the days are partly numbers and partly dates"
    return ""


def _read(texts: Collection[str], way: str) -> dict[str, float]:
    if way != "numbers" and all(map(NO_YEAR.fullmatch, texts)):
        return _in_one_year(texts, way)
    return {text: _day(WEEKDAY.sub("", text), way) for text in texts}


def _day(text: str, way: str) -> float:
    with suppress(ValueError, OverflowError):
        if found := YEAR_FIRST.fullmatch(text):
            return date(*map(int, found.groups())).toordinal()
        if found := YEAR_LAST.fullmatch(text):
            parts = dict(zip(way, map(int, found.groups()), strict=True))  # not as "numbers"
            return date(parts["y"] % 2000 + 2000, parts["m"], parts["d"]).toordinal()
        if re.search(r"[^\W\d]{3}", text) and re.search(r"\d{4}", text):  # 3 Jan 2027
            return parser.parse(text, dayfirst=way == "dmy").toordinal()
        return day_number(text)
    return math.nan


def _in_one_year(texts: Collection[str], way: str) -> dict[str, float]:
    """A series may run over New Year, so it starts after the longest gap."""
    pairs = {text: re.findall(r"\d+", text) for text in texts}
    # A spreadsheet shows 2.10 as 2.1, which tells only beside such as 30.09.
    width = 2 if any(second[0] == "0" for _, second in pairs.values()) else 0
    for year in (2027, 2028):  # the second is for the 29th of February
        days = {
            text: _day(f"{a}.{b.ljust(width, '0')}.{year}", way) for text, (a, b) in pairs.items()
        }
        if not any(map(math.isnan, days.values())):
            break
    length, ordered = 365 + (year == 2028), sorted(days.values())
    gaps = {day: (day - ordered[k - 1]) % length for k, day in enumerate(ordered)}
    start = max(gaps, key=gaps.__getitem__, default=0)
    return {text: day + length * (day < start) for text, day in days.items()}
