"""`ripeness evaluate` and `ripeness adapt`: from photos and a grader to a folder of results."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from .. import plots
from ..common.errors import WorkbookError
from ..common.files import write_text
from ..common.html import conclude
from ..common.page import write_page
from ..common.spreadsheets import write_csv
from ..data.sources.layouts.base import Hints
from ..data.sources.layouts.files import name_of
from ..grader.grader import Grader
from ..grader.spec import FOLDER, find_spec
from ..web.page import PAGE, update_page
from . import figures
from .adapting import Adaptation
from .grading import GradedPhotos, grade_labelled


def open_photos(
    photos: Path,
    model: Path,
    results: Path,
    grades: Sequence[str] | None = None,
    fruit: str | None = None,
    hints: Hints | None = None,
) -> GradedPhotos:
    if grader_folder(model).is_relative_to(results.resolve()):
        raise WorkbookError(f"The results would replace the grader in {model}. Change --out.")
    given = photos.expanduser().resolve()
    return grade_labelled(Grader.load(model), given, results.resolve(), grades, fruit, hints)


def grader_folder(model: Path) -> Path:
    return find_spec(model.expanduser()).parent.resolve()


def results_folder(photos: Path, out: Path, ending: str) -> Path:
    return out.expanduser() / f"{name_of(photos.expanduser().resolve())}-{ending}"


@plt.rc_context(plots.THEME)  # type: ignore[operator]
def save_evaluation(photos: GradedPhotos, folder: Path) -> Path:
    """Returns the report's path."""
    _claim(folder, photos)
    scored, own = photos.scored, photos.table.drop(columns="name")
    write_csv(folder / "metrics.csv", pd.DataFrame([figures.metrics(photos, scored)]))
    own = own.join(scored["error"].astype("Int64"))
    further = photos.further.rename(columns={name: f"{name} (yours)" for name in own})
    write_csv(folder / "grades.csv", own.join(further))
    sections = {
        "The answer": [conclude(figures.answer(photos))],
        "Which grades are confused": [
            figures.by_grade(photos),
            figures.confusion_matrix(scored, photos.grades, "Against your labels"),
        ],
        "The worst mistakes": [figures.worst_mistakes(photos)],
        "Photos with no grade": [figures.refusals(photos)],
        "Your measurements": [figures.about_measurements(photos), *figures.against_score(photos)],
    }
    return _saved(photos, folder, "Is the grader right on your photos?", sections)


@plt.rc_context(plots.THEME)  # type: ignore[operator]
def save_adaptation(adaptation: Adaptation, folder: Path) -> Path:
    """Returns the report's path."""
    photos, answer = adaptation.photos, figures.adaptation_answer(adaptation)
    _claim(folder, photos)
    adaptation.save(folder / FOLDER, answer)
    if (folder / PAGE).exists():  # it is of the grader that was just replaced
        update_page(folder)
    write_csv(folder / "metrics.csv", figures.before_and_after(adaptation))
    sections = {
        "The answer": [conclude(answer), figures.adaptation_table(adaptation)],
        "Which grades are confused": [
            figures.confusion_matrix(rows, photos.grades, name)
            for name, rows in (("Before", photos.scored), ("After", adaptation.after))
        ],
        "Photos with no grade": [figures.refusals(photos)],
    }
    return _saved(photos, folder, "Does adapting the grader to your photos help?", sections)


def _claim(folder: Path, photos: GradedPhotos) -> None:
    """It is named after the photos' folder, and two can share a name."""
    record = folder / "photos.txt"
    earlier = Path(record.read_text("utf-8")) if record.is_file() else photos.origin
    if earlier != photos.origin and earlier.exists():
        raise WorkbookError(f"{folder} holds the results of {earlier}. Change --out, or delete it.")
    write_text(record, str(photos.origin))


def _saved(photos: GradedPhotos, folder: Path, title: str, sections: dict[str, list]) -> Path:
    about = f"{folder.name} · {' < '.join(photos.grades)}"
    reading = [
        f"{line}." for line in photos.notices
    ]  # no capital: one may begin with a file's name
    write_page(folder / "report.html", title, about, photos.grader.spec.notices, sections, reading)
    return folder / "report.html"
