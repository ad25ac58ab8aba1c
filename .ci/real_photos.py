"""Checks a quick course run on real photos: `python .ci/real_photos.py DATA_DIR OUT_DIR`."""

import sys
from pathlib import Path

import pandas as pd

from ripeness_utils.study import BUILT_IN, load_study

data, out = map(Path, sys.argv[1:])

captions = pd.read_csv(data / "banana_captions/caption_examples.csv", keep_default_na=False)
graded = captions["caption"].map(load_study(BUILT_IN["course"]).sources["banana_captions"].grade_of)
assert (graded == captions["grade"]).all(), captions[graded != captions["grade"]]

metrics = pd.read_csv(out / "course-quick/metrics.csv")
print(metrics[["test_set", "head", "n", "accuracy", "mae"]].to_string(index=False))
seen = metrics[metrics["test_set"] == "seen"]
assert len(seen) == 2 and (seen["mae"] < 0.25).all(), "a head did not learn the turntable photos"
