"""Where each block goes: the abstract, the findings, its chapter or the appendix."""

import copy
from dataclasses import dataclass, field

from bs4 import Tag
from markupsafe import Markup

from ...common.html import parse
from ..project import ABLATION, CROSS_VALIDATION, DAYS, NEW_SOURCES, NUMBERED, PAPER
from .blocks import Block

# Whose are shown, if several chapters have some.
HEADLINES = (PAPER, ABLATION, NEW_SOURCES, DAYS, CROSS_VALIDATION)
HEADINGS = ".prose :is(h1, h2, h3, h4, h5)"


@dataclass
class Section:
    title: Markup
    id: str
    blocks: list[Tag] = field(default_factory=list)
    sections: list["Section"] = field(default_factory=list)  # for the table of contents


class Outline:
    def __init__(self, notebooks: dict[str, list[Block]]) -> None:
        self._ids = {"abstract", "findings", "contents", "appendix", "notes", "credits"}
        self.chapters: list[Section] = []
        self.appendix: list[Section] = []
        blocks = [block for each in notebooks.values() for block in each]
        self.abstract = [_inline(block.html) for block in blocks if "abstract" in block.cell.tags]
        self._findings = [block.html for block in _findings(blocks)]
        for name, each in notebooks.items():
            self._add_chapter(name, [block for block in each if "abstract" not in block.cell.tags])

    def in_reading_order(self) -> list[Tag]:
        """A finding is one block with two places, so that it gets one number."""
        sections = [*self.chapters, *self.appendix]
        blocks = [*self._findings, *(block for each in sections for block in each.blocks)]
        return list({id(block): block for block in blocks}.values())

    def findings(self) -> list[Tag]:
        """Copies for the first page, without code, and without what links lead to."""
        copies = [copy.copy(block) for block in self._findings]
        for block in copies:
            for code in block.select("pre.input"):
                code.extract()
            for heading in block.select(".prose [id]"):
                del heading["id"]
        return copies

    def limitations(self) -> Section | None:
        sections = (each for chapter in self.chapters for each in (chapter, *chapter.sections))
        return next((each for each in sections if each.title == "Limitations"), None)

    def _add_chapter(self, name: str, blocks: list[Block]) -> None:
        """Its title is the heading that it opens with, or else its file's name."""
        headings = [heading for block in blocks for heading in block.html.select(HEADINGS)]
        if headings and headings[0].name == "h1":
            chapter = self._section(headings[0].extract())
        else:
            words = NUMBERED.sub(r"\g<words>", name).replace("_", " ")
            chapter = self._section(parse(Markup("<h1>{}</h1>").format(words.capitalize())))
        self.chapters.append(chapter)
        moved: Section | None = None
        for block in blocks:
            if titles := self._demote_headings(block.html, chapter):
                moved = None
            if "appendix" not in block.cell.tags:
                chapter.blocks.append(block.html)
                continue
            chapter.blocks += [title.extract() for title in titles]  # the section itself stays
            moved = moved or self._add_to_appendix(chapter)
            moved.blocks.append(block.html)

    def _demote_headings(self, html: Tag, chapter: Section) -> list[Tag]:
        """A notebook's section is the report's third level. Returns the sections' headings."""
        titles = []
        for heading in html.select(HEADINGS):
            section = self._section(heading)
            heading.name, heading["id"] = f"h{max(int(heading.name[1]) + 1, 3)}", section.id
            if heading.name == "h3":
                chapter.sections.append(section)
                titles.append(heading)
        return titles

    def _add_to_appendix(self, chapter: Section) -> Section:
        label = f"A.{len(self.appendix) + 1}"
        origin = chapter.sections[-1] if chapter.sections else chapter
        where = Markup('<p class="about">From chapter {}, <a href="#{}">{}</a></p>')
        moved = Section(Markup("{}&ensp;{}").format(label, origin.title), self._new_id(label))
        moved.blocks.append(parse(where.format(len(self.chapters), origin.id, chapter.title)))
        link = Markup('<p class="about">See <a href="#{}">appendix {}</a>.</p>')
        chapter.blocks.append(parse(link.format(moved.id, label)))
        self.appendix.append(moved)
        return moved

    def _section(self, heading: Tag) -> Section:
        """With JupyterLab's id, so that a notebook's links to its own headings still work."""
        name = heading.get_text().strip().replace(" ", "-")
        return Section(Markup(heading.decode_contents().strip()), self._new_id(name))

    def _new_id(self, name: str) -> str:
        while name in self._ids:
            name += "-"
        self._ids.add(name)
        return name


def _findings(blocks: list[Block]) -> list[Block]:
    """The plain ones, and then one chapter's `headline` ones, or else the `lead` ones."""
    findings = [block for block in blocks if "finding" in block.cell.tags]
    plain = [block for block in findings if not {"lead", "headline"} & block.cell.tags]
    headlines = [block for block in findings if "headline" in block.cell.tags]
    if not headlines:
        return plain + [block for block in findings if "lead" in block.cell.tags]
    best = min(
        (block.cell.chapter for block in headlines),
        key=lambda name: HEADLINES.index(name) if name in HEADLINES else -1,  # the user's first
    )
    return plain + [block for block in headlines if block.cell.chapter == best]


def _inline(html: Tag) -> Markup:
    """A block's sentences, to go on in one paragraph."""
    parts = html.select("p, li:not(:has(p)), pre.output")
    return Markup(" ".join(part.decode_contents().strip() for part in parts))
