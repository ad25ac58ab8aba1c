"""Every fruit is tested once, by a network that never saw it."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from conftest import ROOT, finish, start, try_this
from sklearn.metrics import accuracy_score

from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.data.cross_validation import deal_folds
from ripeness_utils.data.sources.drawn import draw
from ripeness_utils.data.sources.times import taken
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runner.project import init_project

STUDY = """
title = "Folds"
grades = ["A", "B"]
heads = ["ce", "corn"]
seeds = [1]
extras = ["13_cross_validation"]
test_sets = { test = "drawn fruit" }
recipe = {backbone = "test_resnet", pretrained = false, image_size = 32, epochs = 3, batch_size = 8}

[sources.drawn]
kind = "folders"
fruit = "tomato"
labels = { 0 = "A", 1 = "B" }
likeness = 1
burst = 3
pause = 15
test_share = 0.2
same_fruit = ["120000 121000"]
"""


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    """40 fruit with two shots each. Pairs of fruit follow each other within the `pause`."""
    folder = tmp_path_factory.mktemp("folds")
    init_project(folder, "sketchbook")
    (folder / "folds.toml").write_text(STUDY)
    for fruit in range(40):
        (grade := folder / f"data/raw/drawn/{fruit // 20}").mkdir(parents=True, exist_ok=True)
        for shot in range(2):
            seconds = 60 * (fruit // 2) + 10 * (fruit % 2) + shot
            time = datetime(2027, 1, 1, 12) + timedelta(seconds=seconds)
            photo = draw("tomato", 0.1 + 0.6 * (fruit // 20), (0, fruit), shot)
            photo.save(grade / f"{time:%Y%m%d_%H%M%S}.png")
    command = [ROOT / "run_all.py", "--study", "folds.toml", "--out", "out", "--device", "cpu"]
    status, output = finish(start(*command, cwd=folder))
    assert status == 0, output
    places = {"out": folder / "out", "data_dir": folder / "data/raw"}
    return open_workbook(study=str(folder / "folds.toml"), prepare=False, **places)


@pytest.mark.parametrize("count", [3, 5, 8])
def test_each_photo_is_tested_once_and_no_fruit_or_neighbour_is_trained_on(book, count):
    assert len(book.data.photos) < 80  # the study's own test has cost it some neighbours
    folds = list(deal_folds(book.data, book.study, count))
    assert sorted(k for fold in folds for k in fold.split("test").index) == list(range(80))
    for fold in folds:
        tested, trained = fold.split("test"), fold.split("train")
        assert set(tested["group"]).isdisjoint(fold.split("train", "val")["group"])
        times = [[taken(ROOT / path) for path in rows["path"]] for rows in (tested, trained)]
        assert min(abs(a - b) for a in times[0] for b in times[1]).total_seconds() > 15


def test_there_are_no_more_folds_than_fruit(book):
    assert len(book.cross_validation(100)) == 39
    with pytest.raises(WorkbookError, match="at least 3 folds"):
        book.cross_validation(2)


def test_the_headline_pools_the_folds_own_predictions(book):
    saved = pd.read_csv(book.folder / "cross_validation.csv").set_index("head")
    for head in ("ce", "corn"):
        files = book.folder.glob(f"cross-validation/*/runs/{head}-*/predictions.csv")
        rows = pd.concat(map(pd.read_csv, files)).query("split == 'test'")
        assert saved.loc[head, "n"] == len(rows) == 80
        expected = accuracy_score(rows["grade"], rows["predicted"])
        assert saved.loc[head, "accuracy"] == pytest.approx(expected)
    text = BeautifulSoup((book.folder / "report.html").read_text("utf-8"), "html.parser").get_text()
    assert text.count("All 80 photos of 39 groups") == 2  # on the first page, and in its chapter
    assert "right for at most 97.5% of all photos" in text


def test_the_exercises(book, monkeypatch):
    try_this("13_cross_validation", book, monkeypatch, "mae.shape == (5, 2)", "0 < right <= 1")


def test_a_fold_with_all_the_validation_photos_still_has_some(book):
    rows = book.data.manifest
    one_fruit = rows["group"] == rows["group"].iloc[-1]
    data = replace(book.data, manifest=rows.assign(split=np.where(one_fruit, "val", "train")))
    for fold in deal_folds(data, book.study, 5):
        assert len(fold.split("val")) and len(fold.split("train"))
        assert (fold.photos.groupby("group")["split"].nunique() == 1).all()
