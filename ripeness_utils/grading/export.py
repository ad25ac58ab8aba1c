"""From a study's finished runs to its one saved grader."""

from collections.abc import Sequence
from pathlib import Path

from ..analysis.card import model_card
from ..analysis.days import Timing, timings
from ..analysis.verdicts import Verdicts
from ..files import write_csv, write_text
from .almanac import Almanac, Dial
from .grader import Grader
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
    jobs = [*members, *filter(None, [locator, remover])]
    networks = {name: job.network() for name, job in zip(spec.shapes(), jobs, strict=True)}
    return Grader(spec, networks, Almanac(dials, [timing.clock() for timing in shown]))


def save_grader(verdicts: Verdicts, study_folder: Path, notices: list[str]) -> None:
    """With its model card and test scores, which travel with it, and the bench's other heads."""
    Jury.save(verdicts.results, study_folder)
    folder = study_folder / FOLDER
    timed = timings(verdicts)
    grader = build_grader(verdicts, notices, timed)
    save_networks(grader.spec, dict(grader.networks), grader.almanac, folder)
    sections = (
        f"## {heading}\n\n" + "".join(f"- {line}\n" for line in lines)
        for heading, lines in model_card(verdicts, notices, timed).items()
    )
    write_text(folder / "model_card.md", "\n".join(["# Model card\n", *sections]))
    write_csv(folder / "scores.csv", verdicts.metrics())
