"""Scoring background removers against outlines."""

import time
from itertools import islice

import pandas as pd

from .annotated import Annotated, annotated_sets
from .boxes import iou
from .clutter import Clutter
from .removers import Remover, box_of, overlap

PICTURES = 80  # of each set


def held_out_pictures(clutter: Clutter, split: str) -> dict[str, list[Annotated]]:
    """Outlines have a test split of their own, whatever the study calls its first one."""
    sets = annotated_sets(clutter, "test") | annotated_sets(clutter, split)
    taken = {name: list(islice(pictures, PICTURES)) for name, pictures in sets.items()}
    return {name: pictures for name, pictures in taken.items() if pictures}


def score_removers(removers: dict[str, Remover], sets: dict[str, list[Annotated]]) -> pd.DataFrame:
    """A row per remover and picture. The seconds leave out decoding."""
    rows = []
    for name, remover in removers.items():
        for kind, pictures in sets.items():
            started = time.perf_counter()
            masks = remover.masks([picture.frame for picture in pictures])
            seconds = (time.perf_counter() - started) / len(pictures)
            for picture, mask in zip(pictures, masks, strict=True):
                true = picture.instances == 1
                rows.append(
                    {"remover": name, "set": kind, "group": picture.group, "seconds": seconds}
                    | {"mask": overlap(mask, true), "box": iou(box_of(mask), box_of(true))}
                )
    return pd.DataFrame(rows, columns=["remover", "set", "group", "seconds", "mask", "box"])
