"""Taking a `Locator` or a `Proposer`, which is written for one frame, through thousands.

A CPU gives each core a frame. A GPU spends as long on being called as on computing, so it gets
frames of one shape together, by `torch.vmap`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..common.threads import chunks, in_threads
from ..network import ImageModel
from ..runs.compiled import Runnable
from .feeding import to_device
from .locator import Proposer

AT_HAND, BATCH = 128, 16  # frames

Arrays = dict[str, np.ndarray]
# From a function that gives an item's inputs, and the items, to the outputs for each in turn.
RunEach = Callable[[Callable[[Any], Arrays], Sequence[Any]], Iterator[list[np.ndarray]]]


def one_by_one(module: Runnable) -> RunEach:
    return lambda inputs_of, items: in_threads(lambda item: module.run(**inputs_of(item)), items)


class InBatches:
    """A `RunEach`. Every frame gets just so many `rows`, with padding: see `detect`."""

    def __init__(self, module: nn.Module, rows: int, device: str) -> None:
        self.module, self.device = deepcopy(module).to(device).eval(), device
        part: Any
        for part in self.module.modules():
            if isinstance(part, Proposer):
                part.rows = rows
            elif isinstance(part, ImageModel):
                vars(part)["forward"] = partial(_AllAtOnce.apply, part.forward)

    def __call__(
        self, inputs_of: Callable[[Any], Arrays], items: Sequence[Any]
    ) -> Iterator[list[np.ndarray]]:
        for some in chunks(items, AT_HAND):
            inputs, by_shape = list(in_threads(inputs_of, some)), defaultdict(list)
            for place, each in enumerate(inputs):
                by_shape[each["frame"].shape].append(place)
            outputs: dict[int, list[np.ndarray]] = {}
            for alike in by_shape.values():
                for places in chunks(alike, BATCH):
                    outputs.update(zip(places, self._run([inputs[k] for k in places]), strict=True))
            yield from (outputs[place] for place in range(len(inputs)))

    @torch.no_grad()
    def _run(self, inputs: list[Arrays]) -> list[list[np.ndarray]]:
        full = (inputs * BATCH)[:BATCH]  # cuDNN plans its work anew for each size of batch
        stacked = (torch.from_numpy(np.stack([each[name] for each in full])) for name in full[0])
        outputs = torch.vmap(self.module)(*(to_device(each, self.device) for each in stacked))
        columns = [output[: len(inputs)].cpu().numpy() for output in outputs]
        # Copies, or one crop that is kept would keep its whole batch in memory.
        return [[column[k].copy() for column in columns] for k in range(len(inputs))]


class _AllAtOnce(torch.autograd.Function):
    """Within `vmap`, it gives a network the images of all frames as one ordinary batch.
    `vmap` itself cannot take a network whose images are channels-last."""

    @staticmethod
    def forward(network: Callable[[Tensor], Any], images: Tensor) -> Any:
        return network(images)

    @staticmethod
    def setup_context(*_: Any) -> None:
        """Nothing is kept, since no gradients are needed."""

    @staticmethod
    def vmap(info: Any, axes: Any, network: Callable[[Tensor], Any], images: Tensor) -> Any:
        outputs = network(images.movedim(axes[1], 0).flatten(0, 1))
        by_frame = partial(torch.unflatten, dim=0, sizes=(info.batch_size, -1))
        if isinstance(outputs, Tensor):
            return by_frame(outputs), 0
        return outputs._make(map(by_frame, outputs)), 0
