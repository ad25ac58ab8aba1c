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
NEW_SECTION = re.compile(r"(?i)\s*##? (?!.*(exercise|try this))")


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
    """Exercise work is what the user put below an exercise, or copied from one."""
    nodes = [node for node in notebook.cells if not INJECTED_TAGS & tags_of(node)]
    shipped, exercises = _shipped_cells(chapter), _exercise_code(nodes)
    below_exercise = False
    for number, node in enumerate(nodes, start=1):
        is_own = not any(node.get("id") == s.id or node.source == s.source for s in shipped)
        is_tagged = "exercise" in tags_of(node)
        if node.cell_type == "markdown" and is_tagged:
            below_exercise = True
        elif not is_own or (node.cell_type == "markdown" and NEW_SECTION.match(node.source)):
            below_exercise = False
        is_copied = is_own and node.cell_type == "code" and _resembles(node.source, exercises)
        is_work = is_own and (below_exercise or is_copied or is_tagged)
        yield Cell(node, chapter, number, is_own, is_work)


def shown(cells: list[Cell], hidden: set[str], *, exercises: bool) -> list[Cell]:
    """If `exercises` are asked for, they close their chapter, each above the work on it."""
    visible = [cell for cell in cells if not hidden & cell.tags and cell.node.source.strip()]
    text = [cell for cell in visible if not cell.is_exercise_work]
    if not (exercises and len(text) < len(visible)):
        return text
    questions = [cell for cell in cells if "exercise" in cell.tags and not cell.is_own]
    work = [cell for cell in visible if cell.is_exercise_work]
    heading = Cell(new_markdown_cell("## Exercises"), cells[0].chapter, 0, False, False)
    return [*text, heading, *sorted(questions + work, key=lambda cell: cell.number)]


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
