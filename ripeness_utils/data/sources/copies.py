"""Copies that their names give away. They must stay in one split with their original."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from .layouts.base import split_named

ROBOFLOW = re.compile(r"(?:[_-](?:jpe?g|png|webp|bmp|heic))*\.rf\.[0-9a-z]{8,}$")
LONGEST = 12  # words of a name that are looked at
WORDS = (
    "edit(ed)?|bearbeitet|modifi(é|cato)|editado|copy|kopie|copie|copia|crop(ped)?|resized?|"
    "enhanced|effects|aug(mented)?|[hv]?flip(ped)?|mirror(ed)?|rot(ated?)?|blur(red)?|nois[ey]"
)
# As in `IMG_1-edited`, `IMG_1 - Copy (2)`, `IMG_1_rot90`, `IMG_1~2`, `aug_3_IMG_1` and `IMG_E0001`.
MARKS = re.compile(
    rf"(?:[ _-]+(?:{WORDS})[ _-]?\(?\d{{0,3}}\)?|~\d)+$"
    r"|^(?:copy of |aug[_-]\d+[_-])|(?<=^img_)e(?=\d)"
)


def originals(names: list[str]) -> list[str]:
    """For each path from the photos' folder, a name that all copies of that photo share."""
    paths = [PurePosixPath(name.casefold()) for name in names]
    by_words = {(_place(path), _words(path.stem)): path for path in reversed(paths)}
    shared = []
    for path in paths:
        # A copy may have been dealt into another split than its original.
        inner = (by_words.get((_place(path), words)) for words in _within(path.stem))
        original = next(filter(None, inner), path)
        stem = original.stem
        if ROBOFLOW.search(stem):
            shared.append("/".join([*_place(original), ROBOFLOW.sub("", stem)]))
            continue
        # `banana_crop_1` and `banana_crop_2` are numbered photos, but `1_crop` is a copy.
        unmarked = MARKS.sub("", stem)
        shared.append(str(original.parent / (unmarked if re.search(r"\d", unmarked) else stem)))
    return shared


def _place(path: PurePosixPath) -> tuple[str, ...]:
    return tuple(name for name in path.parent.parts if split_named(name) is None)


def _words(stem: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\(\d+\)|[^\W_]+", stem))


def _within(stem: str) -> Iterator[tuple[str, ...]]:
    """The names that this one may be made from by adding words, the shortest first. Adding only a
    number makes another photo, unless it is in brackets."""
    words = _words(stem)[:LONGEST]
    for length in range(1, len(words)):
        for start in range(len(words) - length + 1):
            kept, added = words[start : start + length], words[:start] + words[start + length :]
            is_numbered = any(char.isdigit() for char in "".join(kept))
            # A bare number would be found in any name that is numbered itself.
            is_name = start == 0 or not "".join(kept).isdigit()
            if is_name and not "".join(added).isdigit() and (is_numbered or _is_marked(added)):
                yield kept


def _is_marked(added: tuple[str, ...]) -> bool:
    return bool(re.fullmatch(rf"\(\d+\)|{WORDS}", added[0]))
