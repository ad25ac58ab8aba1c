"""Remembering the split of each self-collected photo, so that adding more never moves one."""

import json
import os
from contextlib import nullcontext
from pathlib import Path

import pandas as pd

from ..common.errors import WorkbookError
from ..common.files import locked, write_text
from .sources.base import Source
from .splits import draw_splits

FILE = ".splits.json"  # lies with the photos, since it must outlive any study's results
ROLES = ("train", "val", "calibration", "test")  # a study has its own name for the last
BRIDGE = "it looks like earlier photos in two different splits"


def keep_splits(rows: pd.DataFrame, named: pd.Series, source: Source, folder: Path) -> pd.DataFrame:
    """`rows` with their splits. `named` are their groups before lookalikes were merged."""
    file, rows = folder / FILE, rows.copy()
    writable = os.access(folder, os.W_OK)  # nobody adds photos to a folder that is not
    with locked(folder / ".splits.lock", "splitting these photos") if writable else nullcontext():
        saved = _read(file)
        # Photos that have since been declared one fruit follow the one that is most trained on.
        rank = rows["checksum"].map(saved).map(ROLES.index, na_action="ignore").astype(float)
        rank = rank.groupby(named).transform("min")
        old = rank.map(dict(enumerate([*ROLES[:3], source.test_set])))
        torn = rank.groupby(rows["group"]).transform("nunique") > 1
        rows.loc[torn & old.isna(), "reason"] = BRIDGE
        rows.loc[torn, "group"] = named[torn]
        used = rows[rows["reason"] == ""]
        rows.loc[used.index, "split"] = splits = draw_splits(used, source, old.dropna())
        roles = dict(zip(used["checksum"], splits.replace({source.test_set: "test"}), strict=True))
        if writable and saved | roles != saved:
            write_text(file, json.dumps(saved | roles, indent=0))
    return rows


def _read(file: Path) -> dict[str, str]:
    """From a photo's checksum to its role."""
    try:
        saved = json.loads(file.read_bytes()) if file.exists() else {}
        if set(saved.values()) <= set(ROLES):
            return saved
    except (ValueError, AttributeError, TypeError):
        pass
    raise WorkbookError(f"{file} is damaged. Restore it, or delete it to split the photos afresh.")
