"""Lists, counts and quantities in English. Each quantity has one format, which is set here."""

from collections.abc import Iterable

# For a table's `formats`, or as in `SHARE.format(0.5)`.
SHARE = "{:.1%}"  # accuracy, severe errors, coverage, and any other part of a whole
SCORE = "{:.3f}"  # MAE, QWK, F1, IoU and RPS
DAYS = "{:.2f}"
GAP = "{:+.3f}"  # between two scores

share, score, days, gap = SHARE.format, SCORE.format, DAYS.format, GAP.format


def in_100(part: float, noun: str = "photo") -> str:
    """A share for an abstract. Rounding never turns "a few" into "none", nor "most" into "all"."""
    number = round(100 * part)
    if number == 0 and part > 0:
        return f"fewer than 1 {noun} in 100"
    if number == 100 and part < 1:
        return f"more than 99 {noun}s in 100"
    return f"{counted(number, noun)} in 100"


def listed(items: Iterable[object]) -> str:
    *rest, last = map(str, items)
    return f"{', '.join(rest)} and {last}" if rest else last


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def few(names: Iterable[str], limit: int = 20) -> str:
    names = list(names)
    shown = ", ".join(names[:limit])
    return f"{shown} and {len(names) - limit} more" if len(names) > limit else shown


def fruit_or_groups(count: int, identified: bool) -> str:
    return f"{count:,} fruit" if identified else counted(count, "group")
