"""From `--photos` and `--grades` to a study file, which then runs like any other."""

import json
import tomllib
from pathlib import Path
from string import Template

from ..errors import WorkbookError
from ..files import write_text
from ..sources.labels import grade_of, numbered_scale, rank_of
from ..sources.layouts import Layout, read_layout
from ..sources.own import folder_of, own_files
from .project import locate, project_folder

TEMPLATE = Path(__file__).with_name("own_study.toml.in")
ENOUGH_TO_CALIBRATE = 100  # photos; a tenth of fewer could rule out no grade


def write_own_study(photos: Path, grades: str | None, out: Path | None, *, quick: bool) -> Path:
    given = locate(photos)
    name = folder_of(given).name
    results = locate(out or project_folder() / "reports") / (name + "-quick" * quick)
    files = own_files(given, results)
    file = results / f"{name}.toml"
    if (results / "grader").is_dir() and not _made_from(file, given):
        raise WorkbookError(f"{results} holds the results of other photos. Change --out.")
    scale = [grade.strip() for grade in grades.split(",")] if grades else []
    layout = read_layout(given, files, (lambda label: grade_of(label, scale)) if scale else rank_of)
    if not any(entry.label for entry in layout.entries) and not layout.problems:
        raise WorkbookError(
            f"{given} has no labelled photos. Put them in a folder per grade, or add a table with "
            "the columns “file” and “grade”."
        )
    scale = scale or numbered_scale(_labels(layout, folder_of(given)))
    if not 2 <= len(scale) <= 10:
        raise WorkbookError(
            "\n  ".join(
                [
                    f"A scale has 2 to 10 grades, not {len(scale)}: {', '.join(scale)}.",
                    *layout.problems,
                ]
            )
        )
    values = {
        "title": f"Grading the photos in {name}",
        "question": f"Can a network learn the scale {' < '.join(scale)}? Does its order help?",
        "grades": scale,
        "photos": str(given),
        "calibration": 0.1 if len(layout.entries) >= ENOUGH_TO_CALIBRATE else 0,
    }
    spelt = {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}  # as TOML
    write_text(file, Template(TEMPLATE.read_text("utf-8")).substitute(spelt))
    return file


def _labels(layout: Layout, root: Path) -> set[str]:
    """With any numbered folder beside the grades': an empty grade must be missed, not dropped."""
    folders = {
        f for e in layout.entries for f in e.path.parents if f.name == e.label and root in f.parents
    }
    beside = (f for parent in {f.parent for f in folders} for f in parent.iterdir() if f.is_dir())
    return {entry.label for entry in layout.entries} | {f.name for f in beside if rank_of(f.name)}


def _made_from(study: Path, given: Path) -> bool:
    """Photos that have moved since are still the same photos."""
    if not study.is_file():
        return False
    earlier = Path(tomllib.loads(study.read_text("utf-8"))["sources"]["photos"]["photos"])
    return not earlier.exists() or folder_of(earlier) == folder_of(given)
