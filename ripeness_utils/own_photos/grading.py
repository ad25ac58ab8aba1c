"""A user's labelled photos, each beside what a grader says of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from ..common.errors import WorkbookError
from ..common.threads import in_threads
from ..common.words import few
from ..data import lookalikes
from ..data.gallery import TILE
from ..data.photos import Crop, UnreadablePhoto, squeezed
from ..data.pixels import numbers
from ..data.sources.base import NEAR_COPY, Specimen
from ..data.sources.entries import Days, listing_of
from ..data.sources.layouts import read_layout
from ..data.sources.layouts.base import Hints
from ..data.sources.layouts.files import is_zip
from ..grader.grader import Grader
from ..grader.verdict import Row, Verdict, photo_row
from ..locate.boxes import MATCH, iou
from ..locate.finder import open_frame


@dataclass(frozen=True)
class GradedPhotos:
    origin: Path  # the folder, table or zip file
    grader: Grader
    table: pd.DataFrame  # the grader's, with each photo's `name`, `label` and physical `group`
    further: pd.DataFrame  # the other columns of the user's own table
    pictures: list[Image.Image | None]  # small
    features: list[np.ndarray | None]  # what the grader's last layer takes
    has_ids: bool  # or else groups of photos stand in for fruit
    notices: list[str]

    @property
    def grades(self) -> list[str]:
        return self.grader.spec.grades

    @property
    def scored(self) -> pd.DataFrame:
        """Those that got a grade. `y` is the label's place on the scale."""
        rows = self.table[self.table["status"] == "graded"]
        y, predicted = (rows[name].map(self.grades.index) for name in ("label", "grade"))
        pairs = zip(rows["label"], rows["plausible"], strict=True)
        return rows.assign(
            y=y,
            predicted=predicted,
            error=(predicted - y).abs(),
            right=predicted == y,
            covered=[f"|{label}|" in f"|{plausible}|" for label, plausible in pairs],
        )


class _Seen(NamedTuple):
    row: Row
    picture: Image.Image | None = None
    features: np.ndarray | None = None


def grade_labelled(
    grader: Grader,
    photos: Path,
    results: Path,
    words: Sequence[str] | None = None,
    fruit: str | None = None,
    hints: Hints | None = None,
) -> GradedPhotos:
    """`words` are the user's own for the grader's grades. The `results` hold no photos."""
    grades = grader.spec.grades
    words = words or grades
    if len(words) != len(grades):
        raise WorkbookError(f"--grades needs a word for each of {', '.join(grades)}, in order.")
    grader.verdicts([], fruit)  # a wrong name is refused before any work
    with TemporaryDirectory() as scratch:
        layout = read_layout(
            photos, Path(scratch) if is_zip(photos) else results, words, hints or Hints()
        )
        listing = listing_of(layout, words, Days({}), _other_words)
        pairs = zip(listing.specimens, layout.entries, strict=True)
        used = sorted(((s, e) for s, e in pairs if not s.reason), key=lambda pair: pair[0].name)
        specimens = [specimen for specimen, _ in used]
        by_photo = (list(own) for _, own in groupby(specimens, lambda each: each.path))
        seen = [s for some in in_threads(partial(_look, grader, fruit), by_photo) for s in some]

    table = grader.table([each.row] for each in seen).assign(
        path=[s.name if is_zip(photos) else str(s.path) for s in specimens],
        name=[s.name for s in specimens],
        label=[grades[words.index(s.grade)] for s in specimens],
        group=_groups(specimens, seen),
    )
    if not (table["status"] == "graded").any():
        raise WorkbookError(
            f"The grader gave none of these photos a grade: {few(table['reason'].unique(), 3)}. "
            f"If they do show its fruit, say so with --fruit {' or '.join(grader.spec.fruits)}."
        )
    return GradedPhotos(
        photos,
        grader,
        table,
        pd.DataFrame([entry.further for _, entry in used], table.index),
        [each.picture for each in seen],
        [each.features for each in seen],
        all(each.identified for each in specimens),
        [line.replace(", each kept in one split", "") for line in listing.notices],
    )


def _other_words(specimens: list[Specimen], words: Sequence[str]) -> list[str]:
    cure = f"If you call {', '.join(words)} otherwise, list your words with --grades."
    return [cure] if any(each.label and not each.grade for each in specimens) else []


def _look(grader: Grader, fruit: str | None, specimens: list[Specimen]) -> list[_Seen]:
    """At one photo. A box's label is that of the fruit which is found there, as in training."""
    try:
        frame = open_frame(specimens[0].path, grader.spec.detail)
        [whole], seen = grader.verdicts([frame], fruit), []
        for specimen in specimens:
            verdict, picture = whole, frame
            if specimen.box:
                box = numbers(specimen.box)
                picture = open_frame(Crop(specimen.path, box), grader.spec.detail)
                overlaps = iou(whole.boxes, np.array(box)) * whole.found
                verdict = whole._replace(found=np.arange(len(overlaps)) == overlaps.argmax())
                if not grader.spec.locator or overlaps.max() < MATCH:
                    [verdict] = grader.verdicts([picture], fruit)
            seen.append(_seen(grader, verdict, picture))
        return seen
    except UnreadablePhoto as error:
        return [_Seen({"status": "unreadable", "reason": str(error)})] * len(specimens)


def _seen(grader: Grader, verdict: Verdict, picture: Image.Image) -> _Seen:
    rows, small = grader.rows(verdict), picture.copy()
    small.thumbnail((2 * TILE, 2 * TILE))
    row, features = photo_row(rows, grader.spec.grades), verdict.in_reading_order().features
    if row["status"] != "graded" or features is None:
        return _Seen(row, small)
    middle = [(each["grade"], each["score"]) for each in rows].index((row["grade"], row["score"]))
    return _Seen(row, small, features[middle])


def _groups(specimens: list[Specimen], seen: list[_Seen]) -> list[str]:
    """Without ids, near copies are one fruit too."""
    groups = pd.Series([each.group for each in specimens])
    if all(each.identified for each in specimens):
        return groups.tolist()
    blank = Image.new("RGB", (1, 1))
    pixels = (squeezed(each.picture or blank, lookalikes.SIZE) for each in seen)
    alike = lookalikes.lookalike_groups(pixels, groups.to_numpy(str), NEAR_COPY)
    return groups.groupby(np.array(alike)).transform("first").tolist()
