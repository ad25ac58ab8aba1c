"""From the names that tables and annotations give, to the photos."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote

from ...photos import SUFFIXES, is_photo
from .base import Folder

Parts = tuple[str, ...]
ABSOLUTE = re.compile(r"[\\/~]|\w+:[\\/]")
UPLOADED = re.compile(r"^[0-9a-f]{8}-")  # how Label Studio marks a file


class Names:
    """Paths come from any folder or machine and in any letter case, or as only a name's stem."""

    def __init__(self, folder: Folder) -> None:
        self._whole: dict[Parts, list[Path]] = defaultdict(list)
        self._endings: dict[Parts, list[Path]] = defaultdict(list)
        self._folders: set[str] = set()
        for file in folder.files:
            *folders, name = _parts(file.relative_to(folder.root).as_posix())
            self._folders.update(folders)
            for key in {name, *([_stem(name), _loose(name)] if is_photo(file) else [])}:
                self._whole[*folders, key].append(file)
                for start in range(len(folders) + 1):
                    self._endings[*folders[start:], key].append(file)

    def find(self, text: str, near: Parts = ()) -> list[Path]:
        """Every file that fits best. Those in the folders `near` come first."""
        *folders, name = _parts(text) or [""]
        *linked, plain = _parts(unquote(re.sub(r"\?(?!d=).*", "", text)).replace("?d=", "")) or [""]
        # Only a path from another machine has folders that say nothing.
        is_foreign = not linked or (bool(ABSOLUTE.match(text)) and linked[-1] not in self._folders)
        is_uploaded = UPLOADED.match(plain) and ("upload" in linked or not plain[:8].isdigit())
        attempts = [
            (*_parts("/".join(near)), *folders, name),
            (*folders, name),
            (*linked, _loose(plain)),
            *([(_loose(plain),)] if is_foreign else []),
            (_loose(UPLOADED.sub("", plain)),) if is_uploaded else (),
        ]
        return next(filter(None, map(self._fitting, attempts)), [])

    def _fitting(self, parts: Parts) -> list[Path]:
        """The same path; or a longer one that ends with it; or the longest that it ends with."""
        shorter = (self._whole.get(parts[start:]) for start in range(1, len(parts)))
        return self._whole.get(parts) or self._endings.get(parts) or next(filter(None, shorter), [])


def _parts(path: str) -> Parts:
    names = re.split(r"[\\/]", unicodedata.normalize("NFC", path).casefold())
    return tuple(name for name in names if name not in ("", "."))


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if name.endswith(SUFFIXES) else name


def _loose(name: str) -> str:
    """Without what a spreadsheet or an upload may change: the ending, leading zeros and spaces.
    The slash keeps it apart from all real names."""
    return "/" + re.sub(r"^0+(?=\d+$)|[()]", "", _stem(name)).replace(" ", "_")
