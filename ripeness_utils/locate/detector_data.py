"""What the detector learns from: a split's photos as scenes, and each cell's targets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageStat
from scipy import ndimage
from torch import Tensor

from ..common.errors import WorkbookError
from ..common.threads import in_threads
from ..data.dataset import Dataset
from ..data.photos import squeezed, thumbnail
from ..data.pixels import photo_of
from ..network import to_images
from ..recipe import Recipe
from .assets import PER_GRADE, backgrounds, drawing_weights, sample
from .detector import STRIDE
from .feeding import in_workers, to_device, worker_count
from .masks import drawn_mask, free_masks
from .scenes import photographed
from .staging import MOST_IN_A_PILE, CutOut, Scene, Stager

# For each sort of scene: its share of all, and the least share of a photo's side that it shows.
SORTS = {
    "outlined": (0.31, 0.3),  # photos of many fruit, which people drew round
    "plain": (0.07, 0.6),  # one fruit, on a background that gives its mask away
    "unmarked": (0.10, 0.7),  # fruit somewhere
    "staged": (0.45, 0.3),  # cut-out fruit on another background
    "empty": (0.07, 0.4),
}
WORTH_WORKERS = 32  # batches; fewer are made sooner than processes are started
BYTES_PER_PIXEL = 5  # of a scene with its targets
CONVEX = 0.92
UNHIDDEN = 0.73  # of its box; a round fruit that nothing hides covers 0.79


@dataclass(frozen=True)
class Pool[T]:
    items: list[T]
    weights: np.ndarray | None = None

    def draw(self, generator: np.random.Generator, count: int = 1) -> list[T]:
        return [self.items[k] for k in generator.choice(len(self.items), count, p=self.weights)]


@dataclass(frozen=True)
class DetectorData:
    recipe: Recipe
    photos: dict[str, Pool[Scene]]  # by sort
    cut_outs: Pool[CutOut]

    @classmethod
    def of(cls, data: Dataset, split: str, recipe: Recipe) -> "DetectorData":
        size, kinds = recipe.image_size, {name: k + 1 for k, name in enumerate(data.fruits)}
        # Told only that a crate shows tomatoes, it would learn to give the crate one box.
        is_bunch = data.others["fruit"].isin(recipe.bunched)
        others = data.others[is_bunch & (data.others["split"] == split)].assign(outline="")
        rows = pd.concat([sample(data.split(split), ["source", "grade"], PER_GRADE), others])
        rows = rows[rows["fruit"].isin(kinds)]
        scenes = marked_scenes(rows, size, kinds)
        rows = rows.assign(scene=scenes, marked=[not scene.somewhere for scene in scenes])
        rows = rows[rows["fruit"].isin(recipe.bunched) | rows["scene"].map(is_one_fruit)]
        whole = rows[rows["marked"] & rows["scene"].map(_is_unhidden)]
        if whole.empty and split == "train":
            raise WorkbookError(
                "The locator has no masks to learn from. Give a source polygons, or a white or "
                "plain `ground`; or take [locator] out of the study."
            )
        cut_outs = [cut_out(row.scene, row.fruit in recipe.bunched) for row in whole.itertuples()]
        empty = Pool([Scene.of(Image.fromarray(each)) for each in backgrounds(data, split, size)])
        photos = {
            "outlined": Pool(list(outlined_scenes(data, split, 2 * size).values())),
            "plain": _pool(rows[rows["marked"] & (rows["outline"] == "")]),
            "unmarked": _pool(rows[~rows["marked"]]),
            "staged": empty if cut_outs else Pool([]),
            "empty": empty,
        }
        photos = {sort: pool for sort, pool in photos.items() if pool.items}
        return cls(recipe, photos, Pool(cut_outs, _pool(whole).weights))

    def scene(self, generator: np.random.Generator, sorts: Iterable[str] = SORTS) -> Scene:
        sorts = [sort for sort in sorts if sort in self.photos]
        shares = np.array([SORTS[sort][0] for sort in sorts])
        sort = generator.choice(sorts, p=shares / shares.sum())
        [photo], least = self.photos[sort].draw(generator), SORTS[sort][1]
        scene = photo.view(self.recipe.image_size, generator.triangular(least, 1, 1.1), generator)
        if sort == "staged":
            [other], fruit = self.photos["empty"].draw(generator), self.cut_outs
            Stager(generator).fill(
                scene, fruit.draw(generator, 2 * MOST_IN_A_PILE), other.image, self.recipe
            )
        return scene

    def batches(
        self, steps: int, generator: torch.Generator, device: str
    ) -> Iterator[tuple[Tensor, ...]]:
        """For `Detector.loss`. Each scene has a seed of its own, so that the work can be shared."""
        count, size = self.recipe.batch_size, self.recipe.image_size
        seeds = (torch.randint(2**62, [count], generator=generator).tolist() for _ in range(steps))
        workers = worker_count(device, count * size**2 * BYTES_PER_PIXEL)
        if workers and steps >= WORTH_WORKERS:
            staged = in_workers(lambda some: _stacked(map(self._example, some)), [*seeds], workers)
        else:
            staged = (_stacked(in_threads(self._example, some)) for some in seeds)
        for batch in staged:
            pixels, *targets = (to_device(column, device) for column in batch)
            yield photographed(to_images(pixels), self.recipe, generator), *targets

    def _example(self, seed: int) -> tuple[np.ndarray, ...]:
        scene = self.scene(np.random.default_rng(seed))
        return np.asarray(scene.image), *cell_targets(scene), np.array(scene.somewhere)


def _stacked(examples: Iterable[tuple[np.ndarray, ...]]) -> list[Tensor]:
    return [torch.from_numpy(np.stack(column)) for column in zip(*examples, strict=True)]


def cell_targets(scene: Scene) -> tuple[np.ndarray, ...]:
    """In the order of `Targets`."""
    instances = np.asarray(scene.instances)
    boxes = np.vstack([[0, 0, 1, 1], instance_boxes(scene)]).astype(np.float32)
    places = np.arange(len(instances) // STRIDE) * STRIDE + STRIDE // 2
    cells = instances[np.ix_(places, places)].ravel()
    points = np.stack(np.meshgrid(places, places), axis=2).reshape(-1, 2)
    start, end = boxes[cells, :2], boxes[cells, 2:]
    heat = np.exp(-6 * (((points - (start + end) / 2) / (end - start)) ** 2).sum(axis=1))
    peaks = np.full(len(boxes), 1e-6)
    np.maximum.at(peaks, cells, heat)  # a curved fruit does not cover the centre of its box
    heat, weights = (cells > 0) * np.float32(
        [heat / peaks[cells], 1 / (np.bincount(cells) + 6)[cells]]
    )
    return np.array([0, *scene.kinds])[cells], boxes[cells], heat, weights


def instance_boxes(scene: Scene) -> np.ndarray:
    """In pixels, round as much of each fruit as can be seen."""
    boxes = np.zeros((len(scene.kinds), 4))
    for k, found in enumerate(ndimage.find_objects(np.asarray(scene.instances))):
        if found:
            boxes[k] = found[1].start, found[0].start, found[1].stop, found[0].stop
    return boxes


def marked_scenes(rows: pd.DataFrame, size: int, kinds: dict[str, int]) -> list[Scene]:
    """Each row's photo, with its fruit's mask if that comes free."""

    def scene(k: int) -> Scene:
        row: Any = next(rows[k : k + 1].itertuples())
        image = thumbnail(photo_of(row), size * 5 // 4)
        [mask] = free_masks(rows[k : k + 1], squeezed(image, 160)[None])
        if not mask.any():
            return Scene.of(image, kinds[row.fruit])
        smooth = Image.fromarray(mask * np.uint8(255)).resize(image.size, Image.Resampling.BILINEAR)
        return Scene(image, smooth.point([0] * 128 + [1] * 128), [kinds[row.fruit]])

    return list(in_threads(scene, range(len(rows))))


def outlined_scenes(data: Dataset, split: str, size: int) -> dict[str, Scene]:
    """By path, with every fruit in the photo, those too small to be graded included."""
    fruit, scenes = data.manifest.query("outline != '' and fruit in @data.fruits"), {}
    for path, rows in fruit[fruit["path"].isin(data.split(split)["path"])].groupby("path"):
        image, instances = thumbnail(str(path), size), np.zeros((size, size), np.uint8)
        for number, outline in enumerate(rows["outline"][:255], start=1):
            instances[drawn_mask(outline, size)] = number
        marks = Image.fromarray(instances).resize(image.size, Image.Resampling.NEAREST)
        kinds = [data.fruits.index(name) + 1 for name in rows["fruit"][:255]]
        scenes[str(path)] = Scene(image, marks, kinds)
    return scenes


def cut_out(scene: Scene, bunched: bool) -> CutOut:
    """Of a photo with one fruit. It lies flat, so that its copies can lie side by side."""
    image = scene.image.convert("RGBA")
    image.putalpha(scene.instances.point([0] + [255] * 255))
    image = image.crop(image.getbbox())
    flat = image if image.width >= image.height else image.transpose(Image.Transpose.ROTATE_90)
    return CutOut(
        flat, scene.kinds[0], bunched, ImageStat.Stat(flat, flat.getchannel("A")).mean[:3]
    )


def is_one_fruit(scene: Scene) -> bool:
    """A mask with dents is that of several fruit, or of a fruit's shadow or scraps."""
    from skimage.morphology import convex_hull_image

    mask = np.asarray(scene.instances)[::2, ::2] > 0
    return bool(not mask.any() or mask.sum() > CONVEX * convex_hull_image(mask).sum())


def _is_unhidden(scene: Scene) -> bool:
    """Only a fruit that was cut from a larger photo fills its frame, and may be partly hidden."""
    mask = np.asarray(scene.instances) > 0
    fills_its_frame = mask.any(axis=0).mean() > 0.9 and mask.any(axis=1).mean() > 0.9
    return bool(not fills_its_frame or mask.mean() > UNHIDDEN)


def _pool(rows: pd.DataFrame) -> Pool[Scene]:
    weights = drawing_weights(rows, ["fruit", "source", "grade"]) if len(rows) else None
    return Pool(list(rows["scene"]), weights)
