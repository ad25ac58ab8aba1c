"""The results on the sources that were left out."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from pandas.io.formats.style import Styler

from ..common.html import table
from ..plots import BLUE, new_axes
from .folds import Folds
from .tables import titled_table

LEFT_OUT = "Source left out"


def scores(folds: Folds) -> Styler:
    rows = folds.scores.rename(columns={"source": LEFT_OUT})
    rows["By seed"] = rows["seed"].astype(str)
    columns = [LEFT_OUT, "By seed", "n", "mae", "severe_rate", "coverage", "set_size", "refused"]
    return titled_table(rows, columns, "Each source, graded by the seed that never saw it")


def errors(folds: Folds) -> Axes:
    rows = folds.scores.sort_values("mae")
    title = f"On a new source, the grader is {rows['mae'].mean():.2f} grades off on average"
    ax = new_axes(title, "MAE (grades)", height=1.3 + 0.25 * len(rows))
    sns.barplot(rows, x="mae", y="source", color=BLUE, saturation=1, ax=ax)
    ax.bar_label(ax.containers[0], fmt="%.2f", padding=2)  # type: ignore[arg-type]
    ax.margins(x=0.15)
    return ax


def methods(folds: Folds) -> Styler:
    mae = folds.methods()
    rows = pd.concat([mae, mae.mean(skipna=False).to_frame("Mean").T]).rename_axis(LEFT_OUT)
    return table(rows.reset_index(), "MAE of each way to grade", "{:.2f}")


def recalls(folds: Folds) -> Styler:
    rows = folds.recalls().rename_axis("Fruit").reset_index()
    return table(rows, "Labels that are exactly one grade: the share that is called so", "{:.0%}")
