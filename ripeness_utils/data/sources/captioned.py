"""Photos with free-text captions in parquet files, graded by keyword rules."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import pandas as pd

from ...common.cache import digest, file_digest
from ...common.errors import Settings
from ...common.files import atomic_path
from ..photos import UnreadablePhoto, thumbnail
from .base import NEAR_COPY, Likeness, Listing, Places, Source, Specimen
from .download import Unavailable

NO_STAGE = "the caption names no stage"
UNPACKED_SIZE = 640


class Rule(Settings):
    grade: str
    words: re.Pattern[str]


class Captioned(Source):
    kind: Literal["captioned"]
    fruit: str
    rules: list[Rule]  # the first that matches decides
    expected_photos: int
    expected_dropped: int
    likeness: Likeness | None = NEAR_COPY

    def grades_used(self) -> list[str]:
        return [rule.grade for rule in self.rules]

    def labels_of(self, grade: str, rows: pd.DataFrame) -> list[str]:
        rules = enumerate(self.rules, start=1)
        return [f"rule {k}: {rule.words.pattern}" for k, rule in rules if rule.grade == grade]

    def grade_of(self, caption: str) -> str:
        return next((rule.grade for rule in self.rules if rule.words.search(caption.lower())), "")

    def read(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        specimens = []
        for part, split in (("train", ""), ("test", self.test_set)):
            files = sorted((places.downloads / name).rglob(f"{part}*.parquet"))
            if not files:
                raise Unavailable(f"the data folder holds no {part} parquet file of it")
            folder = places.cache / f"{name}-{part}-{digest([file_digest(f) for f in files])}"
            for number, caption in enumerate(_unpack(files, folder)):
                grade = self.grade_of(caption)
                specimens.append(
                    Specimen(
                        path=folder / f"{number}.jpg",
                        name=f"{part}/{number}",
                        fruit=self.fruit,
                        group=f"{part} {number}",  # the source does not say which fruit recur
                        label=caption,
                        grade=grade,
                        split=split,
                        reason="" if grade else NO_STAGE,
                    )
                )
        dropped = sum(not specimen.grade for specimen in specimens)
        if (len(specimens), dropped) == (self.expected_photos, self.expected_dropped):
            return Listing(specimens)
        notice = (
            f"{dropped} of {len(specimens)} captions name no stage, "
            f"where {self.expected_dropped} of {self.expected_photos} were expected"
        )
        return Listing(specimens, [notice])


def _unpack(files: list[Path], folder: Path) -> list[str]:
    """Return the captions, and put each photo in `folder` as a file that people can open."""
    captions = _column(files, "text").fillna("").tolist()
    if not all((folder / f"{number}.jpg").exists() for number in range(len(captions))):
        for number, image in enumerate(_column(files, "image")):
            with atomic_path(folder / f"{number}.jpg") as draft:
                try:  # saved anew, so that no GPS position comes along
                    thumbnail(io.BytesIO(image["bytes"]), UNPACKED_SIZE).save(draft, quality=95)
                except UnreadablePhoto:
                    draft.touch()  # the manifest then lists it as unreadable
    return captions


def _column(files: list[Path], name: str) -> pd.Series:
    try:
        return pd.concat([pd.read_parquet(file, columns=[name])[name] for file in files])
    except (OSError, ValueError):
        raise Unavailable(
            f"no '{name}' column can be read from {files[0].name}; "
            "remove the source's folder to download it again"
        ) from None
