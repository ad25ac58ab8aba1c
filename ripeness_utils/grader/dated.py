"""The days for a table of dated photos, in which a fruit's earlier photos count too."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..common.errors import WorkbookError
from ..data.sources.dated import is_table, read_dated
from ..data.sources.layouts.base import Hints
from ..days.history import Timeline
from ..days.predictor import DaysPredictor
from .verdict import Row, reached_grades

DATED_COLUMNS = ["fruit_id", "date"]


def dated_photos(
    paths: Sequence[str | Path], **hints: str | None
) -> tuple[pd.DataFrame | None, list[str]]:
    """What `read_dated` gives, if the one path is a table."""
    if len(paths) == 1 and is_table(Path(paths[0])):
        return read_dated(Path(paths[0]).expanduser(), Hints.parse(hints, "these options"))
    if any(hints.values()):
        raise WorkbookError("--id-column, --dates and --encoding go with one table of photos.")
    return None, []


def with_storages(dated: pd.DataFrame, storage: str, predictor: DaysPredictor) -> pd.DataFrame:
    """`storage` is for the fruit to which the table gives none."""
    return dated.assign(storage=[predictor.checked(own or storage) for own in dated["storage"]])


def dated_results(
    results: Iterable[list[Row]], dated: pd.DataFrame, predictor: DaysPredictor, grades: list[str]
) -> list[list[Row]]:
    """Adds the ids, the dates and the days to the results of the `dated` photos."""
    finished, by_storage = [], defaultdict(list)
    for rows, photo in zip(results, dated.itertuples(), strict=True):
        finished.append(
            [row | {name: getattr(photo, name) for name in DATED_COLUMNS} for row in rows]
        )
        for k, row in enumerate(finished[-1]):
            if row["status"] == "graded":
                # Of several fruit in a photo, nothing says which one has the id.
                series = (photo.series, row["fruit"]) if len(rows) == 1 else (photo.path, k)
                by_storage[photo.storage].append((row, str(series), photo.day))

    for storage, own in by_storage.items():
        graded, names, days = zip(*own, strict=True)
        fruits, cues, probabilities = (
            np.array([row[key] for row in graded]) for key in ("fruit", "cues", "probabilities")
        )
        timeline = Timeline(np.array(names), np.array(days))
        reached = reached_grades(probabilities, grades)
        told = predictor.days(fruits, str(storage), cues, reached, timeline)
        for row, columns in zip(graded, told, strict=True):
            row |= columns
    return finished
