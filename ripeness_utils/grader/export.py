"""From a study's finished runs to its one saved grader."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..common.files import replacing_folder, write_text
from ..common.spreadsheets import write_csv
from ..data.pixels import photo_of
from ..days.experiment import DaysExperiment, days_experiments
from ..days.history_experiment import HistoryExperiment
from ..days.predictor import DaysPredictor, SurvivalSpec
from ..evaluation.ensemble import Ensemble
from ..locate.finder import open_frame
from ..locate.locator_run import FREE_AXES, LocatorRun
from ..runs.compiled import SLOWER, ExportFailed, compile_module, is_worth_compiling
from ..runs.job import Job
from .card import model_card
from .format3 import Format3
from .grader import Grader
from .graph import GradingGraph, has_colour
from .novelty import Novelty, some_of
from .spec import FOLDER, Shape, Spec
from .verdict import Verdict
from .weights import save_networks

NOTEBOOKS_ONLY = (
    "Its head or backbone is your own code, which a saved grader never runs. So until that can be "
    "exported, this grader works only in the study's notebooks."
)
GREY = 0.02  # of the training photos; with more, a grey photo is nothing unusual


def save_grader(ensemble: Ensemble, study_folder: Path, notices: list[str]) -> None:
    """With its model card and test scores, which travel with it."""
    experiments, is_built_in = days_experiments(ensemble), ensemble.members[0].is_built_in
    spec, networks = _spec(ensemble, experiments), _networks(ensemble)
    graph, program = GradingGraph(spec, networks), None
    try:
        if is_worth_compiling(graph.members[0]) or not is_built_in:
            program = _exported(graph, Format3.of(spec, graph, networks), ensemble)
    except ExportFailed as error:
        notices = [*notices, f"{error} {SLOWER if is_built_in else NOTEBOOKS_ONLY}"]
    histories = list(map(HistoryExperiment, experiments))
    sections = (
        f"## {heading}\n\n" + "".join(f"- {line}\n" for line in lines)
        for heading, lines in model_card(ensemble, notices, histories).items()
    )
    days = _days_predictor(spec, [each for each in histories if not each.single.doubt])
    with replacing_folder(study_folder / FOLDER) as folder:
        save_networks(spec.model_copy(update={"notices": notices}), networks, days, program, folder)
        write_text(folder / "model_card.md", "\n".join(["# Model card\n", *sections]))
        write_csv(folder / "scores.csv", ensemble.metrics())


def build_grader(ensemble: Ensemble) -> Grader:
    """In memory, to be tried. It tells no days."""
    spec, networks = _spec(ensemble, []), _networks(ensemble)
    return Grader(spec, Format3.of(spec, GradingGraph(spec, networks), networks))


def _spec(ensemble: Ensemble, experiments: Sequence[DaysExperiment]) -> Spec:
    study, data = ensemble.results.study, ensemble.results.data
    finders = {name: Shape.of(job.recipe) for name, job in _finders(ensemble).items()}
    colours = has_colour(torch.tensor(data.pixels(some_of(data.split("train"))))).numpy()
    return Spec(
        grades=study.grades,
        fruits=data.fruits,
        head=ensemble.results.chosen,
        members=len(ensemble.members),
        network=Shape.of(study.recipe),
        locator=finders.get("locator"),
        verifier=finders.get("verifier"),
        remover=finders.get("remover"),
        bunched=study.locator.bunched if study.locator else [],
        crop=study.recipe.crop,
        needs_colour=bool(np.mean(colours) > 1 - GREY),
        colour=ensemble.colour_rule,
        calibration=ensemble.calibration,
        dials=[
            SurvivalSpec(**{name: getattr(e, name) for name in SurvivalSpec.model_fields})
            for e in experiments
            if not e.doubt
        ],
        peel_colour=bool(study.days and study.days.colour),
        notices=[],
    )


def _days_predictor(spec: Spec, histories: Sequence[HistoryExperiment]) -> DaysPredictor:
    better = {k: each.final_model() for k, each in enumerate(histories) if each.is_better}
    return DaysPredictor(spec.dials, [each.single.final_model() for each in histories], better)


def _finders(ensemble: Ensemble) -> dict[str, Job]:
    """By the names that their networks are saved under."""
    first = ensemble.members[0].first
    if isinstance(first, LocatorRun):
        return {"locator": first.detector, "verifier": first}
    return {"remover": first} if first else {}


def _networks(ensemble: Ensemble) -> dict[str, Any]:
    jobs = {f"members.{k}": run for k, run in enumerate(ensemble.members)} | _finders(ensemble)
    networks = {name: job.network() for name, job in jobs.items()}
    return (
        networks
        if "locator" in networks
        else networks | {"novelty": Novelty.fit(ensemble.members[0])}
    )


def _exported(graph: GradingGraph, model: Format3, ensemble: Ensemble) -> bytes:
    photos = ensemble.results.data.split("val")[:3].itertuples()
    frames = model.resized([open_frame(photo_of(row)) for row in photos])
    samples = [
        {"frame": frame, "fruit": np.array(k % 2 - 1, np.int64)} for k, frame in enumerate(frames)
    ]
    return compile_module(graph, samples, FREE_AXES if graph.spec.locator else {}, Verdict._fields)
