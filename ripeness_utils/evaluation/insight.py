"""Looking inside: which photos go wrong, what a network looks at, how it arranges the fruit."""

from typing import Literal

import numpy as np
import pandas as pd
import torch

from ..common.cores import use_free_cores
from ..metrics import DECODERS
from ..network import Network, to_images
from ..runs.run import Run
from .results import Results


def disagreements(results: Results) -> pd.DataFrame:
    """Per fruit, the photo on which the heads are furthest apart, with each head's grade."""
    calls = results.shown().pivot(columns="head", values="predicted")
    photos = results.data.photos.join(calls, how="inner")
    photos = photos.assign(apart=calls.max(axis=1) - calls.min(axis=1))
    differing = photos[photos["apart"] > 0].sort_values("apart", ascending=False, kind="stable")
    return differing.drop_duplicates("group")


def worst_mistakes(results: Results, head: str) -> pd.DataFrame:
    """A head's mistakes over all seeds, by falling loss. One per fruit, or frames would fill it."""
    wrong = results.tested[(results.tested["head"] == head) & (results.tested["distance"] > 0)]
    return wrong.sort_values("loss", ascending=False).drop_duplicates("group")


def saliency(network: Network, pixels: np.ndarray, of: Literal["grade", "score"]) -> np.ndarray:
    """N × H × W: the norm over RGB of the gradient of the predicted grade's probability, or of
    the ripeness score."""
    use_free_cores()
    images = to_images(torch.as_tensor(pixels)).requires_grad_()
    probabilities = network.probabilities(network.eval()(images))
    if of == "score":
        target = probabilities @ torch.arange(probabilities.shape[1], dtype=probabilities.dtype)
    else:
        predicted = DECODERS[network.head.decoder](probabilities.detach().numpy())
        target = probabilities[torch.arange(len(predicted)), torch.from_numpy(predicted)]
    (gradient,) = torch.autograd.grad(target.sum(), images)
    return gradient.double().norm(dim=1).numpy()


def spreads(photos: pd.DataFrame) -> pd.Series:
    """By `y`: the root mean square distance in PC1 and PC2 from the grade's centre."""
    return photos.groupby("y")[["PC1", "PC2"]].var(ddof=0).sum(axis=1) ** 0.5


def principal_components(run: Run) -> tuple[pd.DataFrame, np.ndarray]:
    """The photos of `familiar_features` with `PC1` and `PC2`, and their shares of the variance."""
    from sklearn.decomposition import PCA  # a second to import

    photos, features = familiar_features(run)
    pca = PCA(2, random_state=0)
    points = pca.fit_transform(features)
    # A component's sign is arbitrary: let the higher grades lie towards its positive end.
    points *= np.where((photos["y"] - photos["y"].mean()).to_numpy() @ points < 0, -1, 1)
    return photos.assign(PC1=points[:, 0], PC2=points[:, 1]), pca.explained_variance_ratio_


def familiar_features(run: Run) -> tuple[pd.DataFrame, np.ndarray]:
    """The held-out photos of the sources that are trained on, and the run's features of them."""
    held_out = run.data.held_out()
    familiar = held_out.index.isin(run.data.familiar().index)
    return held_out[familiar], run.features()[familiar]
