"""Ripeness against time, and how well the days that are left can be told."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from IPython.display import HTML
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from pandas.io.formats.style import Styler

from ..common.head_names import head_title
from ..common.html import say, show, table
from ..common.words import DAYS, SHARE, counted, share
from ..data.dataset import Dataset
from ..evaluation.results import Results
from ..plots import BLUE, GREY, legend_below, new_axes
from . import ageing
from .experiment import AHEAD, DaysExperiment, errors, gain
from .history_experiment import LEAST_SPAN, HistoryExperiment
from .series import days_left
from .summaries import ahead, stored

WAYS = {
    "by_storage": "Storage alone",
    "by_grade": "True grade and storage",
    "by_background": "Background and storage (control)",
    "by_score": "Score and storage",
    "days": "The grader's survival model",
}
HISTORY_WAYS = {
    "by_grade": "True grade and storage",
    "by_grade_and_span": "True grade, storage and days so far",
    "by_grade_and_age": "True grade, storage and the fruit's age",
    "by_grades": "The true grades' history",
    "by_background": "The background's history (control)",
    "by_one_photo": "One photo",
    "by_last_day": "All of the last day's photos",
    "by_two_photos": "Two photos: the first and the last",
    "by_half": "History, with half of the days skipped",
    "days": "The fruit's history",
}
BASELINES = ("by_grade", "by_grade_and_span")


def series(data: Dataset) -> Styler:
    rows = []
    for event, grade in data.events.items():
        photos = data.manifest.join(days_left(data.manifest, data.grades, grade), how="inner")
        for (fruit, storage), kept in photos.groupby(["fruit", "storage"]):
            each = kept.groupby("series").agg(known=("known", "first"), left=("left", "max"))
            took = each.loc[each["known"] & (each["left"] > 0), "left"]
            rows.append(
                {"event": f"Days to {event}: the first day at {grade} or later"}
                | {"Storage": f"{fruit} {stored(storage)}", "Fruit": len(each)}
                | {"Censored": (~each["known"]).sum()}
                | {
                    "Days taken, where known": f"{took.min():g} to {took.max():g}"
                    if len(took)
                    else ""
                }
            )
    return table(
        pd.DataFrame(rows), "The series, counted from each one's first photo", sections="event"
    )


def sides(results: Results, days: pd.DataFrame) -> Styler | HTML:
    tested = days[days["split"].isin(results.test_sets)]
    if tested.empty:
        return say("No dated photo is in a test set.")
    names = {"each": "Per photo"}
    if tested["photos"].max() > 1:
        names |= {"together": "Per fruit and day", "best_side": "Best side (uses the answer)"}
    rows = ageing.sides(tested)[list(names)].rename(index=head_title, columns=names)
    frame = rows.rename_axis("Head").reset_index()
    return table(
        frame,
        f"Accuracy on {tested['series'].nunique()} test fruit{_over_seeds(tested)}",
        SHARE,
    )


def _over_seeds(days: pd.DataFrame) -> str:
    seeds = days["seed"].nunique()
    return f", as a mean over {seeds} seeds" if seeds > 1 else ""


def trajectories(days: pd.DataFrame, grades: list[str]) -> Axes:
    """Of one run's and one storage's rows of `ageing.by_day`."""
    days = days.assign(day=days["day"] - days.groupby("series")["day"].transform("min"))
    storage, head = stored(days["storage"].iloc[0]), head_title(days["head"].iloc[0])
    title = f"The scores of {days['series'].nunique()} fruit kept {storage}, by {head}"
    ax = new_axes(title, "Days since the first photo", "Score", height=3.1)
    sns.lineplot(
        days,
        x="day",
        y="score",
        units="series",
        estimator=None,
        color=BLUE,
        alpha=0.45,
        lw=0.9,
        ax=ax,
    )
    sns.lineplot(
        days, x="day", y="y", errorbar=None, color="black", ls="--", label="mean true grade", ax=ax
    )
    ax.set_yticks(range(len(grades)), grades)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return legend_below(ax)


def rises(days: pd.DataFrame) -> Styler | HTML:
    scores = ageing.rises(days)
    if scores.empty:
        return say("No held-out fruit has three days of photos and a score that changes.")
    formats = {
        "Rank correlation with the day": "{:.2f}",
        "Steps that fall": SHARE,
        "Steps that fall by over a quarter grade": SHARE,
    }
    rows = scores.set_axis(list(formats), axis=1).rename(index=head_title).reset_index(names="Head")
    return table(
        rows, f"How the score of a held-out fruit follows its age{_over_seeds(days)}", formats
    )


def scores(experiment: DaysExperiment) -> Styler | HTML:
    photos = experiment.with_controls.query(AHEAD)
    if photos.empty:
        return show()
    columns = {name: _column(rows, WAYS) for name, rows in _by_storage(photos).items()}
    frame = pd.DataFrame(columns).rename_axis("Mean error in days").reset_index()
    how = "test fruit" if experiment.set_aside.any() else "fruit, left out in turn"
    caption = (
        f"Days to {experiment.event}: {counted(len(photos), f'{experiment.fruit} photo')} from "
        f"before {experiment.grade}, of {photos['series'].nunique()} {how}"
    )
    return table(frame, caption)


def history_scores(experiment: HistoryExperiment) -> Styler | HTML:
    if (rows := experiment.tested).empty:
        return show()
    columns = {
        name: _column(own, HISTORY_WAYS)
        | {f"Days saved on: {HISTORY_WAYS[way].lower()}": _saved(own, way) for way in BASELINES}
        for name, own in _by_storage(rows).items()
    }
    caption = (
        f"Days to {experiment.single.event}: {len(rows):,} histories of {LEAST_SPAN} days or more, "
        f"of {rows['series'].nunique()} held-out fruit. In brackets, 95% intervals over fruit"
    )
    return table(pd.DataFrame(columns).rename_axis("Mean error in days").reset_index(), caption)


def error_by_span(experiment: HistoryExperiment) -> Axes | None:
    if (rows := experiment.tested).empty:
        return None
    lengths = pd.cut(rows["span"], [0, 3, 7, np.inf], labels=["up to 3", "4 to 7", "over 7"])
    ways = ["by_grade_and_span", "by_background", "by_one_photo", "days"]
    off = pd.DataFrame({HISTORY_WAYS[way]: errors(rows, way) for way in ways})
    title = f"The error in the days to {experiment.single.event}, by the length of the history"
    ax = new_axes(title, "Days since the first photo", "Mean error in days", height=3.4)
    bars = off.assign(length=lengths).melt("length", var_name="way")
    colours = [GREY, "lightgrey", "lightsteelblue", BLUE]
    sns.barplot(bars, x="length", y="value", hue="way", palette=colours, errorbar=None, ax=ax)
    return legend_below(ax)


def _by_storage(photos: pd.DataFrame) -> dict[str, pd.DataFrame]:
    subsets = {"All": photos}
    if photos["storage"].nunique() > 1:
        subsets |= {stored(str(name)): rows for name, rows in photos.groupby("storage")}
    if len(subsets) > 3:  # errors grow with the wait, so the slowest storage can hide the others
        slowest = photos.groupby("storage")["left"].mean().idxmax()
        subsets[f"not {stored(str(slowest))}"] = photos[photos["storage"] != slowest]
    return subsets


def _saved(photos: pd.DataFrame, baseline: str) -> str:
    saved, interval = gain(photos, baseline)
    return DAYS.format(saved) + (" ({:.2f} to {:.2f})".format(*interval) if interval else "")


def _column(photos: pd.DataFrame, ways: dict[str, str]) -> dict[str, str]:
    return {name: DAYS.format(errors(photos, way).mean()) for way, name in ways.items()} | {
        "Its 90% interval holds": share(photos["covered"].mean()),
        "Its width in days": DAYS.format((photos["latest"] - photos["soonest"]).mean()),
    }


def summary(experiments: Sequence[DaysExperiment]) -> Styler | HTML:
    ways = {
        "days": "With the photo",
        "by_grade": "With its true grade",
        "by_storage": "With neither",
        "by_background": "With only its background (control)",
    }
    rows = [
        {"event": f"Until the {each.fruit} is {each.event}", "Kept": stored(str(storage))}
        | {name: errors(photos, way).mean() for way, name in ways.items()}
        for each in experiments
        for storage, photos in each.with_controls.query(AHEAD).groupby("storage")
    ]
    if not rows:
        return show()
    caption = "By how many days a prediction is off on average, given how the fruit is kept"
    return table(pd.DataFrame(rows), caption, DAYS, sections="event")


def predicted_against_true(experiment: DaysExperiment) -> Axes | None:
    if (photos := ahead(experiment)).empty:
        return None
    told = photos["days"].fillna(photos["by_storage"])  # as `errors` scores them
    counts = photos.assign(days=told).value_counts(["left", "days"])
    title = (
        f"The day on which the {experiment.fruit} turns {experiment.event} is missed by "
        f"{DAYS.format(errors(photos, 'days').mean())} days on average. A larger dot is more photos"
    )
    ax = new_axes(title, "Days that it took", "Days predicted", height=3.4)
    ax.axline((0, 0), slope=1, color=GREY, linestyle=":")
    dots = {"sizes": (8, 150), "color": BLUE, "alpha": 0.6, "linewidth": 0, "legend": False}
    sns.scatterplot(counts.reset_index(), x="left", y="days", size="count", ax=ax, **dots)
    ax.locator_params(integer=True)
    return ax
