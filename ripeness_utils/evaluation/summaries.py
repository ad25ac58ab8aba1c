"""Conclusions in words. Every number and every verdict here is computed from the results."""

import numpy as np
import pandas as pd

from ..common.head_names import head_title
from ..common.words import counted, listed
from ..data.dataset import Dataset, fruit_count, fruit_or_groups
from ..metrics import MIN_FRUIT, SEVERE, grades_off
from ..runs.run import Run
from .comparison import PairedDifference
from .insight import spreads
from .results import Results


def data_summary(data: Dataset) -> list[str]:
    train = data.split("train")
    thinnest = train.groupby("grade", sort=False)["group"].nunique().idxmin()
    lines = [
        f"The models learn from {counted(len(train), 'photo')} of {fruit_count(train)}. "
        f"{thinnest} rests on {fruit_count(train[train['grade'] == thinnest])}, "
        "and no grade on fewer."
    ]
    for name, rows in data.held_out().groupby("split", sort=False):
        known = rows.loc[rows["group"].isin(train["group"]), "group"].nunique()
        if known:
            lines.append(
                f"In “{name}”, {known} of {fruit_count(rows)} were also trained on, "
                "so its scores will flatter."
            )
    return lines if lines[1:] else [*lines, "No held-out fruit is known to be trained on too."]


def run_summary(run: Run) -> str:
    history, kept = run.history(), run.record()["kept_epoch"]
    return (
        f"{head_title(run.head)}, seed {run.seed}: epoch {kept} of {len(history)} is kept, with "
        f"validation MAE {history['val_mae'].iloc[kept - 1]:.3f}. Training took "
        f"{history['seconds'].sum():.0f} s on {run.record()['device'].upper()}."
    )


def verdict(c: PairedDifference) -> str:
    if c.interval is None:
        return "Too few fruit to tell"
    if c.winner is None:
        return "No detectable difference"
    sure = c.identified and c.seeds > 1
    return f"{head_title(c.winner)} {'is' if sure else 'seems'} better"


def evidence(c: PairedDifference) -> str:
    units = fruit_or_groups(c.fruit, c.identified)
    if c.interval is None:
        return f"none: {units}, where it takes {MIN_FRUIT}"
    return (
        f"{c.interval[0]:+.3f} to {c.interval[1]:+.3f}, over {units} and {counted(c.seeds, 'seed')}"
    )


def answer(results: Results, comparisons: list[PairedDifference]) -> list[str]:
    """The headline, and then a line per test set."""
    lines = [" ".join([*_transfer(results), _winners(comparisons)])]
    mae = results.metrics().groupby(["test_set", "head"])["mae"].mean()
    for name, about in results.study.test_sets.items():
        if name not in results.test_sets:
            lines.append(f"“{name}” ({about}) is absent, so nothing is known about it.")
            continue
        scores = listed(f"{mae[name, head]:.3f} for {head_title(head)}" for head in results.heads)
        pairs = [c for c in comparisons if c.test_set == name]
        sentences = [f"{verdict(c)}." for c in pairs]
        if len(pairs) > 1:
            sentences = [
                f"{head_title(c.first)} against {head_title(c.second)}: {verdict(c)}."
                for c in pairs
            ]
        photos, grades = results.data.split(name), results.study.grades
        blind = pd.Series({g: grades_off(k, photos).mean() for k, g in enumerate(grades)})
        if blind.min() < mae[name].min():
            sentences.append(
                f"Always answering {blind.idxmin()} would do better: {blind.min():.3f}."
            )
        lines.append(" ".join([f"On “{name}” ({about}), MAE is {scores}.", *sentences]))
    return lines


def _transfer(results: Results) -> list[str]:
    right = results.tested["distance"] == 0
    familiar = right.index.isin(results.data.familiar().index)
    if familiar.all() or not familiar.any():
        return []
    return [
        f"The models grade {right[familiar].mean():.0%} of test photos correctly when they come "
        f"from a source that was trained on, and {right[~familiar].mean():.0%} when they do not."
    ]


