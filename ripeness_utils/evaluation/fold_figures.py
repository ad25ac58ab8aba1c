"""The results of leaving out one source at a time."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from pandas.io.formats.style import Styler

from ..common.html import table
from ..heads import head_title
from ..plots import BLUE, legend_below, new_axes
from .folds import Folds
from .tables import titled_table

LEFT_OUT = "Source left out"


def scores(scores: pd.DataFrame) -> Styler:
    shaped = scores["shaped_recipe"].map({True: "yes", False: "no"})
    rows = scores.assign(**{LEFT_OUT: scores["fold"], "Shaped the recipe": shaped})
    columns = [LEFT_OUT, "n", "mae", "severe_rate", "coverage", "refused", "Shaped the recipe"]
    return titled_table(
        rows, columns, "Each fold's grader, on all photos of the source that it never saw"
    )


def known_and_new(scores: pd.DataFrame) -> Axes:
    harder = (scores["mae"] > scores["known_mae"]).sum()
    title = f"A new source is harder than the known ones in {harder} of {len(scores)} folds"
    ax = new_axes(title, "MAE (grades)", LEFT_OUT, height=1.7 + 0.45 * len(scores))
    names = {"known_mae": "known sources", "mae": "the new source"}
    tidy = scores.rename(columns=names).melt("fold", list(names.values()), "tested on", "error")
    sns.barplot(tidy, x="error", y="fold", hue="tested on", palette=["#BBBBBB", BLUE], ax=ax)
    for bars in ax.containers:
        ax.bar_label(bars, fmt="%.2f", padding=2)  # type: ignore[arg-type]
    ax.margins(x=0.15)
    return legend_below(ax)


def heads(folds: Folds) -> Styler:
    mae = (
        folds.metrics().groupby(["test_set", "head"], sort=False)["mae"].mean().unstack(sort=False)
    )
    rows = mae.rename(index={"test": "all, pooled"}, columns=head_title)
    rows["Chosen on validation"] = folds.scores.set_index("fold")["head"].map(head_title)
    return table(rows.rename_axis(LEFT_OUT).reset_index(), "MAE of each head")
