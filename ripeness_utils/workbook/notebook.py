"""What a notebook needs from inside its kernel."""

import ast
import re
import time
from itertools import pairwise

from IPython import get_ipython
from IPython.display import HTML, display
from markupsafe import Markup

from ..analysis.folds import FILE, Folds, method_key
from ..analysis.results import Results
from ..analysis.verdicts import Verdicts
from ..errors import WorkbookError, refuse_unknown
from ..figures.page import notice, show
from ..files import write_csv
from ..study import FOLDED
from .book import Workbook, open_workbook

INJECTED = "# Parameters\n"  # how papermill begins the cell that it adds


def open_study(**parameters: object) -> Workbook:
    """Open the study, write its manifest, and show what the reader must know about it."""
    _refuse_misspelt_parameters()
    book = open_workbook(**parameters)
    book.data.write_manifest(book.folder)
    display(
        show(Markup("<p><strong>{}</strong></p>").format(book.study.title), notice(book.notices))
    )
    return book


def load_results(book: Workbook) -> Results:
    """The finished runs. Any that the grid still lacks are named."""
    results = book.results()
    done = {run.name for run in results.runs}
    if missing := [run.name for run in book.runs if run.name not in done]:
        display(
            show(notice([f"Left out until 02_training has run for them: {', '.join(missing)}."]))
        )
    return results


def load_folds(book: Workbook) -> Folds:
    """The finished runs of every fold. It writes their scores."""
    if not book.study.folds:
        raise WorkbookError(f"This notebook needs a study with folds, such as {FOLDED}.")
    folds = Folds(
        book.study, {name: Verdicts(load_results(fold)) for name, fold in book.folds().items()}
    )
    write_csv(book.folder / "metrics.csv", folds.metrics())
    write_csv(book.folder / FILE, folds.scores.assign(method=method_key(book.study, book.data)))
    return folds


def _refuse_misspelt_parameters() -> None:
    """papermill only warns of a name that the parameters cell lacks, then runs on the default."""
    shell = get_ipython()
    cells = shell.user_ns["In"] if shell else []
    for defaults, cell in pairwise(cells):
        if cell.startswith(INJECTED) and re.search(r"^study = ", defaults, re.MULTILINE):
            refuse_unknown("parameter", _assigned(cell), _assigned(defaults))


def _assigned(cell: str) -> list[str]:
    names = (node for node in ast.walk(ast.parse(cell)) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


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
