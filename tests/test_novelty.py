"""A grader without a locator refuses what is unlike its training photos, and little else."""

import pytest
from conftest import save_noise, write_tiny_study
from PIL import Image

from ripeness_utils import Grader
from ripeness_utils.evaluation.ensemble import Ensemble
from ripeness_utils.grader.export import save_grader
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runs.training import train


def trained(study, out):
    book = open_workbook(study=str(study), out=out, heads="ce", device="cpu", prepare=False)
    train(book.runs[0])
    save_grader(Ensemble(book.results()), book.folder, [])
    return book, Grader.load(book.folder)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("novelty")
    return trained(write_tiny_study(folder), folder / "out")


def test_nearly_all_of_its_own_test_photos_are_graded(drawn):
    book, grader = drawn
    assert (grader.grade(book.data.split("test")["path"])["status"] == "graded").mean() > 0.9


def test_a_stranger_is_refused_unless_the_user_names_the_fruit(drawn, tmp_path):
    colours = Image.effect_mandelbrot((64, 64), (-2, -1, 1, 1), 9).point(lambda v: 255 * (v > 0))
    black = Image.new("L", (64, 64))
    Image.merge("RGB", (colours, black, colours.point(lambda v: 255 - v))).save(tmp_path / "a.png")
    [row] = drawn[1].grade(tmp_path).itertuples()
    assert (row.status, row.count) == ("no_fruit", 0) and "unlike" in row.reason
    [row] = drawn[1].grade(tmp_path, fruit="tomato").itertuples()
    assert (row.status, row.fruit) == ("graded", "tomato")


def test_grey_photos_are_refused_unless_it_learnt_from_them(drawn, tmp_path):
    study = write_tiny_study(tmp_path)
    study.write_text(study.read_text().replace("sources.drawings", "# sources.drawings"))
    for k, row in enumerate(drawn[0].data.photos.itertuples()):
        file = save_noise(tmp_path / f"own/{row.fruit}/{row.grade}/{k}.png", 0)
        Image.open(row.path).convert("L").save(file)
    assert drawn[1].grade(file)["status"].item() == "no_colour"
    book, grader = trained(study, tmp_path / "out")
    assert set(grader.grade(book.data.split("train")["path"])["status"]) == {"graded"}
