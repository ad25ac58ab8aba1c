"""The results of leaving out one source at a time."""

import numpy as np
import pandas as pd
from IPython.display import HTML
from markupsafe import Markup

from ..analysis.findings import title
from ..analysis.folds import Folds, answer
from ..analysis.metrics import confusion
from ..study import FOLDED
from .charts import matrix
from .page import conclude, figure, say, show, table
from .theme import legend_above, panel
from .trust import formatted


def scores(scores: pd.DataFrame) -> HTML:
    rows = formatted(scores, "n", "mae", "severe_rate", "coverage", "refused")
    rows.insert(0, "Source left out", scores["fold"])
    rows["Shaped the recipe"] = scores["shaped_recipe"].map({True: "yes", False: "no"})
    return table(rows, "Each fold's grader, on all photos of the source that it never saw")


def known_and_new(scores: pd.DataFrame) -> HTML:
    panels: list[Markup] = []
    places = np.arange(len(scores))
    with panel(panels, "", "MAE (grades)", "Source left out", 1.3 + 0.45 * len(scores)) as ax:
        for shift, column, label, colour in (
            (-0.2, "known_mae", "known sources", "#BBBBBB"),
            (0.2, "mae", "the new source", "#0072B2"),
        ):
            ax.bar_label(
                ax.barh(places + shift, scores[column], 0.4, color=colour, label=label),
                fmt="%.2f",
                padding=2,
            )
        ax.set_yticks(places, scores["fold"])
        ax.invert_yaxis()
        ax.margins(x=0.15)
        legend_above(ax)
    harder = (scores["mae"] > scores["known_mae"]).sum()
    caption = f"A new source is harder than the known ones in {harder} of {len(scores)} folds"
    return show(figure(caption, panels))


def digest(saved: pd.DataFrame | None) -> HTML:
    """For the report of the study that the folds are based on."""
    if saved is None:
        return say(
            "Photos from a new source have not been tried with this recipe. To measure them, run "
            f"a study with folds on the same recipe, such as {FOLDED}, and then this one again."
        )
    return HTML(
        "".join(
            part.data for part in (conclude(answer(saved)), known_and_new(saved), scores(saved))
        )
    )


def heads(folds: Folds) -> HTML:
    mae = (
        folds.metrics().groupby(["test_set", "head"], sort=False)["mae"].mean().unstack(sort=False)
    )
    rows = mae.rename(index={"test": "all, pooled"}, columns=title).map("{:.3f}".format)
    rows["Chosen on validation"] = folds.scores.set_index("fold")["head"].map(title)
    return table(rows.fillna("").rename_axis("Source left out").reset_index(), "MAE of each head")


def confusions(folds: Folds) -> HTML:
    panels: list[Markup] = []
    grades, leans = folds.study.grades, {}
    for name, photos in folds.left_out().items():
        counts = confusion(photos["y"], photos["predicted"], len(grades))
        with panel(panels, name, "Predicted grade", "The source's own grade") as ax:
            matrix(
                ax, counts, counts / counts.sum(axis=1, keepdims=True).clip(min=1), grades, "Greys"
            )
        for grade, lean in (
            (photos["predicted"] - photos["y"]).groupby(photos["grade"]).mean().items()
        ):
            leans[f"{grade} in {name}"] = lean
    where = max(leans, key=lambda key: abs(leans[key]))
    return show(
        figure(
            f"The grader strays furthest on {where}: {leans[where]:+.2f} grades on average", panels
        )
    )
