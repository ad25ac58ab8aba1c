"""Gathering what scenes are made of, from one split of a study's photos."""

import numpy as np
import pandas as pd
import torch
from scipy import ndimage

from ..common.cache import digest
from ..data.dataset import Dataset, even_weights
from ..data.pixels import decode
from ..data.sources.others import NOTHING
from . import drawings
from .masks import free_masks
from .scenes import SceneAssets

PER_GRADE = 150  # photos of each source; more show the locator nothing new
MAX_WEIGHT = 20  # times the mean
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


def hardened(masks: np.ndarray) -> np.ndarray:
    """So that they leave no halo."""
    return (masks.astype(np.int16) * 4 - 512).clip(0, 255)


def drawing_weights(rows: pd.DataFrame, levels: list[str]) -> np.ndarray:
    """Even weights, but a source or a fruit with a photo or two must not be learnt by heart."""
    weights = even_weights(rows, levels).clip(max=MAX_WEIGHT / len(rows))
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
