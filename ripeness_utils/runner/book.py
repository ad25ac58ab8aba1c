"""A study opened with a user's options: what every notebook and the batch start from."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field

from ..common.errors import Settings, WorkbookError
from ..common.spreadsheets import write_csv
from ..common.words import listed
from ..data.cross_validation import deal_folds
from ..data.dataset import Dataset
from ..data.manifest import TooFewPhotos, gather
from ..data.photos import is_photo, list_files
from ..data.sources.base import Places
from ..data.sources.others import NOTHING, PRODUCE
from ..evaluation.ablation import Ablation
from ..evaluation.results import Results
from ..locate.clutter import Clutter
from ..locate.detector_run import DetectorRun
from ..locate.inputs import CutOutInputs, LocatedInputs
from ..locate.locator_run import LocatorRun
from ..locate.remover_run import RemoverRun
from ..paper.surface import SurfaceRun, head_only
from ..parts import Parts, load_parts
from ..recipe import TRAINED_REMOVERS, Recipe
from ..runs.inputs import Inputs
from ..runs.run import PHOTOS, Run
from ..study import DEFAULT, OFFLINE, Study, load_study
from . import saved_grid
from .checks import check_networks, pick_device
from .own_study import owner_of
from .project import ABLATION, PAPER, locate, project_folder, results_name, study_file

LEFT_OUT = "not_run.json"
NO_MASKS = (
    "No training photo has an outline or a plain background for the locator to learn from. "
    "So whole frames are graded."
)
NO_HINT = (
    "`akin` has no effect in [locator], which now trains a detector. For a good one, copy "
    "[locator], [verifier] and [others.grocery] from the study that `ripeness init` writes."
)
NO_MANGOES = (
    f"{PAPER} is left out, since it checks findings about mangoes. Any study with [cells] gets "
    f"{ABLATION}, which compares them."
)


class Options(Settings):
    """The command line's options, which are the notebooks' parameters too."""

    study: str | None = None
    quick: bool = False
    heads: Any = None  # checked with the study, like seeds and overrides
    seeds: Any = None
    cells: Any = None
    overrides: dict[str, Any] = Field(default_factory=dict)
    data_dir: Path | None = None
    out: Path | None = None
    device: str | None = None
    prepare: bool = True  # check the backbone and download sources; a batch does it once for all

    @property
    def grid(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(saved_grid.STUDYS_OWN))


@dataclass(frozen=True)
class Workbook:
    options: Options  # with nothing left to a default or to the working folder
    study: Study
    data: Dataset
    folder: Path
    device: str
    parts: Parts
    fallback: tuple[str, ...] = ()  # why this is not quite the study that was asked for
    known: frozenset[str] | None = None  # the checksums of its photos, if newer ones are set aside

    @property
    def locator(self) -> LocatorRun | None:
        """One is trained for the whole grid, so that every head and seed gets the same crops."""
        return self._locator_for(next(iter(self.study.variants().values())).recipe)

    def _locator_for(self, grading: Recipe) -> LocatorRun | None:
        if (recipe := self.study.locator) is None:
            return None
        data, own = self.data.without(self.study.hidden_from_locator), self.study.verifier
        detector = DetectorRun(data, recipe, 0, self.folder)
        return LocatorRun(data, own.recipe(recipe), 0, self.folder, detector, grading)

    def _inputs(self, recipe: Recipe) -> Inputs:
        if locator := self._locator_for(recipe):
            return LocatedInputs(self.data, recipe, locator, self.study.colour)
        if recipe.background != "none" or recipe.clutter:
            remover = self.removers.get(recipe.background)
            return CutOutInputs(self.data, recipe, remover, self.folder / "cache")
        return Inputs(self.data, recipe, None)

    @cached_property
    def runs(self) -> list[Run]:
        study, runs, look_up = self.study, [], self.parts.architecture
        for name, variant in study.variants().items():
            kind, recipe = Run, variant.recipe
            if recipe.surface:
                kind, recipe = SurfaceRun, head_only(recipe)
            usual = self._inputs(recipe)
            for seed in study.seeds:
                fold = study.folds.get(seed)
                inputs = replace(usual, data=self.data.without(fold)) if fold else usual
                runs += [
                    kind(self.data, recipe, seed, self.folder, head, name, inputs, look_up)
                    for head in variant.heads
                ]
        return runs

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

    def cross_validation(self, folds: int) -> list["Workbook"]:
        """A workbook per fold, with one seed of the chosen variant. Each trains all its own."""
        study = self.results().study
        study = study.model_copy(update={"seeds": study.seeds[:1], "folds": {}})
        return [
            replace(self, study=study, data=data, folder=self.folder / "cross-validation" / str(k))
            for k, data in enumerate(deal_folds(self.data, study, folds), start=1)
        ]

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
        """The variants that the last batch could not train, and why."""
        file = self.folder / LEFT_OUT
        if not (self.study.cells and file.is_file()):
            return []
        saved = json.loads(file.read_bytes())
        untrained = [run.variant for run in self.runs if run.variant in saved and not run.trained]
        reasons = pd.Series({name: saved[name] for name in untrained}, dtype=str)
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

    def results(self) -> Results:
        """The finished runs; in a study with variants, those of the one that validation chooses."""
        ablation = self.ablation()
        return ablation.variants[ablation.chosen]

    def ablation(self) -> Ablation:
        """The finished runs on today's photos, recipes and code, and no others."""
        for run in self.runs:
            run.reread_code()
        variants = {
            name: Results(variant, self.data, runs)
            for name, variant in self.study.variants().items()
            if (runs := [run for run in self.runs if run.variant == name and run.finished])
        }
        if variants:
            return Ablation(variants)
        raise WorkbookError(
            f"No finished run in {self.folder} matches these photos, seeds, recipe and code. Run "
            "02_training first, with the same parameters, for each head and seed; "
            "or do it all with `ripeness run`."
        )

    @property
    def results_folder(self) -> Path:
        """Of its report, metrics and grader: `folder`, unless a fuller grid's are still valid."""
        if (saved := saved_grid.read(self.folder)) is None:
            return self.folder
        fuller = self
        if saved != self.options.grid:
            options = self.options.model_copy(update=saved)
            with suppress(WorkbookError):  # the study may no longer have that grid
                fuller = replace(self, options=options, study=_fitted(_study(options), self.data))
        if saved_grid.is_narrower(self.runs, fuller.runs):
            return saved_grid.narrowed_folder(self.folder, self.options.grid)
        return self.folder

    def start_saving(self) -> Path:
        """Returns `results_folder`, having recorded which grid its results come from."""
        saved_grid.write(folder := self.results_folder, self.options.grid)
        return folder

    def narrowing(self) -> list[str]:
        """A notice, if its results do not go to the usual place."""
        if (folder := self.results_folder) == self.folder:
            return []
        return [
            "The study's report, metrics and grader come from more runs than these, and stay as "
            f"they are. Those of these runs go to {folder.relative_to(self.folder.parent)}."
        ]

    def write_metrics(self, results: Results) -> None:
        scored = self.ablation() if self.study.cells else results
        write_csv(self.start_saving() / "metrics.csv", scored.metrics())


