"""From `--photos` and `--grades` to a study file, which then runs like any other."""

import json
import re
from pathlib import Path
from string import Template

import torch

from ..common.errors import WorkbookError, refuse_unknown
from ..common.files import write_text
from ..data.photos import read_pixels
from ..data.sources.entries import days_of
from ..data.sources.labels import grade_of, numbered_scale, plain, rank_of
from ..data.sources.layouts import read_layout
from ..data.sources.layouts.base import Hints, Layout
from ..data.sources.layouts.files import home_of, name_of
from ..data.sources.own import Own
from ..locate.plain_ground import holds_for_most, stands_on_plain_ground
from ..network import to_images
from ..paper import blemishes
from ..study import BUILT_IN, Study, load_study
from .owner import Owner
from .project import locate, project_folder, results_name

TEMPLATE = Path(__file__).with_name("own_study.toml.in")
WRITTEN_BY_US = b"# Written afresh by"  # how the template begins
GRID = 'heads = ["ce", "coral", "corn"]\nseeds = [42, 7, 123]\n'
RECIPE = """\
[recipe]
backbone = "mobilenetv4_conv_small.e2400_r224_in1k"
image_size = 160
epochs = 5
epoch_photos = 960
learning_rate = 5e-4
warmup = 0.1
head_rate_factor = 5
weight_decay = 0.02
frozen = 0.25
"""
CELLS = """
[cells]   # the fruit stand on a plain background; validation says whether to cut them out
cut_out = { background = "canny", cut = "both" }
whole_frame = {}
"""
NO_SURFACE = "[recipe]\nsurface = false   # it takes a large fruit on a white or grey background\n"
ENOUGH_TO_CALIBRATE = 100  # photos; a tenth of fewer could rule out no grade


def write_own_study(
    photos: Path,
    grades: str | None,
    out: Path | None,
    *,
    quick: bool,
    like: str | None = None,
    hints: Hints | None = None,
) -> Path:
    """With `like`, the photos take the place of that built-in study's own."""
    base, hints, given = _base(like) if like else None, hints or Hints(), locate(photos)
    name = f"{name_of(given)}-{like}" if like else name_of(given)
    results = locate(out or project_folder() / "reports") / results_name(name, quick=quick)
    file = results / f"{name}.toml"
    scale = [grade.strip() for grade in grades.split(",")] if grades else []
    scale = scale or (base.grades if base else [])
    layout = read_layout(given, results, scale, hints)
    scale = scale or list(layout.grades) or numbered_scale(_labels(layout))
    if not 2 <= len(scale) <= 10:
        raise WorkbookError(
            "\n  ".join(
                [
                    f"A scale has 2 to 10 grades, not {len(scale)}: {', '.join(scale)}.",
                    *layout.problems,
                ]
            )
        )
    contest = layout.grades and any(e.split for e in layout.entries)  # its splits are the paper's
    values = {
        "title": f"Grading the photos in {name}",
        "question": f"Can a network learn to grade these photos from {scale[0]} to {scale[-1]}, "
        "and does it help to know the order?",
        "grades": scale,
        "photos": str(given),
        "calibration": 0.1 if len(layout.entries) >= ENOUGH_TO_CALIBRATE and not contest else 0,
    }
    spelt = {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}  # as TOML
    inherited = bool(base and base.days)
    if days_of(layout, hints.dates).numbers:
        spelt["days"] = _days(scale, inherited)
    else:
        spelt["days"] = "days = false\n" if inherited else ""
    whole = [entry.path for entry in layout.entries if entry.label and not entry.box]
    if base:
        dropped = "".join(f"sources.{source} = false\n" for source in base.sources)
        unmeasurable = base.recipe.surface and not _are_measurable(whole)
        spelt |= {
            "method": f'based_on = "{like}"\n{dropped}',
            "recipe": NO_SURFACE if unmeasurable else "",
        }
    else:
        spelt |= {
            "method": GRID,
            "recipe": RECIPE + (CELLS if stands_on_plain_ground(whole) else ""),
        }
    said = hints.model_dump(exclude_none=True).items()
    spelt["hints"] = "".join(f"{k} = {json.dumps(text, ensure_ascii=False)}\n" for k, text in said)
    Owner.of_photos(home_of(given), layout).claim(results)
    write_text(file, Template(TEMPLATE.read_text("utf-8")).substitute(spelt))
    return file


def owner_of(file: Path, study: Study, results: Path) -> Owner:
    """A study that `write_own_study` wrote stands for its photos, and so does an edited copy."""
    source = study.sources.get("photos")
    if not (isinstance(source, Own) and WRITTEN_BY_US in file.read_bytes()):
        return Owner.of_study(file, study)
    layout = source.layout(project_folder(), study.grades, results)
    return Owner.of_photos(home_of(locate(source.photos)), layout)


def _are_measurable(photos: list[Path]) -> bool:
    def is_so(photo: Path) -> bool:
        pixels = torch.tensor(read_pixels(photo, blemishes.GRID))
        return bool(blemishes.is_measurable(to_images(pixels[None])))

    return holds_for_most(is_so, photos)


def _days(scale: list[str], inherited: bool) -> str:
    """The grades of those names; else the middle one is ripe, and the last overripe."""
    ripe = next(
        (grade for grade in scale if re.fullmatch(r"ripe\d?", plain(grade))), scale[len(scale) // 2]
    )
    overripe = grade_of("overripe", scale) or scale[-1]
    events: dict[str, object] = {"ripe": ripe, "overripe": overripe}
    if ripe == overripe:
        spare = "overripe" if plain(ripe) == "ripe" else "ripe"
        events = {event: grade for event, grade in events.items() if event != spare}
        events |= {spare: False} if inherited else {}
    return "".join(f"days.{e} = {json.dumps(g, ensure_ascii=False)}\n" for e, g in events.items())


def _base(name: str) -> Study:
    studies = {key: load_study(file) for key, file in BUILT_IN.items()}
    fitting = {
        key: s for key, s in studies.items() if not s.locator and list(s.test_sets) == ["test"]
    }
    refuse_unknown("study to run on your own photos:", [name], fitting)
    return fitting[name]


def _labels(layout: Layout) -> set[str]:
    """With any numbered folder beside the grades': an empty grade must be missed, not dropped."""
    folders = {
        f
        for e in layout.entries
        for f in e.path.parents
        if f.name == e.label and layout.root in f.parents
    }
    beside = (f for parent in {f.parent for f in folders} for f in parent.iterdir() if f.is_dir())
    return {entry.label for entry in layout.entries} | {f.name for f in beside if rank_of(f.name)}
