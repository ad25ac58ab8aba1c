"""Conclusions in words. Every number and every verdict here is computed from the results."""

import numpy as np
import pandas as pd

from ..common.head_names import head_title
from ..common.words import counted, fruit_or_groups, gap, listed, score, share
from ..data.dataset import Dataset, fruit_count
from ..metrics import MIN_FRUIT, SEVERE, grades_off
from ..runs.run import Run
from ..study import Study
from .calibration import COVERAGE
from .comparison import PairedDifference
from .insight import spreads
from .results import Results


def quoted(study: Study, test_set: str) -> str:
    return f"“{study.test_set_title(test_set)}”"


def data_summary(study: Study, data: Dataset) -> list[str]:
    train, held_out = data.split("train"), data.held_out()
    thinnest = train.groupby("grade", sort=False)["group"].nunique().idxmin()
    lines = [
        f"There are {counted(len(train), 'training photo')} of {fruit_count(train)}. "
        f"{thinnest} rests on {fruit_count(train[train['grade'] == thinnest])}, "
        "and no grade on fewer."
    ]
    for name, rows in held_out.groupby("split", sort=False):
        if known := rows.loc[rows["group"].isin(train["group"]), "group"].nunique():
            lines.append(
                f"In {quoted(study, str(name))}, {known} of {fruit_count(rows)} are in the "
                "training photos too, so its scores may flatter."
            )
    unnamed = held_out[~held_out["identified"] & held_out["source"].isin(train["source"])]
    if len(unnamed):
        lines.append(
            f"In {listed(map(study.source_title, unnamed['source'].unique()))}, groups stand in "
            "for fruit. So a fruit that is held out may be trained on too, under another group."
        )
    return lines if lines[1:] else [*lines, "No fruit that is held out is trained on too."]


def run_summary(run: Run) -> str:
    history, kept = run.history(), run.record()["kept_epoch"]
    has_say = "watch" not in run.recipe.unused_keys(locator=False)
    why = (
        "Validation had a say in these weights, so that figure is hopeful."
        if has_say
        else "The recipe keeps the last epoch, whatever validation says."
    )
    return (
        f"{head_title(run.head)}, seed {run.seed}: epoch {kept} of {len(history)} is kept, with "
        f"validation MAE {score(history['val_mae'].iloc[kept - 1])}. {why} Training took "
        f"{history['seconds'].sum():.0f} s on {run.record()['device'].upper()}."
    )


def verdict(c: PairedDifference) -> str:
    if c.interval is None:
        return "Too few fruit to tell"
    if c.winner is None:
        return "No detectable difference"
    return f"{head_title(c.winner)} {'is' if c.is_firm else 'seems'} better"


def evidence(c: PairedDifference) -> str:
    units = fruit_or_groups(c.fruit, c.identified)
    if c.interval is None:
        return f"none: {units}, where it takes {MIN_FRUIT}"
    low, high = map(gap, c.interval)
    return f"{low} to {high}, over {units} and {counted(c.seeds, 'seed')}"


def seed_effect(study: Study, runs: pd.DataFrame) -> str:
    """A title for the rows of `Results.metrics`."""
    mae = runs.groupby(["test_set", "head"])["mae"]
    if mae.size().max() == 1:
        return "MAE of a single seed"
    cause = "The seed, with its fold," if study.folds else "The seed alone"
    spread = (mae.max() - mae.min()).max()
    return f"{cause} moves MAE by up to {score(spread)} (bars are means, dots are seeds)"


def answer(results: Results, comparisons: list[PairedDifference]) -> list[str]:
    """The headline, and then a line per test set."""
    study = results.study
    lines = [" ".join([*_transfer(results), _winners(study, comparisons)])]
    mae = results.metrics().groupby(["test_set", "head"])["mae"].mean()
    for name, about in study.test_sets.items():
        test_set = f"{quoted(study, name)} ({about})"
        if name not in results.test_sets:
            lines.append(f"{test_set} is absent, so nothing is known about it.")
            continue
        scores = listed(f"{score(mae[name, h])} for {head_title(h)}" for h in results.heads)
        sentences = [f"On {test_set}, MAE is {scores}."]
        if pairs := [c for c in comparisons if c.test_set == name]:
            sentences.append(_gaps(pairs))
        photos = results.data.split(name)
        blind = pd.Series({g: grades_off(k, photos).mean() for k, g in enumerate(study.grades)})
        if blind.min() < mae[name].min():
            sentences.append(
                f"Always answering {blind.idxmin()} would do better: {score(blind.min())}."
            )
        lines.append(" ".join(sentences))
    return lines


def _transfer(results: Results) -> list[str]:
    right = results.tested["distance"] == 0
    familiar = right.index.isin(results.data.familiar().index)
    if familiar.all() or not familiar.any():
        return []
    return [
        f"The models grade {share(right[familiar].mean())} of test photos correctly when they come "
        f"from a source that was trained on, and {share(right[~familiar].mean())} when they do not."
    ]


def _win(c: PairedDifference) -> str:
    return f"{verdict(c)} than {head_title(c.first if c.winner == c.second else c.second)}"


