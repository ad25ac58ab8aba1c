"""What a notebook needs from inside its kernel."""

import re
import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from IPython import get_ipython
from IPython.display import HTML, display
from markupsafe import Markup
from PIL import Image

from ..analysis.folds import FILE, Folds, method_key
from ..analysis.insight import specimens
from ..analysis.results import Results
from ..analysis.verdicts import Verdicts
from ..errors import WorkbookError, refuse_unknown
from ..figures.page import notice, say, show
from ..files import digest, whole_folder
from ..grading.export import save_grader
from ..grading.jury import Jury
from ..grading.spec import FOLDER
from ..models.finding import open_frame
from ..models.removers import Remover
from ..spreadsheets import write_csv
from ..study import FOLDED
from ..training.loop import train
from .book import Workbook, open_last_finished, open_workbook
from .project import assigned, locate, project_folder

if TYPE_CHECKING:
    from ..grading.bench import Bench

OUTDATED = (
    "The photos or the recipe have changed since this grader was saved. "
    "It still works; run the study again for one that knows of the change."
)
INJECTED = "# Parameters\n"  # how papermill begins the cell that it adds


def open_study(**parameters: object) -> Workbook:
    """Open the study, write its manifest, and show what the reader must know about it."""
    _refuse_misspelt_parameters()
    return _introduced(open_workbook(**parameters))


def open_trained_study(**parameters: object) -> Workbook:
    """For a notebook that reads runs: a photo that was added since must not hide them."""
    _refuse_misspelt_parameters()
    book = open_last_finished(**parameters, prepare=False)
    return _introduced(book, book.narrowing())


def _introduced(book: Workbook, more_notices: Sequence[str] = ()) -> Workbook:
    book.data.write_manifest(book.folder)
    title = Markup("<p><strong>{}</strong></p>").format(book.study.title)
    display(show(title, notice([*book.notices, *more_notices])))
    return book


def load_results(book: Workbook) -> Results:
    """The finished runs. Any that the grid still lacks are named."""
    results = book.results()
    if len(book.study.cells) > 1:
        display(say(f"Of the finished cells, validation chooses {results.runs[0].cell}."))
    if missing := [run.name for run in book.runs if not run.finished]:
        display(
            show(notice([f"Left out until 02_training has run for them: {', '.join(missing)}."]))
        )
    return results


def load_dated_results(book: Workbook) -> Results:
    if not book.study.days:
        raise WorkbookError(
            "This notebook needs a study with [days], and fruit that were photographed on several "
            "days, such as avocado."
        )
    return load_results(book)


def load_folds(book: Workbook) -> Folds:
    """The finished runs of every fold. It writes their scores."""
    if not book.study.folds:
        raise WorkbookError(f"This notebook needs a study with folds, such as {FOLDED}.")
    folds = Folds(
        book.study, {name: Verdicts(load_results(fold)) for name, fold in book.folds().items()}
    )
    folder = book.start_saving()
    write_csv(folder / "metrics.csv", folds.metrics())
    write_csv(folder / FILE, folds.scores.assign(method=method_key(book.study, book.data)))
    return folds


def train_removers(book: Workbook) -> dict[str, Remover]:
    """All four, by name. Those that need training get it, unless they have had it."""
    if not book.removers:
        raise WorkbookError("This notebook needs a study with [removal], such as mango-paper.")
    for job in book.removers.values():
        train(job, book.device, LiveProgress())
    trained = {name: job.network().to(book.device) for name, job in book.removers.items()}
    return {"none": "none", "canny": "canny", **trained}


def sample_frames(book: Workbook, count: int) -> list[Image.Image]:
    return list(map(open_frame, sorted(book.samples(), key=lambda f: digest(f.name))[:count]))


def update_grader(book: Workbook) -> Path:
    """Save it from the finished runs, and return the folder to load it from. A changed recipe
    must not cost the user the bench, so where no run matches, the last grader stands."""
    if whole_folder(book.folder / FOLDER).is_dir() and not any(run.finished for run in book.runs):
        display(show(notice([OUTDATED])))
        return book.folder
    verdicts = Verdicts(load_results(book))
    save_grader(verdicts, folder := book.start_saving(), book.caveats)
    return folder


def open_bench(book: Workbook, jury: Jury) -> "Bench":
    """With a tray of the study's test photos, and its collection if it has one."""
    from ..grading.bench import Bench  # widgets take a second to import, for one notebook
    from ..grading.collection import Collection

    tray = specimens(book.data.split(*book.study.test_sets), per_grade=2)
    return Bench(jury, tray, Collection.of(book.study, project_folder()), locate)


def framed(report: Path) -> HTML:
    """The report inside the notebook, for where a file cannot be opened in the browser."""
    frame = Markup('<iframe srcdoc="{}" style="width:100%;height:700px;border:1px solid #888">')
    where = Markup("<p>This report is saved as {}.</p>").format(report)
    return show(where, frame.format(report.read_text(encoding="utf-8")) + Markup("</iframe>"))


def _refuse_misspelt_parameters() -> None:
    """papermill only warns of a name that the parameters cell lacks, then runs on the default."""
    shell = get_ipython()
    cells = shell.user_ns["In"] if shell else []
    for defaults, cell in pairwise(cells):
        if cell.startswith(INJECTED) and re.search(r"^study = ", defaults, re.MULTILINE):
            refuse_unknown("parameter", assigned(cell), assigned(defaults))


class LiveProgress:
    """A bar that updates in place. It is no widget, so the notebook saves no widget state."""

    def __init__(self) -> None:
        self.handle = display(HTML(""), display_id=True)
        self.shown_at = 0.0

    def __call__(self, done: float, text: str) -> None:
        if done == 1 or time.monotonic() - self.shown_at > 0.5:
            self.shown_at = time.monotonic()
            bar = show(Markup('<progress value="{:.3f}"></progress> {}').format(done, text))
            self.handle.update(bar, metadata={"progress": [done, text]})  # a batch reads this
