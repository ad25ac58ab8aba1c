"""Checking the photos before any training: copies, conflicting labels, shortcuts, boundaries."""

import numpy as np
import pandas as pd
from matplotlib.colors import rgb_to_hsv

from ..common.threads import chunks
from ..study import Study
from .dataset import Dataset
from .manifest import CONFLICT, COPY

FOLDS = 4


def copies(study: Study, data: Dataset) -> pd.DataFrame:
    """Per source. A conflict is a photo outside the commonest grade of its group of lookalikes."""
    rows = []
    for name, photos in data.photos.groupby("source", sort=False):
        reasons = data.manifest.loc[data.manifest["source"] == name, "reason"]
        alike = photos[~photos["identified"]] if study.sources[name].likeness else photos[:0]
        commonest = alike.groupby(["group", "grade"]).size().groupby("group").max()
        rows.append(
            {
                "source": name,
                "photos": len(photos),
                "groups": photos["group"].nunique(),
                "copies": reasons.isin([COPY, CONFLICT]).sum(),
                "conflicts": len(alike) - commonest.sum() + (reasons == CONFLICT).sum(),
            }
        )
    return pd.DataFrame(rows)


def shortcuts(data: Dataset) -> pd.DataFrame:
    """Per source: how well a small decision tree grades other fruit without seeing any fruit.

    The measure is mean recall, so that `guessing` is 1/K however uneven the grades are.
    """
    from sklearn.model_selection import GroupKFold, cross_val_predict  # a second to import
    from sklearn.tree import DecisionTreeClassifier

    rows = []
    for name, photos in data.photos.query("box == ''").groupby("source", sort=False):
        y, groups = photos["y"].to_numpy(), photos["group"].to_numpy(object)
        if photos.groupby("y")["group"].nunique().min() < FOLDS or len(set(y)) < 2:
            continue
        row = {"source": name, "guessing": 1 / len(set(y))}
        cues = [_cues(data.pixels(part)) for part in chunks(photos)]
        for cue in cues[0]:
            values = np.concatenate([each[cue] for each in cues])
            tree = DecisionTreeClassifier(max_depth=4, class_weight="balanced", random_state=0)
            guessed = cross_val_predict(tree, values, y, groups=groups, cv=GroupKFold(FOLDS))
            row[cue] = pd.Series(guessed == y).groupby(y).mean().mean()
        rows.append(row)
    return pd.DataFrame(rows, columns=["source", "guessing", "ground", "corners"])


def _cues(pixels: np.ndarray) -> dict[str, np.ndarray]:
    rim = np.hstack([pixels[:, 0], pixels[:, -1], pixels[:, :, 0], pixels[:, :, -1]])
    corners = pixels[:, [1, 1, -2, -2], [1, -2, 1, -2]]
    return {
        "ground": rgb_to_hsv(np.median(rim, axis=1) / 255),
        "corners": (corners.max(axis=2) < 12).sum(axis=1, keepdims=True),
    }


def peel_hues(data: Dataset) -> pd.DataFrame:
    """Each photo with the L*a*b* hue of its most colourful central pixels."""
    hues = [_peel_hues(data.pixels(part)) for part in chunks(data.photos)]
    return data.photos.assign(hue=np.concatenate(hues))


def _peel_hues(photos: np.ndarray) -> np.ndarray:
    size = photos.shape[1]
    middle = slice(size // 5, size - size // 5, max(1, size // 40))
    pixels = photos[:, middle, middle].reshape(len(photos), -1, 3)
    warmth = pixels[..., :2].max(axis=2).astype(int) - pixels[..., 2]  # no peel is blue
    vivid = warmth.argsort(axis=1)[:, -pixels.shape[1] // 6 :]
    peel = np.median(np.take_along_axis(pixels, vivid[..., None], axis=1), axis=1)
    return lab_hues(peel / 255)


def lab_hues(rgb: np.ndarray) -> np.ndarray:
    """Of colours from 0 to 1: 35° is red, 90° yellow and 125° green."""
    from skimage.color import lab2lch, rgb2lab

    return (np.degrees(lab2lch(rgb2lab(rgb))[..., 2]) + 90) % 360 - 90