def _gaps(pairs: list[PairedDifference]) -> str:
    """Of one test set."""
    if all(c.interval is None for c in pairs):
        return "It has too few fruit to tell the heads apart."
    wins = [_win(c) for c in pairs if c.winner]
    if not wins:
        return f"Chance could explain {'that gap' if len(pairs) == 1 else 'these gaps'}."
    return f"{listed(wins)}.{' Chance could explain the rest.' if len(wins) < len(pairs) else ''}"


def _winners(study: Study, comparisons: list[PairedDifference]) -> str:
    if not comparisons:
        return "There is nothing to compare: that takes two heads with a seed in common."
    if all(c.interval is None for c in comparisons):
        return "No test set has enough fruit to tell the heads apart."
    wins: dict[str, list[str]] = {}
    for c in comparisons:
        if c.winner:
            wins.setdefault(_win(c), []).append(quoted(study, c.test_set))
    sentences = [f"{win} on {listed(test_sets)}." for win, test_sets in wins.items()]
    return " ".join(sentences) or "No test set shows a clear difference in MAE between the heads."


def choice(results: Results) -> str:
    mae, chosen = results.head_scores["mae"], head_title(results.chosen)
    if len(mae) == 1:
        return f"{chosen} is the only head, so the grader takes it."
    if results.chosen == results.study.grader_head:
        return f"The grader takes {chosen}, which the study file names for it."
    scores = listed(f"{score(mae[head])} for {head_title(head)}" for head in results.heads)
    best, second = mae.sort_values()[:2]
    how = ""
    if round(best, 9) == round(second, 9):
        how = ", since its probabilities break the tie"
    elif score(best) == score(second):
        how = ", by a gap that the rounding hides"
    where = "the sources that each run left out" if results.has_folds else "the validation photos"
    return (
        f"On {where}, with each head read as the grader reads it, MAE is {scores}. "
        f"So the grader takes {chosen}{how}."
    )


def weakest_grades(results: Results) -> list[str]:
    lines = []
    for head, rows in results.tested.query("low == high").groupby("head", sort=False):
        recall = (rows["distance"] == 0).groupby([rows["split"], rows["grade"]]).mean()
        weakest = listed(
            f"{grade} in {quoted(results.study, name)}"
            for name, grade in recall[recall == recall.min()].index
        )
        lines.append(
            f"{head_title(head)} is right on every test photo whose label is exactly one grade."
            if recall.min() == 1
            else f"{head_title(head)} is weakest on {weakest}, with {share(recall.min())} right."
        )
    return lines


def decoder_effect(results: Results) -> str:
    tested = results.tested
    changed = (tested["mode"] != tested["median"]).groupby(tested["head"]).mean()
    shares = listed(f"{share(changed[head])} for {head_title(head)}" for head in results.heads)
    return f"The share of test predictions that the decoder changes is {shares}."


def mistakes(results: Results) -> list[str]:
    return [
        _mistakes(head, rows, results.study.grades)
        for head, rows in results.tested.groupby("head", sort=False)
    ]


def _mistakes(head: str, rows: pd.DataFrame, grades: list[str]) -> str:
    wrong = rows[rows["distance"] > 0]
    if wrong.empty:
        return f"{head_title(head)} makes no mistake on any test photo."
    kinds = wrong.value_counts(["y", "predicted"])
    true, called = kinds.index[0]
    is_tied = kinds.tolist().count(kinds.max()) > 1
    commonest = "One of its commonest mistakes" if is_tied else "Its commonest mistake"
    fruit = wrong["group"].value_counts(normalize=True)
    line = (
        f"{head_title(head)} gets {len(wrong):,} of {len(rows):,} test predictions wrong "
        f"(photos × seeds), {(wrong['distance'] >= SEVERE).sum():,} of them by two grades or more. "
        f"{commonest} is to call {grades[true]} fruit {grades[called]} ({kinds.max():,} of them)."
    )
    if fruit.iloc[0] > 0.5 and wrong.loc[wrong["group"] == fruit.index[0], "identified"].all():
        name = fruit.index[0].partition("/")[2]
        line += f" One fruit, {name}, accounts for {share(fruit.iloc[0])} of its mistakes."
    return line


def plausible_sets(coverage: float, size: float, grades: list[str]) -> str:
    if np.isclose(size, len(grades)):
        return "It calls every grade plausible, which says nothing."
    return (
        f"The grades that it calls plausible, {size:.2f} on average, fit the label for "
        f"{share(coverage)} of photos, where the aim is {share(COVERAGE)}."
    )


def components(head: str, points: pd.DataFrame, explained: np.ndarray) -> str:
    first, second = (points[name].corr(points["y"], method="spearman") for name in ("PC1", "PC2"))
    names = points.groupby("y")["grade"].first()
    each = listed(f"{names[y]} {spread:.1f}" for y, spread in spreads(points).items())
    return (
        f"{head_title(head)}: the first component holds {share(explained[0])} of the variance "
        f"and has rank correlation {abs(first):.2f} with the grade; the second holds "
        f"{share(explained[1])} and has {abs(second):.2f}. "
        f"Each grade's spread about its centre: {each}."
    )
