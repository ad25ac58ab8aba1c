"""One look for every chart: a colour per grade and per head, legible to colour-blind readers."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure

from ..models.heads import HEADS
from .page import image

_RIPENING = LinearSegmentedColormap.from_list(
    "ripening", ["#009E73", "#E8C51E", "#D55E00", "#4B2840"]
)
HEAD_COLOURS = dict(
    zip(HEADS, ["#0072B2", "#CC79A7", "#777777", "#56B4E9", "#E69F00"] * 4, strict=False)
)
MARKERS = "osD^v<>PXh"  # so that colour is never the only cue

STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "text.parse_math": False,  # a grade's name is text, dollar signs and all
    "svg.hashsalt": "ripeness",
}


def grade_colours(grades: list[str]) -> dict[str, str]:
    return {grade: to_hex(_RIPENING(k / (len(grades) - 1))) for k, grade in enumerate(grades)}


@contextmanager
def panel(panels: list[Markup], title: str, x: str, y: str, height: float = 2.7) -> Iterator[Axes]:
    """Draw one chart, narrow enough for a phone, and add it to `panels`."""
    with mpl.rc_context(STYLE):
        chart = Figure(figsize=(3.7, height), layout="constrained")
        yield chart.add_subplot(title=title, xlabel=x, ylabel=y)
        svg = io.BytesIO()
        chart.savefig(svg, format="svg", metadata={"Date": None})
    panels.append(image(svg.getvalue(), "svg+xml", ": ".join(filter(None, [title, y, x]))))


def legend_above(ax: Axes) -> None:
    ax.figure.legend(
        loc="outside upper center", ncols=4, handlelength=1, handletextpad=0.4, columnspacing=1
    )
