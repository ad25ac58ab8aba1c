"""What every reader is given, and what it gives back."""

import codecs
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import field_validator

from ....common.errors import Settings
from ..labels import grade_of, rank_of

# "" leaves a photo to be dealt: any split that the user lacks is drawn from the training photos.
SPLITS = {"train(ing)?": "", "val(id|idation)?|dev": "val", "test(ing)?": "test"}
NO_ID = ("na", "n/a", "nan", "none", "null", "unknown", "-", "?")


class Hints(Settings):
    """What the user says, where a table can be read in two ways."""

    label_column: str | None = None
    id_column: str | None = None  # or "none"
    dates: Literal["dmy", "mdy", "ymd", "numbers"] | None = None
    encoding: str | None = None

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError("it is no encoding, as cp1252, cp1251 and shift_jis are") from None


@dataclass(frozen=True)
class Folder:
    root: Path
    files: list[Path]  # in it and below it
    chosen: Path | None  # the table or annotations that the user named, if any
    grades: Sequence[str]  # none, if the labels' own numbers are to give the scale
    hints: Hints
    is_labelled: bool = True  # else no column of its table is taken for the grades

    def is_grade(self, label: str) -> bool:
        return _is_grade(label, tuple(self.grades))

    def has_grades(self, entries: Iterable["Entry"]) -> bool:
        return any(self.is_grade(entry.label) for entry in entries)

    def split_of(self, file: Path) -> str:
        return split_named(*file.relative_to(self.root).parent.parts) or ""


@dataclass(frozen=True)
class Entry:
    """A photo, or one box in it."""

    path: Path
    label: str  # empty for a photo that has none
    kind: str = ""
    fruit_id: str = ""
    split: str = ""
    box: tuple[float, ...] = ()  # x, y, width and height
    frame: tuple[float, float] | None = None  # in the box's units; else the photo's pixels
    day: str = ""
    storage: str = ""
    further: Mapping[str, str] = field(default_factory=dict, compare=False)  # a table's columns


@dataclass(frozen=True)
class Layout:
    root: Path
    entries: list[Entry]
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    grades: tuple[str, ...] = ()  # where the layout is a known one
    tables: tuple[Path, ...] = ()  # that the labels come from
    is_certain: bool = False  # that these are the user's labels, even if none is a grade


@lru_cache(4096)
def _is_grade(label: str, grades: tuple[str, ...]) -> bool:
    return bool(grade_of(label, grades) if grades else rank_of(label))


def is_kind(name: str) -> bool:
    """A fruit level or column may say `banana`, or which one: `b7`."""
    return len(name) > 2 and not re.search(r"\d|[\W_].$", name)


def split_named(*names: str) -> str | None:
    """That of the first name that is one, such as `Test` or `training_set`."""
    for name in names:
        for words, split in SPLITS.items():
            if re.fullmatch(
                rf"(obj_)?({words})[ _-]?(set|data|images|photos|20\d\d)?", name.lower()
            ):
                return split
    return None
