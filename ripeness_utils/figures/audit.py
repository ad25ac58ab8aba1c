"""The audit of the photos, as tables and a chart."""

from IPython.display import HTML
from markupsafe import Markup

from ..analysis import audit
from ..analysis.findings import counted, fruit_count
from ..data.dataset import Dataset
from ..study import Study
from .page import figure, say, show, table
from .theme import MARKERS, grade_colours, legend_above, panel


def copies(study: Study, data: Dataset) -> HTML:
    counts = audit.copies(study, data).set_index("source")
    worst = (counts["conflicts"] / counts["photos"]).sort_values().tail(1)
    caption = (
        f"Labels conflict most in {worst.index[0]}: {worst.iloc[0]:.1%} of its photos"
        if worst.iloc[0]
        else "No photo has a lookalike of another grade"
    )
    names = ["Source", "Photos", "Fruit or groups", "Exact copies", "Conflicts"]
    return table(counts.map("{:,}".format).reset_index().set_axis(names, axis=1), caption)


def regraded(data: Dataset) -> HTML:
    """A fruit that ripens is meant to change its grade. These groups have no such excuse."""
    photos = data.photos[~data.photos["identified"] & (data.photos["box"] == "")]
    mixed = photos[photos.groupby("group")["grade"].transform("nunique") > 1]
    return say(
        *(
            f"In {source}, grades are mixed within {fruit_count(rows)}, with "
            f"{counted(len(rows), 'photo')}. A group always stays whole in one split."
            for source, rows in mixed.groupby("source")
        )
    )


def shortcuts(data: Dataset) -> HTML:
    scores = audit.shortcuts(data).set_index("source")
    if scores.empty:
        return say("No source has enough fruit in each grade to look for shortcuts.")
    best = scores[["ground", "corners"]].max(axis=1)
    worst = (best - scores["chance"]).idxmax()
    caption = (
        f"Without seeing the fruit, {best[worst]:.0%} of {worst} can be graded, "
        f"against {scores.loc[worst, 'chance']:.0%} by guessing"
    )
    names = ["Source", "By guessing", "By the ground's colour", "By black corners"]
    return table(scores.map("{:.0%}".format).reset_index().set_axis(names, axis=1), caption)


def boundaries(data: Dataset) -> HTML:
    photos, panels = audit.peel_hues(data), list[Markup]()
    for fruit, rows in photos.groupby("fruit"):
        sources = list(rows["source"].unique())
        with panel(
            panels,
            str(fruit),
            "Hue (°): 120 is green, 60 yellow, 0 red",
            "",
            1.4 + 0.5 * len(sources),
        ) as ax:
            for k, (grade, colour) in enumerate(grade_colours(data.grades).items()):
                hues = rows[rows["grade"] == grade].groupby("source")["hue"]
                low, middle, high = (hues.quantile(q) for q in (0.1, 0.5, 0.9))
                places = [
                    sources.index(s) + 0.7 * (k / len(data.grades) - 0.4) for s in middle.index
                ]
                ax.hlines(places, low, high, colour)
                ax.scatter(middle, places, 22, colour, marker=MARKERS[k], label=grade)
            ax.set_yticks(range(len(sources)), sources)
            ax.invert_xaxis()
            ax.invert_yaxis()
            legend_above(ax)
    medians = (
        photos.groupby(["fruit", "grade", "source"])["hue"].median().groupby(["fruit", "grade"])
    )
    gaps = medians.max() - medians.min()
    fruit, grade = gaps.idxmax()
    finding = (
        f"Sources differ most on the {grade} {fruit}, by {gaps.max():.0f}° of hue"
        if gaps.max()
        else "The peel's hue in each grade"
    )
    return show(figure(f"{finding} (medians, with the middle 80% of photos)", panels))
