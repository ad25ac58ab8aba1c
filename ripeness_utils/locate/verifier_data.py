"""What the verifier learns from: the detector's own proposals, mistakes and all."""

import numpy as np
import pandas as pd
import torch

from ..common.threads import in_threads
from ..data.dataset import Dataset
from ..data.pixels import numbers, photo_of
from ..data.sources import others
from ..network import to_pixels
from ..recipe import Recipe
from ..runs.compiled import Runnable
from .assets import backgrounds, hardened, sample
from .boxes import iou
from .decoding import SURE
from .finder import detail_for, open_frame, resized_frame
from .scenes import SceneAssets, compose_scenes
from .verifier import FIRST_FRUIT, NOTHING, OTHER_PRODUCE

PER_GRADE, PER_PHOTO = 60, 8  # photos of each source; and crops
PURE = 0.85


def proposals(
    data: Dataset, split: str, proposer: Runnable, size: int
) -> tuple[np.ndarray, pd.DataFrame]:
    """Crops with masks, and each one's `kind`, `source` and `purity`. `size` is the detector's."""
    classes = {name: FIRST_FRUIT + k for k, name in enumerate(data.fruits)}
    classes = {others.NOTHING: NOTHING, others.PRODUCE: OTHER_PRODUCE} | classes
    own, boxed = data.split(split), data.manifest[data.manifest["outline"] != ""]
    drawn = {path: list(map(numbers, boxes)) for path, boxes in boxed.groupby("path")["box"]}
    outlined = own[own["outline"] != ""].drop_duplicates("path").assign(box="")
    single = sample(own[own["outline"] == ""], ["source", "grade"], PER_GRADE).assign(single=True)
    rows = pd.concat([single, outlined, data.others[data.others["split"] == split]])

    def labelled(row: pd.Series) -> list[tuple[np.ndarray, int, str, float]]:
        frame = resized_frame(open_frame(photo_of(row), detail_for(size)), size)
        boxes, scores, purity, crops = (each[:PER_PHOTO] for each in proposer.run(frame=frame))
        kinds = np.full(len(boxes), classes[row["fruit"]])
        if row["path"] in drawn:
            overlaps = iou(torch.tensor(boxes)[:, None], torch.tensor(drawn[row["path"]]))
            best = overlaps.amax(dim=1).numpy()
            kinds[best < 0.1], is_known = NOTHING, (best < 0.1) | (best > 0.5)
        else:  # of a pile, every sure box shows the same kind
            is_pile = pd.isna(row["single"]) & (scores >= SURE)
            is_known = (kinds == NOTHING) | is_pile | (np.arange(len(boxes)) == 0)
        return [(crops[k], kinds[k], row["source"], purity[k]) for k in np.flatnonzero(is_known)]

    photos = (row for _, row in rows[rows["fruit"].isin(classes)].iterrows())
    crops, *labels = zip(*(e for each in in_threads(labelled, photos) for e in each), strict=True)
    return np.stack(crops), pd.DataFrame(
        dict(zip(["kind", "source", "purity"], labels, strict=True))
    )


def least_purity(labels: pd.DataFrame) -> float:
    """What nearly all real fruit reach. A detector that has barely learnt gives them less."""
    purity = labels.loc[labels["kind"] >= FIRST_FRUIT, "purity"]
    return min(PURE, float(purity.quantile(0.05))) if len(purity) else 0


def balanced_weights(labels: pd.DataFrame) -> torch.Tensor:
    """The kinds count equally, and within each, a small source counts for more than its size."""
    weights = labels.groupby(["kind", "source"])["kind"].transform("size") ** -0.6
    return torch.tensor((weights / weights.groupby(labels["kind"]).transform("sum")).to_numpy())


def in_scenes(data: Dataset, crops: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Turned, relit, and mostly on another background, or a shop would be the mark of a pepper."""
    photos = np.concatenate([crops[..., :3], hardened(crops[..., 3:]).astype(np.uint8)], axis=3)
    sure = (photos[..., 3] > 127).mean(axis=(1, 2)) > 0.15
    photos[~sure, ..., 3] = 255
    empty = torch.from_numpy(backgrounds(data, "train", recipe.image_size))
    assets = SceneAssets(torch.from_numpy(photos), torch.tensor(sure * recipe.pasted), empty)
    generator, batches = torch.Generator().manual_seed(0), torch.arange(len(photos)).split(32)
    return np.concatenate(
        [to_pixels(compose_scenes(assets, rows, recipe, generator)[0]) for rows in batches]
    )
