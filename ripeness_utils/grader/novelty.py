"""How a grader without a locator refuses a photo: it is far from every training photo.

Distances are between the backbone's features from before training. Fine-tuning keeps only what
tells the grades apart, and afterwards a cat can lie among the overripe fruit.
"""

from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..locate.drawings import patterns
from ..network import Network, to_images
from ..runs.run import Run

PHOTOS = 300  # of a split, at most
MARGIN = 1.15  # over the distance within which 99% of the validation photos lie
FAR = 0.8  # of the distance to drawn patterns, which stand for anything else


class Novelty(nn.Module):
    prototypes: Tensor
    limit: Tensor

    def __init__(self, network: Network, prototypes: Tensor, limit: Tensor) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("prototypes", prototypes)
        self.register_buffer("limit", limit)

    @classmethod
    def fit(cls, run: Run) -> Self:
        """The limit is the more lenient of two, so that another table is no reason to refuse."""
        is_general = run.published_weights and not run.recipe.reconstruction
        network = (run.untrained() if is_general else run.network()).eval()

        def features(pixels: np.ndarray) -> Tensor:
            with torch.no_grad():
                batches = torch.from_numpy(pixels).split(16)
                return torch.cat([network.general_features(to_images(batch)) for batch in batches])

        train, val = (some_of(run.data.split(*s)) for s in (["train"], ["val", "calibration"]))
        novelty = cls(network, F.normalize(features(run.pixels(train))), torch.zeros(()))
        own = novelty.distances(features(run.pixels(val))).quantile(0.99)
        other = novelty.distances(features(patterns(24, network.size, seed=0))).median()
        margin = MARGIN + 2 / len(val)  # a few photos understate how much photos vary
        novelty.limit = torch.maximum(margin * own, FAR * other)
        return novelty

    def distances(self, features: Tensor) -> Tensor:
        """To the nearest prototype, with both scaled to length 1."""
        nearest = (F.normalize(features) @ self.prototypes.T).amax(dim=1)
        return (2 - 2 * nearest).clamp(min=0).sqrt()

    def forward(self, images: Tensor) -> Tensor:
        """True for those that are like the training photos."""
        is_near = self.distances(self.network.general_features(images)) <= self.limit
        return is_near & self.network.suits(images)


def some_of(photos: pd.DataFrame) -> pd.DataFrame:
    """At random, with as many of a rare grade or source as there is room for."""
    shuffled = photos.sort_values("checksum")
    turns = shuffled.groupby(["source", "fruit", "grade"]).cumcount()
    return shuffled.iloc[turns.argsort(kind="stable")[:PHOTOS]]
