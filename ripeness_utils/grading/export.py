"""From a study's finished runs to its one saved grader."""

from collections.abc import Sequence
from pathlib import Path

from ..analysis.card import model_card
from ..analysis.days import Timing, timings
from ..analysis.verdicts import Verdicts
from ..files import replacing_folder, write_text
from ..models.compiled import ExportFailed
from ..spreadsheets import write_csv
from ..training.job import Job
from .almanac import Almanac, Dial
from .grader import Grader
from .jury import FILE as HEADS_FILE
from .jury import Jury
from .spec import FOLDER, Shape, Spec
from .weights import save_networks


def build_grader(verdicts: Verdicts, notices: list[str], timed: Sequence[Timing] = ()) -> Grader:
    study, members = verdicts.results.study, verdicts.members
    locator, remover = members[0].locator, members[0].remover
    shown = [timing for timing in timed if not timing.doubt]
    dials = [Dial(fruit=t.fruit, event=t.event, grade=t.grade, storages=t.storages) for t in shown]
    spec = Spec(
        grades=study.grades,
        fruits=verdicts.results.data.fruits,
        head=verdicts.results.chosen,
        members=len(members),
        network=Shape.of(study.recipe),
        locator=Shape.of(locator.recipe) if locator else None,
        remover=Shape.of(remover.recipe) if remover else None,
        crop=study.recipe.crop,
        calibration=verdicts.calibration,
        dials=dials,
        peel_colour=bool(study.days and study.days.colour),
        notices=notices,
    )
    jobs = zip(spec.shapes(), _jobs(verdicts), strict=True)
    networks = {name: job.network() for name, job in jobs}
    return Grader(spec, networks, Almanac(dials, [timing.clock() for timing in shown]))


def save_grader(verdicts: Verdicts, study_folder: Path, notices: list[str]) -> None:
    """With its model card and test scores, which travel with it, and the bench's other heads."""
    try:
        programs = _programs(verdicts)
    except ExportFailed as error:
        programs, notices = [], [*notices, str(error)]
    timed = timings(verdicts)
    grader = build_grader(verdicts, notices, timed)
    named = dict(zip(grader.networks, programs, strict=False))
    sections = (
        f"## {heading}\n\n" + "".join(f"- {line}\n" for line in lines)
        for heading, lines in model_card(verdicts, notices, timed).items()
    )
    with replacing_folder(study_folder / FOLDER) as folder:
        save_networks(grader.spec, grader.networks, grader.almanac, named, folder)
        write_text(folder / "model_card.md", "\n".join(["# Model card\n", *sections]))
        write_csv(folder / "scores.csv", verdicts.metrics())
        (study_folder / HEADS_FILE).unlink(missing_ok=True)  # they go with the old grader
    Jury.save(verdicts.results, study_folder)


def _jobs(verdicts: Verdicts) -> list[Job]:
    """In the order of `Spec.shapes`."""
    first = verdicts.members[0]
    return [*verdicts.members, *filter(None, [first.locator, first.remover])]


def _programs(verdicts: Verdicts) -> list[bytes]:
    """All or none. What Mask R-CNN does depends on what it sees, which a trial cannot cover."""
    if verdicts.results.study.recipe.background == "mask_rcnn":
        return []
    programs = [job.program() for job in _jobs(verdicts)]
    return list(filter(None, programs)) if all(programs) else []
