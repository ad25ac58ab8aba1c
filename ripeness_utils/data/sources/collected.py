"""A user's own photos, in `<folder>/<fruit>/<grade>/`."""

import re
from collections.abc import Sequence
from itertools import filterfalse
from pathlib import Path
from typing import Literal

from ...common.errors import Share
from ..photos import is_sidecar, list_files
from .base import NEAR_COPY, Likeness, Listing, Places, Source, Specimen
from .download import Unavailable
from .labels import grade_of

USUAL_FOLDER = Path("data/self_collected")  # it may well be empty, or missing
BENCH_NAME = re.compile(r"fruit-([0-9a-f]{8})-\d+")  # the bench names a photo after its fruit


class Collected(Source):
    kind: Literal["collected"]
    folder: Path = USUAL_FOLDER  # from the project's folder
    download: None = None
    test_share: Share = 0.15
    likeness: Likeness | None = NEAR_COPY

    def root(self, project: Path) -> Path:
        return project / self.folder.expanduser()

    def splits_folder(self, project: Path) -> Path | None:
        return self.root(project) if self.split_by == "fruit" else None

    def read(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        root = self.root(places.project)
        if self.folder != USUAL_FOLDER and not root.is_dir():
            raise Unavailable(f"there is no folder called {root.name}")
        specimens, strays = [], set()
        for path in filterfalse(is_sidecar, list_files(root)):
            relative = path.relative_to(root)
            fruit, label, one_fruit, *_ = [*relative.parent.parts, "", "", ""]
            if named := BENCH_NAME.fullmatch(path.stem):
                one_fruit = one_fruit or named[1]
            grade = grade_of(label, grades)
            if not grade:
                strays.add(relative.parent.as_posix() if fruit else relative.name)
            specimens.append(
                Specimen(
                    path=path,
                    name=relative.as_posix(),
                    fruit=fruit.lower(),
                    # Photos in a sub-folder show one fruit, which may recur under a later grade.
                    group=f"{fruit.lower()}/{one_fruit}" if one_fruit else relative.as_posix(),
                    label=f"{fruit}/{label}",
                    grade=grade,
                    reason="" if grade else "not in a <fruit>/<grade> folder",
                    identified=bool(one_fruit),
                )
            )
        notice = (
            f"left out {', '.join(sorted(strays))}: photos belong in <fruit>/<grade>, "
            f"and the grades are {', '.join(grades)}"
        )
        return Listing(specimens, [notice] if strays else [])
