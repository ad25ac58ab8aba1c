"""Graders of format 2: a network per file, and a two-look search for one fruit."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import ZipFile

import numpy as np
from PIL import Image

from ..days.cues import predict_with_cues
from ..locate.finder import Finder, WholeFrame
from ..locate.removers import Remover
from ..locate.search import LocatorSearch
from ..metrics import median
from ..runs.compiled import Compiled, Predictor
from .spec import COMPILED, Spec
from .verdict import Status, Verdict

if TYPE_CHECKING:
    from ..parts import Parts


@dataclass(frozen=True)
class Format2:
    spec: Spec
    networks: Mapping[str, Predictor]  # by the names in `spec.shapes()`

    @classmethod
    def load(cls, spec: Spec, folder: Path, parts: "Parts | None") -> "Format2":
        networks = _compiled(spec, folder)
        if missing := [name for name in spec.shapes() if name not in networks]:
            from .weights import load_networks

            networks |= load_networks(spec, folder, missing, parts)
        return cls(spec, networks)

    def verdicts(self, frames: Sequence[Image.Image], fruit: int) -> list[Verdict]:
        spec, found = self.spec, self._finder().find(frames, self.spec.network.image_size)
        members = [self.networks[f"members.{k}"] for k in range(spec.members)]
        raw, cues = predict_with_cues(members, found.pixels, colour=False)
        probabilities = spec.calibration.probabilities(raw)
        is_named = fruit >= 0 or not spec.locator
        columns = (
            ~found.refused(),
            found.boxes,
            np.full(len(frames), fruit) if is_named else found.fruits(),
            np.ones(len(frames)),
            probabilities,
            median(probabilities),
            spec.calibration.plausible(probabilities),
            cues,
            found.pixels,
        )
        statuses = np.where(found.refused(), Status.NOTHING, Status.GRADED)
        return [
            Verdict(status, *(column[k : k + 1] for column in columns))
            for k, status in enumerate(statuses)
        ]

    def _finder(self) -> Finder:
        shape = self.spec.network
        if self.spec.locator:
            return LocatorSearch(self.networks["locator"], self.spec.crop)
        if shape.background != "none":
            return Remover(shape.background, self.networks.get("remover"), shape.cut)
        return WholeFrame()


def _compiled(spec: Spec, folder: Path) -> dict[str, Predictor]:
    """Those that are absent, outdated or will not load are left to torch and the weights."""
    with suppress(Exception), ZipFile(folder / COMPILED) as archive:
        if archive.comment == spec.checksum.encode():
            return {
                name: Compiled(archive.read(f"{name}.onnx"), shape.image_size)
                for name, shape in spec.shapes().items()
                if f"{name}.onnx" in archive.namelist()
            }
    return {}
