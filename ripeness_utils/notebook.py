"""What a notebook needs from inside its kernel. Each `open_` function takes its `globals()`."""

import inspect
import re
import sys
import time
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
from IPython import get_ipython
from IPython.display import HTML, display
from IPython.display import Code as Source
from markupsafe import Markup
from matplotlib_inline.backend_inline import set_matplotlib_formats
from PIL import Image

from .common.cache import digest
from .common.code import NOTEBOOK
from .common.errors import WorkbookError, refuse_unknown
from .common.files import whole_folder
from .common.head_names import head_title
from .common.html import notice, say, show
from .common.spreadsheets import write_csv
from .data.picks import specimens
from .data.sources.layouts.base import Hints
from .demo.head_comparison import HeadComparison, save_with_heads
from .evaluation.ensemble import Ensemble
from .evaluation.folds import FILE, Folds
from .evaluation.results import Results
from .grader.spec import FOLDER
from .locate.finder import open_frame
from .locate.removers import Remover
from .own_photos import commands
from .own_photos.grading import GradedPhotos
from .parts import PARTS_FILE, SUBCLASS_IT
from .plots import THEME
from .runner.book import Options, Workbook, is_about_mangoes, open_last_finished, open_workbook
from .runner.project import ABLATION, DAYS, NEW_SOURCES, PAPER, assigned, locate, project_folder
from .runs.run import Run
from .runs.training import train
from .study import as_list
from .web.page import update_page

if TYPE_CHECKING:
    from .demo.bench import Bench

OUTDATED = (
    "The photos, the recipe or the code have changed since this grader was saved. "
    "It still works; run the study again for one that knows of the change."
)
INJECTED = "# Parameters\n"  # how papermill begins the cell that it adds


def open_study(parameters: Mapping[str, Any]) -> Workbook:
    """Open the study, write its manifest, and show what the reader must know about it."""
    return _introduced(open_workbook(**_options(parameters)))


def open_run(parameters: Mapping[str, Any]) -> tuple[Workbook, Run]:
    """The run that `head`, `seed` and `cell` name. With no head, it prefers CORAL."""
    one = {f"{name}s": parameters[name] for name in ("head", "seed", "cell")}
    book = _introduced(open_workbook(**_options(parameters) | one))
    runs = [run for run in book.runs if run.variant == book.runs[0].variant]
    return book, next((run for run in runs if run.head_name == "coral"), runs[0])


def open_trained_study(parameters: Mapping[str, Any]) -> Workbook:
    """For a notebook that reads runs: a photo that was added since must not hide them."""
    book = open_last_finished(**_options(parameters) | {"prepare": False})
    return _introduced(book, book.narrowing())


def open_results(parameters: Mapping[str, Any]) -> tuple[Workbook, Results]:
    book = open_trained_study(parameters)
    return book, load_results(book)


def _options(parameters: Mapping[str, Any]) -> dict[str, Any]:
    _refuse_misspelt_parameters()
    return {name: parameters[name] for name in Options.model_fields.keys() & parameters.keys()}


def open_own_photos(parameters: Mapping[str, Any]) -> tuple[GradedPhotos, Path, dict[str, Path]]:
    """The graded photos, the grader's folder, and where the results go."""
    _refuse_misspelt_parameters()
    _use_theme()
    photos, model, out = (locate(parameters[name]) for name in ("photos", "model", "out"))
    results = {end: commands.results_folder(photos, out, end) for end in ("evaluated", "adapted")}
    said = {name: parameters[name] for name in ("label_column", "id_column", "encoding")}
    hints, words = Hints.parse(said, "these parameters"), as_list(parameters["grades"])
    graded = commands.open_photos(
        photos, model, results["adapted"], words, parameters["fruit"], hints
    )
    return graded, commands.grader_folder(model), results


def _use_theme() -> None:
    plt.close(plt.figure())  # starts the notebook's backend, which would otherwise undo the theme
    plt.rcParams.update(THEME)
    if get_ipython():  # the report takes the SVG, which JupyterLab hides in an untrusted notebook
        set_matplotlib_formats("svg", "png", bbox_inches=None)


def _introduced(book: Workbook, more_notices: Sequence[str] = ()) -> Workbook:
    _use_theme()
    book.data.write_manifest(book.folder)
    title = Markup("<p><strong>{}</strong></p>").format(book.study.title)
    display(show(title, notice([*book.notices, *more_notices])))
    return book


def show_source(code: Any) -> Source:
    """A function or a class of the package, as it stands in its file."""
    return Source(inspect.getsource(code), language="python")


def train_with_progress(run: Run, device: str) -> None:
    run.reread_code()
    notices = _edits([run])
    if notices:
        notices.append(f"Other notebooks cannot see that. {SUBCLASS_IT}")
    variables = vars(sys.modules[NOTEBOOK])
    for name in sorted(run.code.names & variables.keys()):
        if getattr(variables[name], "__module__", "") == NOTEBOOK:
            notices.append(
                f"This notebook defines a {name} of its own, but the run uses the package's. "
                f"A head of your own goes in {PARTS_FILE}."
            )
    if notices:
        display(show(notice(notices)))
    train(run, device, LiveProgress(run.name))


