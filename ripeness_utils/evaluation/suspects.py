"""The labels that are most likely to be wrong."""

import warnings

import numpy as np
import pandas as pd
from scipy.linalg import LinAlgWarning

from ..metrics import score
from .results import Results

FOLDS = 5
SAMPLE = 3000  # photos that choose the penalty


def suspect_labels(results: Results, device: str = "cpu") -> pd.DataFrame:
    """Every photo with the `score` that it seems to deserve, those furthest from their label first.

    A network learns its training photos' labels, right or wrong. So half of the say goes to a
    linear model on the untrained backbone, which meets each fruit without having seen its label.
    """
    run, photos = results.best_run(results.chosen), results.data.familiar()
    learnt = photos.query("split == 'train'")
    trained = pd.concat(
        [
            pd.Series(score(run.predict(run.network(), learnt, device)[0]), learnt.index),
            pd.Series(score(run.probabilities()), results.data.held_out().index),
        ]
    )[photos.index].to_numpy()
    plain = run.untrained()
    plain.mirrors = []  # a rough second opinion is not worth four looks
    fresh = _cross_validated(run.predict(plain, photos, device)[1], photos)
    deserved = (trained + fresh.clip(0, len(results.study.grades) - 1)) / 2
    doubt = np.abs(deserved - deserved.clip(photos["low"], photos["high"]))
    seems = np.take(results.study.grades, deserved.round().astype(int))
    return photos.assign(score=deserved, seems=seems, doubt=doubt).sort_values(
        "doubt", ascending=False
    )


def _cross_validated(features: np.ndarray, photos: pd.DataFrame) -> np.ndarray:
    """Each photo's grade by ridge regression on the other fruit."""
    from sklearn.linear_model import Ridge, RidgeCV  # a second to import, for one notebook
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.preprocessing import StandardScaler

    features, y = StandardScaler(copy=False).fit_transform(features), photos["y"].to_numpy()
    groups, some = photos["group"].to_numpy(object), slice(None, None, len(y) // SAMPLE + 1)
    penalty = RidgeCV(np.geomspace(1, 1e4, 5)).fit(features[some], y[some]).alpha_
    folds = GroupKFold(min(FOLDS, len(set(groups))))
    with warnings.catch_warnings(action="ignore", category=LinAlgWarning):  # single precision
        return cross_val_predict(Ridge(penalty), features, y, groups=groups, cv=folds)
