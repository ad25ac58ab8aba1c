"""Charts, in seaborn. Each function takes a tidy table and returns its Axes, for you to adjust.

There is one colour per grade and one per head, legible to colour-blind readers. Each chart is one
panel, so that the report can set them side by side, or one below the other on a phone.
"""

import textwrap
from collections.abc import Callable, Iterable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from .common.head_names import head_title
from .common.words import share
from .metrics import calibration_error, confusion, reliability

RIPENING = LinearSegmentedColormap.from_list(
    "ripening", ["#009E73", "#E8C51E", "#D55E00", "#4B2840"]
)
BLUE, GREY = "#0072B2", "#888888"
HEAD_COLOURS = {"ce": BLUE, "coral": "#CC79A7", "corn": "#777777"}
MORE_COLOURS = ["#E69F00", "#56B4E9", "#332288", "#44AA99", "#882255", "#999933"]
MARKERS = "osD^v<>PXh"  # so that colour is never the only cue
THEME: Any = {
    "figure.figsize": (3.7, 2.8),
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "text.parse_math": False,  # a grade's name is text, dollar signs and all
    "svg.hashsalt": "ripeness",
}


def grade_colours(grades: list[str]) -> dict[str, str]:
    return {grade: to_hex(RIPENING(k / (len(grades) - 1))) for k, grade in enumerate(grades)}


def head_colours(heads: Iterable[str]) -> dict[str, str]:
    """By each head's title. The name of a user's head picks its colour, so that it is the same in
    every chart. If another head has taken that one, it gets the next."""
    colours: dict[str, str] = {}
    for head in dict.fromkeys(heads):
        first = sum(head.encode()) % len(MORE_COLOURS)
        spare = MORE_COLOURS[first:] + MORE_COLOURS[:first]
        least_used = min(spare, key=list(colours.values()).count)
        colours[head_title(head)] = HEAD_COLOURS.get(head, least_used)
    return colours


def by_head(rows: pd.DataFrame, name: Callable[[str], str] = head_title) -> dict[str, Any]:
    """Arguments for any seaborn function, which colour the rows by their `head`."""
    colours = head_colours(rows["head"])
    palette = {name(head): colours[head_title(head)] for head in rows["head"]}
    named = rows.assign(head=rows["head"].map(name)).reset_index(drop=True)
    return {"data": named, "hue": "head", "palette": palette}


def new_axes(title: str, x: str = "", y: str = "", height: float = 2.8) -> Axes:
    figure, ax = plt.subplots(figsize=(THEME["figure.figsize"][0], height))
    figure.suptitle(textwrap.fill(title, 43), fontsize=9.5, fontweight="bold")
    ax.set(xlabel=x or " ", ylabel=y or " ")  # seaborn fills in an empty label
    return ax