def _edits(runs: Sequence[Run]) -> list[str]:
    return list(
        dict.fromkeys(
            f"{head_title(run.head)} is not the standard one. Changed: {', '.join(run.code.edits)}."
            for run in runs
            if run.code.edits
        )
    )


def load_results(book: Workbook) -> Results:
    """The finished runs. Any that the grid still lacks are named."""
    results = book.results()
    if len(book.study.cells) > 1:
        display(say(f"Of the finished variants, validation chooses {results.runs[0].variant}."))
    notices = _edits(results.runs)
    if missing := [run.name for run in book.runs if not run.finished]:
        notices.append(f"Left out until 02_training has run for them: {', '.join(missing)}.")
    if notices:
        display(show(notice(notices)))
    return results


def require(book: Workbook, chapter: str) -> None:
    """Refuse a chapter that the study has nothing for."""
    needs = {
        DAYS: (
            book.study.days,
            "[days] and fruit that were photographed on several days, such as avocado",
        ),
        NEW_SOURCES: (book.study.folds, "[folds] of sources that it can spare, such as ripeness"),
        ABLATION: (book.study.cells, "a [cells] table, which lists variants of its recipe"),
        PAPER: (is_about_mangoes(book.study, book.data), "mangoes, such as mango-paper-small"),
    }
    is_met, need = needs[chapter]
    if not is_met:
        raise WorkbookError(f"This notebook needs a study with {need}.")


def load_folds(book: Workbook) -> Folds:
    """It writes their scores."""
    require(book, NEW_SOURCES)
    if not (results := load_results(book)).has_folds:
        raise WorkbookError(
            "Run 02_training first, with each head, for a seed that leaves out sources: "
            f"{', '.join(map(str, book.study.folds))}."
        )
    folds = Folds(Ensemble(results))
    write_csv(book.start_saving() / FILE, folds.scores)
    return folds


def train_removers(book: Workbook) -> dict[str, Remover]:
    """All four, by name. Those that need training get it, unless they have had it."""
    if not book.removers:
        raise WorkbookError("This notebook needs a study with [removal], such as mango-paper.")
    for job in book.removers.values():
        train(job, book.device, LiveProgress(job.name))
    trained = {name: job.remover(book.device) for name, job in book.removers.items()}
    return {"none": Remover("none"), "canny": Remover("canny"), **trained}


def sample_frames(book: Workbook, count: int) -> list[Image.Image]:
    return list(map(open_frame, sorted(book.samples(), key=lambda f: digest(f.name))[:count]))


def update_grader(book: Workbook) -> Path:
    """Save it from the finished runs, and return the folder to load it from. A changed recipe
    must not cost the user the bench, so where no run matches, the last grader stands."""
    if whole_folder(book.folder / FOLDER).is_dir() and not any(run.finished for run in book.runs):
        display(show(notice([OUTDATED])))
        return book.folder
    ensemble = Ensemble(load_results(book))
    save_with_heads(
        ensemble, folder := book.start_saving(), book.caveats + _edits(ensemble.members)
    )
    if notices := update_page(folder):
        display(show(notice(notices)))
    return folder


def open_bench(book: Workbook, comparison: HeadComparison) -> "Bench":
    """With a tray of the study's test photos, and its collection if it has one."""
    from .demo.bench import Bench
    from .demo.collection import Collection

    tray = specimens(book.data.split(*book.study.test_sets), per_grade=2)
    return Bench(comparison, tray, Collection.of(book.study, project_folder()), locate)


def framed(report: Path) -> HTML:
    """The report inside the notebook, for where a file cannot be opened in the browser."""
    frame = Markup('<iframe srcdoc="{}" style="width:100%;height:700px;border:1px solid #888">')
    where = Markup("<p>This report is saved as {}.</p>").format(report)
    # Without a base, a link to one of its headings would load the notebook's own page.
    html = report.read_text("utf-8").replace("<head>", '<head><base href="about:srcdoc">', 1)
    return show(where, frame.format(html) + Markup("</iframe>"))


def _refuse_misspelt_parameters() -> None:
    """papermill only warns of a name that the parameters cell lacks, then runs on the default."""
    shell = get_ipython()
    cells = shell.user_ns["In"] if shell else []
    for defaults, cell in pairwise(cells):
        if cell.startswith(INJECTED) and re.search(r"^(study|photos) = ", defaults, re.MULTILINE):
            refuse_unknown("parameter", assigned(cell), assigned(defaults))


class LiveProgress:
    """A bar that updates in place. It is no widget, so the notebook saves no widget state."""

    def __init__(self, name: str) -> None:
        self.name, self.shown_at = name, 0.0
        self.handle = display(HTML(""), display_id=True)

    def __call__(self, done: float, text: str) -> None:
        if done == 1 or time.monotonic() - self.shown_at > 0.5:
            self.shown_at, text = time.monotonic(), f"{self.name}: {text}"
            bar = show(Markup('<progress value="{:.3f}"></progress> {}').format(done, text))
            self.handle.update(bar, metadata={"progress": [done, text]})  # a batch reads this
