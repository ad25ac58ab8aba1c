"""Writing files so that a killed or a second process never sees half of one."""

import hashlib
import json
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout


@contextmanager
def locked(lock_file: Path, waiting_for: str) -> Iterator[None]:
    """The system frees the lock when its holder dies, so none is ever left stale."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file)
    try:
        lock.acquire(timeout=3)
    except Timeout:
        print(f"Waiting for another process that is {waiting_for} ...", file=sys.stderr, flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder, which becomes `target` only once whole."""
    yard = target.with_name(f".{target.name}.partial")
    with locked(target.with_name(f".{target.name}.lock"), f"writing {target}"):
        shutil.rmtree(yard, ignore_errors=True)  # left by a killed process
        yard.mkdir()
        try:
            yield yard / target.name
            # A folder that another process finished meanwhile is as good as ours.
            if not target.is_dir():
                (yard / target.name).replace(target)
        finally:
            shutil.rmtree(yard, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_text(path, csv_text(table))


def csv_text(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    inert = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    return inert.to_csv(index=False, lineterminator="\n")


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


def write_array(file: Path, parts: Iterable[np.ndarray], rows: int) -> None:
    """An .npy file of so many `rows` in all, which need never be in memory together."""
    with staged(file) as draft, draft.open("wb") as stream:
        for part in map(np.ascontiguousarray, parts):
            if not stream.tell():
                header = np.lib.format.header_data_from_array_1_0(part)
                header["shape"] = (rows, *part.shape[1:])
                np.lib.format.write_array_header_1_0(stream, header)
            part.tofile(stream)


def digest(*values: object) -> str:
    """A short name for JSON values, the same on every machine."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
