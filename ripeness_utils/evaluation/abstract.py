"""The report's abstract: plain sentences for a reader who knows none of the workbook's terms."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ..common.head_names import HEAD_TITLES, ORDINAL_HEADS
from ..common.words import counted, in_100, listed
from ..data.dataset import Dataset
from ..data.sources.others import NOTHING, PRODUCE
from ..runs.run import Run
from ..study import Study
from .comparison import PairedDifference
from .folds import Folds
from .results import Results, training_photos

THE_ORDER = "a network the order of the grades"
NOTABLE = 0.05  # of the photos; the abstract has no room for a rarer fault in refusing


def method(study: Study, runs: Sequence[Run], *, quick: bool) -> str:
    train = training_photos(runs)
    fruits = " or ".join(sorted(set(train["fruit"]) - {""})) or "fruit"
    pictures = counted(len(train), "drawing" if study.drawn else "photo")
    if (sources := train["source"].nunique()) > 1:
        pictures += f" from {sources} sources"
    return (
        f"{'In a quick run, which only tries the steps, we' if quick else 'We'} trained "
        f"{'neural networks' if len(runs) > 1 else 'a neural network'} on {pictures} "
        f"to grade each {fruits} on a scale from {study.grades[0]} to {study.grades[-1]}."
    )


def order(results: Results, comparisons: list[PairedDifference]) -> str:
    """Whether the ordinal heads beat cross-entropy."""
    if len(results.study.grades) == 2:
        return "With only two grades, knowing their order cannot help a network."
    pairs = [c for c in comparisons if {c.first, c.second} in [{"ce", h} for h in ORDINAL_HEADS]]
    if not pairs:  # a user's own head may know the order or not
        how = "" if set(results.heads) <= set(HEAD_TITLES) else " with the standard methods"
        return f"Whether it helps to tell {THE_ORDER} was not tested{how}."
    if all(c.interval is None for c in pairs):
        return f"The test has too few fruit to show whether it helps to tell {THE_ORDER}."
    clear = [c for c in pairs if c.winner]
    if not clear:
        return f"Telling {THE_ORDER} made no clear difference to its average error."
    worse = sum(c.winner == "ce" for c in clear)
    counts = {"smaller": len(clear) - worse, "larger": worse}
    effects = (
        effect if count == len(pairs) else f"{effect} in {count} of {len(pairs)} comparisons"
        for effect, count in counts.items()
        if count
    )
    made = "made" if all(c.is_firm for c in clear) else "seemed to make"
    return f"Telling {THE_ORDER} {made} its average error {listed(effects)}."


def on_test_photos(study: Study, data: Dataset, tested: pd.DataFrame, *, refuses: bool) -> str:
    """Of the grader's answers, in a study whose seeds leave out no source.
    They include those for any photos that it `refuses`."""
    right, noun = tested["predicted"] == tested["y"], "drawing" if study.drawn else "photo"
    familiar = tested["source"].isin(data.split("train")["source"])
    start = "Made to grade even what it would refuse, the" if refuses else "The"
    start += f" finished grader {_is_right(tested)}"
    if familiar.all():
        return (
            f"{start} {in_100(right.mean(), f'test {noun}')}, "
            "but it has not been tried on a stranger's photos."
        )
    new = f"{in_100(right[~familiar].mean(), noun)} from strangers, whom it never learnt from"
    if not familiar.any():
        return f"{start} {new}."
    return f"{start} {in_100(right[familiar].mean(), noun)} from its own sources, and {new}."


def on_new_sources(folds: Folds) -> str:
    phrases = (
        f"{in_100(rows['accuracy'].mean())}, averaged over {sources}"
        for sources, rows in folds.by_part_in_recipe()
    )
    return (
        "Tried on a stranger's photos, from a source that its network never saw, the grader "
        f"{_is_right(folds.photos)} {'; and for '.join(phrases)}."
    )


def _is_right(photos: pd.DataFrame) -> str:
    """A label that spans several grades names no one right grade."""
    is_exact = (photos["low"] == photos["high"]).all()
    return "names the right grade for" if is_exact else "agrees with the label for"


def not_learnt_by_locator(study: Study, photos: pd.DataFrame) -> pd.DataFrame:
    """A source that a seed leaves out may still have taught the locator, which all seeds share."""
    is_hidden = photos["source"].isin(study.hidden_from_locator)
    return photos[is_hidden | ~photos["split"].isin(["train", "val"])]


def failures(recalls: pd.Series, own: pd.DataFrame, others: pd.DataFrame) -> str:
    """`recalls` are by grade. `own` and `others` say what is `refused`, of the photos with a grade
    and of those without. The locator must not have learnt from either."""
    if recalls.empty:
        start = "No label names exactly one grade, so its weakest grade is unknown"
    elif recalls.min() == 1:
        start = "It missed none of the labels that name exactly one grade"
    else:
        missed = in_100(1 - recalls.min(), "time")
        start = f"Its weakest grade is {recalls.idxmin()}, which it misses {missed}"
    faults = list(_refusal_faults(own, others))
    return f"{start}; it {' and '.join(faults)}." if faults else f"{start}."


def _refusal_faults(own: pd.DataFrame, others: pd.DataFrame) -> Iterator[str]:
    refused = own.groupby("source")["refused"].mean()
    if refused.max() >= NOTABLE:
        where = " from one source" if len(refused) > 1 else ""
        yield f"wrongly refuses {in_100(refused.max())}{where}"
    strays = others[others["fruit"].isin([NOTHING, PRODUCE])]
    graded = 1 - strays.groupby("fruit")["refused"].mean()
    if graded.max() >= NOTABLE:
        things = "only other produce" if graded.idxmax() == PRODUCE else "no produce at all"
        yield f"gives a grade to {in_100(graded.max())} that show {things}"