def open_workbook(known: frozenset[str] | None = None, /, **given: object) -> Workbook:
    """Takes the fields of `Options`. Only when no study is named may it fall back to drawings."""
    options = Options.parse(given, "these options")
    try:
        return _open(options.model_copy(update={"study": options.study or DEFAULT}), known)
    except TooFewPhotos as error:
        if options.study:
            raise
        why = f"The “{DEFAULT}” study has {error.lack}, so “{OFFLINE}” runs instead."
        return _open(options.model_copy(update={"study": OFFLINE}), known, (why, *error.notices))


def open_last_finished(**given: Any) -> Workbook:
    """As `open_workbook`, but without the photos that were added since its runs finished."""
    book = open_workbook(**given)
    if any(run.finished for run in book.runs):
        return book
    records = list(book.folder.glob(f"runs/*/{PHOTOS}"))
    records.sort(key=lambda file: file.stat().st_mtime_ns, reverse=True)
    for known in dict.fromkeys(frozenset(file.read_text().split()) for file in records):
        if known < book.data.checksums:
            with suppress(TooFewPhotos):
                earlier = open_workbook(known, **given)
                if any(run.finished for run in earlier.runs):
                    return earlier
    return book


def _open(
    options: Options, known: frozenset[str] | None, fallback: tuple[str, ...] = ()
) -> Workbook:
    name, project = str(options.study), project_folder()
    file, study = study_file(name), _study(options)
    parts = load_parts(file.parent, project)
    for variant in study.variants().values():
        for head in variant.heads:
            parts.architecture(variant.recipe, head)  # refuses an unknown name
    changes = _changes(options)
    device = pick_device(options.device)
    if options.prepare:
        check_networks(study, parts)

    data_dir = locate(options.data_dir or os.environ.get("RIPENESS_DATA") or project / "data/raw")
    out = locate(options.out or project / "reports")
    for place in (data_dir, out):
        if place.is_file():
            raise WorkbookError(f"{place} is a file, where a folder is needed.")
    folder = out / results_name(file.stem, quick=options.quick)
    owner = owner_of(file, study, folder)
    owner.check(folder)
    places = Places(project, data_dir, folder / "cache")
    data = gather(study, places, download=options.prepare, quick=options.quick, known=known)
    declared, study = study, _fitted(study, data)
    if declared.locator and not study.locator:
        fallback = (*fallback, NO_MASKS)
    if study.locator:
        fallback = (*fallback, *_locator_notices(study.locator, data))
    fallback = (*fallback, *_fold_notices(declared, study))
    if declared.extras != study.extras:
        fallback = (*fallback, NO_MANGOES)
    if options.prepare:  # the photos may have taken a key's effect away
        study.refuse_unused(changes)
    if "clutter" in changes and data.maskable("train").empty:
        raise WorkbookError(
            "Setting clutter has no effect: no training photo has a plain background."
        )
    owner.claim(folder)
    settled = {
        "study": str(file) if name.endswith(".toml") else name,
        "overrides": changes,
        "data_dir": data_dir,
        "out": out,
        "device": device,
    }
    options = options.model_copy(update=settled)
    return Workbook(options, study, data, folder, device, parts, fallback, known)


