"""Keeping a GPU fed: copies that do not wait for it, and batches that are made ahead of it."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from ..common.threads import WORKERS


def to_device(tensor: Tensor, device: torch.device | str) -> Tensor:
    """A plain `to` waits until the GPU has done all that it was given, and so leaves it idle."""
    is_safe = torch.device(device).type != "mps"  # Apple's may read a tensor that is already freed
    return tensor.to(device, non_blocking=is_safe)


def worker_count(device: str, batch_bytes: int) -> int:
    """The processes that may make batches. A CPU has no cores to spare from training, and only
    Linux can fork them, which spares each a copy of the photos."""
    if device == "cpu" or sys.platform != "linux":
        return 0
    try:  # each keeps two batches ready in shared memory, of which a container may have little
        room = shutil.disk_usage("/dev/shm").free // (4 * batch_bytes)
    except OSError:
        return 0
    return min(WORKERS, len(os.sched_getaffinity(0)), room)


def in_workers(make: Callable[[Any], Any], plans: list[Any], workers: int) -> Iterable[Any]:
    """What `make` gives for each plan, in order. Threads would not do: they would
    take turns at the interpreter with the one that drives the GPU."""
    return DataLoader(
        _Made(make, plans),
        batch_size=None,
        num_workers=workers,
        multiprocessing_context="fork",
        generator=torch.Generator(),  # or it would draw from the one that dropout uses
    )


@dataclass(frozen=True)
class _Made(Dataset):
    make: Callable[[Any], Any]
    plans: list[Any]

    def __len__(self) -> int:
        return len(self.plans)

    def __getitem__(self, index: int) -> Any:
        return self.make(self.plans[index])
