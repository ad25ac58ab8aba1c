"""Grading by texture and measured blemishes."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from scipy import ndimage

from ripeness_utils import Grader
from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.evaluation.ensemble import Ensemble
from ripeness_utils.grader.export import save_grader
from ripeness_utils.network import to_images
from ripeness_utils.paper import blemishes, surface
from ripeness_utils.parts import build_network
from ripeness_utils.recipe import Recipe
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runs.training import train
from ripeness_utils.study import load_study

STUDY = """
title = "Marks"
grades = ["A", "B", "C"]
heads = ["ce", "corn"]
grader_head = "corn"
seeds = [1]
test_sets = { test = "drawn fruit" }

[recipe]
backbone = "test_resnet"
pretrained = false
surface = true
image_size = 96
epochs = 1

[sources.marked]
kind = "folders"
fruit = "mango"
labels = { 0 = "A", 1 = "B", 2 = "C" }
likeness = 1
test_share = 0.25
"""


def mango(mark, peel=(170, 160, 30), at=(80, 80)):
    """A disc of radius 70, with a dark one of radius `mark` on it."""
    picture = Image.new("RGB", (160, 160), (200, 200, 200))
    ImageDraw.Draw(picture).circle((80, 80), 70, peel)
    if mark:
        ImageDraw.Draw(picture).circle(at, mark, (40, 30, 20))
    return picture


def images(*pictures):
    return to_images(torch.from_numpy(np.stack(pictures)))


@pytest.mark.parametrize("width", [1, 5, 9, 25])
def test_dilation_matches_scipys(width):
    maps = np.random.default_rng(width).random((2, 2, 30, 41), np.float32)
    expected = ndimage.maximum_filter(maps, (1, 1, width, width), mode="nearest")
    assert np.array_equal(blemishes.dilated(torch.from_numpy(maps), width), expected)


def test_a_marks_area_is_its_share_of_the_peel():
    clean, marked = blemishes.blemish_areas(images(mango(0), mango(10)))
    assert clean.max() == 0
    assert marked.max() == pytest.approx(10**2 / 66**2, rel=0.15)  # the rim is left out


def test_the_lights_colour_is_taken_out():
    white = images(mango(10))
    warm = white * torch.tensor([1.08, 1.0, 0.92]).view(3, 1, 1)
    assert (blemishes.on_neutral_ground(warm) - white).abs().max() < 0.01


def test_it_learns_marks_and_its_saved_grader_agrees(tmp_path, monkeypatch):
    generator = np.random.default_rng(0)
    for k in range(48):
        (folder := tmp_path / f"marked/{k % 3}").mkdir(parents=True, exist_ok=True)
        peel, at = (int(generator.integers(110, 200)), 160, 30), generator.integers(50, 110, 2)
        mango([0, 5, 11][k % 3], peel, at.tolist()).save(folder / f"{k}.png")
    (study := tmp_path / "marks.toml").write_text(STUDY)
    options = {"study": str(study), "data_dir": tmp_path, "out": tmp_path / "out", "device": "cpu"}
    book = open_workbook(**options)
    train(book.runs[0])
    with monkeypatch.context() as patch:  # the next head finds its views already measured
        patch.setattr(torch.nn.functional, "grid_sample", None)
        train(book.runs[1])
    assert book.results().metrics()["accuracy"].min() > 0.9

    for head in ("ce", "corn"):
        named = book.study.model_copy(update={"grader_head": head})
        assert replace(book, study=named).results().chosen == head

    ensemble = Ensemble(book.results())
    save_grader(ensemble, tmp_path, [])
    assert (tmp_path / "grader/grader.onnx").is_file()
    calls = Grader.load(tmp_path).grade(ensemble.tested["path"])
    assert calls["score"].tolist() == pytest.approx(ensemble.tested["score"].tolist(), abs=0.02)

    on_blue = mango(5).copy()
    ImageDraw.floodfill(on_blue, (0, 0), (40, 70, 190))
    far = Image.new("RGB", (160, 160), (200, 200, 200))
    far.paste(mango(5).resize((80, 80)), (40, 40))
    for name, picture in {"blue": on_blue, "far": far}.items():
        picture.save(file := tmp_path / f"{name}.png")
        assert Grader.load(tmp_path).grade([file])["status"].tolist() == ["no_fruit"]

    assert book.runs[0].recipe.learning_rate == surface.FITTING.learning_rate
    with pytest.raises(WorkbookError, match="surface=false"):
        open_workbook(**options, overrides={"learning_rate": 0.5})


def test_a_backbone_without_stages_is_refused():
    with pytest.raises(WorkbookError, match="surface=false"):
        build_network(Recipe(backbone="alexnet", surface=True), "ce", 3)


@pytest.mark.parametrize(
    ("changes", "is_surface"),
    [
        ("recipe.epochs = 2", True),
        ("recipe.learning_rate = 1e-4", False),
        ("cells = { a = {}, b = { frozen = 0.5 } }", False),
        ("recipe.surface = false", False),
        ('recipe = { surface = true, backbone = "resnet18.tv_in1k" }', True),
    ],
)
def test_a_study_that_sets_training_keys_fine_tunes(tmp_path, changes, is_surface):
    (file := tmp_path / "mine.toml").write_text(f'based_on = "mango"\n{changes}')
    recipe = load_study(file).recipe
    assert (recipe.surface, recipe.image_size) == (is_surface, 384 if is_surface else 192)
    assert load_study(file).grader_head == ("ce" if is_surface else None)
