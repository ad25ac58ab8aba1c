"""Writing files so that a killed or a second process never sees half of one."""

import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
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
        with suppress(OSError):  # Windows deletes no open file; there, release() does it
            lock_file.unlink()  # while we hold it, or we might delete the next holder's
        lock.release()


@contextmanager
def naming(target: Path) -> Iterator[None]:
    """A write that fails, as on a full disk, does not say which file it was for."""
    try:
        yield
    except OSError as error:
        if error.filename and ".partial" not in str(error.filename):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(target)) from None


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    scratch = target.with_name(f".{target.name}.partial")
    with naming(target), locked(target.with_name(f".{target.name}.lock"), f"writing {target}"):
        remove_folder(scratch)  # left by a killed process
        scratch.mkdir()
        try:
            yield scratch / target.name
        finally:
            with suppress(OSError):
                remove_folder(scratch)


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder, which becomes `target` only once whole."""
    with _draft_of(target) as draft:
        yield draft
        if not draft.exists() and target.is_dir():  # another process made it meanwhile
            return
        draft.replace(target)


@contextmanager
def replacing_folder(target: Path) -> Iterator[Path]:
    """Yield a copy of the folder to change, which then takes its place in one piece.

    That takes two renames. A process that is killed between them leaves `whole_folder(target)`.
    """
    target = target.resolve()
    with _draft_of(target) as draft:
        if (current := whole_folder(target)).is_dir():
            shutil.copytree(current, draft, symlinks=True)
        draft.mkdir(exist_ok=True)
        yield draft
        if target.exists():
            remove_folder(_previous(target))
            target.rename(_previous(target))
        draft.rename(target)
        remove_folder(_previous(target))


def whole_folder(target: Path) -> Path:
    """The folder, or its last version if replacing it was cut short."""
    return target if target.exists() else _previous(target.resolve())


def _previous(target: Path) -> Path:
    return target.with_name(f".{target.name}.previous")


def remove_folder(folder: Path) -> None:
    """Also on Windows, which refuses to delete read-only files such as git's packs."""

    def unprotect(remove: Callable[[str], object], path: str, error: BaseException) -> None:
        if not isinstance(error, PermissionError):
            raise error
        Path(path).chmod(stat.S_IRWXU)
        remove(path)

    if folder.exists():
        shutil.rmtree(folder, onexc=unprotect)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_array(file: Path, chunks: Iterable[np.ndarray], rows: int) -> None:
    """An .npy file of so many `rows` in all, which need never be in memory together."""
    with atomic_path(file) as draft, draft.open("wb") as stream:
        for part in map(np.ascontiguousarray, chunks):
            if not stream.tell():
                header = np.lib.format.header_data_from_array_1_0(part)
                header["shape"] = (rows, *part.shape[1:])
                np.lib.format.write_array_header_1_0(stream, header)
            stream.write(part.data)
