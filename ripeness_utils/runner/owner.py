"""Whose results a folder holds. It is named after a file or a folder, and two can share a name."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ..common.cache import digest, file_digest
from ..common.errors import WorkbookError
from ..common.files import write_text
from ..data.sources.layouts.base import Layout
from ..study import BUILT_IN, Study

FILE = "owner.json"
RESULTS = ("manifest.csv", "runs", "grader", "report.html")
SAMPLE = 50  # photos that are recorded


@dataclass(frozen=True)
class Owner:
    about: str  # for a message
    path: Path | None  # of the study's file or the photos' folder
    content: str  # a digest, to know it by after it has moved
    wrote: Callable[[pd.DataFrame], bool]  # a manifest, in a folder that has no record
    tables: tuple[str, ...] = ()  # each label table in a folder is a study of its own
    photos: tuple[str, ...] = ()  # checksums, since another drive may be plugged in at that path

    @classmethod
    def of_study(cls, file: Path, study: Study) -> "Owner":
        def wrote(manifest: pd.DataFrame) -> bool:
            return manifest["source"].isin(list(study.sources)).any()

        if file in BUILT_IN.values():
            return cls(f"the built-in study {file.stem}", None, file.stem, wrote)
        return cls(f"the study {file}", file, file_digest(file), wrote)

    @classmethod
    def of_photos(cls, root: Path, layout: Layout) -> "Owner":
        checksums = {}
        for entry in layout.entries:
            with suppress(OSError):  # the manifest will name it
                checksums[entry] = file_digest(entry.path)
        labelled = sorted((checksum, entry.label) for entry, checksum in checksums.items())

        def wrote(manifest: pd.DataFrame) -> bool:
            ours = {*labelled, *((str(entry.path), entry.label) for entry in checksums)}
            found = [
                (row.checksum, row.label) in ours or (row.path, row.label) in ours
                for row in manifest.itertuples()
            ]
            return sum(found) > len(found) / 2

        tables, photos = tuple(t.stem for t in layout.tables), tuple(c for c, _ in labelled)
        about = f"the photos in {root}" + "".join(f", by {t.name}" for t in layout.tables)
        return cls(about, root, digest(labelled), wrote, tables, photos)

    def claim(self, folder: Path) -> None:
        """Refuse another's folder, and record that this one is ours."""
        self.check(folder)
        record = {
            "about": self.about,
            "path": self.path and _from(folder, self.path),
            "content": self.content,
            "tables": list(self.tables),
            "some_photos": list(self.photos[:SAMPLE]),
        }
        if record != _record(folder):
            write_text(folder / FILE, json.dumps(record, indent=2))

    def check(self, folder: Path) -> None:
        if not any((folder / name).exists() for name in RESULTS):
            return
        record = _record(folder)
        if not (self._is_in(record, folder) if record else self._wrote_manifest(folder)):
            raise WorkbookError(
                f"{folder} holds the results of {record.get('about', 'another study')}, which is "
                f"not the same as {self.about}. Change --out. Or, if it is one study that has "
                f"changed, delete {FILE} and manifest.csv there."
            )

    def _is_in(self, record: dict[str, Any], folder: Path) -> bool:
        """Whether it is the recorded owner, either moved or edited."""
        earlier = record["path"] and (folder / record["path"]).resolve()
        if earlier != self.path:
            return record["content"] == self.content and not (earlier and earlier.exists())
        if record["content"] == self.content:
            return True
        photos_remain = not self.photos or not set(self.photos).isdisjoint(record["some_photos"])
        return bool(self.path) and record["tables"] == list(self.tables) and photos_remain

    def _wrote_manifest(self, folder: Path) -> bool:
        try:
            return self.wrote(pd.read_csv(folder / "manifest.csv", dtype=str, na_filter=False))
        except FileNotFoundError:
            return True
        except (ValueError, KeyError, AttributeError):  # a table of the user's, by that name
            return False


def _record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / FILE).read_bytes())
        return {key: record[key] for key in ("about", "path", "content", "tables", "some_photos")}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _from(folder: Path, path: Path) -> str:
    """Relative, so that a project can move or be copied with its results."""
    if path.anchor != folder.anchor:  # on another of Windows' drives
        return str(path)
    return path.relative_to(folder.resolve(), walk_up=True).as_posix()
