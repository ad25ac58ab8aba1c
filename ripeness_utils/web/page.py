"""grader.html: a saved grader, its runtime and its model card in one file."""

import base64
import gzip
import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

from ..common.errors import WorkbookError
from ..common.files import write_text
from ..data.sources.download import Unavailable
from ..data.sources.times import storage_name
from ..grader.grader import Grader
from ..grader.spec import FOLDER, GRAPH, SPEC, Spec, find_spec, has_whole_graph, read_spec
from ..grader.verdict import REASONS, STATUSES
from ..locate.finder import MOST_FRUIT, WIDER, ZOOM
from ..locate.removers import REMOVER_TITLES
from ..plots import grade_colours
from ..runs.compiled import ExportFailed
from .quantise import quantised
from .runtime import runtime

PAGE = "grader.html"
TEMPLATES = Environment(loader=FileSystemLoader(Path(__file__).with_name("page")), autoescape=True)


class NoPage(WorkbookError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"There is no {PAGE}, since {reason}.")


def write_page(model: Path, out: Path | None = None) -> Path:
    """In `out`, or else in the study's folder. Returns its path."""
    folder = find_spec(model := model.expanduser()).parent
    if model.name == FOLDER and (model.parent / "report.html").is_file():
        model = model.parent  # where the next run will replace it
    _check(read_spec(folder / SPEC), folder)
    grader = Grader.load(folder)
    try:
        files = runtime()._asdict()
        graphs = _graphs(grader, folder)
    except Unavailable as error:
        raise NoPage(f"{error}. With a network, `ripeness page` makes it") from None
    except OSError as error:
        raise NoPage(f"its runtime cannot be kept in the cache folder ({error})") from None
    except ExportFailed as error:
        raise NoPage(
            f"a part of this grader could not be exported ({error.__cause__!r:.160})"
        ) from None
    html = TEMPLATES.get_template("page.html.j2").render(
        grader=_settings(grader),
        notices=grader.spec.notices,
        card=_card(folder / "model_card.md"),
        runtime={name: _base64(content) for name, content in files.items()},
        graphs=[_base64(gzip.compress(graph, 1, mtime=0)) for graph in graphs],
    )
    write_text(file := (out.expanduser() if out else model) / PAGE, html)
    return file


def update_page(folder: Path) -> list[str]:
    """For a grader that was just saved there. Returns a notice if it can have no page."""
    (folder / PAGE).unlink(missing_ok=True)  # that of an earlier grader
    try:
        write_page(folder)
    except NoPage as error:
        return [str(error)]
    return []


def _check(spec: Spec, folder: Path) -> None:
    if spec.format == 2:
        raise NoPage("this grader is of format 2, which has no one graph. Run its study again")
    if spec.remover:
        title = REMOVER_TITLES[spec.network.background]
        raise NoPage(f"this grader's background remover ({title}) cannot run in a browser")
    if not has_whole_graph(spec, folder):
        raise NoPage(f"this grader's {GRAPH} is missing or damaged, or could not be exported")


def _graphs(grader: Grader, folder: Path) -> list[bytes]:
    """In the order that they run. Python does the work of the first and the last itself."""
    network, graphs = grader.spec.network, [quantised((folder / GRAPH).read_bytes())]
    if network.background == "canny":
        from .edges_graph import edges_graph

        graphs.insert(0, edges_graph(network.image_size, network.cut))
    if grader.spec.dials:
        from .days_graph import days_graph

        graphs.append(days_graph(grader.spec, grader.days_predictor))
    return graphs


def _settings(grader: Grader) -> dict[str, Any]:
    """All that the script knows of this grader."""
    spec, days = grader.spec, grader.days_predictor
    return {
        "grades": spec.grades,
        "colours": list(grade_colours(spec.grades).values()),
        "fruits": spec.fruits,
        "frame": _frame(spec),
        "hasBoxes": bool(spec.locator),
        "hasPeel": spec.has_masks,
        "mostFruit": MOST_FRUIT,
        "statuses": STATUSES,
        "reasons": REASONS,
        "columns": list(grader.table([])),
        "events": days.events,
        "storages": [{"key": key, "name": storage_name(key)} for key in days.storages],
        "daysFruits": sorted({each.fruit for each in days.specs}),
    }


def _frame(spec: Spec) -> dict[str, float]:
    """As `Format3.resized` has it. With no `side`, a graph takes the photo as it is decoded."""
    frame: dict[str, float] = {"detail": spec.detail}
    if spec.locator:
        side = WIDER * ZOOM * spec.locator.image_size
        return frame | {"side": side, "step": 48, "longest": 4}
    if spec.network.background == "none":
        return frame | {"side": spec.network.image_size, "step": 1, "longest": 1}
    return frame


def _card(file: Path) -> list[tuple[str, list[str]]]:
    """Each heading with its lines. They hold users' words, so they are never read as Markdown."""
    text = file.read_text("utf-8") if file.is_file() else ""
    sections = (section.partition("\n") for section in re.split(r"(?m)^#+ ", text))
    return [(title, re.split(r"(?m)^- ", body)[1:]) for title, _, body in sections if body.strip()]


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
