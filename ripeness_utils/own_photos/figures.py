"""What a grader makes of a user's photos: sentences, tables, charts and pictures."""

from collections.abc import Callable

import pandas as pd
import seaborn as sns
from IPython.display import HTML
from matplotlib.axes import Axes
from pandas.io.formats.style import Styler

from .. import plots
from ..common.html import figure, say, show, table
from ..common.words import SHARE, counted, fruit_or_groups, gap, listed, score, share
from ..data.gallery import tile
from ..evaluation.calibration import COVERAGE
from ..metrics import MIN_FRUIT, confusion, measure, paired_interval
from .adapting import Adaptation
from .grading import GradedPhotos

MEANS = {"accuracy": "right", "mae": "error", "coverage": "covered"}
MOST_CHARTS, MOST_PICTURES = 8, 12
NUMBERING = r"(?i)(?:\b|_)id\s*$|^column \d+$|^rep(?:licate)?$"  # such columns measure nothing
GROUPS = "Without fruit ids, photos that look alike or were taken seconds apart count as one fruit."


def metrics(photos: GradedPhotos, scored: pd.DataFrame) -> dict[str, float]:
    """Of the photos that got a grade. An interval takes enough fruit."""
    row = {"n": len(scored)} | measure(scored["y"], scored["predicted"], photos.grades)
    for name, column in MEANS.items():
        values = scored[[column]].astype(float)
        ends = paired_interval(values, pd.Index(scored["group"])) or (float("nan"),) * 2
        row |= {name: values[column].mean(), f"{name}_low": ends[0], f"{name}_high": ends[1]}
    statuses = photos.table["status"]
    return row | {
        "n_fruit": scored["group"].nunique(),
        "refused": statuses.str.startswith("no_").sum(),
        "unreadable": (statuses == "unreadable").sum(),
    }


def _with_interval(row: dict[str, float], name: str, style: Callable[[float], str]) -> str:
    """Resampling photos that all fare alike gives an interval of no width, which is no evidence."""
    value, low, high = (row[name + end] for end in ("", "_low", "_high"))
    return f"{style(value)} ({style(low)} to {style(high)})" if low < high else style(value)


def answer(photos: GradedPhotos) -> list[str]:
    scored = photos.scored
    row, lean = metrics(photos, scored), (scored["predicted"] - scored["y"]).mean()
    lines = [
        f"The grader agrees with your label for {_with_interval(row, 'accuracy', share)} of the "
        f"{counted(len(scored), 'photo')} that it grades.",
        f"On average it is {_with_interval(row, 'mae', score)} grades off. That is its mean "
        f"absolute error (MAE). {share(row['severe_rate'])} of the photos are two or more off.",
        f"It also lists the grades that it finds plausible, "
        f"{scored['plausible'].str.split('|').str.len().mean():.2f} on average. Yours is among "
        f"them for {_with_interval(row, 'coverage', share)}, where it aims at {COVERAGE:.0%}.",
        _about_intervals(photos),
    ]
    if ungraded := len(photos.table) - len(scored):
        lines.insert(
            1,
            f"It gives no grade to {ungraded:,} more. With those counted as wrong, it agrees for "
            f"{share(scored['right'].sum() / len(photos.table))}.",
        )
    commonest = scored["label"].value_counts(normalize=True)
    if len(commonest) > 1 and commonest.iloc[0] >= row["accuracy"]:
        lines.append(
            f"It agrees no more often than calling every photo {commonest.index[0]} would: "
            f"{share(commonest.iloc[0])}."
        )
    if abs(lean) > max(row["mae"] / 2, 0.1):
        end = photos.grades[-1 if lean > 0 else 0]
        lines.append(
            f"Its mistakes lean one way: on average it puts fruit {score(abs(lean))} grades "
            f"further towards {end} than you do. The command “ripeness adapt” may correct that."
        )
    return lines


