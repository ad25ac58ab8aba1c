"""A grader's survival models as a graph, which follows grader.onnx on the page."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..days.predictor import DaysPredictor
from ..days.survival import PEEL_CUES, QUANTILES, SurvivalModel, clear_of_the_rim
from ..grader.spec import Spec
from ..grader.verdict import reached_grades
from ..locate.peel import to_lab
from ..runs.compiled import compile_module


class DaysGraph(nn.Module):
    def __init__(self, spec: Spec, predictor: DaysPredictor) -> None:
        super().__init__()
        models = list(map(_in_torch, predictor.models))
        self.spec, self.predictor = spec, DaysPredictor(predictor.specs, models)

    def forward(
        self, fruits: Tensor, probabilities: Tensor, cues: Tensor, crops: Tensor
    ) -> tuple[Tensor]:
        """N × storages × events × 3 days, from those outputs of grader.onnx."""
        names, predictor = self.spec.fruits, self.predictor
        shows = {name: (fruits == k) | (len(names) == 1) for k, name in enumerate(names)}
        reached = reached_grades(probabilities, self.spec.grades)
        if self.spec.peel_colour:
            cues = torch.hstack([cues, _peel_quantiles(crops)])
        told = (predictor.estimates(shows, s, cues, reached, torch) for s in predictor.storages)
        days = [torch.stack(list(by_event.values()), dim=1) for by_event in told]
        return (torch.stack(days, dim=1).float().nan_to_num(-1),)


def days_graph(spec: Spec, predictor: DaysPredictor) -> bytes:
    """It gives −1 for days that it cannot tell."""
    generator, size = np.random.default_rng(0), spec.network.image_size
    cues = len(predictor.models[0].spread) - PEEL_CUES * spec.peel_colour
    samples = [
        {
            "fruits": np.arange(count) % len(spec.fruits),
            "probabilities": generator.dirichlet([1] * len(spec.grades), count).astype("f4"),
            "cues": generator.random((count, cues), np.float32),
            "crops": generator.integers(0, 256, (count, size, size, 3), np.uint8),
        }
        for count in (5, 1)
    ]
    free = {name: [0] for name in samples[0]}
    return compile_module(DaysGraph(spec, predictor), samples, free, ["days"])


def _in_torch(model: SurvivalModel) -> SurvivalModel:
    arrays: list[Any] = [torch.tensor(array).double() for array in vars(model).values()]
    return SurvivalModel(*arrays)


def _peel_quantiles(crops: Tensor) -> Tensor:
    """What `survival.peel_colours` gets from scikit-image."""
    pixels = clear_of_the_rim(crops).flatten(1, 2).float()
    is_peel = pixels.amin(dim=2, keepdim=True) < 253
    ordered = torch.where(is_peel, to_lab(pixels / 255), 200).mT.sort(dim=2).values.mT
    places = (is_peel.sum(dim=1) * torch.tensor(QUANTILES)).long()
    return ordered.gather(1, places[..., None].expand(-1, -1, 3)).flatten(1)
