"""How much `ripeness adapt` helps on a source that the grader never saw.

After the default study: python benchmarks/adapting.py [OUT]
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import softmax

from ripeness_utils.evaluation.colour_rule import PEEL
from ripeness_utils.evaluation.ensemble import Ensemble
from ripeness_utils.metrics import median
from ripeness_utils.own_photos.fitting import Examples, cross_validated, fitted, helps
from ripeness_utils.runner.book import open_workbook

PER_GRADE, TRIALS = 15, 10
# Each source is taken at its own word, with one grade a label. These have no such labels.
UNLABELLED = ("fruits360", "grocery")
OWN_READING = {"Yellowish_Green": 1}  # the second of banana_fayoum's four
RUN = 5  # photos in a row, by number, stand for one fruit in a source that has no groups


def sources(ensemble: Ensemble) -> Iterator[tuple[str, Examples]]:
    """As the one network that left it out sees it."""
    photos, raw = ensemble.left_out
    for run in ensemble.members:
        own = run.predict(run.network(), run.left_out, "cpu")[1]
        mine = (photos["seed"] == run.seed).to_numpy()
        rows, odds = photos[mine], np.log(raw[mine].clip(1e-12))
        features = np.column_stack([np.ones(len(rows)), odds, rows[PEEL], own])
        y = rows["label"].map(OWN_READING).fillna(rows["y"]).astype(int)
        for source in rows["source"].unique():
            used = ((rows["source"] == source) & ~rows["refused"]).to_numpy()
            if source not in UNLABELLED:
                yield source, Examples(features[used], y[used].to_numpy(), groups_of(rows[used]))


def groups_of(rows: pd.DataFrame) -> np.ndarray:
    if rows["group"].nunique() < len(rows):
        return rows["group"].to_numpy(str)
    numbers = rows["name"].str.extract(r"/\D*(\d+)[^/]*$")[0].astype(int)
    runs = numbers.groupby(rows["label"]).rank(method="first") // RUN
    return (rows["label"] + runs.astype(str)).to_numpy(str)


def trial(examples: Examples, weight: np.ndarray, seed: int) -> tuple[float, float]:
    """The share of other fruit that is graded wrongly, before and after. Grades count equally."""
    generator = np.random.default_rng(seed)
    groups = generator.permutation(np.unique(examples.groups))
    offered = np.isin(examples.groups, groups[: round(0.6 * len(groups))])
    order = generator.permutation(np.flatnonzero(offered))
    taken = examples.take(pd.Series(order).groupby(examples.y[order]).head(PER_GRADE).to_numpy())
    before = np.abs(median(softmax(taken.features @ weight, axis=1)) - taken.y)
    after = np.abs(median(cross_validated(weight, taken)) - taken.y)
    saved, rest = fitted(weight, taken) if helps(before, after) else weight, examples.take(~offered)

    def wrong(each: np.ndarray) -> float:
        called = median(softmax(rest.features @ each, axis=1))
        return pd.Series(called != rest.y).groupby(rest.y).mean().mean()

    return wrong(weight), wrong(saved)


if __name__ == "__main__":
    book = open_workbook(study="ripeness", out=next(iter(sys.argv[1:]), None), prepare=False)
    ensemble, errors = Ensemble(book.results()), {}
    for name, examples in sources(ensemble):
        first = np.eye(examples.features.shape[1], 4, -1) / ensemble.calibration.temperature
        errors[name] = np.mean([trial(examples, first, seed) for seed in range(TRIALS)], axis=0)
    table = pd.DataFrame(errors, ["before", "after"]).T
    table["fewer"] = 1 - table["after"] / table["before"]
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(3))
