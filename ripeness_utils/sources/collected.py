"""A user's own photos, in `<folder>/<fruit>/<grade>/`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ..photos import list_files
from .base import NEAR_COPY, Likeness, Listing, Places, Share, Source, Specimen
from .download import Unavailable

USUAL_FOLDER = Path("data/self_collected")  # it may well be empty, or missing


class Collected(Source):
    kind: Literal["collected"]
    folder: Path = USUAL_FOLDER  # from the project's folder
    download: None = None
    test_share: Share = 0.15
    likeness: Likeness | None = NEAR_COPY

    def read(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        root = places.project / self.folder.expanduser()
        if self.folder != USUAL_FOLDER and not root.is_dir():
            raise Unavailable(f"there is no folder called {root.name}")
        by_folder_name = {grade.casefold(): grade for grade in grades}
        specimens, strays = [], set()
        for path in list_files(root):
            relative = path.relative_to(root)
            fruit, label, one_fruit, *_ = [*relative.parent.parts, "", "", ""]
            grade = by_folder_name.get(label.casefold(), "")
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
