"""The results on the sources that were left out."""

import pandas as pd
from pandas.io.formats.style import Styler

from ..common.html import table
from ..common.words import SCORE, SHARE
from .folds import COLOUR, Folds
from .tables import titled_table

LEFT_OUT = "Source left out"


def scores(folds: Folds) -> Styler:
    rows = folds.scores.copy()
    rows[LEFT_OUT] = rows["source"].map(folds.study.source_title)
    rows["By seed"] = rows["seed"].astype(str)
    columns = [LEFT_OUT, "By seed", "n", "mae", "severe_rate", "coverage", "set_size", "refused"]
    return titled_table(rows, columns, "Each source, graded by the seed that never saw it")


def methods(folds: Folds) -> Styler:
    mae = folds.by_source(folds.errors).rename(folds.study.source_title)
    rows = pd.concat([mae, mae.mean(skipna=False).to_frame("Mean").T]).rename_axis(LEFT_OUT)
    colour = f". “{COLOUR}” is the colour rule{folds.beyond_colour()}" if COLOUR in mae else ""
    return table(rows.reset_index(), f"MAE of each way to grade{colour}", SCORE)


def recalls(folds: Folds) -> Styler:
    rows = folds.recalls().rename_axis("Fruit").reset_index()
    return table(rows, "Labels that are exactly one grade: the share that is called so", SHARE)
