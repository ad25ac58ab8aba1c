"""One self-contained HTML report from the executed notebooks.

Cell tags decide what goes where:

    finding        also shown at the top; ahead of its chapter's others if tagged `lead` too
    headline       such a finding that comes first of all
    each-head      in 02, repeated for every head; the rest of 02 appears once
    head-<name>    only when that head is in the grid
    locator        only when the study has a locator
    colour         only when its grader uses the peel's colour, by [colour]
    cells          only when it has variants, in [cells]
    photos         left out by --no-photos
    notebook-only  never in the report
"""

import copy
import platform
import re
from datetime import date
from functools import partial
from html import unescape
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import nbformat
from bs4 import BeautifulSoup
from latex2mathml.converter import convert as to_mathml
from markupsafe import Markup
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode

from ..common.files import write_text
from ..common.html import image, notice
from ..common.page import STYLE
from ..heads import HEADS
from .book import Workbook
from .project import ABLATION, DAYS, PAPER, TRAINING, chapters_of

TEMPLATE = Path(__file__).with_name("report.html.j2")
LIBRARIES = (
    "ripeness-workbook",
    "torch",
    "timm",
    "numpy",
    "pandas",
    "pillow",
    "papermill",
    "nbconvert",
)


class _Prose(IPythonRenderer):
    """Browsers draw MathML themselves, so formulas need no script and no network."""

    def inline_math(self, body: str) -> str:
        return to_mathml(body)

    def block_math(self, body: str) -> str:
        return to_mathml(body, display="block")


def write_report(book: Workbook, *, photos: bool) -> Path:
    hidden = {"notebook-only"} if photos else {"notebook-only", "photos"}
    heads = {head for variant in book.study.variants().values() for head in variant.heads}
    hidden |= {f"head-{head}" for head in HEADS if head not in heads}
    hidden |= {tag for tag in ("cells", "colour", "locator") if not getattr(book.study, tag)}
    runs, folder = [run for run in book.runs if run.trained], book.results_folder
    jobs = [
        *runs,
        *(book.locator.with_earlier() if book.locator else []),
        *(job for job in book.removers.values() if job.trained),
    ]
    used = {*book.data.photos["source"], *book.data.others["source"], *book.data.outlined["source"]}
    outlines = book.study.removal.outlines if book.study.removal else {}
    notices = book.notices + ([] if photos else ["Photos are left out of this report."])
    if len(book.study.cells) > 1:
        notices.append(
            f"Chapters 2 to 6 show the variant that validation chose: {book.ablation().chosen}."
        )
    chapters = {
        chapter: [cell for cell in _cells(book, chapter, folder) if not hidden & _tags(cell)]
        for chapter in chapters_of(book.study)
    }
    cells = [cell for chapter in chapters.values() for cell in chapter]
    findings = _findings(book, chapters)
    contents = nbformat.v4.new_raw_cell()  # the template puts the table of contents here
    contents.metadata.contents = True
    merged = nbformat.v4.new_notebook()
    merged.cells = [*findings, contents, *cells]
    for number, cell in enumerate(merged.cells):
        cell.id = f"cell-{number}"

    exporter = HTMLExporter(
        template_name="basic",
        raw_template=TEMPLATE.read_text(encoding="utf-8"),
        filters={
            "prose": MarkdownWithMath(
                renderer=_Prose(escape=False, exclude_anchor_links=True)
            ).render,
            "chart": partial(_chart, photos=photos),
        },
    )
    context = {
        "study": book.study,
        "name": book.folder.name,
        "style": STYLE.read_text("utf-8"),
        "date": date.today().isoformat(),
        "notices": notice(notices),
        "heads": heads,
        "pretrained": sorted({name for job in jobs if (name := job.published_weights)}),
        "sources": {
            name: source
            for name, source in (book.study.sources | book.study.others | outlines).items()
            if name in used
        },
        "devices": sorted({run.record()["device"].upper() for run in runs}),
        "versions": {"Python": platform.python_version()}
        | {name: _version(name) for name in LIBRARIES},
    }
    html, _ = exporter.from_notebook_node(merged, {"report": context})
    page = BeautifulSoup(html, "html.parser")
    _number_chapters(page)
    _lay_out_tables(page)
    if not photos:  # by kind as well as by tag, in case of a cell that its author forgot to tag
        for picture in page.select('img:not([src^="data:image/svg"])'):
            picture.decompose()
    write_text(folder / "report.html", str(page))
    return folder / "report.html"


