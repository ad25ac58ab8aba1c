"""A study with cells and background removers, from the command to its report and graders."""

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from conftest import GRADES, ROOT, finish, start, try_this

from ripeness_utils import Grader
from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.data.sources.drawn import draw
from ripeness_utils.evaluation.ensemble import Ensemble
from ripeness_utils.grader.export import save_grader
from ripeness_utils.paper.checks import check_findings
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runner.project import chapters_of, init_project

STUDY = """
title = "Cells"
grades = ["Unripe", "Turning", "Ripe", "Overripe"]
heads = ["ce"]
seeds = [1]
extras = ["08_backgrounds", "09_paper"]
test_sets = { test = "drawn fruit" }
recipe = {backbone = "test_resnet", pretrained = false, image_size = 32, epochs = 8, batch_size = 8}

[sources.mangoes]
kind = "folders"
fruit = "mango"
labels = { 0 = "Unripe", 1 = "Turning", 2 = "Ripe", 3 = "Overripe" }
ground = "plain"
test_share = 0.25

[cells]
own = { scaling = "dataset", heads = ["ce", "corn"] }
absent = { backbone = "test_vit.r160_in1k", image_size = 160, pretrained = true }
busy = { clutter = true }
boxed = { like = "busy", background = "mask_rcnn" }
redrawn = { like = "boxed", reconstruction = 0.05 }

[removal]
train_photos = 24
val_photos = 6

[removal.mask_rcnn]
backbone = "test_resnet"
pretrained = false
image_size = 64
pyramid = 16
epochs = 2
epoch_photos = 120
batch_size = 2
learning_rate = 1e-3
head_rate_factor = 2

[removal.fast]
backbone = "test_resnet"
pretrained = false
image_size = 48
epochs = 1
"""


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cells")
    init_project(folder, "sketchbook")
    (folder / "cells.toml").write_text(STUDY)
    for number in range(64):
        (grade := folder / f"data/raw/mangoes/{number % 4}").mkdir(parents=True, exist_ok=True)
        draw("tomato", (number % 4 + 0.5) / 4, (0, number), 0).save(grade / f"{number}.png")
    command = [ROOT / "run_all.py", "--study", "cells.toml", "--out", "out", "--device", "cpu"]
    status, output = finish(start(*command, cwd=folder, HF_HOME=str(folder), HF_HUB_OFFLINE="1"))
    assert status == 0, output
    options = {"study": str(folder / "cells.toml"), "out": folder / "out", "prepare": False}
    options["data_dir"] = folder / "data/raw"
    return lambda **more: open_workbook(**options | more), output


def test_the_runs_are_counted_first_and_missing_weights_are_named(done):
    book, output = done[0](), done[1]
    assert output.index("Runs to train: 5, on cpu") < output.index("02_training")
    page = BeautifulSoup((book.folder / "report.html").read_text("utf-8"), "html.parser")
    for text in (output, page.select_one(".notice").get_text()):
        assert "test_vit.r160_in1k could not be loaded from Hugging Face: absent." in text
    for words in ["model-labelled masks", "Mask R-CNN, box", "not\u00a0run", "Its drawing"]:
        assert words in page.get_text()


def test_one_model_and_head_is_chosen_and_never_a_pasted_one(done):
    metrics = pd.read_csv(done[0]().folder / "metrics.csv")
    assert metrics["model"].tolist() == ["own", "own", "busy", "boxed", "redrawn"]
    assert metrics.query("chosen")["model"].tolist() == ["own"]


def test_a_finding_is_the_gap_between_the_right_cells(done):
    book = done[0]()
    accuracy = pd.read_csv(book.folder / "metrics.csv").set_index("model")["accuracy"]
    found = {finding.paper[:12]: finding for finding in check_findings(book.ablation())}
    assert found["Cropping to "].value == pytest.approx(accuracy["boxed"] - accuracy["busy"])
    assert found["Cropping to "].basis.startswith("boxed − busy (pasted into clutter)")
    assert found["Also redrawi"].basis.startswith("redrawn − boxed")
    assert found["Scaling by t"].verdict == "not run"  # `own` and `busy` differ in more than that


def test_mask_rcnn_learns(done):
    history = done[0]().removers["mask_rcnn"].history()
    assert history["train_loss"].is_monotonic_decreasing
    assert history["val_iou"].max() > 0.3  # the whole frame scores about 0.1


@pytest.mark.parametrize("cell", ["own", "redrawn"])
def test_a_cells_grader_sees_what_its_run_saw(done, cell, tmp_path):
    book = done[0](cells=cell)
    ensemble = Ensemble(book.results())
    save_grader(ensemble, tmp_path, [])
    grader, tested = Grader.load(tmp_path), ensemble.tested
    if cell == "own":
        calls = grader.grade(tested["path"])
    else:
        verdicts = grader.verdicts(book.clutter.frames(tested), "mango")  # so none is refused
        calls = grader.table(map(grader.rows, verdicts))
    assert calls["grade"].tolist() == [GRADES[k] for k in tested["predicted"]]
    assert calls["score"].tolist() == pytest.approx(tested["score"].tolist(), abs=2e-3)


def test_narrowing(done):
    one = done[0](cells="own", heads="coral", overrides={"scaling": "centred"})
    assert [(run.name, run.recipe.scaling) for run in one.runs] == [("own-coral-seed1", "centred")]
    assert one.study.extras == ["09_paper"]
    with pytest.raises(WorkbookError, match="Choose from: own, absent"):
        done[0](cells="onw")


def test_each_variant_is_compared_with_the_earlier_one_that_is_most_like_it(done):
    book = done[0]()
    ablation = book.ablation()
    assert ablation.baselines == {"busy": "own", "boxed": "busy", "redrawn": "boxed"}
    mae = pd.read_csv(book.folder / "metrics.csv").set_index(["model", "head"])["mae"]
    for head, gap in ablation.differences:
        assert gap.difference == pytest.approx(mae[gap.first, head] - mae[gap.second, head])
        assert gap.interval[0] <= gap.difference <= gap.interval[1]
    text = BeautifulSoup((book.folder / "report.html").read_text("utf-8"), "html.parser").get_text()
    assert len(ablation.differences) == 3 and "from busy: background none → mask_rcnn" in text


def test_the_papers_checks_are_for_mangoes_alone(tiny, tmp_path):
    study = tmp_path / "tiny.toml"
    study.write_text(
        'extras = ["09_paper"]\ncells = { a = {}, b = { epochs = 1 } }' + study.read_text()
    )
    assert chapters_of((book := tiny()).study)[6:] == ["11_ablation"]
    assert "09_paper is left out" in " ".join(book.notices)


@pytest.mark.parametrize(
    ("chapter", "claims"),
    [
        (
            "08_backgrounds",
            ["(failures['none'] > 0.5).all()", "any((cut != cuts[0]).any() for cut in cuts[1:])"],
        ),
        ("09_paper", ["widths and max(widths.values()) < 1", "verdicts[0.99] == 'contradicted'"]),
        (
            "11_ablation",
            [
                "by_grade.shape == (4, 4)",
                "abs(gap.difference - mae[last, head] + mae[first, head]) < 1e-9",
            ],
        ),
    ],
)
def test_the_exercises(done, monkeypatch, chapter, claims):
    try_this(chapter, done[0](), monkeypatch, *claims)
