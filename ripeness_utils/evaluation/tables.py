"""Scores as tables for reading. The full figures are in metrics.csv."""

from collections import Counter
from collections.abc import Callable, Sequence

import pandas as pd
from IPython.display import HTML
from pandas.io.formats.style import Styler

from ..common.head_names import head_title
from ..common.html import say, show, table
from ..common.words import SCORE, SHARE, counted, gap
from ..data.dataset import fruit_count, scored_labels
from ..metrics import DECODERS
from ..study import Study
from .comparison import PairedDifference
from .results import Results
from .summaries import evidence, verdict

COLUMNS = {
    "n": ("Photos", "{:,}"),
    "accuracy": ("Accuracy", SHARE),
    "mae": ("MAE", SCORE),
    "severe_rate": ("Severe errors", SHARE),
    "qwk": ("QWK", SCORE),
    "within_one": ("Within one", SHARE),
    "macro_f1": ("Macro-F1", SCORE),
    "rps": ("RPS", SCORE),
    "coverage": ("Coverage", SHARE),
    "set_size": ("Grades in the set", "{:.2f}"),
    "refused": ("Refused", SHARE),
    "cropped": ("MAE of the crop", SCORE),
    "whole": ("MAE of the whole frame", SCORE),
    "overlap": ("IoU of the box", SCORE),
}


def scores(results: Results, *metrics: str) -> Styler:
    runs, titles = results.metrics(), dict(COLUMNS[metric] for metric in metrics)
    runs = runs.rename(columns=dict(zip(metrics, titles, strict=True)))
    return _over_seeds(results, runs, titles, "Test results")


def recalls(results: Results) -> Styler:
    runs, grades = results.metrics(), results.study.grades
    runs = runs[["test_set", "head"]].assign(**{g: runs[f"recall_{g}"] for g in grades})
    return _over_seeds(results, runs, dict.fromkeys(grades, SHARE), "Recall per grade", "untested")


def decoders(results: Results) -> Styler:
    mae = {f"MAE by {name}": results.metrics(name)["mae"] for name in DECODERS}
    runs = results.metrics().assign(**mae)
    return _over_seeds(results, runs, dict.fromkeys(mae, SCORE), "Every head under each decoder")


def _over_seeds(
    results: Results,
    runs: pd.DataFrame,
    formats: dict[str, str],
    caption: str,
    undefined: str = "undefined",
) -> Styler:
    """`formats` has the columns of `runs` that are shown."""
    rows: list[dict[str, str]] = []
    for name in results.study.test_sets:
        photos, title = results.data.split(name), results.study.test_set_title(name)
        if photos.empty:
            rows.append({"set": f"{title}: absent"})
            continue
        heading = f"{title}: {counted(len(photos), 'photo')} of {fruit_count(photos)}"
        for head in results.heads:
            own = runs[(runs["test_set"] == name) & (runs["head"] == head)]
            cells = {
                column: undefined if own[column].isna().any() else _mean_and_spread(own[column], f)
                for column, f in formats.items()
            }
            rows.append({"set": heading, "Head": head_title(head)} | cells)
    counts = sorted(set(Counter(run.head for run in results.runs).values()))
    seeds = " or ".join(map(str, counts))
    how = "one seed" if counts == [1] else f"mean ± standard deviation over {seeds} seeds"
    return table(pd.DataFrame(rows), f"{caption} ({how})", sections="set")


def _mean_and_spread(values: pd.Series, form: str) -> str:
    spread = f" ±\u00a0{form.format(values.std())}" if len(values) > 1 else ""
    return form.format(values.mean()) + spread


def differences(
    comparisons: list[PairedDifference],
    caption: str = "Paired differences",
    test_set_title: Callable[[str], str] = str,
) -> Styler | HTML:
    rows = [
        (
            f"{head_title(c.first)} − {head_title(c.second)}",
            test_set_title(c.test_set),
            gap(c.difference),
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
    study, known = results.study, results.tested[results.tested["identified"]]
    mae = known.groupby(["group", "split", "grade", "head"])["distance"].mean().unstack()
    mae = mae.reindex(columns=results.heads)
    mae = mae.loc[mae.max(axis=1).loc[lambda worst: worst > 0].nlargest(count).index]
    if mae.empty:
        return show()
    names = []
    for group, split, grade in mae.index:
        source, _, name = group.partition("/")
        names.append(
            f"{study.source_title(source)}: {name} ({grade}, {study.test_set_title(split)})"
        )
    frame = mae.rename(columns=head_title).set_axis(pd.Index(names, name="Fruit"))
    caption = (
        "Do a few fruit carry most of the error? Of those that are known by name, "
        "these have the largest MAE over all seeds"
    )
    return table(frame.reset_index(), caption, SCORE)


def suspects(study: Study, photos: pd.DataFrame, count: int = 12) -> Styler | HTML:
    """`photos` are all that are in doubt, the most doubtful first."""
    if photos.empty:
        return say("No photo that was checked is put more than half a grade from its label.")
    columns = {
        "Source": photos["source"].map(study.source_title),
        "Photo": photos["name"],
        "Labelled": scored_labels(photos),
        "Seems": photos["seems"],
        "Grades apart": photos["doubt"],
    }
    caption = f"More than half a grade from the label: {counted(len(photos), 'photo')}"
    if len(photos) > count:
        caption += f", of which these {count} are furthest"
    rows, words = pd.DataFrame(columns)[:count], ["Photo", "Labelled", "Seems"]
    return table(rows, caption, "{:.1f}", words=words).set_properties(
        subset="Photo", **{"overflow-wrap": "anywhere"}
    )


def titled_table(
    rows: pd.DataFrame, columns: Sequence[str], caption: str, sections: str | None = None
) -> Styler:
    """Those of the columns that the rows have. Each known one gets its title and its format."""
    titles = {column: title for column, (title, _) in COLUMNS.items()}
    shown = rows.filter(columns).rename(columns=titles)
    return table(shown, caption, dict(COLUMNS.values()), sections)