def _fold_notices(declared: Study, study: Study) -> list[str]:
    titles = {
        seed: listed(map(study.source_title, fold)) for seed, fold in declared.folds.items() if fold
    }
    notices = [
        f"Seed {seed} leaves out no source: {titles[seed]} cannot be spared, or has no photos."
        for seed, fold in declared.folds.items()
        if fold and seed in study.seeds and seed not in study.folds
    ]
    if any(declared.folds.values()) and not declared.folds.keys() & set(study.seeds):
        seeds = ", ".join(map(str, declared.folds))
        notices.append(f"No new source is tried, since only the seeds {seeds} leave any out.")
    if len(study.seeds) == 1:
        notices += [f"This one seed never sees {titles[seed]}." for seed in study.folds]
    return notices


def _locator_notices(recipe: Recipe, data: Dataset) -> list[str]:
    named = {*data.others["fruit"], *set(recipe.bunched) - set(Recipe().bunched)}
    unknown = sorted(named - {*data.fruits, NOTHING, PRODUCE})
    notices = [
        f"No training photo is of “{name}”, which `shows` or `bunched` names." for name in unknown
    ]
    return [*notices, NO_HINT] if recipe.akin else notices


def _study(options: Options) -> Study:
    return load_study(study_file(str(options.study))).adjusted(quick=options.quick, **options.grid)


def _changes(options: Options) -> dict[str, Any]:
    """The overrides, less those that repeat the study's own value."""
    # A batch gives one variant's notebook the overrides that are meant for any of them.
    if not options.prepare:
        cells = list(load_study(study_file(str(options.study))).cells)
        options = options.model_copy(update={"cells": cells or None})
    changed, plain = _study(options), _study(options.model_copy(update={"overrides": {}}))
    changed.refuse_unused(options.overrides)
    pairs = list(zip(changed.variants().values(), plain.variants().values(), strict=True))
    return {
        key: value
        for key, value in options.overrides.items()
        if any(getattr(new.recipe, key) != getattr(old.recipe, key) for new, old in pairs)
    }


def _fitted(study: Study, data: Dataset) -> Study:
    """The study without what its photos cannot teach."""
    if data.maskable("train").empty:
        study = study.unpasted().model_copy(update={"locator": None})
    rest = data.without(study.hidden_from_locator)
    if rest.fruits != data.fruits or rest.maskable("train").empty:  # the locator needs them
        shown = {"teaches_locator": True}
        sources = {name: each.model_copy(update=shown) for name, each in study.sources.items()}
        study = study.model_copy(update={"sources": sources})
    if not study.locator:
        study = study.model_copy(update={"colour": None})
    folds = {seed: fold for seed, fold in study.folds.items() if _can_spare(data, fold)}
    study = study.model_copy(update={"folds": {s: f for s, f in folds.items() if s in study.seeds}})
    if not is_about_mangoes(study, data):
        study = study.model_copy(update={"extras": [e for e in study.extras if e != PAPER]})
    return study if data.events else study.model_copy(update={"days": None})


def _can_spare(data: Dataset, fold: list[str]) -> bool:
    """Its sources are at hand, and the others still teach every fruit and grade."""
    rest = data.without(fold)
    keeps_grades = set(rest.split("train")["grade"]) == set(data.split("train")["grade"])
    is_whole = rest.fruits == data.fruits and keeps_grades and len(rest.split("val"))
    return bool(is_whole and data.photos["source"].isin(fold).any())


def is_about_mangoes(study: Study, data: Dataset) -> bool:
    """A user's own photos need not name their fruit, if their study is based on a mango study."""
    return "mango" in data.fruits or (
        (study.based_on or "").startswith("mango") and not study.drawn
    )
