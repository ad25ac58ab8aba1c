"""Graders of format 3: Python resizes a photo, and the graph does the rest."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from ..data.photos import squeezed
from ..locate.finder import resized_frame
from ..locate.removers import Remover
from ..runs.compiled import Program, Runnable
from .spec import GRAPH, Spec, has_whole_graph
from .verdict import Verdict

if TYPE_CHECKING:
    from ..parts import Parts


@dataclass(frozen=True)
class Format3:
    spec: Spec
    graph: Runnable  # a `GradingGraph`, compiled or not
    remover: Remover | None  # its cut comes first, since no graph can hold Canny or Mask R-CNN

    @classmethod
    def load(cls, spec: Spec, folder: Path, parts: "Parts | None") -> "Format3":
        graph = _compiled(spec, folder)
        if graph and not spec.remover:
            return cls.of(spec, graph, {})
        from .graph import GradingGraph
        from .weights import load_networks

        networks = load_networks(spec, folder, ["remover"] if graph else spec.parts(), parts)
        return cls.of(spec, graph or GradingGraph(spec, networks), networks)

    @classmethod
    def of(cls, spec: Spec, graph: Runnable, networks: Mapping[str, Any]) -> "Format3":
        method, cut = spec.network.background, spec.network.cut
        remover = None if method == "none" else Remover(method, networks.get("remover"), cut)
        return cls(spec, graph, remover)

    def verdicts(self, frames: Sequence[Image.Image], fruit: int) -> list[Verdict]:
        named = np.array(fruit, np.int64)
        return [Verdict(*self.graph.run(frame=each, fruit=named)) for each in self.resized(frames)]

    def resized(self, frames: Sequence[Image.Image]) -> Sequence[np.ndarray]:
        size = self.spec.network.image_size
        if self.spec.locator:
            return [resized_frame(frame, self.spec.locator.image_size) for frame in frames]
        if self.remover:
            return list(self.remover.find(frames, size).pixels)
        return [squeezed(frame, size) for frame in frames]


def _compiled(spec: Spec, folder: Path) -> Program | None:
    """If it is absent, damaged or will not load, torch and the weights have to do."""
    with suppress(Exception):
        if has_whole_graph(spec, folder):
            return Program((folder / GRAPH).read_bytes())
    return None
