"""Looking inside: which photos go wrong, what a network looks at, how it arranges the fruit."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import torch

from .. import scale
from ..cores import use_free_cores
from ..models.network import Network, to_images
from ..training.runs import Run
from .results import Results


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
        predicted = scale.DECODERS[network.head.decoder](probabilities.detach().numpy())
        target = probabilities[torch.arange(len(predicted)), torch.from_numpy(predicted)]
    (gradient,) = torch.autograd.grad(target.sum(), images)
    return gradient.double().norm(dim=1).numpy()


@dataclass(frozen=True)
class Projection:
    head: str
    photos: pd.DataFrame  # with the columns PC1 and PC2
    explained: np.ndarray

    def follows_grade(self, component: str) -> float:
        return self.photos[component].corr(self.photos["y"], method="spearman")

    def along(self, component: str, count: int) -> pd.DataFrame:
        """Photos at even steps from one end of a component to the other."""
        values = self.photos[component]
        stops = np.linspace(values.min(), values.max(), count)
        return self.photos.loc[
            pd.Index([(values - stop).abs().idxmin() for stop in stops]).unique()
        ]


def spreads(photos: pd.DataFrame) -> pd.Series:
    """By `y`: the root mean square distance of a projection's photos from their grade's centre."""
    return photos.groupby("y")[["PC1", "PC2"]].var(ddof=0).sum(axis=1) ** 0.5


def project(run: Run) -> Projection:
    """Two principal components of the features of the training sources' held-out photos."""
    from sklearn.decomposition import PCA  # a second to import, for one notebook

    held_out, pca = run.data.held_out(), PCA(2, random_state=0)
    familiar = held_out.index.isin(run.data.familiar().index)
    photos, points = held_out[familiar], pca.fit_transform(run.features()[familiar])
    # A component's sign is arbitrary: let the higher grades lie towards its positive end.
    points *= np.where((photos["y"] - photos["y"].mean()).to_numpy() @ points < 0, -1, 1)
    photos = photos.assign(PC1=points[:, 0], PC2=points[:, 1])
    return Projection(run.head, photos, pca.explained_variance_ratio_)
