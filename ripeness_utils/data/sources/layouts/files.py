"""The files that a user hands in: a folder's, or a zip file's, less what programs left there."""

import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from ....common.cache import file_digest
from ....common.errors import WorkbookError
from ....common.files import atomic_path, remove_folder
from ...photos import is_photo, list_files
from ..labels import grade_of
from .base import Folder, Hints

COLLECTION = "from_the_bench"
MOST_GIGABYTES, MOST_FILES = 4, 100_000  # in a zip file, once unpacked
THUMBNAIL = re.compile(
    r"^(thumb(nail)?s?|tn)[_-]|(\.\w+)?[_.-](thumb(nail)?|tn)$|-\d{2,3}x\d{2,3}$"
)
THUMBNAIL_FOLDER = re.compile(r"_?(thumb(nail)?s?|previews?)")


def is_zip(given: Path) -> bool:
    return given.suffix.lower() == ".zip" and not given.is_dir()


def folder_of(given: Path) -> Path:
    if given.is_dir():
        return given
    # COCO keeps its files in a folder beside the photos'.
    return given.parents[1] if given.parent.name.lower() == "annotations" else given.parent


def home_of(given: Path) -> Path:
    """What stands for the photos: their zip file, or else their folder."""
    return given if is_zip(given) else folder_of(given)


def name_of(given: Path) -> str:
    return given.stem if is_zip(given) else folder_of(given).name


def open_folder(given: Path, results: Path, grades: Sequence[str], hints: Hints) -> Folder:
    """Without the files that the workbook wrote: the bench's, and any output among the photos."""
    if not given.exists():
        raise WorkbookError(f"There is no folder or table called {given}.")
    if folder_of(given).is_relative_to(results):
        raise WorkbookError(f"The results would land among the photos in {results}. Change --out.")
    if is_zip(given):
        root = _unpacked(given, results / "cache/unpacked", hints.encoding)
        root = root.parent if grade_of(root.name, grades) else root  # it holds just one grade
        return Folder(root, _without_thumbnails(list_files(root)), None, grades, hints)
    root = folder_of(given)
    apart = (results.parent if root in results.parent.parents else results, root / COLLECTION)
    files = [file for file in list_files(root) if not any(map(file.is_relative_to, apart))]
    return Folder(root, _without_thumbnails(files), given if given != root else None, grades, hints)


def _unpacked(archive: Path, cache: Path, encoding: str | None) -> Path:
    """Its folder, or the one folder that it holds."""
    if not (folder := cache / file_digest(archive)).exists():
        remove_folder(cache)  # that of an earlier version
        try:
            with ZipFile(archive, metadata_encoding=encoding or "utf-8") as packed:
                sizes = [member.file_size for member in packed.infolist()]
                if sum(sizes) > MOST_GIGABYTES * 10**9 or len(sizes) > MOST_FILES:
                    raise WorkbookError(
                        f"{archive.name} holds more than {MOST_GIGABYTES} GB or {MOST_FILES:,} "
                        "files. Unpack it, and give its folder."
                    )
                with atomic_path(folder) as draft:
                    draft.mkdir()
                    for member in packed.infolist():
                        member.filename = member.filename.replace("\\", "/")  # as PowerShell wrote
                        packed.extract(member, draft)
        except UnicodeDecodeError:
            raise WorkbookError(
                f"The names in {archive.name} are not in {encoding or 'UTF-8'}. Unpack it, or name "
                "their encoding, as in --encoding cp850."
            ) from None
        except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # the last: a password
            raise WorkbookError(f"Cannot unpack {archive.name}: {error}.") from None
    tops = {folder / file.relative_to(folder).parts[0] for file in list_files(folder)}
    return tops.pop() if len(tops) == 1 and min(tops).is_dir() else folder


def _without_thumbnails(files: list[Path]) -> list[Path]:
    """A name that says "thumbnail" counts only where the photo itself is there too."""

    def original(file: Path) -> tuple[tuple[str, ...], str]:
        folders = (
            name for name in file.parent.parts if not THUMBNAIL_FOLDER.fullmatch(name.lower())
        )
        return tuple(folders), THUMBNAIL.sub("", file.stem.lower())

    places = {file: (file.parent.parts, file.stem.lower()) for file in files if is_photo(file)}
    taken = set(places.values())
    thumbnails = {
        file for file, own in places.items() if original(file) != own and original(file) in taken
    }
    return [file for file in files if file not in thumbnails]
