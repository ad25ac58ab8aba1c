"""Matching the labels that people write to a scale's grades."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from ...common.errors import WorkbookError

_NUMBERED = re.compile(r"(\d+)(?:[\s_.)-]*([^\W\d_].*))?")
# Only between letters, or a letter and a digit: "A-" is not "A", nor "1-2" "12".
_JOINT = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])|(?<=\d)[\s_-]+(?=[^\W\d_])")


def plain(text: str) -> str:
    """`Over-ripe`, `OVER_RIPE` and `overripe` come out the same, and so do `1.0`, `01` and `1`."""
    text = _JOINT.sub("", unicodedata.normalize("NFKC", text).casefold().strip())
    return re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", text)


def grade_of(label: str, grades: Sequence[str]) -> str:
    """The grade that a label such as `1_turning` names, or "" if it names none or several."""
    numbered = _NUMBERED.fullmatch(label.strip())
    for name in filter(None, (label, numbered and numbered[2])):
        if len(matches := [grade for grade in grades if plain(grade) == plain(name)]) == 1:
            return matches[0]
    return label if label in grades else ""


def rank_of(label: str) -> tuple[int, str] | None:
    """The number that a label starts with, and its name."""
    numbered = _NUMBERED.fullmatch(label.strip()) or _NUMBERED.fullmatch(plain(label))
    return (int(numbered[1]), numbered[2] or str(int(numbered[1]))) if numbered else None


def numbered_scale(labels: Iterable[str]) -> list[str]:
    """The grades in the order of their numbers. The alphabet says nothing about ripeness."""
    ranks = {label: rank_of(label) for label in sorted(set(labels) - {""})}
    named = {(rank[0], plain(rank[1])): rank[1] for rank in ranks.values() if rank}
    if None in ranks.values() or len(dict(list(named))) < len(named):
        found = ", ".join(list(ranks)[:12])
        raise WorkbookError(
            f"In what order do the grades come? The labels are: {found}. List them from first to "
            "last, as in --grades green,pink,red; or number them, as in 1_green."
        )
    if len({name for _, name in named}) < len(named):  # as in 3_days and 6_days
        named = {(rank[0], ""): label for label, rank in ranks.items() if rank}
    return [name for _, name in sorted(named.items())]
