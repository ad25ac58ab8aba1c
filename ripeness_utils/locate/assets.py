"""Gathering what scenes are made of, from one split of a study's photos."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from scipy import ndimage
from torch import Tensor

from ..common.cache import digest
from ..common.errors import WorkbookError
from ..common.threads import chunks
from ..data.dataset import Dataset
from ..data.photos import WHOLE
from ..data.pixels import decode, numbers
from ..recipe import Recipe
from . import drawings
from .finder import NO_FRUIT
from .masks import drawn_mask, free_masks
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
    rows = _sample(data.maskable(split), ["source"], PATCHES).assign(box="")
    masks = free_masks(rows.assign(outline=_all_outlines(data, rows)), decode(rows, 64)[0])
    patches = rows.assign(box=[_clear_box(mask) for mask in masks]).query("box != ''")
    others = data.others[data.others["split"] == split]
    photos = pd.concat([others, others, patches])  # twice, since they vary the most
    seed = 0 if split == "train" else int(digest(split), 16)
    return np.concatenate([decode(photos, size)[0], drawings.patterns(PATTERNS, size, seed)])


def locator_assets(
    data: Dataset, split: str, recipe: Recipe, device: str
) -> tuple[SceneAssets, pd.DataFrame]:
    """Fruit alone, fruit among its neighbours, and no fruit; with each photo's kind and weight."""
    size = recipe.image_size * 5 // 4
    rows = _sample(data.split(split), ["source", "grade"], PER_GRADE)
    pixels = _masked(rows, size)
    rows = rows.assign(masked=pixels[..., 3].any(axis=(1, 2)))
    if split == "train" and not rows["masked"].any():
        raise WorkbookError(
            "The locator has no masks to learn from. Give a source polygons, or a white or plain "
            "`ground`; or take [locator] out of the study."
        )
    # A fruit cut from a larger photo has neighbours that its own mask leaves out.
    boxed = rows["outline"] != ""
    wide = rows[boxed].assign(box=[_widened(box) for box in rows.loc[boxed, "box"]])
    outlines = zip(_all_outlines(data, wide), wide["box"], strict=True)
    masks = np.array([drawn_mask(text, size, numbers(box)) for text, box in outlines], bool)
    empty = backgrounds(data, split, size)
    photos = [
        pixels,
        _with_masks(decode(wide, size)[0], masks),
        _with_masks(empty, np.zeros(empty.shape[:3], bool)),
    ]

    rows = rows.assign(pasted=np.where(boxed, 1, recipe.pasted) * rows["masked"])
    fruit = pd.concat([rows, wide.assign(pasted=0.0)])
    kinds = fruit["fruit"].map({name: k + 1 for k, name in enumerate(data.fruits)})
    weights = even_weights(fruit, ["fruit", "source", "grade"]) * kinds.notna()
    table = pd.concat(
        [
            fruit[["pasted", "masked"]].assign(kind=kinds.fillna(NO_FRUIT), weight=weights),
            pd.DataFrame(
                {"pasted": 0.0, "masked": True, "kind": NO_FRUIT, "weight": 0.5 / len(empty)},
                range(len(empty)),
            ),
        ]
    ).astype({"kind": int})
    assets = SceneAssets(
        torch.from_numpy(np.concatenate(photos)).to(device),
        torch.tensor(table["pasted"].to_numpy()),
        torch.from_numpy(empty).to(device),
        torch.tensor(table["kind"].to_numpy() == NO_FRUIT),
    )
    return assets, table


def grading_assets(
    data: Dataset, crops: Callable[[pd.DataFrame], np.ndarray], recipe: Recipe, device: str
) -> tuple[Callable[[Tensor], SceneAssets], pd.DataFrame]:
    """The training photos as the locator cropped and masked them, with labels and weights.

    They may not all fit in memory, so assets are gathered only for the rows that are drawn.
    """
    rows, least = data.split("train"), 0.1 if recipe.crop else 0.01
    shares = [(_hardened(crops(part)[..., 3]) > 127).mean(axis=(1, 2)) for part in chunks(rows)]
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
        photos[..., 3] = _hardened(photos[..., 3])
        photos[~sure[origins[places]], ..., 3] = 255
        photos[green] = _greened(photos[green], *shades[places[green]].T[..., None, None])
        pasted = torch.tensor(table["pasted"].to_numpy()[places])
        return SceneAssets(torch.from_numpy(photos).to(device), pasted, empty)

    return assets_of, table


def _hardened(masks: np.ndarray) -> np.ndarray:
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


def _sample(rows: pd.DataFrame, by: list[str], count: int) -> pd.DataFrame:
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


def _widened(box: str) -> str:
    start, end = np.reshape(numbers(box) or WHOLE, (2, 2))
    sides = np.minimum((end - start) * 6 ** np.random.default_rng(int(digest(box), 16)).random(), 1)
    corner = np.clip((start + end - sides) / 2, 0, 1 - sides)
    return " ".join(map(str, [*corner, *(corner + sides).clip(max=1)]))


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
