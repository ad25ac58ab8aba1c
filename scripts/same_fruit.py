"""Print `same_fruit` for the mango study: the photos that DINOv2 takes for one physical fruit.

Mangoes were put back and photographed again, in another pose and even under another grade. The
workbook's own search finds only near copies. The study file holds this list, so that the splits
need no network and are the same on every machine.

    python scripts/same_fruit.py data/raw/mango_multan
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import timm
import torch
import typer
from scipy.sparse.csgraph import connected_components

from ripeness_utils.data.photos import list_files, read_pixels
from ripeness_utils.data.sources.times import taken
from ripeness_utils.network import to_images

# Correlations of the features, set by looking at pairs and before any training.
ANYWHERE = 0.75
MARKED = 0.66  # blemishes tell fruit apart, whereas flawless ones all look alike
SOON_AFTER, SECONDS = 0.62, 90


@torch.inference_mode()
def features(photos: list[Path]) -> np.ndarray:
    model: Any = timm.create_model(
        "vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=224
    )
    mean, std = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    pixels = torch.from_numpy(np.stack([read_pixels(photo, 224) for photo in photos]))
    batches = (model.eval().forward_features((to_images(b) - mean) / std) for b in pixels.split(16))
    return torch.cat([torch.cat([t[:, 0], t[:, 1:].mean(dim=1)], dim=1) for t in batches]).numpy()


def main(folder: Path) -> None:
    photos = list_files(folder)
    points = features(photos)
    points -= points.mean(axis=0)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    times = np.array([taken(photo) for photo in photos], "datetime64[s]").astype(int)
    marked = np.array([photo.parent.name != "Extra_Class" for photo in photos])
    needed = np.where(marked[:, None] & marked, MARKED, ANYWHERE)
    needed[np.abs(times[:, None] - times) <= SECONDS] = SOON_AFTER
    _, fruit = connected_components(points @ points.T > needed, directed=False)
    endings = pd.Series([photo.stem.split("_", 2)[2] for photo in photos])
    for _, alike in endings.groupby(fruit):
        if len(alike) > 1:
            print(f'    "{" ".join(alike)}",')


if __name__ == "__main__":
    typer.run(main)
