"""A user's own photos on the user's own scale: what `--photos` reads."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Literal

import pandas as pd

from ...common.errors import Share
from .base import FEWEST_GROUPS, NEAR_COPY, Likeness, Listing, Places, Source, Specimen
from .collected import Collected
from .entries import days_of, listing_of
from .layouts import read_layout
from .layouts.base import Hints, Layout
from .layouts.files import COLLECTION, folder_of


class Own(Source, Hints):
    """Unlike a public set, it is never gone on without: all that is amiss is refused at once."""

    kind: Literal["own"]
    photos: Path  # a folder, a label table or a zip file, from the project's folder
    download: None = None
    test_share: Share = 0.15
    likeness: Likeness | None = NEAR_COPY
    regroups: ClassVar[bool] = True

    def layout(self, project: Path, grades: Sequence[str], results: Path) -> Layout:
        return read_layout(project / self.photos.expanduser(), results, grades, self)

    def collection(self, project: Path) -> Path:
        """Where the bench saves photos: with the others, whatever layout those have."""
        return folder_of(project / self.photos.expanduser()) / COLLECTION

    def read(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        layout = self.layout(places.project, grades, places.cache.parent)
        listing = listing_of(layout, grades, days_of(layout, self.dates), _too_few)
        specimens = [
            replace(each, split=self.test_set) if each.split == "test" else each
            for each in listing.specimens
        ]
        specimens.sort(key=lambda specimen: specimen.name)  # a table's order must not matter
        collected = self._collected(name, grades, places)
        return Listing(specimens + collected.specimens, listing.notices + collected.notices)

    def _collected(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        folder = self.collection(places.project)
        if not folder.is_dir():
            return Listing([])
        listing = Collected(kind="collected", folder=folder).read(name, grades, places)
        specimens = [
            # Not `identified`, since any of them may show a fruit of the other photos again.
            replace(
                s, name=f"{COLLECTION}/{s.name}", group=f"{COLLECTION}/{s.group}", identified=False
            )
            for s in listing.specimens
        ]
        return Listing(specimens, listing.notices)

    def lacks(self, used: pd.DataFrame, grades: Sequence[str]) -> tuple[list[str], list[str]]:
        if self.test_only:
            return [], []
        counts = Counter(zip(used["grade"], used["split"], strict=True))
        faults, notices = [], []
        for grade in grades:
            absent = [name for name in ("train", "val", self.test_set) if not counts[grade, name]]
            if "train" in absent or (absent and (used["grade"] == grade).sum() < FEWEST_GROUPS):
                faults.append(f"too few usable photos of “{grade}”")
            elif absent:
                notices.append(f"No {' or '.join(absent)} photo is {grade}.")
        return faults, notices


def _too_few(specimens: list[Specimen], grades: Sequence[str]) -> list[str]:
    problems = []
    needed = 1 if len({specimen.split for specimen in specimens} - {""}) == 2 else FEWEST_GROUPS
    for grade in grades:
        own = [specimen for specimen in specimens if specimen.grade == grade]
        units = {s.group if s.identified else s.name for s in own if not s.split}
        what = "fruit" if any(specimen.identified for specimen in own) else "photos"
        if not own:
            problems.append(f"the grade “{grade}” has no photos")
        elif len(units) < needed:
            problems.append(
                f"the grade “{grade}” has too few {what} to split: {len(units)}, not {needed}"
            )
    return problems
