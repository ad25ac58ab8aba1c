"""Downloading pretrained weights, and saving our own."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from .errors import WorkbookError
from .files import atomic_path


class MissingWeights(WorkbookError):
    def __init__(self, name: str, origin: str, cause: Exception) -> None:
        self.reason = f"pretrained weights {name} could not be loaded from {origin}"
        super().__init__(
            f"The {self.reason} ({type(cause).__name__}). Check the network, or run the "
            "sketchbook study, which needs none."
        )


@contextmanager
def downloading(name: str, origin: str, folder: str) -> Iterator[None]:
    """Random weights never stand in for pretrained ones."""
    try:
        yield
    except Exception as error:  # each download has error types of its own
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise OSError(error.errno, error.strerror, folder) from None
        raise MissingWeights(name, origin, error) from error


def save_weights(
    weights: dict[str, Tensor], file: Path, notes: dict[str, str] | None = None
) -> None:
    with atomic_path(file) as draft:
        try:
            save_file({key: value.contiguous() for key, value in weights.items()}, draft, notes)
        except SafetensorError as error:  # how it reports a full disk
            raise OSError(errno.EIO, str(error).partition(" at path")[0]) from None
        draft.chmod(draft.parent.stat().st_mode & 0o666)  # safetensors shuts out all other users
