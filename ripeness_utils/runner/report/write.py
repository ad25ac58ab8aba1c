"""From notebooks to cells, to blocks of HTML, to an outline, to the report and its files."""

import sys
from datetime import date
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ...common.files import write_bytes, write_text
from ...common.html import notice
from ...common.html_tables import fit_tables
from ...common.page import STYLE
from ...common.words import counted
from ..book import Workbook
from ..project import TRAINING, notebook_file, read_notebook, report_chapters
from .blocks import blocks_of
from .cells import Cell, cells_of, hidden_tags, shown
from .credits import credits_of
from .exports import export
from .numbering import number_figures, number_tables
from .outline import Outline
from .pdf import to_pdf

TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
)
TEMPLATES.filters["html"] = Markup


def write_report(
    book: Workbook, *, photos: bool, exercises: bool = False, pdf: bool = False
) -> Path:
    folder, hidden = book.results_folder, hidden_tags(book.study, photos=photos)
    notes: list[str] = []
    notebooks = {}
    for chapter in report_chapters(book.study):
        cells = _executed_cells(book, chapter, folder)
        notebooks[chapter] = blocks_of(
            shown(cells, hidden, exercises=exercises), notes, photos=photos
        )
        work = [cell for cell in cells if cell.is_exercise_work and cell.node.source.strip()]
        if work and not exercises:
            left_out = f"{counted(len(work), 'cell')} of exercise work"
            notes.append(f"{chapter}.ipynb: left out {left_out}. --exercises shows it.")

    outline = Outline(notebooks)
    blocks = outline.in_reading_order()
    export(folder, number_figures(blocks), number_tables(blocks), notes)
    for block in blocks:
        fit_tables(block)
    html = TEMPLATES.get_template("report.html.j2").render(
        study=book.study,
        name=book.folder.name,
        date=date.today().isoformat(),
        style=STYLE.read_text("utf-8"),
        photos=photos,
        caveats=notice(_caveats(book)),
        data_notices=book.data.notices,
        outline=outline,
        has_grader=photos and (folder / "grader.html").is_file(),
        **credits_of(book),
    )
    _save(folder / "report.html", html, notes, pdf=pdf)
    for note in dict.fromkeys(notes):
        print(f"Note: {note}", file=sys.stderr)
    return folder / "report.html"


def check_writing(book: Workbook, *, exercises: bool) -> None:
    """A picture that is missing is better found before training than after it."""
    hidden = hidden_tags(book.study, photos=True)
    for chapter in report_chapters(book.study):
        cells = list(cells_of(chapter, read_notebook(notebook_file(chapter))))
        cells = shown(cells, hidden, exercises=exercises)
        blocks_of([cell for cell in cells if cell.node.cell_type == "markdown"], [], photos=True)


def _executed_cells(book: Workbook, chapter: str, results: Path) -> list[Cell]:
    """Each run has its own copy of the training notebook, and the first seed's are shown."""
    folders = [results]
    if chapter == TRAINING:
        runs = book.results().runs if book.study.cells else book.runs
        folders = [run.folder for run in runs if run.seed == book.study.seeds[0]]
    copies = [cells_of(chapter, read_notebook(each / f"{chapter}.ipynb")) for each in folders]
    return [
        cell
        for alike in zip(*copies, strict=True)
        for cell in (alike if "each-head" in alike[0].tags else alike[:1])
    ]


def _caveats(book: Workbook) -> list[str]:
    """What changes how the numbers read."""
    caveats = [*book.fallback, *book.caveats, *book.lacking_weights()]
    if len(book.study.cells) > 1:
        chosen = book.ablation().chosen
        caveats.append(f"Results that name no variant are of {chosen}, which validation chose.")
    return caveats


def _save(file: Path, html: str, notes: list[str], *, pdf: bool) -> None:
    """An earlier PDF must not outlive its report: it has other numbers, and perhaps photos."""
    printed = file.with_suffix(".pdf")
    if printed.exists() and not (file.exists() and file.read_bytes() == html.encode()):
        printed.unlink()
        if not pdf:
            notes.append(f"{printed.name} was out of date, and is gone. --pdf makes it anew.")
    write_text(file, html)
    if pdf:
        write_bytes(printed, to_pdf(html))
