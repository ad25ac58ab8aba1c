"""From a study's finished runs to its one saved grader."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..common.files import replacing_folder, write_text
from ..common.spreadsheets import write_csv
from ..days.experiment import DaysExperiment, days_experiments
from ..days.predictor import DaysPredictor, SurvivalSpec
from ..evaluation.ensemble import Ensemble
from ..locate.mask_rcnn import MaskRcnn
from ..runs.compiled import SLOWER, ExportFailed, is_worth_compiling
from ..runs.job import Job
from .card import model_card
from .grader import Grader
from .spec import FOLDER, Shape, Spec
from .weights import save_networks

NOTEBOOKS_ONLY = (
    "Its head or backbone is your own code, which a saved grader never runs. So until that can be "
    "exported, this grader works only in the study's notebooks."
)


def build_grader(
    ensemble: Ensemble, notices: list[str], experiments: Sequence[DaysExperiment] = ()
) -> Grader:
    study, finder = ensemble.results.study, ensemble.members[0].first
    finder_shape = Shape.of(finder.recipe) if finder else None
    shown = [experiment for experiment in experiments if not experiment.doubt]
    specs = [
        SurvivalSpec(fruit=e.fruit, event=e.event, grade=e.grade, storages=e.storages)
        for e in shown
    ]
    spec = Spec(
        grades=study.grades,
        fruits=ensemble.results.data.fruits,
        head=ensemble.results.chosen,
        members=len(ensemble.members),
        network=Shape.of(study.recipe),
        locator=finder_shape if study.locator else None,
        remover=None if study.locator else finder_shape,
        crop=study.recipe.crop,
        calibration=ensemble.calibration,
        dials=specs,
        peel_colour=bool(study.days and study.days.colour),
        notices=notices,
    )
    jobs = zip(spec.shapes(), _jobs(ensemble), strict=True)
    networks = {name: job.network() for name, job in jobs}
    return Grader(spec, networks, DaysPredictor(specs, [e.final_model() for e in shown]))


def save_grader(ensemble: Ensemble, study_folder: Path, notices: list[str]) -> None:
    """With its model card and test scores, which travel with it."""
    experiments, is_built_in = days_experiments(ensemble), ensemble.members[0].is_built_in
    grader, programs = build_grader(ensemble, notices, experiments), {}
    try:
        for (name, network), job in zip(grader.networks.items(), _jobs(ensemble), strict=True):
            if _is_compiled(network, is_built_in):
                programs[name] = job.program()
    except ExportFailed as error:
        is_whole = is_built_in or f"members.{grader.spec.members - 1}" in programs
        notices = [*notices, f"{error} {SLOWER if is_whole else NOTEBOOKS_ONLY}"]
    spec = grader.spec.model_copy(update={"notices": notices})
    sections = (
        f"## {heading}\n\n" + "".join(f"- {line}\n" for line in lines)
        for heading, lines in model_card(ensemble, notices, experiments).items()
    )
    with replacing_folder(study_folder / FOLDER) as folder:
        save_networks(spec, grader.networks, grader.days_predictor, programs, folder)
        write_text(folder / "model_card.md", "\n".join(["# Model card\n", *sections]))
        write_csv(folder / "scores.csv", ensemble.metrics())


def _jobs(ensemble: Ensemble) -> list[Job]:
    """In the order of `Spec.shapes`."""
    return [*ensemble.members, *filter(None, [ensemble.members[0].first])]


def _is_compiled(network: Any, is_built_in: bool) -> bool:
    if isinstance(network, MaskRcnn):  # its steps depend on what it sees, which no export covers
        return False
    return is_worth_compiling(network) or not is_built_in