def percent_ticks(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_formatter(lambda value, _: f"{100 * value:g}%")


def legend_below(ax: Axes) -> Axes:
    """Where it hides no data."""
    if legend := ax.get_legend():
        labels = [text.get_text() for text in legend.texts]
        widths = [len(label) + 4 for label in labels]  # in letters, of which a row holds 48
        columns = max(1, len(labels) if sum(widths) <= 48 else 48 // max(widths))
        options = {"ncols": columns, "handlelength": 1.2, "columnspacing": 1, "handletextpad": 0.4}
        handles = [handle for handle in legend.legend_handles if handle]
        ax.figure.legend(handles, labels, loc="outside lower center", **options)
        legend.remove()
    return ax


def grade_matrix(
    values: ArrayLike,
    grades: list[str],
    title: str,
    shades: ArrayLike | None = None,
    cmap: str = "Greys",
) -> Axes:
    """A row per true grade, a column per predicted one. Unless given, a shade is a row's share."""
    values = np.asarray(values)
    if shades is None:
        shades = values / values.sum(axis=1, keepdims=True).clip(min=1)
    ax = new_axes(title, height=3)
    labelled = pd.DataFrame(shades, grades, grades)
    sns.heatmap(
        labelled,
        annot=values,
        fmt=",",
        cmap=cmap,
        vmin=-0.05,
        vmax=1.2,
        cbar=False,
        linewidths=1,
        ax=ax,
    )
    ax.set(xlabel="Predicted grade", ylabel="True grade")
    ax.tick_params(length=0)
    ax.tick_params("y", rotation=0)
    names = [label.get_text() for label in ax.get_xticklabels()]
    if len(names) * max(map(len, names)) > 36:  # letters; side by side, more would touch
        plt.setp(ax.get_xticklabels(), rotation=30, ha="right")
    return ax


def confusion_matrix(photos: pd.DataFrame, grades: list[str], name: str) -> Axes:
    """Of photos with the columns `y` and `predicted`."""
    counts = confusion(photos["y"], photos["predicted"], len(grades))
    return grade_matrix(counts, grades, f"{name}: {share(counts.trace() / counts.sum())} are right")


def learning_curves(
    history: pd.DataFrame, column: str, title: str, label: str, style: str | None = None
) -> Axes:
    """Of one head, with a row per epoch. The column `style` tells several runs apart."""
    ax = new_axes(title, "Epoch", label, height=2.7)
    [colour] = head_colours(history["head"]).values()
    marks = {"style": style, "markers": True} if style else {"marker": "o"}
    sns.lineplot(
        history.reset_index(), x="epoch", y=column, color=colour, markersize=4, ax=ax, **marks
    )
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return legend_below(ax)


def scores_by_seed(
    runs: pd.DataFrame,
    column: str,
    by: str,
    title: str,
    label: str,
    name: Callable[[str], str] = head_title,
) -> Axes:
    """A row per run. Bars are a head's mean for each value of `by`, and dots are its seeds."""
    ax = new_axes(title, label, height=1.7 + 0.22 * len(runs.groupby([by, "head"])))
    bars = by_head(runs, name)
    sns.barplot(**bars, x=column, y=by, errorbar=None, saturation=1, ax=ax)
    dots = {"edgecolor": "black", "linewidth": 0.8, "size": 4, "clip_on": False}
    white = dict.fromkeys(bars["palette"], "white")
    sns.stripplot(
        **bars | {"palette": white},
        x=column,
        y=by,
        dodge=True,
        jitter=False,
        legend=False,
        ax=ax,
        **dots,
    )
    ax.set_xlim(0, max(1.08 * runs[column].max(), 0.01))
    ax.locator_params("x", nbins=5)
    return legend_below(ax)


def latent_map(points: pd.DataFrame, grades: list[str], title: str) -> Axes:
    """Photos by their first two principal components, `PC1` and `PC2`."""
    ax = new_axes(title, "First component", "Second component", height=3.5)
    some = points.sample(min(800, len(points)), random_state=0)
    sns.scatterplot(
        some, x="PC1", y="PC2", hue="grade", style="grade", hue_order=grades, style_order=grades,
        palette=grade_colours(grades), markers=list(MARKERS[: len(grades)]), s=14, alpha=0.7,
        linewidth=0, ax=ax,
    )  # fmt: skip
    return legend_below(ax)


def reliability_diagram(photos: pd.DataFrame, name: str) -> Axes:
    """Of photos with `y`, `predicted`, and the `confidence` and `raw_confidence` in it."""
    columns = {"as trained": "raw_confidence", "calibrated": "confidence"}
    bins = pd.concat(reliability(photos, c).assign(kind=kind) for kind, c in columns.items())
    before, after = (calibration_error(photos, column) for column in columns.values())
    title = f"On {name}, confidence is off by {share(after)} ({share(before)} as trained)"
    ax = new_axes(title, "Confidence in the grade", "Share that is right", height=3.5)
    ax.axline((0, 0), slope=1, color=GREY, linestyle=":")
    if len(bins := bins.query("n >= 5").reset_index(drop=True)):
        palette = {"as trained": GREY, "calibrated": BLUE}
        sns.lineplot(
            bins,
            x="confidence",
            y="right",
            hue="kind",
            style="kind",
            markers=True,
            palette=palette,
            ax=ax,
        )
    ax.set(xlim=(0, 1.02), ylim=(0, 1.02))
    percent_ticks(ax.xaxis, ax.yaxis)
    return legend_below(ax)
