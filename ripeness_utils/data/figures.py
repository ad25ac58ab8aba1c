"""A study's photos and their audit, as tables, charts and galleries."""

import pandas as pd
import seaborn as sns
from IPython.display import HTML
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator
from pandas.io.formats.style import Styler

from ..common.html import bullets, join, say, show, table
from ..common.words import SHARE, counted, listed, share
from ..plots import new_axes
from ..study import NOT_TESTS, Study
from . import audit
from .dataset import Dataset, fruit_count, scored_labels
from .gallery import photo_row
from .manifest import QUICK_CUT
from .picks import specimens
from .scale import GRADES, SCALE


def copies(study: Study, data: Dataset) -> Styler:
    counts = audit.copies(study, data).set_index("source").rename(study.source_title)
    conflicts = counts["conflicts"] / counts["photos"]
    caption = "No conflict of labels was found"
    if conflicts.max():
        caption = (
            f"Labels conflict most in {conflicts.idxmax()}: {share(conflicts.max())} of its photos"
        )
    names = ["Source", "Photos", "Fruit or groups", "Exact copies", "Conflicts"]
    return table(counts.reset_index().set_axis(names, axis=1), caption)


def regraded(study: Study, data: Dataset) -> HTML:
    """A fruit that ripens is meant to change its grade. These groups have no such excuse."""
    photos = data.photos[~data.photos["identified"] & (data.photos["box"] == "")]
    mixed = photos[photos.groupby("group")["grade"].transform("nunique") > 1]
    return say(
        *(
            f"In {study.source_title(str(source))}, grades are mixed within {fruit_count(rows)}, "
            f"with {counted(len(rows), 'photo')}."
            for source, rows in mixed.groupby("source")
        )
    )


def shortcuts(study: Study, scores: pd.DataFrame) -> Styler | HTML:
    """Of the rows of `audit.shortcuts`."""
    if scores.empty:
        return say("No source has enough whole photos of each grade to look for shortcuts.")
    scores = scores.assign(source=scores["source"].map(study.source_title))
    best = scores[["ground", "corners"]].max(axis=1)
    worst = scores.assign(best=best).loc[(best - scores["guessing"]).idxmax()]
    caption = "The edge of a photo grades no source better than guessing does"
    if worst["best"] > worst["guessing"]:
        caption = (
            f"The edge of a photo says most in {worst['source']}: {share(worst['best'])} are "
            f"graded right from it alone, against {share(worst['guessing'])} by guessing"
        )
    names = ["Source", "By guessing", "By the rim's colour", "By black corners"]
    return table(scores.set_axis(names, axis=1), caption, SHARE)


def scale(data: Dataset) -> HTML:
    """For a study on the four grades of ripeness."""
    fruits = [fruit for fruit in data.fruits if fruit in SCALE and data.grades == GRADES]
    if not fruits:
        return say(f"This study's grades are, in order, {listed(data.grades)}.")
    swatch = Markup('<span style="display:inline-block;width:2em;height:1em;background:{}"></span>')
    line = Markup("{} <strong>{}</strong>: {}.")
    return show(
        Markup(
            "<p>The workbook's scale follows the trade's colour chart for bananas, and the US "
            "Department of Agriculture's for tomatoes. A scar does not make a fruit Overripe.</p>"
        ),
        *(
            Markup("<p><strong>A {} is:</strong></p>{}").format(
                fruit,
                bullets(
                    line.format(join(map(swatch.format, stage.colours)), grade, stage.about)
                    for grade, stage in SCALE[fruit].items()
                ),
            )
            for fruit in fruits
        ),
    )


