"""A new grader for a user's camera and reading of the scale, or the old one if that is no worse."""

import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save_file

from ..common.errors import WorkbookError
from ..common.files import replacing_folder, write_text
from ..common.words import counted
from ..evaluation.calibration import Calibration, Sample
from ..grader.last_layer import THRESHOLD, WEIGHT, first_weight, with_arrays
from ..grader.spec import GRAPH, WEIGHTS, save_spec
from ..metrics import median, paired_interval
from .fitting import Examples, cross_validated, fitted, helps
from .grading import GradedPhotos

FEWEST = 3  # fruit in each of two grades
EARLIER = (
    "This grader was saved by an earlier release, and has no last layer to fit. It can still be "
    "evaluated. To adapt it, run its study again."
)


@dataclass(frozen=True)
class Adaptation:
    photos: GradedPhotos
    source: Path  # the old grader's folder

    @cached_property
    def examples(self) -> Examples:
        rows = self.photos.scored
        features = [each for k in rows.index if (each := self.photos.features[k]) is not None]
        if not features:
            raise WorkbookError(EARLIER)
        fruit = rows.groupby("label")["group"].nunique()
        if (fruit >= FEWEST).sum() < 2:
            found = ", ".join(f"{count} of {grade}" for grade, count in fruit.items())
            raise WorkbookError(
                f"Adapting takes {FEWEST} or more fruit in each of two grades, and 10 to 20 photos "
                f"a grade are best. These have {found}. Photos that look alike or were taken "
                "seconds apart count as one fruit, unless a table gives their ids."
            )
        return Examples(
            np.array(features, float), rows["y"].to_numpy(), rows["group"].to_numpy(str)
        )

    @cached_property
    def old_weight(self) -> np.ndarray:
        unadapted = first_weight(self.photos.grader.spec, self.examples.features.shape[1])
        return self._arrays.get(WEIGHT, unadapted)

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        return load_file(self.source / WEIGHTS)

    @cached_property
    def _raw(self) -> np.ndarray:
        return cross_validated(self.old_weight, self.examples)

    @cached_property
    def calibration(self) -> Calibration:
        allowed = np.eye(self._raw.shape[1], dtype=bool)[self.examples.y]
        sample = Sample(self._raw, allowed, np.ones(len(allowed)))
        return Calibration.fit(sample, sample)

    @cached_property
    def after(self) -> pd.DataFrame:
        """As `photos.scored`, but each fruit is graded by a fit that never saw it."""
        probabilities, y = self.calibration.probabilities(self._raw), self.examples.y
        predicted, plausible = median(probabilities), self.calibration.plausible(probabilities)
        return self.photos.scored.assign(
            predicted=predicted,
            error=np.abs(predicted - y),
            right=predicted == y,
            covered=plausible[np.arange(len(y)), y],
        )

    @property
    def helps(self) -> bool:
        return helps(self.photos.scored["error"].to_numpy(), self.after["error"].to_numpy())

    def gain(self) -> tuple[float, float] | None:
        """A 95% interval for the MAE that it saves."""
        saved = (self.photos.scored["error"] - self.after["error"]).to_frame()
        return paired_interval(saved, pd.Index(self.after["group"]))

    def save(self, target: Path, card: list[str]) -> None:
        """A copy of the old grader. If adapting helps, its last layer is replaced."""
        with replacing_folder(target) as folder:
            shutil.rmtree(folder)
            shutil.copytree(self.source, folder, copy_function=shutil.copyfile)
            folder.chmod(0o755)  # the old one may be read-only
            if self.helps:
                self._change(folder, card)

    def _change(self, folder: Path, card: list[str]) -> None:
        spec, new = self.photos.grader.spec, self.calibration
        weight = (fitted(self.old_weight, self.examples) / new.temperature).astype(np.float32)
        save_file(self._arrays | {WEIGHT: weight}, folder / WEIGHTS)
        if self.photos.grader.is_compiled:
            arrays = {WEIGHT: weight, THRESHOLD: np.full(len(spec.grades), new.threshold, "f4")}
            (folder / GRAPH).write_bytes(with_arrays((folder / GRAPH).read_bytes(), arrays))
        else:
            (folder / GRAPH).unlink(missing_ok=True)
        temperature = spec.calibration.temperature * new.temperature
        notice = (
            f"This grader was adapted to {counted(len(self.examples.y), 'photo')} from one source, "
            "and is meant for more like them."
        )
        changes = {
            "calibration": Calibration(temperature=temperature, threshold=new.threshold),
            "notices": [*spec.notices, notice],
        }
        save_spec(spec.model_copy(update=changes), folder)
        (folder / "scores.csv").unlink(missing_ok=True)  # they are the old grader's
        old = folder / "model_card.md"
        lines = [notice, *card, "All that follows is of the grader before that."]
        text = old.read_text("utf-8") if old.is_file() else ""
        write_text(old, "# Adapted\n\n" + "".join(f"- {line}\n" for line in lines) + f"\n{text}")