def _findings(book: Workbook, chapters: dict[str, list[NotebookNode]]) -> list[NotebookNode]:
    """Any headline, and then chapter by chapter, each with its answer before its tables."""
    if len(book.study.cells) > 1 and PAPER in chapters:  # the others know of one variant only
        chapters = {name: chapters[name] for name in (PAPER, ABLATION)}
    elif len(book.study.cells) > 1:
        chapters = {ABLATION: chapters[ABLATION]} | chapters
    if DAYS in chapters and not book.study.locator:  # they are what such a study is for
        chapters = {DAYS: chapters[DAYS]} | chapters
    findings = [
        copy.deepcopy(cell)
        for cells in chapters.values()
        for cell in sorted(cells, key=lambda cell: "lead" not in _tags(cell))
        if "finding" in _tags(cell)
    ]
    return sorted(findings, key=lambda cell: "headline" not in _tags(cell))


def _tags(cell: NotebookNode) -> set[str]:
    return set(cell.metadata.get("tags", []))


def _cells(book: Workbook, chapter: str, results: Path) -> list[NotebookNode]:
    if chapter != TRAINING:
        return nbformat.read(results / f"{chapter}.ipynb", 4).cells
    runs = book.results().runs if book.study.cells else book.runs
    folders = [run.folder for run in runs if run.seed == book.study.seeds[0]]
    copies = [nbformat.read(folder / f"{chapter}.ipynb", 4).cells for folder in folders]
    return [
        cell
        for alike in zip(*copies, strict=True)
        for cell in (alike if "each-head" in _tags(alike[0]) else alike[:1])
    ]


def _chart(svg: str, *, photos: bool) -> Markup:
    """A chart that holds pixels, as from `imshow`, may be showing a photo."""
    if "<image" in svg and not photos:
        return Markup()
    # matplotlib draws text as outlines, and leaves the words in comments.
    words = (unescape(text) for text in re.findall(r"<!-- (.*?) -->", svg))
    description = ", ".join(text for text in words if re.search(r"[^\W\d]{2}", text))
    undated = re.sub(r"(?s)<metadata>.*?</metadata>", "", svg)
    return image(undated.encode(), "svg+xml", description)


def _lay_out_tables(page: BeautifulSoup) -> None:
    """On a phone, a wide table scrolls, and a group's name takes a row instead of a column."""
    for heading in page.select("table.sections th.row_heading"):
        row, section = heading.find_parent("tr"), page.new_tag("tr", attrs={"class": "section"})
        assert row is not None
        heading.attrs = {"colspan": str(len(row.select("td"))), "class": "row_heading"}
        row.insert_before(section)
        section.append(heading)
        if all(cell.get_text() == "–" for cell in row.select("td")):
            row.decompose()
    for corner in page.select("table.sections th.blank"):
        corner.decompose()
    for each in page.select("table"):
        each.attrs.pop("border", None)
        each.wrap(page.new_tag("div", attrs={"class": "table"}))


def _number_chapters(page: BeautifulSoup) -> None:
    """Each notebook's title becomes a chapter, with its sections in the table of contents."""
    (contents,) = page.select("nav > ol")
    sections = contents
    for number, heading in enumerate(page.select(".prose :is(h1, h2, h3, h4, h5)")):
        level = int(heading.name[1])
        heading.name, heading["id"] = f"h{level + 1}", f"part-{number}"
        if level <= 2:
            item, link = page.new_tag("li"), page.new_tag("a", href=f"#part-{number}")
            link.string = heading.get_text()
            item.append(link)
            (contents if level == 1 else sections).append(item)
            if level == 1:
                sections = page.new_tag("ul")
                item.append(sections)


def _version(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:
        return "not installed"
