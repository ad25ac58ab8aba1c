"""A figure of the report as PDF and PNG, which Typst draws."""

import json
import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib as mpl
import typst
from bs4 import Tag

from .numbering import caption_of
from .pictures import content_of

LAYOUT = Path(__file__).with_name("figure.typ")


def figure_files(figure: Tag) -> dict[str, bytes]:
    """By suffix. A chart stands alone, and photos stand in rows with their words."""
    pictures = {str(number): picture for number, picture in enumerate(figure.select("img"))}
    if not pictures:
        return {}
    is_chart = "chart" in figure.get_attribute_list("class")
    described = {
        "caption": None if is_chart else caption_of(figure),
        "pictures": [{"file": name, "label": _label(each)} for name, each in pictures.items()],
    }
    with TemporaryDirectory() as folder:
        for name, picture in pictures.items():
            Path(folder, name).write_bytes(content_of(picture))
        layout, inputs = shutil.copy(LAYOUT, folder), {"figure": json.dumps(described)}
        compiler: Any = typst.Compiler(str(layout), font_paths=_fonts(), sys_inputs=inputs)
        ppi = 300 if is_chart else 200  # the photos are small
        return {kind: compiler.compile(format=kind, ppi=ppi) for kind in ("pdf", "png")}


@cache
def _fonts() -> typst.Fonts:
    """The charts' font, and the system's for the letters that it lacks."""
    return typst.Fonts(font_paths=[Path(mpl.get_data_path(), "fonts")])


def _label(picture: Tag) -> str:
    tile = picture.find_parent(class_="tile")
    return "\n".join(tile.stripped_strings) if tile else str(picture.get("alt", ""))
