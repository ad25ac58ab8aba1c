"""What the heads make of a fruit as it ages, and from more than one side."""

import numpy as np
import pandas as pd

from ..evaluation.results import Results
from ..metrics import score


def by_day(results: Results) -> pd.DataFrame:
    """A row per run, held-out fruit and day, from the mean of that day's photos' probabilities."""
    photos, tables = results.data.held_out(), []
    dated = (photos["series"] != "").to_numpy()
    photos = photos[dated]
    for run in results.runs:
        probabilities, decode = run.probabilities()[dated], run.decode
        keys = [photos[key] for key in ("split", "storage", "series", "day", "y")]
        means = pd.DataFrame(probabilities, photos.index).groupby(keys).mean()
        right = pd.Series(decode(probabilities) == photos["y"]).groupby(keys)
        days = right.agg(photos="size", right="sum", best_side="max").reset_index()
        days["together"] = decode(means.to_numpy()) == days["y"]
        tables.append(days.assign(score=score(means.to_numpy()), head=run.head, seed=run.seed))
    return pd.concat(tables, ignore_index=True)


def sides(days: pd.DataFrame) -> pd.DataFrame:
    """Per head: accuracy by photo, by fruit and day, and by whichever side happened to be right."""
    heads = days.groupby("head", sort=False)
    each = heads["right"].sum() / heads["photos"].sum()
    return heads[["together", "best_side"]].mean().assign(each=each)


def rises(days: pd.DataFrame) -> pd.DataFrame:
    """Per head: a fruit's rank correlation of score and day, and how often its score falls."""
    rows = []
    for (head, *_), series in days.sort_values("day").groupby(["head", "seed", "series"]):
        if len(series) >= 3 and series["score"].nunique() > 1:
            steps = np.diff(series["score"])
            rows.append(
                {
                    "head": head,
                    "correlation": series["score"].corr(series["day"], method="spearman"),
                }
                | {"falls": (steps < 0).mean(), "drops": (steps < -0.25).mean()}
            )
    return (
        pd.DataFrame(rows, columns=["head", "correlation", "falls", "drops"]).groupby("head").mean()
    )
