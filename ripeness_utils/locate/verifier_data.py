"""What the verifier learns from: the detector's own proposals, mistakes and all."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from PIL import Image

from ..data.dataset import Dataset
from ..data.pixels import numbers, photo_of
from ..data.sources import others
from ..network import to_images, to_pixels
from ..recipe import Recipe
from .assets import sample
from .boxes import iou
from .decoding import PADDING, SURE
from .detector_data import DetectorData, instance_boxes
from .finder import detail_for, open_frame, resized_frame
from .many_frames import RunEach
from .scenes import photographed
from .verifier import FIRST_FRUIT, NOTHING, OTHER_PRODUCE

PER_GRADE, PER_PHOTO = 60, 8  # photos of each source; and crops
STAGED, PER_SCENE = 600, 5  # scenes, at most; and crops
PURE = 0.88


class Example(NamedTuple):
    crop: np.ndarray
    box: np.ndarray
    score: float
    purity: float
    kind: int = NOTHING  # the verifier's class
    source: str = ""


@dataclass(frozen=True)
class VerifierData:
    data: Dataset
    proposer: RunEach
    recipe: Recipe  # the detector's

    def training(self) -> pd.DataFrame:
        """A row per `Example`: of photos, of close-ups of them, and of staged piles and bunches."""
        rows = list(self._photos("train").itertuples())
        examples = self._of_photos(rows)
        self._add_close_ups(rows, examples)
        return _table(examples + self._staged(len(rows[:STAGED])))

    def validation(self) -> pd.DataFrame:
        return _table(self._of_photos(list(self._photos("val").itertuples())))

    def _photos(self, split: str) -> pd.DataFrame:
        own, ungraded = self.data.split(split), self.data.others
        outlined = (
            own[own["outline"] != ""].drop_duplicates("path").assign(box="", shows="outlined")
        )
        single = sample(own, ["source", "grade"], PER_GRADE).assign(shows="one")
        rows = pd.concat(
            [single, outlined, ungraded[ungraded["split"] == split].assign(shows="any")]
        )
        return rows[rows["fruit"].isin(self._classes())]

    def _classes(self) -> dict[str, int]:
        fruits = {name: FIRST_FRUIT + k for k, name in enumerate(self.data.fruits)}
        return {others.NOTHING: NOTHING, others.PRODUCE: OTHER_PRODUCE} | fruits

    def _frame(self, row: Any) -> Image.Image:
        return open_frame(photo_of(row), detail_for(self.recipe.image_size))

    def _proposed(
        self, frame_of: Callable[[Any], Image.Image], items: Sequence[Any]
    ) -> Iterator[list[Example]]:
        def inputs_of(item: Any) -> dict[str, np.ndarray]:
            return {"frame": resized_frame(frame_of(item), self.recipe.image_size)}

        for boxes, scores, purity, crops in self.proposer(inputs_of, items):
            seen = zip(crops[scores != PADDING][:PER_PHOTO], boxes, scores, purity, strict=False)
            yield [Example(*each) for each in seen]

    def _of_photos(self, rows: list[Any]) -> list[list[Example]]:
        proposed = zip(rows, self._proposed(self._frame, rows), strict=True)
        return [self._labelled(*pair) for pair in proposed]

    def _labelled(self, row: Any, proposed: list[Example]) -> list[Example]:
        kind = self._classes()[row.fruit]
        best, *rest = (each._replace(kind=kind, source=row.source) for each in proposed)
        if row.shows == "outlined":
            drawn = self.data.manifest.query("path == @row.path and outline != ''")["box"]
            return _matched([best, *rest], np.array(list(map(numbers, drawn))), [kind] * len(drawn))
        if row.shows == "one":
            return [best]
        # Of a pile, every sure box shows the same kind.
        return [best, *(each for each in rest if kind == NOTHING or each.score >= SURE)]

    def _add_close_ups(self, rows: list[Any], examples: list[list[Example]]) -> None:
        """Other things get one too, or a frame that cuts something off would mark a fruit."""
        pairs = [pair for pair in zip(rows, examples, strict=True) if pair[0].shows != "outlined"]
        proposed = self._proposed(lambda pair: self._close_up(pair[0], pair[1][0].box), pairs)
        for (row, own), [best, *_] in zip(pairs, proposed, strict=True):
            own.append(best._replace(kind=own[0].kind, source=f"{row.source}, close"))

    def _close_up(self, row: Any, box: np.ndarray) -> Image.Image:
        generator, frame = np.random.default_rng(int(row.checksum, 16)), self._frame(row)
        start, end = box.reshape(2, 2) * frame.size
        sides = np.minimum(max((end - start).max() * generator.uniform(0.55, 0.95), 48), frame.size)
        centre = (start + end) / 2 + generator.uniform(-0.15, 0.15, 2) * (end - start)
        corner = (centre - sides / 2).clip(0, frame.size - sides)
        return frame.crop((*corner, *(corner + sides)))

    def _staged(self, count: int) -> list[list[Example]]:
        size = self.recipe.image_size * 3 // 2
        scenes = DetectorData.of(
            self.data, "train", self.recipe.model_copy(update={"image_size": size})
        )
        truth: dict[int, tuple[np.ndarray, list[int]]] = {}  # each seed's boxes and kinds

        def frame_of(seed: int) -> Image.Image:
            scene = scenes.scene(np.random.default_rng(seed), ["staged", "empty"])
            truth[seed] = instance_boxes(scene) / size, [FIRST_FRUIT + k - 1 for k in scene.kinds]
            image = to_images(torch.tensor(np.array(scene.image))[None])
            image = photographed(image, self.recipe, torch.Generator().manual_seed(seed))
            return Image.fromarray(to_pixels(image)[0])

        return [
            _matched([each._replace(source="staged") for each in some[:PER_SCENE]], *truth[seed])
            for seed, some in enumerate(self._proposed(frame_of, range(count)))
        ]


def _matched(proposed: list[Example], boxes: np.ndarray, kinds: list[int]) -> list[Example]:
    """Those that are clearly one of the true `boxes`, or clearly none of them."""
    examples = []
    for each in proposed:
        overlaps = iou(each.box, boxes)
        if overlaps.max(initial=0) < 0.1:
            examples.append(each._replace(kind=NOTHING))
        elif overlaps.max() > 0.5:
            examples.append(each._replace(kind=kinds[overlaps.argmax()]))
    return examples


def _table(examples: Iterable[list[Example]]) -> pd.DataFrame:
    return pd.DataFrame([each for some in examples for each in some])


def least_purity(examples: pd.DataFrame) -> float:
    """What nearly all real fruit reach. A detector that has barely learnt gives them less."""
    purity = examples.loc[examples["kind"] >= FIRST_FRUIT, "purity"]
    return min(PURE, float(purity.quantile(0.05))) if len(purity) else 0


def balanced_weights(examples: pd.DataFrame) -> torch.Tensor:
    """The kinds count equally, but other produce twice, since it stands for far more than it shows.
    Within each, a small source counts for more than its size."""
    weights = examples.groupby(["kind", "source"])["kind"].transform("size") ** -0.6
    weights /= weights.groupby(examples["kind"]).transform("sum")
    return torch.tensor(weights.mask(examples["kind"] == OTHER_PRODUCE, 2 * weights).to_numpy())
