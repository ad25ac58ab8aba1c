"""Which cells of a notebook go into the report, and which of them are the user's own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from ...heads import HEADS
from ...study import Study
from ..project import CHAPTERS, INJECTED_TAGS, read_notebook, shipped_file

UUID = re.compile(r"[\da-f-]{36}")  # the id that JupyterLab gives to a new cell
HEADING = re.compile(r"\s*#+ ")
OF_AN_EXERCISE = re.compile(r"(?i)[\s#*_]*(my )?(exercise|try this|(answer|solution)s?\b.{0,12}\d)")
FOR_THE_REPORT = {"abstract", "finding", "appendix", "show-code", "hide-code"}


@dataclass(frozen=True)
class Cell:
    node: NotebookNode
    chapter: str
    number: int  # its place in the notebook, from 1
    is_own: bool
    is_exercise_work: bool

    @property
    def tags(self) -> set[str]:
        return tags_of(self.node)

    def __str__(self) -> str:
        words = " ".join(self.node.source.split())
        start = words if len(words) <= 40 else f"{words[:40]}…"
        return f"{self.chapter}.ipynb, cell {self.number} (“{start}”)"


def tags_of(node: NotebookNode) -> set[str]:
    return set(node.metadata.get("tags", []))


def hidden_tags(study: Study, *, photos: bool) -> set[str]:
    heads = {head for variant in study.variants().values() for head in variant.heads}
    hidden = {"notebook-only", "parameters"} | (set() if photos else {"photos"})
    hidden |= {f"head-{head}" for head in HEADS if head not in heads}
    return hidden | {tag for tag in ("cells", "colour", "locator") if not getattr(study, tag)}


def cells_of(chapter: str, notebook: NotebookNode) -> Iterator[Cell]:
    """Exercise work is what the user put below an exercise, typed into one, or copied from one."""
    nodes = [node for node in notebook.cells if not INJECTED_TAGS & tags_of(node)]
    shipped, exercises = _shipped_cells(chapter), _exercise_code(nodes)
    below_exercise = False
    for number, node in enumerate(nodes, start=1):
        is_changed = all(node.source != each.source for each in shipped)
        is_own = is_changed and all(node.get("id") != each.id for each in shipped)
        is_text, is_tagged = node.cell_type == "markdown", "exercise" in tags_of(node)
        if is_text and (is_tagged or (is_own and OF_AN_EXERCISE.match(node.source))):
            below_exercise = True
        elif not is_own or (is_text and HEADING.match(node.source)):
            below_exercise = False
        is_copied = not is_text and _resembles(node.source, exercises)
        seems_work = is_own and (below_exercise or is_copied) and not FOR_THE_REPORT & tags_of(node)
        yield Cell(node, chapter, number, is_own, seems_work or (is_tagged and is_changed))


def shown(cells: list[Cell], hidden: set[str], *, exercises: bool) -> list[Cell]:
    """If `exercises` are asked for, they close their chapter, each above the work on it."""
    visible = [cell for cell in cells if not hidden & cell.tags and cell.node.source.strip()]
    questions = [cell for cell in cells if "exercise" in cell.tags and not cell.is_own]
    text = _with_further_work([cell for cell in visible if not cell.is_exercise_work], questions)
    work = [cell for cell in visible if cell.is_exercise_work]
    return text + _exercise_section(questions + work) if exercises else text


def _with_further_work(text: list[Cell], questions: list[Cell]) -> list[Cell]:
    """What follows the exercises is no part of the workbook's last section, so it gets a heading
    unless it has its own."""
    later = [cell for cell in text if questions and cell.number > questions[0].number]
    first = next((cell for cell in later if "abstract" not in cell.tags), None)
    if first is None or (first.node.cell_type == "markdown" and HEADING.match(first.node.source)):
        return text
    place = text.index(first)
    return [*text[:place], _heading("Further work", first), *text[place:]]


def _exercise_section(cells: list[Cell]) -> list[Cell]:
    """Of questions and the work on them. With no work at all, there is none."""
    if not any(cell.is_exercise_work for cell in cells):
        return []
    ordered = sorted(cells, key=lambda cell: cell.number)
    return [_heading("Exercises", ordered[0]), *ordered]


def _heading(title: str, above: Cell) -> Cell:
    return Cell(new_markdown_cell(f"## {title}"), above.chapter, 0, False, False)


def _shipped_cells(chapter: str) -> list[NotebookNode]:
    """In a clone, the user edits the shipped file itself, and only an id tells a new cell."""
    nodes = read_notebook(shipped_file(chapter)).cells if chapter in CHAPTERS else []
    return [node for node in nodes if not UUID.fullmatch(node.id)]


def _exercise_code(nodes: list[NotebookNode]) -> list[str]:
    texts = (node.source for node in nodes if "exercise" in tags_of(node))
    return [code for text in texts for code in re.findall(r"(?s)```python\n(.*?)```", text)]


def _resembles(code: str, originals: list[str]) -> bool:
    words = re.compile(r"\w+").findall
    return any(SequenceMatcher(a=words(code), b=words(each)).ratio() > 0.7 for each in originals)
