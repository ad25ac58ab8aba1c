"""The grid that a study's report, metrics and grader come from. A narrower one goes beside them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..common.cache import digest
from ..common.files import write_text
from ..runs.run import Run
from ..study import as_list

FILE, NARROWED = "grid.json", "narrowed"
STUDYS_OWN: dict[str, Any] = {"heads": None, "seeds": None, "cells": None, "overrides": {}}


def read(folder: Path) -> dict[str, Any] | None:
    """The options that gave the saved results. None if nothing is saved."""
    if not any((folder / name).exists() for name in ("metrics.csv", "grader", "report.html")):
        return None
    try:
        saved = json.loads((folder / FILE).read_bytes())
        return {name: saved[name] for name in STUDYS_OWN}
    except (OSError, ValueError, KeyError, TypeError):
        return STUDYS_OWN


def write(folder: Path, grid: dict[str, Any]) -> None:
    write_text(folder / FILE, json.dumps(grid, indent=2))


def is_narrower(runs: Sequence[Run], saved: Sequence[Run]) -> bool:
    """Fewer runs would shrink the metrics, and fewer seeds the grader. Only valid runs count."""
    ours = [run.seed for run in runs if run.finished]
    theirs = [run.seed for run in saved if run.trained]  # even if new test photos await them
    return len(ours) < len(theirs) or len(set(ours)) < len(set(theirs))


def narrowed_folder(folder: Path, grid: dict[str, Any]) -> Path:
    """Such as `narrowed/heads-ce_seeds-42-7`."""
    words = [
        "-".join(map(str, [name, *as_list(grid[name])]))
        for name in ("heads", "seeds", "cells")
        if grid[name] is not None
    ]
    if grid["overrides"]:
        words.append(f"set-{digest(grid['overrides'])[:6]}")
    name = "_".join(words) or "default"
    return folder / NARROWED / (name if len(name) < 80 else digest(name))
