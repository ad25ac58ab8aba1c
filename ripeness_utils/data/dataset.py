"""A study's photos: the manifest, and the pixels that go with it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ..common.cache import digest
from ..common.spreadsheets import write_csv
from ..common.words import fruit_or_groups
from .pixels import at_size

LEFT_OUT = "left out"  # in place of the split, in a source that a network is kept from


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

    def without(self, sources: Collection[str]) -> "Dataset":
        """The same photos, but nothing can learn from those sources or validate on them."""
        splits = self.manifest["split"]
        left_out = self.manifest["source"].isin(sources) & (splits != "excluded")
        return replace(self, manifest=self.manifest.assign(split=splits.mask(left_out, LEFT_OUT)))

    def maskable(self, *splits: str) -> pd.DataFrame:
        """The photos whose outline or background gives the fruit's mask away."""
        return self.split(*splits).query("outline != '' or ground != ''")

    def held_out(self) -> pd.DataFrame:
        """Validation, calibration and test photos: those that every run predicts."""
        return self.photos[self.photos["split"] != "train"]

    def familiar(self) -> pd.DataFrame:
        """All photos of the sources that are trained on."""
        return self.photos[self.photos["source"].isin(self.split("train")["source"].unique())]

    def pixels(self, rows: pd.DataFrame, size: int | None = None) -> np.ndarray:
        return at_size(rows, size or self.pixel_cache.shape[1], self.pixel_cache)

    def write_manifest(self, folder: Path) -> None:
        write_csv(folder / "manifest.csv", self.manifest.drop(columns="outline"))
        if len(self.others):
            write_csv(folder / "others.csv", self.others)


def scored_labels(photos: pd.DataFrame) -> pd.Series:
    """Such as "Ripe", or "Turning to Ripe". A source's labels with the same range are one."""
    is_exact = photos["lowest"] == photos["highest"]
    return photos["lowest"].where(is_exact, photos["lowest"] + " to " + photos["highest"])


def even_weights(rows: pd.DataFrame, levels: list[str]) -> np.ndarray:
    """Weights that add up to 1, shared equally at each level in turn, and then among the photos."""
    shares = rows[levels[0]].nunique() * rows.groupby(levels)[levels[0]].transform("size")
    for depth in range(1, len(levels)):
        shares *= rows.groupby(levels[:depth])[levels[depth]].transform("nunique").to_numpy()
    return 1 / shares.to_numpy()


def fruit_count(photos: pd.DataFrame) -> str:
    return fruit_or_groups(photos["group"].nunique(), photos["identified"].all())