def _about_intervals(photos: GradedPhotos) -> str:
    count = photos.scored["group"].nunique()
    units = fruit_or_groups(count, photos.has_ids)
    sentence = (
        f"Any brackets are 95% intervals, over {units}."
        if count >= MIN_FRUIT
        else f"There are no intervals: those take {MIN_FRUIT} fruit, and this has {units}."
    )
    return sentence if photos.has_ids else f"{sentence} {GROUPS}"


def by_grade(photos: GradedPhotos) -> Styler:
    scored = photos.scored.groupby("label")
    rows = pd.DataFrame(
        {
            "Photos": scored.size(),
            "Agreed": scored["right"].mean(),
            "Plausible": scored["covered"].mean(),
            "Hue": scored["peel_hue"].median() if "peel_hue" in photos.table else None,
        }
    )
    rows = rows.reindex([grade for grade in photos.grades if grade in set(photos.table["label"])])
    rows = rows.fillna({"Photos": 0}).dropna(axis=1, how="all").rename_axis("Your label")
    formats = {"Photos": "{:,.0f}", "Agreed": SHARE, "Plausible": SHARE, "Hue": "{:.0f}°"}
    caption = (
        "Of the photos that get a grade: how often it is yours, and how often yours is plausible"
    )
    if "Hue" in rows:
        caption += ". Hue is the peel's median CIELAB angle: about 90° is yellow, and 120° green"
    return table(rows.reset_index(), caption, formats)


def confusion_matrix(scored: pd.DataFrame, grades: list[str], name: str) -> Axes:
    """A user's label is an opinion, so the chart does not call it the truth."""
    counts = confusion(scored["y"], scored["predicted"], len(grades))
    ax = plots.grade_matrix(counts, grades, f"{name}: {share(scored['right'].mean())} agree")
    ax.set(xlabel="The grader's grade", ylabel="Your label")
    return ax


def refusals(photos: GradedPhotos) -> HTML:
    rows = photos.table[photos.table["status"] != "graded"]
    if rows.empty:
        return say("Every labelled photo got a grade.")
    return show(
        *(
            figure(f"{counted(len(own), 'photo')}: {reason}{_first(own)}", _tiles(photos, own))
            for reason, own in rows.groupby("reason")
        )
    )


def worst_mistakes(photos: GradedPhotos) -> HTML:
    wrong = photos.scored.query("error > 0").sort_values(["error", "confidence"], ascending=False)
    if wrong.empty:
        return say("The grader agrees with you on every photo that it grades.")
    wrong = wrong.drop_duplicates("group")
    return show(
        figure(f"One for each fruit, the furthest off first{_first(wrong)}", _tiles(photos, wrong))
    )


def _first(rows: pd.DataFrame) -> str:
    return f" ({MOST_PICTURES} of {len(rows):,} are shown)" if len(rows) > MOST_PICTURES else ""


def _tiles(photos: GradedPhotos, rows: pd.DataFrame) -> list:
    colours, tiles = plots.grade_colours(photos.grades), []
    for place, row in rows[:MOST_PICTURES].to_dict("index").items():
        lines = [row["name"], f"you: {row['label']}"]
        if row["status"] == "graded":
            lines.append(f"grader: {row['grade']}, {share(row['confidence'])} sure")
        picture = photos.pictures[int(str(place))] or row["path"]
        tiles.append(tile(picture, lines, colours[row["label"]]))
    return tiles


def measurements(photos: GradedPhotos) -> pd.DataFrame:
    """The user's columns that hold numbers, with a point or a comma."""
    further = photos.further.fillna("").loc[photos.scored.index]
    further = further.loc[:, ~further.columns.str.contains(NUMBERING)]
    numbers = further.apply(lambda c: pd.to_numeric(c.str.replace(",", "."), errors="coerce"))
    numbers = numbers.where(numbers.abs() < float("inf"))
    is_numeric = numbers.count() > (further != "").sum() / 2
    return numbers.loc[:, is_numeric & (numbers.nunique() > 2)]


