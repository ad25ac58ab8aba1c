"""Does a photo keep its grade when it is mirrored, turned, or taken in another light?"""

import io
from collections.abc import Callable

import pandas as pd
from PIL import Image, ImageOps

from ..data.picks import taking_turns
from ..evaluation.results import Results
from ..locate.finder import open_frame
from .grader import Grader
from .verdict import photo_row

COUNT = 80  # photos


def lit(red: float, green: float, blue: float) -> Callable[[Image.Image], Image.Image]:
    return lambda frame: frame.convert("RGB", (red, 0, 0, 0, 0, green, 0, 0, 0, 0, blue, 0))


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "Mirrored": ImageOps.mirror,
    "Turned a quarter": lambda frame: frame.rotate(90, expand=True),
    "Tilted by 15°": lambda frame: frame.rotate(15, Image.Resampling.BICUBIC, fillcolor="grey"),
    "In warm light": lit(1.06, 1, 0.82),
    "In cool light": lit(0.92, 1, 1.15),
    "In half the light": lit(0.5, 0.5, 0.5),
}


def steadiness(grader: Grader, results: Results) -> pd.Series:
    """Per change, the share of test photos that get the same grade, or the same refusal."""
    tested = results.data.split(*results.test_sets).drop_duplicates("path")
    paths = taking_turns(tested.sample(frac=1, random_state=0), "source")["path"][:COUNT]
    frames = [open_frame(path, grader.spec.detail) for path in paths]

    def answers(change: Callable[[Image.Image], Image.Image]) -> pd.Series:
        verdicts = grader.verdicts([_as_jpeg(change(frame)) for frame in frames])
        rows = (photo_row(grader.rows(each), grader.spec.grades) for each in verdicts)
        return pd.Series([row.get("grade", "") for row in rows])

    before = answers(Image.Image.copy)
    return pd.Series({name: (answers(change) == before).mean() for name, change in CHANGES.items()})


def _as_jpeg(frame: Image.Image) -> Image.Image:
    """As a photo editor would save it."""
    frame.save(file := io.BytesIO(), "JPEG", quality=92)
    return Image.open(file)
