"""Each cell as a block of HTML: its prose, or what it displays."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from bs4 import Tag
from markupsafe import Markup
from nbconvert.filters import strip_ansi
from nbformat import NotebookNode

from ...common.html import parse
from .cells import Cell
from .markdown import highlighted, to_html
from .maths import Maths
from .pictures import chart, embed_pictures, remove_photos

ACTIVE = "script, iframe, object, embed, video, audio, source, canvas, link, meta, base"
NO_PICTURE = '<p class="about">A picture is left out, since it may show a photo.</p>'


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
        node = self.cell.node
        pieces = [self._prose(node.source)] if node.cell_type == "markdown" else self._outputs()
        html = parse("<div></div>")
        html.extend([parse(piece) for piece in pieces])  # one by one, so that no tag stays open
        self._make_inert(html)
        embed_pictures(html, self.cell)
        is_removed = not (photos or "diagram" in self.cell.tags) and remove_photos(html)
        for empty in html.select(".chart:not(:has(img)), .charts:not(:has(img))"):
            empty.extract()
        if is_removed and (self.cell.is_own or node.cell_type == "markdown"):
            html.append(parse(NO_PICTURE))
            self._warn(
                "--no-photos leaves out a picture. If it is no photo, tag the cell `diagram`"
            )
        return html

    def _prose(self, markdown: str) -> Markup:
        html = parse(f'<div class="prose">{to_html(markdown, self.maths, self._warn)}</div>')
        for style in html.select("style"):  # JupyterLab ignores these too
            style.extract()
        for paragraph in html.select("p:has(> img:only-child)"):
            if not paragraph.get_text(strip=True):
                paragraph.name, paragraph["class"] = "figure", "chart"
        return Markup(html)

    def _outputs(self) -> Iterator[Markup]:
        """The workbook's own cells print nothing, so one that does is the user's."""
        node, tags = self.cell.node, self.cell.tags
        outputs = [each for each in node.get("outputs", []) if each.get("name") != "stderr"]
        is_own = self.cell.is_own or "show-code" in tags or any("text" in each for each in outputs)
        if is_own and node.cell_type == "code" and "hide-code" not in tags:
            code = Markup(highlighted(node.source, "python"))
            yield Markup('<pre class="input"><code>{}</code></pre>').format(code)
        for kind, alike in groupby(outputs, key=_kind):
            if kind == "text":
                text = strip_ansi("".join(output.text for output in alike))
                yield _printed(re.sub(r".*\r(?!\n)", "", text))  # a return starts its line again
            elif kind.startswith("image/"):
                charts = (_picture(kind, output.data[kind]) for output in alike)
                figures = map(Markup('<figure class="chart">{}</figure>').format, charts)
                yield Markup('<div class="charts">{}</div>').format(Markup().join(figures))
            elif kind:
                yield from (self._displayed(kind, output.data[kind]) for output in alike)

    def _displayed(self, kind: str, data: str) -> Markup:
        if kind == "text/html":
            return Markup("<div>{}</div>").format(Markup(data))
        return _printed(strip_ansi(data)) if kind == "text/plain" else self._prose(data)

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


def _kind(output: NotebookNode) -> str:
    """The richest form of an output, "text" if it was printed, or nothing."""
    data = output.get("data", {})
    forms = ("text/html", "text/markdown", "text/latex", "image/svg+xml", "image/png", "image/jpeg")
    if rich := [form for form in (*forms, "image/gif") if form in data]:
        return rich[0]
    if not data.get("text/plain", "<").lstrip("[").startswith("<"):  # not such as <Axes: ...>
        return "text/plain"
    return "text" if "text" in output else ""


def _picture(kind: str, data: str) -> Markup:
    if kind == "image/svg+xml":
        return chart(data)
    return Markup('<img alt="" src="data:{};base64,{}">').format(kind, "".join(data.split()))


def _printed(text: str) -> Markup:
    return Markup('<pre class="output">{}</pre>').format(text.rstrip())
