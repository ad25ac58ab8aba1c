"""Scores as tables for reading. The full figures are in metrics.csv."""

from collections.abc import Sequence

import pandas as pd
from IPython.display import HTML
from pandas.io.formats.style import Styler

from ..common.head_names import head_title
from ..common.html import say, show, table
from ..common.words import counted
from ..data.dataset import fruit_count
from ..metrics import DECODERS, METRIC_TITLES
from .comparison import PairedDifference
from .results import Results
from .summaries import evidence, verdict


def scores(results: Results, *metrics: str) -> Styler:
    measured = results.metrics()
    columns = {
        METRIC_TITLES[metric]: measured.rename(columns={metric: "value"}) for metric in metrics
    }
    return _over_seeds(results, columns, "Test results")


def recalls(results: Results) -> Styler:
    metrics = results.metrics()
    columns = {
        grade: metrics.assign(value=metrics[f"recall_{grade}"]) for grade in results.study.grades
    }
    return _over_seeds(results, columns, "Recall per grade", undefined="no photos")


def decoders(results: Results) -> Styler:
    columns = {
        f"MAE by {name}": results.metrics(name).rename(columns={"mae": "value"})
        for name in DECODERS
    }
    return _over_seeds(results, columns, "Every head under each decoder")


def _over_seeds(
    results: Results, columns: dict[str, pd.DataFrame], caption: str, undefined: str = "undefined"
) -> Styler:
    rows: list[dict[str, str]] = []
    for name in results.study.test_sets:
        photos = results.data.split(name)
        if photos.empty:
            rows.append({"set": f"{name}: absent"})
            continue
        heading = f"{name}: {counted(len(photos), 'photo')} of {fruit_count(photos)}"
        for head in results.heads:
            row = {"set": heading, "Head": head_title(head)}
            for column, runs in columns.items():
                values = runs.loc[(runs["test_set"] == name) & (runs["head"] == head), "value"]
                row[column] = undefined if values.isna().any() else _mean_and_spread(values)
            rows.append(row)
    seeds = len({run.seed for run in results.runs})
    how = f"mean ± standard deviation over {seeds} seeds" if seeds > 1 else "one seed"
    return table(pd.DataFrame(rows), f"{caption} ({how})", sections="set")


def _mean_and_spread(values: pd.Series) -> str:
    return f"{values.mean():.3f}" + (f" ±\u00a0{values.std():.3f}" if len(values) > 1 else "")


def differences(
    comparisons: list[PairedDifference], caption: str = "Paired differences"
) -> Styler | HTML:
    rows = [
        (
            f"{head_title(c.first)} − {head_title(c.second)}",
            c.test_set,
            f"{c.difference:+.3f}",
            verdict(c),
            evidence(c),
        )
        for c in comparisons
    ]
    if not rows:
        return say("A comparison needs two heads with a seed in common.")
    frame = pd.DataFrame(rows, columns=["pair", "Test set", "MAE gap", "Verdict", "95% interval"])
    return table(frame, caption, sections="pair", words=["Verdict", "95% interval"])


def hardest_fruit(results: Results, count: int = 6) -> Styler | HTML:
    known = results.tested[results.tested["identified"]]
    mae = known.groupby(["group", "split", "grade", "head"])["distance"].mean().unstack()
    mae = mae.reindex(columns=results.heads)
    mae = mae.loc[mae.max(axis=1).loc[lambda worst: worst > 0].nlargest(count).index]
    if mae.empty:
        return show()
    names = [
        f"{group.replace('/', ': ', 1)} ({grade}, {split})" for group, split, grade in mae.index
    ]
    frame = mae.rename(columns=head_title).set_axis(pd.Index(names, name="Fruit"))
    return table(
        frame.reset_index(), "Of the fruit known by name, those with the largest MAE over all seeds"
    )


def suspects(photos: pd.DataFrame) -> Styler | HTML:
    if photos.empty:
        return say("No label is far from what the models would give.")
    columns = {
        "source": "Source",
        "name": "Photo",
        "grade": "Labelled",
        "seems": "Seems",
        "doubt": "Grades apart",
    }
    rows = photos[list(columns)].rename(columns=columns)
    caption = "The labels that are most likely to be wrong"
    return table(rows, caption, "{:.1f}", words=["Photo", "Labelled", "Seems"]).set_properties(
        subset="Photo", **{"overflow-wrap": "anywhere"}
    )


COLUMNS = {
    "n": ("Photos", "{:,}"),
    "accuracy": ("Accuracy", "{:.1%}"),
    "mae": ("MAE", "{:.3f}"),
    "severe_rate": ("Severe errors", "{:.1%}"),
    "rps": ("RPS", "{:.3f}"),
    "coverage": ("Coverage", "{:.1%}"),
    "set_size": ("Grades in the set", "{:.2f}"),
    "refused": ("Refused", "{:.1%}"),
    "cropped": ("MAE of the crop", "{:.2f}"),
    "whole": ("MAE of the whole frame", "{:.2f}"),
    "overlap": ("Box overlap", "{:.0%}"),
}


def titled_table(
    rows: pd.DataFrame, columns: Sequence[str], caption: str, sections: str | None = None
) -> Styler:
    """Those of the columns that the rows have. Each known one gets its title and its format."""
    titles = {column: title for column, (title, _) in COLUMNS.items()}
    shown = rows.filter(columns).rename(columns=titles)
    return table(shown, caption, dict(COLUMNS.values()), sections)
