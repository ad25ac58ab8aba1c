"""A study's photos: the manifest, and the pixels that go with it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ..files import digest
from ..spreadsheets import write_csv
from .pixels import at_size
from .series import days_left


@dataclass(frozen=True)
class Dataset:
    grades: list[str]
    manifest: pd.DataFrame  # every photo, used or not
    notices: list[str]  # what is missing or not as the study expects
    pixel_cache: np.ndarray  # row i belongs to the manifest's index i
    others: pd.DataFrame  # photos that show none of the study's fruit
    outlined: pd.DataFrame  # fruit that people drew round, for the background removers
    events: dict[str, str]  # "ripe" or "overripe", to the grade that days are counted until

    @cached_property
    def photos(self) -> pd.DataFrame:
        """The rows in use, with the places on the scale of the grade (`y`) and its range's ends."""
        used = self.manifest[self.manifest["split"] != "excluded"]
        return used.assign(
            y=used["grade"].map(self.grades.index),
            low=used["lowest"].map(self.grades.index),
            high=used["highest"].map(self.grades.index),
        )

    @cached_property
    def fruits(self) -> list[str]:
        """The kinds of fruit that are trained on."""
        return sorted(set(self.split("train")["fruit"]))

    @cached_property
    def checksums(self) -> frozenset[str]:
        return frozenset([*self.manifest["checksum"], *self.others["checksum"]]) - {""}

    def fingerprint(self, rows: pd.DataFrame) -> str:
        """Changes with a photo's content, grade or split, but not when the folders move."""
        facts = rows[["checksum", "source", "fruit", "grade", "lowest", "highest", "split"]]
        return digest(self.grades, facts.to_numpy().tolist())

    def split(self, *names: str) -> pd.DataFrame:
        return self.photos[self.photos["split"].isin(names)]

    def maskable(self, *splits: str) -> pd.DataFrame:
        """The photos whose outline or ground gives the fruit's mask away."""
        return self.split(*splits).query("outline != '' or ground != ''")

    def held_out(self) -> pd.DataFrame:
        """Validation, calibration and test photos: those that every run predicts."""
        return self.photos[self.photos["split"] != "train"]

    def familiar(self) -> pd.DataFrame:
        """All photos of the sources that are trained on."""
        return self.photos[self.photos["source"].isin(self.split("train")["source"].unique())]

    def pixels(self, rows: pd.DataFrame, size: int | None = None) -> np.ndarray:
        return at_size(rows, size or self.pixel_cache.shape[1], self.pixel_cache)

    def countdowns(self, rows: pd.DataFrame) -> np.ndarray:
        """N × 2 × 2: for ripe and overripe, the least and the most time that a photo can have left.

        It is in units of the mean wait in that storage, so that all storages teach alike.
        """
        bounds = np.tile([-np.inf, np.inf], (len(rows), 2, 1))
        for k, grade in enumerate(self.events.values()):
            days = rows.join(days_left(self.manifest, self.grades, grade))
            waits = days["left"].where(days["left"] > 0).groupby([rows["fruit"], rows["storage"]])
            left = days["left"] / waits.transform("mean")
            late = days["left"].groupby(rows["series"]).transform("max") <= 0  # first seen after it
            bounds[:, k, 0] = left.mask(late).fillna(-np.inf)
            bounds[:, k, 1] = left.where(days["known"].eq(True)).fillna(np.inf)
        return bounds

    def write_manifest(self, folder: Path) -> None:
        write_csv(folder / "manifest.csv", self.manifest.drop(columns="outline"))
        if len(self.others):
            write_csv(folder / "others.csv", self.others)
