"""Gathering what scenes are made of, from one split of a study's photos."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from scipy import ndimage
from torch import Tensor

from ..common.cache import digest
from ..common.threads import chunks
from ..data.dataset import Dataset
from ..data.pixels import decode
from ..data.sources.others import NOTHING
from ..recipe import Recipe
from . import drawings
from .masks import free_masks
from .scenes import SceneAssets

PER_GRADE = 150  # photos of each source; more show the locator nothing new
MAX_WEIGHT = 20  # times the mean
GREENED = 400  # photos
PATCHES, PATTERNS = 40, 72  # backgrounds cut from each source, and drawn


def masked_assets(
    data: Dataset, rows: pd.DataFrame, split: str, size: int, pasted: float
) -> SceneAssets:
    """Photos with the masks that come free, and the backgrounds of a split."""
    photos = torch.from_numpy(_masked(rows, size))
    return SceneAssets(
        photos,
        pasted * photos[..., 3].flatten(1).any(dim=1),
        torch.from_numpy(backgrounds(data, split, size)),
    )


def backgrounds(data: Dataset, split: str, size: int) -> np.ndarray:
    """Photos of other things, drawn patterns, and the backgrounds of the fruit photos themselves.

    Without the last, anything from a fruit's source would pass for a fruit.
    """
    rows = sample(data.maskable(split), ["source"], PATCHES).assign(box="")
    masks = free_masks(rows.assign(outline=_all_outlines(data, rows)), decode(rows, 64)[0])
    patches = rows.assign(box=[_clear_box(mask) for mask in masks]).query("box != ''")
    learnt = data.others["source"].isin(data.others.query("split == 'train'")["source"])
    others = data.others[
        learnt & (data.others["split"] == split) & (data.others["fruit"] == NOTHING)
    ]
    photos = pd.concat([others, others, patches])  # twice, since they vary the most
    seed = 0 if split == "train" else int(digest(split), 16)
    return np.concatenate([decode(photos, size)[0], drawings.patterns(PATTERNS, size, seed)])


def grading_assets(
    data: Dataset, crops: Callable[[pd.DataFrame], np.ndarray], recipe: Recipe, device: str
) -> tuple[Callable[[Tensor], SceneAssets], pd.DataFrame]:
    """The training photos as the locator cropped and masked them, with labels and weights.

    They may not all fit in memory, so assets are gathered only for the rows that are drawn.
    """
    rows, least = data.split("train"), 0.1 if recipe.crop else 0.01
    shares = [(hardened(crops(part)[..., 3]) > 127).mean(axis=(1, 2)) for part in chunks(rows)]
    sure = np.concatenate(shares) > least
    # White would give the studio away, and with it the grades that only a studio has.
    pasted = sure * np.where(rows["ground"] == "white", recipe.pasted**0.25, recipe.pasted)
    weights = even_weights(rows, ["fruit", "grade", "source"])
    table = rows[["low", "high"]].assign(pasted=pasted, weight=weights * (1 - recipe.greened))

    odds = weights * sure * (rows["low"] > 0) * (rows["high"] < len(data.grades) - 1)
    origins, shades = np.arange(len(rows)), np.zeros((len(rows), 2))
    if recipe.greened and odds.any():
        generator = np.random.default_rng(0)
        origins = np.append(origins, generator.choice(len(rows), GREENED, p=odds / odds.sum()))
        drawn = generator.uniform(0.55, 1, GREENED), generator.uniform(0.25, 0.67, GREENED)
        shades = np.vstack([shades, np.transpose(drawn)])
        label = {"low": 0, "high": 0, "pasted": 1.0, "weight": recipe.greened / GREENED}
        table = pd.concat([table, pd.DataFrame(label, range(GREENED))])
    empty = torch.from_numpy(backgrounds(data, "train", recipe.image_size)).to(device)

    def assets_of(drawn: Tensor) -> SceneAssets:
        places = drawn.numpy()
        photos, green = crops(rows.iloc[origins[places]]), places >= len(rows)
        photos[..., 3] = hardened(photos[..., 3])
        photos[~sure[origins[places]], ..., 3] = 255
        photos[green] = _greened(photos[green], *shades[places[green]].T[..., None, None])
        pasted = torch.tensor(table["pasted"].to_numpy()[places])
        return SceneAssets(torch.from_numpy(photos).to(device), pasted, empty)

    return assets_of, table


def hardened(masks: np.ndarray) -> np.ndarray:
    """So that they leave no halo."""
    return (masks.astype(np.int16) * 4 - 512).clip(0, 255)


def _greened(crops: np.ndarray, depth: np.ndarray, warmth: np.ndarray) -> np.ndarray:
    """With hues from 80° to 105°. Green fruit come from few sources, whose blemishes and light
    would otherwise be taken for the mark of the grade."""
    red, green, blue, mask = np.moveaxis(crops, 3, 0)  # planes are quicker than a short last axis
    grey, top = np.minimum(np.minimum(red, green), blue), np.maximum(red, green)
    colour, base = (top - grey) * depth, grey * 0.8
    planes = colour * warmth + base, colour + base, base, mask
    return np.stack([plane.astype(np.uint8) for plane in planes], axis=3)


def even_weights(rows: pd.DataFrame, levels: list[str]) -> np.ndarray:
    """Weights that add up to 1, shared equally at each level in turn, and then among the photos.

    But a source or a fruit with only a photo or two would then be learnt by heart.
    """
    weights = (
        1 / rows[levels[0]].nunique() / rows.groupby(levels)[levels[0]].transform("size").to_numpy()
    )
    for depth in range(1, len(levels)):
        weights /= rows.groupby(levels[:depth])[levels[depth]].transform("nunique").to_numpy()
    weights = weights.clip(max=MAX_WEIGHT / len(rows))
    return weights / weights.sum()


def sample(rows: pd.DataFrame, by: list[str], count: int) -> pd.DataFrame:
    return rows.sort_values("checksum").groupby(by).head(count)


def _masked(rows: pd.DataFrame, size: int) -> np.ndarray:
    pixels, _ = decode(rows, size)
    return _with_masks(pixels, free_masks(rows, pixels))


def _with_masks(pixels: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return np.concatenate([pixels, masks.reshape(*pixels.shape[:3], 1) * np.uint8(255)], axis=3)


def _all_outlines(data: Dataset, rows: pd.DataFrame) -> pd.Series:
    """Of every fruit in each row's photo, those too small to be graded included."""
    outlined = data.manifest[data.manifest["outline"] != ""]
    joined = outlined.groupby("path")["outline"].agg("|".join).to_dict()
    return rows["path"].map(lambda path: joined.get(path, ""))


def _clear_box(mask: np.ndarray) -> str:
    """The largest square that keeps clear of the fruit, if it is worth having."""
    room = ndimage.distance_transform_cdt(np.pad(~ndimage.binary_dilation(mask, iterations=4), 1))
    y, x = np.unravel_index(room.argmax(), room.shape)
    half = room.max() - 1
    if not mask.any() or half < len(mask) / 12:
        return ""
    return " ".join(
        str((edge - 0.5) / len(mask)) for edge in (x - half, y - half, x + half, y + half)
    )