def about_measurements(photos: GradedPhotos) -> HTML:
    if not (count := measurements(photos).shape[1]):
        return say("You gave no further column of numbers with three or more different values.")
    first = (
        f" The first {MOST_CHARTS} of your {count} columns are shown."
        if count > MOST_CHARTS
        else ""
    )
    return say(
        f"The score is the grade that the grader expects, from 0 for {photos.grades[0]} to "
        f"{len(photos.grades) - 1} for {photos.grades[-1]}. A rank correlation is +1 if a "
        "measurement always rises with the score, −1 if it always falls, and near 0 if it does "
        f"neither. Colours are your labels.{first}"
    )


def against_score(photos: GradedPhotos) -> list[Axes]:
    scored, charts = photos.scored, []
    for name, values in measurements(photos).iloc[:, :MOST_CHARTS].items():
        correlation = values.corr(scored["score"], method="spearman")
        title = f"{name} has a rank correlation of {correlation:.2f} with the score"
        title += f", over {counted(values.count(), 'photo')}"
        ax = plots.new_axes(title, f"Score, from 0 to {len(photos.grades) - 1}", str(name))
        grades = [grade for grade in photos.grades if grade in set(scored["label"])]
        sns.scatterplot(
            x=scored["score"], y=values, hue=scored["label"], style=scored["label"], ax=ax,
            hue_order=grades, style_order=grades, palette=plots.grade_colours(photos.grades),
        )  # fmt: skip
        charts.append(plots.legend_below(ax))
    return charts


def adaptation_answer(adaptation: Adaptation) -> list[str]:
    photos, before, after = adaptation.photos, adaptation.photos.scored, adaptation.after
    change = (
        f"from {share(before['right'].mean())} to {share(after['right'].mean())} of "
        f"{counted(len(before), 'photo')}"
    )
    gain = adaptation.gain()
    verdict = "helps" if gain and gain[0] > 0 else "seems to help"
    lines = [
        f"Adapting {verdict}: agreement with your labels goes {change}, and the mean error from "
        f"{score(before['error'].mean())} to {score(after['error'].mean())} grades."
        if adaptation.helps
        else f"Adapting does not clearly help: agreement would go {change}. So the grader that is "
        "saved here behaves just as the old one does.",
        "Each fruit was graded by a fit that never saw it. "
        + ("" if photos.has_ids else f"{GROUPS} Other views of one fruit can flatter the fit."),
    ]
    if adaptation.helps:
        lines.append(
            "The choice to keep the fit rests on these same photos, so try it on new ones too."
        )
        if gain:
            lines.append(
                f"It saves {gap(gain[0])} to {gap(gain[1])} grades of mean error (95% interval)."
            )
        if absent := [grade for grade in photos.grades if grade not in set(before["label"])]:
            lines.append(
                f"It had no graded photo to learn {listed(absent)} from. Such a grade moves with "
                "its neighbours on the scale, and is untested."
            )
    if ungraded := len(photos.table) - len(before):
        lines.append(f"{ungraded:,} more got no grade. Adapting does not change what is refused.")
    return [line.strip() for line in lines]


def before_and_after(adaptation: Adaptation) -> pd.DataFrame:
    scored = {"before": adaptation.photos.scored, "after": adaptation.after}
    rows = [{"grader": name} | metrics(adaptation.photos, each) for name, each in scored.items()]
    return pd.DataFrame(rows).assign(saved=[not adaptation.helps, adaptation.helps])


def adaptation_table(adaptation: Adaptation) -> Styler:
    rows = [
        {"Grader": row["grader"]}
        | {
            "Agreed": _with_interval(row, "accuracy", share),
            "Grades off": _with_interval(row, "mae", score),
        }
        | {"Plausible": _with_interval(row, "coverage", share)}
        for row in map(dict, before_and_after(adaptation).to_dict("records"))
    ]
    caption = (
        "How often the grader agrees with you, how far off it is on average, and how often your "
        "grade is among those that it finds plausible. Any brackets are 95% intervals"
    )
    return table(pd.DataFrame(rows), caption)