def _winners(comparisons: list[PairedDifference]) -> str:
    if not comparisons:
        return "There is nothing to compare yet: that takes two heads with a seed in common."
    wins: dict[str, list[str]] = {}
    for c in comparisons:
        if c.winner:
            beaten = head_title(c.first if c.winner == c.second else c.second)
            wins.setdefault(f"{verdict(c)} than {beaten}", []).append(f"“{c.test_set}”")
    sentences = [f"{win} on {listed(test_sets)}." for win, test_sets in wins.items()]
    return " ".join(sentences) or "No test set shows a clear difference in MAE between the heads."


def choice(results: Results) -> str:
    mae = results.head_scores["mae"]
    scores = listed(f"{mae[head]:.4f} for {head_title(head)}" for head in results.heads)
    tied = (mae.round(9) == mae.round(9).min()).sum() > 1
    how = ", on the tie-break of the ranked probability score" if tied else ""
    where = "the sources that each run left out" if results.has_folds else "the validation photos"
    return (
        f"On {where}, MAE by the median is {scores}. "
        f"So {head_title(results.chosen)} is chosen{how}."
    )


def weakest_grades(results: Results) -> list[str]:
    lines = []
    for head, rows in results.tested.query("low == high").groupby("head", sort=False):
        recall = (rows["distance"] == 0).groupby([rows["split"], rows["grade"]]).mean()
        weakest = listed(
            f"{grade} in “{name}”" for name, grade in recall[recall == recall.min()].index
        )
        lines.append(
            f"{head_title(head)} finds every grade every time."
            if recall.min() == 1
            else f"{head_title(head)} is weakest on {weakest}, where it finds {recall.min():.1%}."
        )
    return lines


def decoder_effect(results: Results) -> str:
    changed = (
        (results.tested["mode"] != results.tested["median"]).groupby(results.tested["head"]).mean()
    )
    shares = listed(f"{changed[head]:.1%} of {head_title(head)}'s" for head in results.heads)
    return f"The choice of decoder changes {shares} test predictions."


def mistakes(results: Results) -> list[str]:
    return [
        _mistakes(head, rows, results.study.grades)
        for head, rows in results.tested.groupby("head", sort=False)
    ]


def _mistakes(head: str, rows: pd.DataFrame, grades: list[str]) -> str:
    wrong = rows[rows["distance"] > 0]
    if wrong.empty:
        return f"{head_title(head)} makes no mistake on any test photo."
    true, called = wrong.value_counts(["y", "predicted"]).index[0]
    fruit = wrong["group"].value_counts(normalize=True)
    line = (
        f"{head_title(head)} gets {len(wrong):,} of {len(rows):,} test predictions wrong "
        f"(photos × seeds), {(wrong['distance'] >= SEVERE).sum():,} of them by two grades or more. "
        f"Most often it calls {grades[true]} fruit {grades[called]}."
    )
    if fruit.iloc[0] > 0.5 and wrong.loc[wrong["group"] == fruit.index[0], "identified"].all():
        name = fruit.index[0].partition("/")[2]
        line += f" One fruit, {name}, accounts for {fruit.iloc[0]:.0%} of them."
    return line


def components(head: str, points: pd.DataFrame, explained: np.ndarray) -> str:
    first, second = (points[name].corr(points["y"], method="spearman") for name in ("PC1", "PC2"))
    names = points.groupby("y")["grade"].first()
    each = listed(f"{names[y]} {spread:.2g}" for y, spread in spreads(points).items())
    return (
        f"{head_title(head)}: the first component holds {explained[0]:.0%} of the variance and has "
        f"rank correlation {abs(first):.2f} with the grade; the second holds "
        f"{explained[1]:.0%} and has {abs(second):.2f}. "
        f"Each grade's spread about its centre: {each}."
    )
