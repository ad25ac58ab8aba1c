"""A table of photos with no labels: which fruit each one shows, and on what day."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ...common.errors import WorkbookError
from ...common.words import few
from ..photos import list_files
from .dates import day_numbers, fault_in
from .labels import plain
from .layouts.base import Folder, Hints, Layout
from .layouts.names import Names
from .layouts.sheets import OTHER_SPREADSHEETS, SUFFIXES
from .layouts.tables import layout_of, tables_in
from .times import storage_key


def is_table(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES + OTHER_SPREADSHEETS and not path.is_dir()


def read_dated(file: Path, hints: Hints) -> tuple[pd.DataFrame, list[str]]:
    """A row per photo, and notices of how the table was read. All that is amiss is refused at once.

    `fruit_id` and `date` are as the user wrote them. `series` and `day` are what they mean.
    """
    layout = _layout(file, hints)
    photos = pd.DataFrame(
        [
            (e.path, e.fruit_id, e.day.removesuffix(" 00:00:00"), storage_key(e.storage))
            for e in layout.entries
        ],
        columns=["path", "fruit_id", "date", "storage"],
    )
    photos["series"] = [f"{plain(e.kind)}/{plain(e.fruit_id)}" for e in layout.entries]
    # A storage that is written once holds for the fruit, however its id is spelt on other rows.
    written = photos["storage"].groupby(photos["series"]).transform("max")
    photos["storage"] = photos["storage"].mask(photos["storage"] == "", written)
    dates = sorted(set(photos["date"]) - {""})
    days = day_numbers(dates, hints.dates) if dates else {}
    problems = [*layout.problems, *_gaps(photos), *_moved(photos), fault_in(days)]
    if any(problems):
        lines = [f"Cannot use {file.name}:", *problems, *(f"({n})" for n in layout.notices)]
        raise WorkbookError("\n  ".join(filter(None, lines)))
    return photos.assign(day=photos["date"].map(days)), layout.notices


def _layout(file: Path, hints: Hints) -> Layout:
    if not file.is_file():
        raise WorkbookError(f"There is no table called {file}.")
    if file.suffix.lower() in OTHER_SPREADSHEETS:
        raise WorkbookError(f"Save {file.name} as .xlsx or .csv: {file.suffix} is not read.")
    folder = Folder(file.parent, list_files(file.parent), file, (), hints, is_labelled=False)
    names = Names(folder)
    tables = tables_in(file, folder, names)
    if len(tables) > 1:
        raise WorkbookError(f"{file.name} names photos in several sheets. Keep them in one.")
    layout = layout_of(tables, folder, names)
    if not layout.entries:
        lack = f"No row of {file.name} names a photo in or below its folder."
        raise WorkbookError("\n  ".join([lack, *layout.problems]))
    return layout


def _gaps(photos: pd.DataFrame) -> Iterator[str]:
    cures = {
        "fruit_id": "Head one “fruit_id”, or name it with --id-column",
        "date": "Head one “date” or “day”",
    }
    for column, cure in cures.items():
        lacking, what = photos["path"][photos[column] == ""], column.replace("_", " ")
        if len(lacking) == len(photos):
            yield f"no column gives the {what}. {cure}"
        elif len(lacking):
            yield f"these photos have no {what}: {few(path.name for path in lacking)}"


def _moved(photos: pd.DataFrame) -> Iterator[str]:
    """A pace in one storage says nothing that the model could use in another."""
    kept = [own for _, own in photos[photos["fruit_id"] != ""].groupby("series")]
    moved = [
        f"{own['fruit_id'].iloc[0]} ({few(own['storage'].unique(), 4)})"
        for own in kept
        if own["storage"].nunique() > 1
    ]
    if moved:
        yield (
            f"these fruit have several storages: {few(moved)}. "
            "Give a fruit a new id from the day on which it was moved"
        )
