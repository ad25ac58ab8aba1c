"""A study opened with a user's options: what every notebook and the batch start from."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field

from ..analysis.grid import Grid
from ..analysis.results import Results
from ..data.dataset import Dataset
from ..data.manifest import TooFewPhotos, gather
from ..errors import Settings, WorkbookError, refuse_unknown
from ..files import write_csv
from ..models.choices import check_networks, pick_device
from ..models.heads import HEADS
from ..photos import is_photo, list_files
from ..recipe import TRAINED_REMOVERS
from ..sources.base import Places
from ..study import DEFAULT, OFFLINE, Study, load_study
from ..training.clutter import Clutter
from ..training.locating import LocatorRun
from ..training.removing import RemoverRun
from ..training.runs import Run
from .project import locate, project_folder, study_file

LEFT_OUT = "not_run.json"
NO_MASKS = (
    "No training photo has an outline or a plain ground for the locator to learn from. "
    "So whole frames are graded, and no photo is refused."
)


class Options(Settings):
    """The command line's options, which are the notebooks' parameters too."""

    study: str | None = None
    quick: bool = False
    fold: str | None = None  # the source to leave out, in a study with folds
    heads: Any = None  # checked with the study, like seeds and overrides
    seeds: Any = None
    cells: Any = None
    overrides: dict[str, Any] = Field(default_factory=dict)
    data_dir: Path | None = None
    out: Path | None = None
    device: str | None = None
    prepare: bool = True  # check the backbone and download sources; a batch does it once for all


@dataclass(frozen=True)
class Workbook:
    options: Options  # with nothing left to a default or to the working folder
    study: Study
    data: Dataset
    folder: Path
    device: str
    fallback: tuple[str, ...] = ()  # why this is not quite the study that was asked for

    @cached_property
    def locator(self) -> LocatorRun | None:
        """One for all of the grid, so that every head and seed is given the same crops."""
        if self.study.locator is None:
            return None
        return LocatorRun(self.data, self.study.locator, 0, self.folder, self.study.recipe)

    @cached_property
    def runs(self) -> list[Run]:
        study = self.study
        if study.folds:
            raise WorkbookError(
                "This study leaves out one source at a time. Give 02_training a `fold` "
                f"({', '.join(study.folds)}), and see the results in 07_new_sources."
            )
        return [
            Run(self.data, part.recipe, seed, self.folder, self.locator, head, cell, remover)
            for cell, part in study.parts().items()
            for remover in [self.removers.get(part.recipe.background)]
            for seed in study.seeds
            for head in part.heads
        ]

    @cached_property
    def removers(self) -> dict[str, RemoverRun]:
        """The background removers that need training. One of each serves all of the grid."""
        if (removal := self.study.removal) is None:
            return {}
        counts = removal.train_photos, removal.val_photos
        return {
            name: RemoverRun(self.data, getattr(removal, name), 0, self.folder, name, counts)
            for name in TRAINED_REMOVERS
        }

    @cached_property
    def clutter(self) -> Clutter:
        return Clutter(self.data, self.folder / "cache")

    def samples(self) -> list[Path]:
        """The photos to show the removers on, if the data folder holds them."""
        removal, data_dir = self.study.removal, self.options.data_dir
        if not (removal and removal.samples and data_dir):
            return []
        return list(filter(is_photo, list_files(data_dir / removal.samples)))

    @property
    def notices(self) -> list[str]:
        """What a reader must know before believing any number."""
        return [*self.fallback, *self.caveats, *self.data.notices, *self.lacking_weights()]

    def lacking_weights(self) -> list[str]:
        """The cells that the last batch could not train, and why."""
        file = self.folder / LEFT_OUT
        if not (self.study.cells and file.is_file()):
            return []
        saved = json.loads(file.read_bytes())
        cells = {r.cell: saved[r.cell] for r in self.runs if r.cell in saved and not r.trained}
        reasons = pd.Series(cells, dtype=str)
        return [
            f"Not run, since the {reason}: {', '.join(names)}."
            for reason, names in reasons.groupby(reasons).groups.items()
        ]

    @property
    def caveats(self) -> list[str]:
        """Those of the notices that also go with the saved grader."""
        lines = []
        if self.study.drawn:
            lines.append("This study uses drawings, not photos. It says nothing about real fruit.")
        if self.options.quick:
            lines.append(
                "This is a quick run: it shows that the steps work, not how good the heads are."
            )
        if self.options.overrides:
            changes = ", ".join(f"{key}={value}" for key, value in self.options.overrides.items())
            lines.append(f"The study's recipe was changed: {changes}.")
        return lines

    def folds(self) -> dict[str, "Workbook"]:
        """The study without each of its `folds` in turn, as far as those sources are at hand."""
        options = self.options.model_dump() | {"prepare": False}
        present = set(self.data.photos["source"])
        if not present & set(self.study.folds):
            raise WorkbookError(
                f"None of the folds' sources has photos: {', '.join(self.study.folds)}."
            )
        return {
            name: open_workbook(**options | {"fold": name})
            for name in self.study.folds
            if name in present
        }

    def results(self) -> Results:
        """The finished runs; in a study with cells, those of the cell that validation chooses."""
        grid = self.grid()
        return grid.cells[grid.chosen]

    def grid(self) -> Grid:
        """The finished runs on today's photos and recipes, and no others."""
        cells = {
            cell: Results(part, self.data, runs)
            for cell, part in self.study.parts().items()
            if (runs := [run for run in self.runs if run.cell == cell and run.finished])
        }
        if cells:
            return Grid(cells)
        raise WorkbookError(
            f"No finished run in {self.folder} matches these photos, seeds and recipe. Run "
            "02_training first, with the same parameters, for each head and seed; "
            "or do it all with `ripeness run`."
        )

    def write_metrics(self, results: Results) -> None:
        scored = self.grid() if self.study.cells else results
        write_csv(self.folder / "metrics.csv", scored.metrics())


