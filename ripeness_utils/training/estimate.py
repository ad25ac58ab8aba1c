"""How long training will take, from a count of its arithmetic and a short trial of the device."""

import time
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import torch
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from ..models.autoencoder import build_network
from ..models.network import Network
from ..recipe import Recipe
from .batches import steps_per_epoch
from .job import Job
from .precision import training_precision
from .removing import RemoverRun

START = 5  # seconds for a run's photos and files
SMALL_WORK = 1.6  # what the counts leave out: activations, augmentation, validation
SHORTEST_STEP = 0.02  # seconds; a fast GPU waits for Python
PASSES = 8  # over the parameters in a step, by gradients and the optimiser


def seconds_to_train(jobs: Iterable[Job], device: str) -> tuple[float, float]:
    """If every job stops as early as it can, and if none does. Good to a factor of about two."""
    soonest, latest = 0.0, 0.0
    for job in jobs:
        recipe, photos = job.recipe, len(job.data.split("train"))
        network = _sketch(recipe)
        flops, parameters = _flops(network, recipe), _parameters(network)
        per_flop, per_number = _speeds(device, training_precision(recipe, network, device))
        if isinstance(job, RemoverRun):  # its head's work varies, and is about its backbone's
            flops, photos = 2 * flops, job.counts[0]
        step = SMALL_WORK * recipe.batch_size * flops * per_flop + PASSES * parameters * per_number
        epoch = steps_per_epoch(photos, recipe) * max(step, SHORTEST_STEP)
        soonest += START + epoch * min(recipe.epochs, (recipe.patience or recipe.epochs) + 1)
        latest += START + epoch * recipe.epochs
    return soonest, latest


def gigabytes_to_keep(jobs: Iterable[Job]) -> float:
    return sum(4 * _parameters(_sketch(job.recipe)) for job in jobs) / 1e9


def _sketch(recipe: Recipe) -> Network:
    """With shapes, but no weights."""
    with torch.device("meta"):
        return build_network(recipe, "ce", 2).train()


def _flops(network: Network, recipe: Recipe) -> float:
    """Operations to learn from one photo."""
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        y = torch.zeros(2, dtype=torch.long)
        network.loss(torch.zeros(2, 3, network.size, network.size), y, y)
    return counter.get_total_flops() / 2 * (3 - 2 * recipe.frozen)


def _parameters(network: Network) -> int:
    return sum(p.numel() for p in network.parameters() if p.requires_grad)


@cache
def _speeds(device: str, precision: torch.dtype) -> tuple[float, float]:
    """Seconds per operation of a convolution, and per number that is read and written."""
    kind: dict[str, Any] = {"device": device, "dtype": precision}
    maps, kernel = torch.rand(16, 256, 28, 28, **kind), torch.rand(256, 256, 3, 3, **kind)
    numbers = torch.rand(2**25, device=device)

    def seconds(work: Callable[[], torch.Tensor]) -> float:
        work().sum().item()
        started = time.perf_counter()
        [work() for _ in range(3)][-1].flatten()[0].item()  # waits for a GPU
        return (time.perf_counter() - started) / 3

    convolution = seconds(lambda: F.conv2d(maps, kernel, padding=1))
    return convolution / (2 * maps.numel() * 256 * 9), seconds(numbers.neg_) / len(numbers)
