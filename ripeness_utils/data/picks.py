"""Picking a few varied photos to show."""

import pandas as pd


def taking_turns(photos: pd.DataFrame, column: str) -> pd.DataFrame:
    """Reordered so that each value of `column` has its first photo before any has its second."""
    return photos.iloc[photos.groupby(column).cumcount().argsort(kind="stable")]


def specimens(photos: pd.DataFrame, per_grade: int) -> pd.DataFrame:
    """A few random photos of each grade, from as many fruit and sources as possible."""
    varied = taking_turns(photos.sample(frac=1, random_state=0), "group")
    # Each grade starts at another source, or the largest would supply every first pick.
    place, sources = pd.factorize(varied["source"], sort=True)
    rotated = varied.iloc[((place - varied["y"]) % len(sources)).argsort(kind="stable")]
    return pd.concat(taking_turns(rows, "source")[:per_grade] for _, rows in rotated.groupby("y"))
