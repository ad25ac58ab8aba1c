"""Ripeness against time, and how well the days that are left can be told."""

import pandas as pd
from IPython.display import HTML
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from ..analysis import ageing
from ..analysis.day_findings import storage_name
from ..analysis.days import AHEAD, Timing, errors
from ..analysis.findings import counted, title
from ..analysis.results import Results
from ..data.dataset import Dataset
from ..data.series import days_left
from .page import figure, say, show, table
from .theme import HEAD_COLOURS, panel

WAYS = {
    "by_storage": "Storage alone",
    "by_grade": "True grade and storage",
    "by_ground": "Ground and storage (control)",
    "by_score": "Score and storage",
    "days": "The grader's clock",
}


def series(data: Dataset) -> HTML:
    rows = []
    for event, grade in data.events.items():
        photos = data.manifest.join(days_left(data.manifest, data.grades, grade), how="inner")
        for (fruit, storage), kept in photos.groupby(["fruit", "storage"]):
            each = kept.groupby("series").agg(known=("known", "first"), left=("left", "max"))
            took = each.loc[each["known"] & (each["left"] > 0), "left"]
            rows.append(
                {"event": f"Days to {event}: the first day at {grade} or later"}
                | {"Storage": f"{fruit}, {storage_name(storage)}", "Fruit": len(each)}
                | {"Censored": (~each["known"]).sum()}
                | {
                    "Days that the others took": f"{took.min():g} to {took.max():g}"
                    * bool(len(took))
                }
            )
    return table(pd.DataFrame(rows), "The series, counted from each one's first photo", "event")


def sides(results: Results, days: pd.DataFrame) -> HTML:
    tested = days[days["split"].isin(results.test_sets)]
    if tested.empty:
        return say("No dated photo is in a test set.")
    names = {"each": "Per photo"}
    if tested["photos"].max() > 1:
        names |= {"together": "Per fruit and day", "best_side": "Best side (uses the answer)"}
    rows = ageing.sides(tested)[list(names)].rename(index=title, columns=names)
    frame = rows.map("{:.1%}".format).rename_axis("Head").reset_index()
    return table(
        frame, f"Accuracy on {tested['series'].nunique()} test fruit, as a mean over seeds"
    )


def trajectories(results: Results, days: pd.DataFrame) -> HTML:
    run, grades, panels = results.best_run(results.chosen), results.study.grades, list[Markup]()
    days = days[(days["head"] == run.head) & (days["seed"] == run.seed)].sort_values("day")
    days = days.assign(day=days["day"] - days.groupby("series")["day"].transform("min"))
    for storage, rows in days.groupby("storage"):
        name = f"{storage_name(str(storage))}: {rows['series'].nunique()} fruit"
        with panel(panels, name, "Days since the first photo", "Score") as ax:
            for _, fruit in rows.groupby("series"):
                ax.plot(
                    fruit["day"], fruit["score"], color=HEAD_COLOURS[run.head], alpha=0.45, lw=0.9
                )
            ax.plot(rows.groupby("day")["y"].mean(), "k--", label="mean true grade")
            ax.set_yticks(range(len(grades)), grades)
            ax.set_xlim(0, days["day"].max() or 1)
            ax.xaxis.set_major_locator(MaxNLocator(integer=True))
            ax.legend(loc="lower right")
    return show(figure(f"Each held-out fruit's score as it ages, by {title(run.head)}", panels))


def rises(days: pd.DataFrame) -> HTML:
    scores = ageing.rises(days)
    if scores.empty:
        return say("No held-out fruit was photographed on three days.")
    frame = pd.DataFrame(
        {
            "Head": scores.index.map(title),
            "Rank correlation with the day": scores["correlation"].map("{:.2f}".format),
            "Steps that fall": scores["falls"].map("{:.0%}".format),
            "By over a quarter grade": scores["drops"].map("{:.0%}".format),
        }
    )
    return table(frame, "Does the score rise as a fruit ages? Means over held-out fruit and seeds")


def scores(timings: list[Timing]) -> HTML:
    tables = []
    for timing in timings:
        photos = timing.rivalled.query(AHEAD)
        if photos.empty:
            continue
        parts = {"All": photos}
        if len(timing.storages) > 1:
            parts |= {storage_name(str(name)): rows for name, rows in photos.groupby("storage")}
        if len(parts) > 3:  # the slowest storage has the largest errors, and hides the others'
            slowest = photos.groupby("storage")["left"].mean().idxmax()
            parts[f"All but {storage_name(slowest)}"] = photos[photos["storage"] != slowest]
        columns = {name: _column(rows) for name, rows in parts.items()}
        frame = pd.DataFrame(columns).rename_axis("Mean error in days").reset_index()
        how = "test fruit" if timing.set_aside.any() else "fruit, left out in turn"
        caption = (
            f"Days to {timing.event}: {counted(len(photos), f'{timing.fruit} photo')} from before "
            f"{timing.grade}, of {photos['series'].nunique()} {how}"
        )
        tables.append(Markup(table(frame, caption).data))
    return show(*tables)


def _column(photos: pd.DataFrame) -> dict[str, str]:
    return {name: f"{errors(photos, way).mean():.2f}" for way, name in WAYS.items()} | {
        "Its 90% interval holds": f"{photos['covered'].mean():.0%}",
        "Its width in days": f"{(photos['latest'] - photos['soonest']).mean():.1f}",
    }


def told_against_true(timings: list[Timing]) -> HTML:
    panels: list[Markup] = []
    for timing in timings:
        photos = timing.tested.query("known")
        counts = photos.assign(left=photos["left"].clip(lower=0)).value_counts(["left", "days"])
        if counts.empty:
            continue
        true, told = (counts.index.get_level_values(level) for level in (0, 1))
        name = f"{timing.fruit}: days to {timing.event}"
        with panel(panels, name, "True days", "Days told", height=3.2) as ax:
            ax.axline((0, 0), slope=1, color="#888888", linestyle=":")
            ax.scatter(true, told, 6 + 150 * counts / counts.max(), "#0072B2", alpha=0.6, lw=0)
            ax.locator_params(integer=True)
    if not panels:
        return show()
    return show(figure("A dot's area grows with its photos. Those at 0 are already there", panels))
