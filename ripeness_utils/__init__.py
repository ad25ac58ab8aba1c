"""The code that the notebooks share.

The core is six files, and the place to start reading:

    heads.py     cross-entropy, CORAL and CORN
    network.py   a backbone under a head
    augment.py   drawing and changing batches
    train.py     the training loop
    metrics.py   MAE, kappa and the bootstrap
    plots.py     the charts

Each folder's `__init__.py` says what it holds. docs/code.md has the whole map.
"""

from typing import Any


def __getattr__(name: str) -> Any:
    """`from ripeness_utils import Grader`, without making every import wait for torch."""
    if name != "Grader":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .grader.grader import Grader

    return Grader