def hues(study: Study, photos: pd.DataFrame) -> Axes:
    """Of one fruit's rows of `audit.peel_hues`: medians, with the middle 80% of the photos."""
    fruit, labels = photos["fruit"].iloc[0] or "fruit", scored_labels(photos)
    if photos["source"].nunique() > 1:
        labels = photos["source"].map(study.source_title) + ": " + labels
    rows = photos.assign(row=labels).sort_values(["low", "high", "source"])
    title = f"The hue of the {fruit} under each label"
    ax = new_axes(title, "L*a*b* hue (°)", height=1.5 + 0.19 * rows["row"].nunique())
    sns.pointplot(
        rows, x="hue", y="row", color="black", estimator="median", errorbar=("pi", 80),
        linestyle="none", markersize=3, linewidth=1, ax=ax,
    )  # fmt: skip
    if fruit in SCALE and study.grades == GRADES:
        for stage in list(SCALE[fruit].values())[:-1]:  # damage has no hue of its own
            ends = audit.lab_hues(to_rgba_array(stage.colours)[:, :3])
            ax.axvspan(*ends, color=stage.colours[1], alpha=0.35, linewidth=0)
    ax.tick_params(labelsize=7)
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 3, 5, 10], min_n_ticks=4))
    ax.invert_xaxis()
    return ax


def sources(study: Study, data: Dataset) -> HTML:
    used = data.photos["source"].value_counts()
    return show(
        bullets(
            Markup("<strong>{}</strong>, {} used. {}").format(
                study.source_title(name),
                counted(used.get(name, 0), "photo"),
                " ".join(
                    f"{text}." for text in (source.about, source.credit, source.terms) if text
                ),
            )
            for name, source in study.sources.items()
        )
    )


def mapping(study: Study, data: Dataset) -> Styler:
    rows = [
        (study.source_title(name), grade, ", ".join(labels))
        for name, source in study.sources.items()
        if len(photos := data.manifest[data.manifest["source"] == name])
        for grade in study.grades
        if (labels := source.labels_of(grade, photos))
    ]
    own = "The source's own labels"
    frame = pd.DataFrame(rows, columns=["source", "Grade", own])
    return table(frame, "From labels to grades", sections="source", words=[own])


def reasons(study: Study) -> HTML:
    line = Markup("<strong>{}</strong>: {}")
    whys = {name: " ".join(source.why) for name, source in study.sources.items() if source.why}
    return show(bullets(line.format(study.source_title(name), why) for name, why in whys.items()))


def left_out(study: Study, data: Dataset) -> Styler | HTML:
    rows = data.manifest[~data.manifest["reason"].isin(["", QUICK_CUT])]
    if rows.empty:
        return say("No photo is left out for its label or its content.")
    counts = (
        rows.assign(why=rows["source"].map(study.source_title) + ": " + rows["reason"])
        .value_counts(["why", "label"])
        .sort_index()
    )
    frame = counts.reset_index().set_axis(["why", "Folder or caption", "Photos"], axis=1)
    return table(frame, f"Left out: {counted(len(rows), 'photo')}", sections="why")


def splits(study: Study, data: Dataset) -> Styler:
    rows = []
    for name in (*NOT_TESTS, *study.test_sets):
        photos = data.split(name)
        if name == "calibration" and photos.empty:
            continue
        counts = [(photos["grade"] == grade).sum() for grade in study.grades]
        size = fruit_count(photos) if len(photos) else "absent"
        rows.append([f"{study.test_set_title(name)} ({size})", *counts])
    frame = pd.DataFrame(rows, columns=["Split", *study.grades])
    return table(frame, "Photos of each grade in each split")


def specimen_photos(study: Study, data: Dataset, per_grade: int = 6) -> HTML:
    """A row per grade of the sources that are trained on, then a row for each of the others."""
    rows_by_grade = specimens(data.familiar(), per_grade).groupby("grade", sort=False)
    figures = [photo_row(grade, rows, data.grades, rows["label"]) for grade, rows in rows_by_grade]
    for source, photos in data.photos.drop(data.familiar().index).groupby("source", sort=False):
        rows = specimens(photos, max(1, per_grade // photos["grade"].nunique()))
        caption = f"For testing only: {study.source_title(str(source))}"
        figures.append(photo_row(caption, rows, data.grades, rows["grade"]))
    return show(*figures)


def left_out_photos(data: Dataset) -> HTML:
    ungraded = data.manifest[data.manifest["grade"] == ""]
    reasons = ungraded.drop_duplicates(["source", "label"]).groupby("reason")
    return show(
        *(
            photo_row(f"Left out: {why}", rows[:12], data.grades, rows["label"][:12])
            for why, rows in reasons
        )
    )
