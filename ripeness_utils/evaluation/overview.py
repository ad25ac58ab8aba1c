"""The chart and the table of the report's first page, in words that need no earlier chapter."""

import textwrap

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from pandas.io.formats.style import Styler

from ..common.head_names import ORDINAL_HEADS, head_title
from ..common.html import table
from ..common.words import SCORE, SHARE, counted, share
from ..plots import BLUE, new_axes, percent_ticks, scores_by_seed
from .folds import COLOUR, GRADER, Folds
from .results import Results

COLUMNS = {
    "accuracy": ("Right grade", SHARE),
    "severe_rate": ("Two or more grades off", SHARE),
    "mae": ("Average error, in grades", SCORE),
}
RIGHT = "Photos given the right grade"


def head_in_words(head: str) -> str:
    if head == "ce":
        return f"Not told the order ({head_title(head)})"
    return f"Told the order ({head_title(head)})" if head in ORDINAL_HEADS else head_title(head)


def heads_chart(results: Results) -> Axes:
    runs = results.metrics().query("test_set in @results.test_sets")
    by_head = runs.groupby(["test_set", "head"])["accuracy"]
    title = f"The networks grade {_span(by_head.mean())} of the test photos right"
    if by_head.size().max() > 1:
        title += " (a dot is one training run, and a bar their mean)"
    ax = scores_by_seed(runs, "accuracy", "test_set", title, RIGHT, head_in_words)
    about = [textwrap.fill(results.study.test_sets[name], 22) for name in results.test_sets]
    ax.set_yticks(range(len(about)), about, fontsize=8)
    ax.set(xlim=(0, 1), xticks=[0, 0.5, 1])
    ax.figure.set_figheight(ax.figure.get_figheight() + 0.8)  # type: ignore[union-attr]
    percent_ticks(ax.xaxis)
    return ax


def heads_table(results: Results) -> Styler:
    runs = results.metrics().query("test_set in @results.test_sets")
    rows = runs.groupby(["test_set", "head"], sort=False)[["n", *COLUMNS]].mean().reset_index()
    about = rows["test_set"].map(results.study.test_sets)
    rows["photos"] = [f"{n:,.0f} photos: {text}" for text, n in zip(about, rows["n"], strict=True)]
    caption = "How well each kind of network grades the test photos"
    rows["Network"] = rows["head"].map(head_in_words)
    return _table(rows, "Network", caption + _ranges(results.tested))


def new_sources_chart(folds: Folds) -> Axes:
    rows = folds.scores.sort_values("accuracy", ascending=False)
    title = f"On a stranger's photos, the grader is right for {_span(rows['accuracy'])}"
    ax = new_axes(title, RIGHT, "Source kept out of training", height=1.5 + 0.25 * len(rows))
    sns.barplot(rows, x="accuracy", y="source", color=BLUE, saturation=1, ax=ax)
    ax.set_yticks(range(len(rows)), map(folds.study.source_title, rows["source"]))
    ax.bar_label(ax.containers[0], fmt=SHARE, padding=2)  # type: ignore[arg-type]
    ax.set(xlim=(0, 1.25), xticks=[0, 0.5, 1])
    percent_ticks(ax.xaxis)
    return ax


def new_sources_table(folds: Folds) -> Styler:
    results, off = folds.ensemble.results, folds.errors
    colour = " with the peel's colour" if folds.ensemble.colour_rule else ""
    names = {head_title(head): head_in_words(head) for head in results.heads} | {
        COLOUR: f"No network: the peel's colour alone{folds.beyond_colour()}",
        GRADER: f"The grader: {head_title(results.chosen)}{colour}",
    }
    measures = {"accuracy": off == 0, "severe_rate": off > 1, "mae": off}
    by_source = {name: folds.by_source(each.where(off.notna())) for name, each in measures.items()}
    parts = []
    for sources, rows in folds.by_part_in_recipe():
        means = {n: each.loc[rows["source"]].mean(skipna=False) for n, each in by_source.items()}
        parts.append(pd.DataFrame(means).assign(photos=f"Mean over {sources}"))
    rows = pd.concat(parts).dropna().rename(names).rename_axis("Method").reset_index()
    caption = (
        f"Each method on {counted(len(folds.photos), 'photo')} from sources that it did not learn "
        "from. A fruit that gets no grade counts as one grade off"
    )
    return _table(rows, "Method", caption + _ranges(folds.photos))


def _table(rows: pd.DataFrame, first: str, caption: str) -> Styler:
    titles = {column: title for column, (title, _) in COLUMNS.items()}
    shown = rows[["photos", first, *COLUMNS]].rename(columns=titles)
    return table(shown, caption, dict(COLUMNS.values()), sections="photos")


def _ranges(photos: pd.DataFrame) -> str:
    is_exact = (photos["low"] == photos["high"]).all()
    return "" if is_exact else ". Where a label spans several grades, any of them is right"


def _span(shares: pd.Series) -> str:
    return " to ".join(dict.fromkeys([share(shares.min()), share(shares.max())]))
