"""Each cell as a block of HTML, by nbconvert: its prose, or what it displays."""

from dataclasses import dataclass
from pathlib import Path

from bs4 import Tag
from nbconvert import TemplateExporter
from nbconvert.filters import DataTypeFilter
from nbconvert.preprocessors import CoalesceStreamsPreprocessor
from nbformat.v4 import new_notebook

from ...common.html import parse
from .cells import Cell
from .markdown import highlighted, to_html
from .maths import Maths
from .pictures import chart, embed_pictures, remove_photos

ACTIVE = "script, iframe, object, embed, video, audio, source, canvas, link, meta, base"
NO_PICTURE = '<p class="about">A picture is left out, since it may show a photo.</p>'
PICTURES = ("image/svg+xml", "image/png", "image/jpeg", "image/gif")
TEXTS = ("application/json", "text/plain")
RICHEST_FIRST = ["text/html", "text/markdown", "text/latex", *PICTURES, *TEXTS]
EXPORTER = TemplateExporter(
    template_name="base",
    raw_template=Path(__file__).with_name("cell.html.j2").read_text("utf-8"),
    default_preprocessors=[CoalesceStreamsPreprocessor(enabled=True)],
    filters={
        "chart": chart,
        "highlighted": highlighted,
        "parse": parse,  # which closes any tag that is left open
        "filter_data_type": DataTypeFilter(display_data_priority=RICHEST_FIRST),
    },
)


@dataclass(frozen=True)
class Block:
    cell: Cell
    html: Tag


def blocks_of(cells: list[Cell], notes: list[str], *, photos: bool) -> list[Block]:
    """Of one notebook. What the report cannot show as JupyterLab does is added to `notes`."""
    maths = Maths()
    blocks = [Block(cell, _CellWriter(cell, maths, notes).html(photos=photos)) for cell in cells]
    return [b for b in blocks if b.html.get_text(strip=True) or b.html.select("img, svg, hr")]


@dataclass(frozen=True)
class _CellWriter:
    cell: Cell
    maths: Maths
    notes: list[str]

    def html(self, *, photos: bool) -> Tag:
        node, notebook = self.cell.node, new_notebook()
        notebook.cells.append(node)
        # nbconvert copies these, and with a bound method it would copy all of this writer.
        resources = {"prose": lambda text: self._prose(text), "shows_code": self._shows_code()}
        html = parse(f"<div>{EXPORTER.from_notebook_node(notebook, resources)[0]}</div>")
        self._make_inert(html)
        embed_pictures(html, self.cell)
        is_removed = not (photos or "diagram" in self.cell.tags) and remove_photos(html)
        for empty in html.select(".chart:not(:has(img))"):
            empty.extract()
        _set_side_by_side(html)
        if is_removed and (self.cell.is_own or node.cell_type == "markdown"):
            html.append(parse(NO_PICTURE))
            self._warn(
                "--no-photos leaves out a picture. If it is no photo, tag the cell `diagram`"
            )
        return html

    def _prose(self, markdown: str) -> Tag:
        html = parse(f'<div class="prose">{to_html(markdown, self.maths, self._warn)}</div>')
        for style in html.select("style"):  # JupyterLab ignores these too
            style.extract()
        for picture in filter(
            _stands_alone, html.select(":scope > img, :scope > :is(p, center, div) > img")
        ):
            if (paragraph := picture.find_parent("p")) is not None:
                paragraph.name = "div"  # a paragraph may hold no figure
            picture.wrap(parse('<figure class="chart"></figure>'))
        return html

    def _shows_code(self) -> bool:
        """The workbook's own cells print nothing, so one that does is the user's."""
        cell = self.cell
        prints = any(output.get("name") == "stdout" for output in cell.node.get("outputs", []))
        return (cell.is_own or prints or "show-code" in cell.tags) and "hide-code" not in cell.tags

    def _make_inert(self, html: Tag) -> None:
        if active := html.select(ACTIVE):
            self._warn(f"its <{active[0].name}> is left out, since the report is a still document")
        # pandas' style for one table would reach all of them.
        for tag in active + html.select("style[scoped]"):
            tag.extract()
        for tag in html.find_all():
            tag.attrs = {k: v for k, v in tag.attrs.items() if k[:2] != "on" and k != "srcset"}

    def _warn(self, fault: str) -> None:
        self.notes.append(f"{self.cell}: {fault}.")


def _stands_alone(picture: Tag) -> bool:
    """No words share its line."""
    before = "".join(reversed([each.text for each in picture.previous_siblings]))
    after = "".join(each.text for each in picture.next_siblings)
    return not (before.rpartition("\n")[2] + after.partition("\n")[0]).strip()


def _set_side_by_side(html: Tag) -> None:
    """Charts that follow each other share a row, where there is room."""
    for figure in html.select(":scope > figure.chart"):
        before = figure.find_previous_sibling()
        if before and "charts" in before.get_attribute_list("class"):
            before.append(figure)
        else:
            figure.wrap(parse('<div class="charts"></div>'))
