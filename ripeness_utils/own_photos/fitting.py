"""Fitting a grader's last layer to a few photos: a logistic regression that starts from the grader.

A penalty on the change keeps the old answer wherever the new photos say nothing.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

COMPONENTS = 32  # of the networks' features
# How freely each sort of input may change the logits: larger is freer.
SHIFT, ODDS, COLOUR, FEATURES = 3.0, 0.5, 1.0, 2.0
FOLDS = 10


class Examples(NamedTuple):
    """A row per fruit."""

    features: np.ndarray  # a 1, the log of each grade's probability, L*a*b*, and the networks' own
    y: np.ndarray
    groups: np.ndarray

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(*(column[rows] for column in self))


def fitted(weight: np.ndarray, examples: Examples) -> np.ndarray:
    """The new `weight`. A grade with no examples changes as its neighbours do, so that it keeps
    its place between them or beside them."""
    grades, present = weight.shape[1], np.unique(examples.y)
    follows = np.array([np.interp(range(grades), present, each) for each in np.eye(len(present))])
    projection = _projection(examples.features, grades)
    inputs, before = examples.features @ projection, examples.features @ weight
    # The grades count equally, however many photos the user happened to take of each.
    shares = len(inputs) / len(present) / np.bincount(examples.y)[examples.y, None]
    targets = np.eye(grades)[examples.y]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_softmax(before + inputs @ flat.reshape(-1, len(present)) @ follows, axis=1)
        gradient = inputs.T @ (shares * (np.exp(log_p) - targets)) @ follows.T
        return flat @ flat / 2 - (shares * targets * log_p).sum(), flat + gradient.ravel()

    start = np.zeros(inputs.shape[1] * len(present))
    change = minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(-1, len(present))
    return weight + projection @ change @ follows


def _projection(features: np.ndarray, grades: int) -> np.ndarray:
    """From the features to a few centred inputs, each scaled by how freely it may count."""
    centred, colour = features - features.mean(axis=0), 1 + grades + 3
    _, spreads, directions = np.linalg.svd(centred[:, colour:], full_matrices=False)
    spread = max(float(np.linalg.norm(spreads)) / np.sqrt(len(features)), 1e-6)
    directions = directions[:COMPONENTS].T
    projection = np.zeros((features.shape[1], colour + directions.shape[1]))
    scales = [SHIFT, *[ODDS / 3] * grades, *[COLOUR / 15] * 3]  # over their usual spreads
    projection[:colour, :colour] = np.diag(scales)
    projection[colour:, colour:] = directions * FEATURES / spread
    projection[0, 1:] = -features.mean(axis=0) @ projection[:, 1:]
    return projection


def cross_validated(weight: np.ndarray, examples: Examples) -> np.ndarray:
    """Each fruit's probabilities from a fit that never saw it."""
    # Fruit are dealt in the order of their grades, so that each fold gets some of all.
    order = examples.groups[np.argsort(examples.y, kind="stable")]
    fold_of = {group: k % FOLDS for k, group in enumerate(dict.fromkeys(order))}
    folds = np.array([fold_of[group] for group in examples.groups])
    logits = examples.features @ weight
    for fold in np.unique(folds):
        own = folds == fold
        logits[own] = examples.features[own] @ fitted(weight, examples.take(~own))
    return softmax(logits, axis=1)


def helps(before: np.ndarray, after: np.ndarray) -> bool:
    """From each photo's errors: it mends more than it spoils, by more than chance usually would."""
    saved = before - after
    return bool(saved.sum() > np.linalg.norm(saved) and (after > 0).sum() <= (before > 0).sum())
