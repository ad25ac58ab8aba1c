"""The mechanics that the notebooks share.

Each layer imports only from those before it:

    sources → study → data → models → training → analysis → figures → grading → workbook → cli
"""

from typing import Any


def __getattr__(name: str) -> Any:
    """`from ripeness_utils import Grader`, without making every import wait for torch."""
    if name != "Grader":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .grading.grader import Grader

    return Grader