def open_workbook(**given: object) -> Workbook:
    """Takes the fields of `Options`. Only when no study is named may it fall back to drawings."""
    options = Options.parse(given, "these options")
    try:
        return _open(options, options.study or DEFAULT)
    except TooFewPhotos as error:
        if options.study:
            raise
        why = f"The “{DEFAULT}” study has {error.lack}, so “{OFFLINE}” runs instead."
        return _open(options, OFFLINE, (why, *error.notices))


def _open(options: Options, name: str, fallback: tuple[str, ...] = ()) -> Workbook:
    file, project = study_file(name), project_folder()
    study = load_study(file).adjusted(
        quick=options.quick,
        heads=options.heads,
        seeds=options.seeds,
        cells=options.cells,
        overrides=options.overrides,
    )
    if options.fold:
        study = study.without(options.fold)
    for part in study.parts().values():
        refuse_unknown("head", part.heads, HEADS)
    device = pick_device(options.device)
    if options.prepare:
        check_networks(study)

    data_dir = locate(options.data_dir or os.environ.get("RIPENESS_DATA") or project / "data/raw")
    out = locate(options.out or project / "reports")
    for place in (data_dir, out):
        if place.is_file():
            raise WorkbookError(f"{place} is a file, where a folder is needed.")
    folder = out / (file.stem + "-quick" * options.quick)
    places = Places(project, data_dir, folder / "cache")
    data = gather(study, places, download=options.prepare, quick=options.quick)
    if study.locator and data.maskable("train").empty:
        study, fallback = study.model_copy(update={"locator": None}), (*fallback, NO_MASKS)
    if data.maskable("train").empty:
        study = study.unpasted()
    if not data.events:
        study = study.model_copy(update={"days": None})
    if options.fold:
        folder = folder / "folds" / options.fold
    settled = {
        "study": str(file) if name.endswith(".toml") else name,
        "data_dir": data_dir,
        "out": out,
        "device": device,
    }
    return Workbook(options.model_copy(update=settled), study, data, folder, device, fallback)
