"""The one rule for what is stale: a result is kept under a digest of all that went into it.

An array has that digest in its file name. Anything else has a `Record` beside it. Where code is
among the inputs, `code.read_code` gives its digest.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from .files import write_array, write_text


def digest(*values: object) -> str:
    """A short name for JSON values, the same on every machine."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path | str) -> str:
    """Read again only once the file has changed: a batch asks after each photo many times."""
    status = Path(path).stat()
    return _digest_of(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _digest_of(path: Path | str, *stamp: int) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def cached_array(file: Path, compute: Callable[[], Iterable[np.ndarray]], rows: int) -> np.ndarray:
    """Mapped from `file`, which is written first if it is missing or cut short."""
    with suppress(OSError, ValueError, EOFError):
        return np.load(file, mmap_mode="r")
    write_array(file, compute(), rows)
    return np.load(file, mmap_mode="r")


@dataclass(frozen=True)
class Record:
    """A JSON file that says which inputs some other files were made from."""

    file: Path
    inputs: object = None

    def write(self, outputs: Iterable[Path], **facts: object) -> None:
        files = {
            output.relative_to(self.file.parent, walk_up=True).as_posix(): file_digest(output)
            for output in outputs
        }
        content = facts | {"inputs": digest(self.inputs), "files": files}
        write_text(self.file, json.dumps(content, indent=2))

    def read(self) -> dict[str, Any]:
        return json.loads(self.file.read_bytes())

    def is_valid(self) -> bool:
        """It checks the outputs too, since a synced drive can lose the end of a file."""
        try:
            saved = self.read()
            return saved["inputs"] == digest(self.inputs) and all(
                file_digest(self.file.parent / name) == was for name, was in saved["files"].items()
            )
        except (OSError, ValueError, KeyError):
            return False
