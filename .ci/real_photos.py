"""Checks a quick ripeness run on real photos: `python .ci/real_photos.py DATA_DIR OUT_DIR`."""

import sys
from pathlib import Path

import pandas as pd

from ripeness_utils import Grader
from ripeness_utils.study import BUILT_IN, load_study

data, out = map(Path, sys.argv[1:])
study = load_study(BUILT_IN["ripeness"])

captions = pd.read_csv(data / "banana_captions/caption_examples.csv", keep_default_na=False)
graded = captions["caption"].map(study.sources["banana_captions"].grade_of)
assert (graded == captions["grade"]).all(), captions[graded != captions["grade"]]

photos = pd.read_csv(out / "ripeness-quick/manifest.csv").query("split == 'test'")
photos = photos[photos["box"].isna()]
calls = Grader.load(out / "ripeness-quick").grade(photos["path"]).set_axis(photos.index)
ranks = {grade: rank for rank, grade in enumerate(study.grades)}
called, ends = calls["grade"].map(ranks), (photos[end].map(ranks) for end in ("lowest", "highest"))
mae = (called - called.clip(*ends)).abs().mean()
named = (calls["fruit"] == photos["fruit"]).mean()
print(f"{len(photos)} test photos: MAE {mae:.2f}, fruit found and named in {named:.0%}")
assert mae < 0.6 and named > 0.85, "the saved grader did not learn the real photos"
