"""Adding labelled photos to `<folder>/<fruit>/<grade>/`."""

import io
import re
import secrets
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from ..common.errors import WorkbookError
from ..common.files import locked, write_bytes
from ..data.photos import Photo, UnreadablePhoto, is_photo, list_files, open_photo, thumbnail
from ..data.scale import GRADES
from ..data.sources.collected import BENCH_NAME, USUAL_FOLDER, Collected
from ..data.sources.labels import grade_of
from ..data.sources.own import Own
from ..study import Study

AIM = 50  # photos per fruit and grade
SIDE = 2048  # pixels that are kept; a network sees far fewer


@dataclass
class Collection:
    folder: Path
    grades: list[str]
    added: list[Path] = field(default_factory=list)  # only these can be taken back

    @classmethod
    def of(cls, study: Study, project: Path) -> "Collection | None":
        """Where this study takes photos in. None if it takes none."""
        for source in study.sources.values():
            if isinstance(source, Collected):
                return cls(source.root(project), study.grades)
        for source in study.sources.values():
            if isinstance(source, Own):
                return cls(source.collection(project), study.grades)
        if study.drawn and study.grades == GRADES:  # it stands in for the default study
            return cls(project / USUAL_FOLDER, study.grades)
        return None

    def add(self, photo: Photo, fruit: str, grade: str, *, same_fruit: bool = False) -> Path:
        """Saves an upright sRGB copy with no metadata, under a name that no file has."""
        fruit = " ".join(fruit.lower().split())
        if not re.fullmatch(r"\w[\w -]{0,39}", fruit):
            raise WorkbookError("Name the fruit in a word or two, such as banana.")
        if grade not in self.grades:
            raise WorkbookError("Pick the grade first.")
        picture, content = thumbnail(photo, SIDE), io.BytesIO()
        picture.save(content, "JPEG", quality=95, subsampling=0)
        sketch = _sketch(content)
        for file in self._photos():
            other = _stored_sketch(file, file.stat().st_mtime_ns)
            if other is not None and np.abs(other - sketch).max() < 10:
                where = file.relative_to(self.folder).as_posix()
                raise WorkbookError(f"This photo is in the collection already, as {where}.")
        which = self._last_fruit(fruit) if same_fruit else secrets.token_hex(4)
        folder = self.folder / fruit / re.sub(r'[\\/:*?"<>|]|^\.', "-", grade)
        names = (folder / f"fruit-{which}-{number}.jpg" for number in count(1))
        with locked(self.folder / ".adding.lock", "adding a photo"):  # or both take one name
            file = next(name for name in names if not name.exists())
            write_bytes(file, content.getvalue())
        self.added.append(file)
        return file

    def undo(self) -> Path:
        file = self.added.pop()
        file.unlink(missing_ok=True)
        return file

    def counts(self) -> Counter[tuple[str, str]]:
        """By fruit and grade."""
        folders = (file.relative_to(self.folder).parent.parts for file in self._photos())
        pairs = ((f[0].lower(), grade_of(f[1], self.grades)) for f in folders if len(f) > 1)
        return Counter(pair for pair in pairs if pair[1])

    def _photos(self) -> list[Path]:
        return [f for f in list_files(self.folder) if is_photo(f) and f.is_file()]

    def _last_fruit(self, fruit: str) -> str:
        """That of the newest photo on disk, so that a series can go on the next day."""
        named = {
            file: match for file in self._photos() if (match := BENCH_NAME.fullmatch(file.stem))
        }
        if not named:
            raise WorkbookError("No photo has been added before this one. Untick “same fruit”.")
        last = next((file for file in self.added[::-1] if file in named), None)
        last = last or max(named, key=lambda file: file.stat().st_mtime_ns)
        if (kind := last.relative_to(self.folder).parts[0]) != fruit:
            raise WorkbookError(f"The last photo was of a {kind}, not a {fruit}.")
        return named[last][1]


def _sketch(photo: Photo) -> np.ndarray:
    """So coarse that shrinking or saving again leaves it alone, but a second shot does not."""
    return np.asarray(open_photo(photo, 640).resize((64, 64), Image.Resampling.BILINEAR), np.int16)


@lru_cache(4096)
def _stored_sketch(file: Path, changed: int) -> np.ndarray | None:
    try:
        return _sketch(file)
    except UnreadablePhoto:
        return None
