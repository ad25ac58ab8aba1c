"""Listing and splitting the photos that get no grade: other things, and outlined fruit."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from ..common.cache import file_digest
from ..common.words import few
from ..study import Study
from .pixels import cached_pixels
from .sources.base import Places, Source
from .sources.download import Unavailable
from .splits import draw_splits

COLUMNS = ["path", "source", "name", "fruit", "group", "grade", "box", "split", "checksum"]


def list_others(
    study: Study, places: Places, *, download: bool, quick: bool
) -> tuple[pd.DataFrame, list[str]]:
    sources, notices = _read(study.others, places, download)
    listings = []
    for name, rows in sources.items():
        rows = rows.assign(checksum=rows["path"].map(_checksum))
        _, faults = cached_pixels(rows, 8, places.cache / "others" / name / "pixels")
        broken = np.array(faults, dtype=str) != ""
        if broken.any():
            names = few(rows.loc[broken, "name"], 5)
            notices.append(f"{name}: left out files that cannot be read: {names}.")
        rows = _dealt(rows[~broken], study.others[name]).assign(
            ground=study.others[name].ground or ""
        )
        listings.append(_thinned(rows, study.quick.photos) if quick else rows)
    return _joined(listings, [*COLUMNS, "ground"]), notices


def list_outlined(
    study: Study, places: Places, *, download: bool
) -> tuple[pd.DataFrame, list[str]]:
    """A row per fruit. Those with a `reason` are only ever the neighbours of another."""
    wanted = study.removal.outlines if study.removal else {}
    sources, notices = _read(wanted, places, download)
    listings = [
        _dealt(rows[rows["outline"] != ""].assign(group=f"{name}/" + rows["group"]), wanted[name])
        for name, rows in sources.items()
    ]
    return _joined(listings, [*COLUMNS, "outline", "reason"]), notices


def _read(
    sources: Mapping[str, Source], places: Places, download: bool
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    tables, notices = {}, []
    for name, source in sources.items():
        try:
            if download:
                source.fetch(places.downloads / name)
            specimens = source.read(name, [], places).specimens
            tables[name] = pd.DataFrame(map(vars, specimens)).assign(source=name)
        except Unavailable as error:
            if source.download or not source.test_only:  # else it is used only if it is there
                notices.append(f"{name} is absent: {error}.")
    return tables, notices


def _dealt(rows: pd.DataFrame, source: Source) -> pd.DataFrame:
    strata = rows.assign(grade=rows["fruit"])  # each split gets its share of all that is shown
    return rows.assign(
        path=rows["path"].map(str),
        checksum=rows["path"].map(_checksum),
        split=source.test_set if source.test_only else draw_splits(strata, source),
    )


def _thinned(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    return rows.sort_values("checksum").groupby(["split", "fruit"]).head(count).sort_index()


def _checksum(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError:  # decoding it will name the fault
        return ""


def _joined(listings: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return (
        pd.concat(listings, ignore_index=True)[columns]
        if listings
        else pd.DataFrame(columns=columns)
    )
