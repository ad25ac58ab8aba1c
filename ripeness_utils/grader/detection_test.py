"""Trying the grader on whole photos: does it box every fruit, count a pile, and refuse the rest?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from PIL import Image

from ..data.pixels import numbers, photo_of
from ..data.sources.outlined import TOO_SMALL
from ..evaluation.ensemble import Ensemble
from ..evaluation.results import Results
from ..locate import drawings
from ..locate.assets import sample
from ..locate.boxes import MATCH, iou
from ..locate.detector_data import cut_out, is_one_fruit, marked_scenes
from ..locate.finder import open_frame
from ..locate.staging import Scene, Stager
from .grader import Grader
from .novelty import some_of
from .verdict import Row

SIDE, PILES = 640, 40  # pixels of a staged scene; and scenes for each count


def outlined_photos(grader: Grader, results: Results) -> pd.DataFrame:
    """A row per test photo in which people drew every fruit."""
    tested = results.data.split(*results.test_sets)["path"] if grader.spec.locator else []
    fruit = results.data.manifest.query("outline != ''")
    fruit = fruit[fruit["path"].isin(tested)]
    fruit = fruit.assign(counts=~fruit["reason"].str.startswith(TOO_SMALL))
    sizes = (
        np.diff(np.reshape(numbers(box), (2, 2)), axis=0) for box in fruit.query("counts")["box"]
    )
    least, rows = min((size.min() for size in sizes), default=0), []
    for path, own in fruit.groupby("path"):
        [verdict] = grader.verdicts([open_frame(str(path), grader.spec.detail)])
        true = np.array(list(map(numbers, own["box"])))
        score = matches(verdict.boxes[verdict.found], true, own["counts"].to_numpy(), least)
        rows.append(
            {"source": own["source"].iloc[0], "path": path, "rows": grader.rows(verdict)} | score
        )
    return pd.DataFrame(rows, columns=["source", "path", "rows", "hits", "missed", "false"])


def matches(
    found: np.ndarray, true: np.ndarray, counts: np.ndarray, least: float
) -> dict[str, int]:
    """The surest box goes first, and takes the free fruit that it overlaps most.

    A fruit that is too small is neither hit nor missed: for it, `counts` is false. Nor is a box
    that hits nothing held against the detector if it is under `least` across.
    """
    overlaps = iou(found[:, None], true)
    taken, false = np.zeros(len(true), bool), 0
    for box, row in zip(found, overlaps, strict=True):
        if (free := row * ~taken).max(initial=0) >= MATCH:
            taken[free.argmax()] = True
        else:
            false += int((box[2:] - box[:2]).min() >= least)
    hits = int((taken & counts).sum())
    return {"hits": hits, "missed": int(counts.sum()) - hits, "false": false}


def f1(counts: pd.DataFrame) -> float:
    hits, missed, false = counts[["hits", "missed", "false"]].sum()
    return 2 * hits / max(2 * hits + missed + false, 1)


def staged_piles(grader: Grader, results: Results) -> pd.DataFrame:
    """A row per pile of one to six test fruit, which touch or overlap a little, on a drawn table.

    The fruit come from sources with a plain background, not from those that have such piles.
    """
    data, kinds = results.data, [f for f in results.data.fruits if f not in grader.spec.bunched]
    tested = pd.concat([data.photos, data.others.assign(outline="")])
    is_new = tested["source"].isin(results.study.hidden_from_locator)
    tested = tested[
        (tested["split"].isin(results.test_sets) | is_new) & tested["fruit"].isin(kinds)
    ]
    tested = sample(tested.query("ground != '' and outline == ''"), ["source"], 60)
    photos = marked_scenes(tested, SIDE // 2, dict.fromkeys(kinds, 1))
    fruit = [
        cut_out(photo, bunched=False) for photo in photos if photo.kinds and is_one_fruit(photo)
    ]
    generator, tables, rows = np.random.default_rng(0), drawings.patterns(24, 256, seed=1), []
    for number, count in enumerate(
        np.repeat(range(1, 7), PILES if fruit and grader.spec.locator else 0)
    ):
        scene = Scene.of(Image.fromarray(tables[number % len(tables)]).resize((SIDE, SIDE)))
        chosen = [fruit[k] for k in generator.integers(len(fruit), size=count)]
        Stager(generator).pile(scene, chosen, SIDE * generator.uniform(0.14, 0.3), (0.8, 1.0))
        found = _rows(grader, scene.image)
        scene.image.thumbnail((SIDE // 2, SIDE // 2))
        rows.append((len(scene.kinds), found[0]["count"], scene.image, found))
    return pd.DataFrame(rows, columns=["staged", "count", "picture", "rows"])


def tried_photos(grader: Grader, ensemble: Ensemble) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Test photos with a grade and without one, each marked as `refused` or not."""
    if grader.spec.locator:
        return ensemble.tested, ensemble.others()  # it has been through them already

    def tried(photos: pd.DataFrame) -> pd.DataFrame:
        test_sets = (photos[photos["split"] == name] for name in ensemble.results.test_sets)
        photos = pd.concat(map(some_of, test_sets))
        counts = [_rows(grader, open_frame(photo_of(r)))[0]["count"] for r in photos.itertuples()]
        return photos.assign(refused=np.equal(counts, 0), called="")

    return tried(ensemble.tested), tried(ensemble.results.data.others)


def _rows(grader: Grader, frame: Image.Image) -> Sequence[Row]:
    return grader.rows(grader.verdicts([frame])[0])
