"""A study's photos: the manifest, and the pixels that go with it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ..files import digest, write_csv


@dataclass(frozen=True)
class Dataset:
    grades: list[str]
    manifest: pd.DataFrame  # every photo, used or not
    notices: list[str]  # what is missing or not as the study expects
    pixel_cache: np.ndarray  # row i belongs to the manifest's index i

    @cached_property
    def photos(self) -> pd.DataFrame:
        """The rows in use, with `y`, the grade's place on the scale."""
        used = self.manifest[self.manifest["split"] != "excluded"]
        return used.assign(y=used["grade"].map(self.grades.index))

    def fingerprint(self, rows: pd.DataFrame) -> str:
        """Changes with a photo's content, grade or split, but not when the folders move."""
        return digest(self.grades, rows[["checksum", "grade", "split"]].to_numpy().tolist())

    def split(self, *names: str) -> pd.DataFrame:
        return self.photos[self.photos["split"].isin(names)]

    def held_out(self) -> pd.DataFrame:
        """Validation and test photos: those that every run predicts."""
        return self.photos[self.photos["split"] != "train"]

    def familiar(self) -> pd.DataFrame:
        """All photos of the sources that are trained on."""
        return self.photos[self.photos["source"].isin(self.split("train")["source"].unique())]

    def pixels(self, rows: pd.DataFrame) -> np.ndarray:
        return self.pixel_cache[rows.index]

    def write_manifest(self, folder: Path) -> None:
        write_csv(folder / "manifest.csv", self.manifest)
