"""The bench's logic, without a browser. `.ci/run` repeats this under ipywidgets 7.7.1."""

import base64
import io
import re
import shutil
import time

import pandas as pd
import pytest
from conftest import GRADES, save_fruit, write_tiny_study
from PIL import Image

from ripeness_utils.demo.bench import Bench
from ripeness_utils.demo.clicks import PAUSE
from ripeness_utils.demo.collection import Collection
from ripeness_utils.demo.head_comparison import HeadComparison, save_with_heads
from ripeness_utils.evaluation.ensemble import Ensemble
from ripeness_utils.locate.finder import open_frame
from ripeness_utils.notebook import open_bench, update_grader
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runs.training import train


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A study with a saved grader, made once: exporting it takes seconds."""
    study = write_tiny_study(folder := tmp_path_factory.mktemp("bench"))
    book = open_workbook(study=str(study), out=folder / "out", device="cpu", prepare=False)
    for run in book.runs:
        train(run)
    update_grader(book)
    return book.folder / "runs"


@pytest.fixture
def results(tiny, finished):
    shutil.copytree(finished, tiny().folder / "runs")
    return tiny().results()


def comparison_of(results):
    folder = results.runs[0].study_folder
    save_with_heads(Ensemble(results), folder, ["trained on drawings"])
    return HeadComparison.load(folder)


@pytest.fixture
def bench(results, tmp_path):
    collection = Collection(tmp_path / "collection", GRADES)
    return Bench(comparison_of(results), results.data.split("test")[:3], collection)


def upload(bench, name, content):
    """In two pieces, of which the second overtakes the first."""
    for piece, data in ((1, content[100:]), (0, content[:100])):
        message = {"id": name, "name": name, "piece": piece, "pieces": 2}
        bench.dropzone._handle_custom_msg(message | {"data": base64.b64encode(data).decode()}, [])


def top_card(bench):
    return bench.cards.children[0].children


def test_a_photo_gets_the_grades_that_its_run_recorded(results):
    photo = results.data.split("test").iloc[0]
    recorded = results.tested.loc[photo.name].set_index("head")
    comparison = comparison_of(results)
    predictions = comparison.predictions(
        comparison.grader.verdicts([open_frame(photo["path"])])[0].crops
    )
    assert [prediction.head for prediction in predictions] == ["ce", "coral"]
    for prediction in predictions:
        assert prediction.score == pytest.approx(recorded.loc[prediction.head, "score"], abs=1e-4)
        assert prediction.grade == results.study.grades[recorded.loc[prediction.head, "predicted"]]


def test_the_tray_shows_every_head_and_saliency_on_request(bench):
    bench.tray.children[0].children[1].click()
    card, button, maps = top_card(bench)
    assert all(words in card.value for words in ["Cross-entropy", "CORAL", "Plausible", "Score"])
    assert "trained on drawings" in bench.children[0].value and not maps.value
    button.click()
    assert maps.value.count("<img") == 3
    assert bench.labelling.save.disabled  # a test photo is not for training on


def test_uploads_match_the_grader_and_their_names_stay_text(bench, tmp_path):
    photo = save_fruit(tmp_path / "a.png", 0)
    for name in ["<i>a.png", "<i>a.png", "=1+1.png"]:
        upload(bench, name, photo.read_bytes())
    upload(bench, "<i>b.png", b"no photo")
    assert "Cannot read &lt;i&gt;b.png: not a photo" in top_card(bench)[0].value
    assert "&lt;i&gt;a.png" in bench.cards.children[-1].children[0].value
    content = base64.b64decode(re.search('base64,([^"]*)', bench.download.value)[1])
    table = pd.read_csv(io.BytesIO(content))
    assert table["path"].tolist() == ["<i>a.png", "<i>a.png", "'=1+1.png", "<i>b.png"]
    assert table["status"].tolist() == ["graded"] * 3 + ["unreadable"]
    assert set(table["score"][:3]) == set(bench.comparison.grader.grade(photo)["score"])


def test_a_path_may_be_quoted_a_folder_or_wrong(bench, tmp_path):
    for seed in range(2):
        save_fruit(tmp_path / f"some photos/{seed}.png", seed)
    for name in ["some photos", "gone.jpg"]:
        bench.path.value = f'"{tmp_path / name}"'
        bench.grade_path.click()
    assert bench.table()["status"].tolist() == ["graded", "graded", "unreadable"]
    assert "No such file" in top_card(bench)[0].value


def test_an_error_in_a_callback_is_shown(bench):
    bench.comparison = None
    bench.tray.children[0].children[1].click()
    assert "AttributeError" in bench.message.value


def test_label_save_and_undo(bench, tmp_path):
    for seed in range(2):
        upload(bench, f"{seed}.png", save_fruit(tmp_path / f"{seed}.png", seed).read_bytes())
    panel = bench.labelling

    def save(grade, same_fruit=False):
        panel.fruit.value, panel.grade.value, panel.same_fruit.value = "Banana", grade, same_fruit
        panel.save.click()
        return sorted(tmp_path.glob("collection/banana/*/*"))

    assert not save(None) and "Pick the grade" in panel.message.value
    assert len(save("Ripe")) == 1 and "1 of 50" in panel.counts.value
    assert (panel.photo.label, panel.grade.value) == ("1. 0.png", None)
    ripe, unripe = save("Unripe", same_fruit=True)
    assert ripe.name == unripe.name
    assert len(save("Turning")) == 2 and "already, as banana/Unripe/" in panel.message.value
    panel.undo.click()
    assert (ripe.exists(), unripe.exists(), panel.undo.disabled) == (True, False, False)
    time.sleep(PAUSE)
    panel.undo.click()
    assert panel.undo.disabled and "1 of 50" not in panel.counts.value


def test_a_photo_that_arrives_leaves_a_label_in_the_making_alone(bench, tmp_path):
    panel, content = bench.labelling, save_fruit(tmp_path / "a.png", 0).read_bytes()
    upload(bench, "a.png", content)
    panel.fruit.value, panel.grade.value = "mango", "Ripe"
    upload(bench, "b.png", content)
    assert (panel.photo.value, panel.fruit.value, panel.grade.value) == (0, "mango", "Ripe")
    panel.save.click()
    assert panel.photo.value == 1


def label(bench, grade="Ripe"):
    panel = bench.labelling
    panel.fruit.value, panel.grade.value = "banana", grade
    panel.save.click()
    return panel


def test_a_double_click_is_one_action(bench, tmp_path):
    for seed in range(3):
        upload(bench, f"{seed}.png", save_fruit(tmp_path / f"{seed}.png", seed).read_bytes())
    for _ in range(2):
        (panel := label(bench)).save.click()
        assert "Saved as" in panel.message.value
    panel.undo.click(), panel.undo.click()
    assert len(list(tmp_path.glob("collection/banana/Ripe/*"))) == 1
    bench.path.value = str(tmp_path / "0.png")
    for button in (bench.grade_path, bench.tray.children[0].children[1]):
        button.click(), button.click()
    assert len(bench.table()) == 5


def test_after_a_refusal_the_form_takes_the_next_photo(bench, tmp_path):
    first, second = (save_fruit(tmp_path / f"{seed}.png", seed).read_bytes() for seed in range(2))
    for name in ("a.png", "a again.png"):
        upload(bench, name, first)
        panel = label(bench)
    assert "already" in panel.message.value
    upload(bench, "b.png", second)
    assert (panel.photo.label, panel.grade.value, panel.message.value) == ("3. b.png", None, "")
    assert "Saved as" in label(bench).message.value


def test_the_picture_that_is_shown_is_saved_though_its_file_was_replaced(bench, tmp_path):
    Image.new("RGB", (40, 40), "yellow").save(photo := tmp_path / "latest.png")
    bench.grade(photo, photo.name)
    Image.new("RGB", (40, 40), "blue").save(photo)
    label(bench)
    with Image.open(*tmp_path.glob("collection/banana/Ripe/*")) as saved:
        assert saved.getpixel((9, 9)) == pytest.approx((255, 255, 0), abs=3)


def test_the_bench_opens_again_after_a_photo_was_collected(results, tiny, tmp_path):
    update_grader(tiny())
    save_fruit(tmp_path / "own/banana/Ripe/new.png", 0)
    book = tiny()
    assert not any(run.finished for run in book.runs)
    update_grader(book)
    bench = open_bench(book, HeadComparison.load(book.folder))
    bench.tray.children[0].children[1].click()
    assert "CORAL" in top_card(bench)[0].value and "1 of 50" in bench.labelling.counts.value
