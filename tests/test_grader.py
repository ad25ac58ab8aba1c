"""A study with a locator, from its training to a saved grader on another machine."""

import json
import shutil
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from conftest import GRADES, ROOT, finish, save_noise, start, try_this, with_recipe
from grader_page import assert_same, choose, open_page, saved
from PIL import Image
from typer.testing import CliRunner

from ripeness_utils import Grader
from ripeness_utils.cli import app
from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.data.sources.drawn import draw
from ripeness_utils.demo.head_comparison import HeadComparison
from ripeness_utils.evaluation.ensemble import Ensemble
from ripeness_utils.evaluation.results import label_weights
from ripeness_utils.grader.verdict import Verdict
from ripeness_utils.heads import Corn
from ripeness_utils.metrics import grades_off, median
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runner.project import init_project
from ripeness_utils.runs.compiled import Program
from ripeness_utils.runs.training import train

STUDY = """
title = "Drawn fruit, found first"
grades = ["Unripe", "Turning", "Ripe", "Overripe"]
heads = ["corn"]
seeds = [1]
folds.1 = ["second"]
colour.until = "Ripe"
test_sets = { test = "drawn fruit" }
others.static = { about = "Static", test_share = 0.4 }

[sources.first]
kind = "drawn"
fruit_per_grade = 10
views = 2
ground = "plain"
calibration_share = 0.2
terms = "Not for sale"

[sources.second]
kind = "drawn"
fruit_per_grade = 4
views = 1
seed = 1
teaches_locator = false
ranges = { "drawn tomato" = ["Turning", "Ripe"] }

[recipe]
backbone = "test_resnet"
pretrained = false
image_size = 32
epochs = 2
epoch_photos = 1600
greened = 0.02
repainted = 0.03
spoiled = 0.03
learning_rate = 2e-3

[locator]
backbone = "test_resnet"
pretrained = false
image_size = 64
epochs = 4
epoch_photos = 1600
batch_size = 16
learning_rate = 2e-3
smallest = 0.3
"""


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grader")
    init_project(folder, "sketchbook")
    for seed in range(20):
        save_noise(folder / f"data/static/{seed}.png", seed)
    (folder / "found.toml").write_text(STUDY)
    options = ["--study", "found.toml", "--data-dir", "data", "--out", "out", "--device", "cpu"]
    status, output = finish(start(ROOT / "run_all.py", *options, cwd=folder))
    assert status == 0, output
    places = {"data_dir": folder / "data", "out": folder / "out"}
    return open_workbook(study=str(folder / "found.toml"), prepare=False, **places)


@pytest.fixture
def moved(book, tmp_path):
    return shutil.copytree(book.folder / "grader", tmp_path / "elsewhere")


def ripeness(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_the_moved_grader_learnt_and_agrees_with_the_report(book, moved):
    tested = Ensemble(book.results()).tested
    table = Grader.load(moved).grade(tested["path"]).set_axis(tested.index)
    assert " ".join(table).startswith("path status fruit grade score confidence plausible")
    assert (table["status"] == "no_fruit").tolist() == tested["refused"].tolist()
    graded, recorded = table[~tested["refused"]], tested[~tested["refused"]]
    assert len(graded) > 0.9 * len(table)
    assert graded["grade"].tolist() == [GRADES[k] for k in recorded["predicted"]]
    assert graded["score"].to_numpy() == pytest.approx(recorded["score"].to_numpy(), abs=2e-3)
    assert (graded["grade"].map(GRADES.index) - recorded["y"]).abs().mean() < 0.6  # guessing: 1
    for row in graded.itertuples():
        assert row.grade in row.plausible and row.plausible in "|".join(GRADES)


def test_the_head_is_chosen_by_what_the_grader_would_answer(book):
    photos, raw = Ensemble(results := book.results()).left_out
    off = grades_off(median(raw), photos)
    used = (photos["split"] != "test").to_numpy()
    mae = np.average(np.asarray(off)[used], weights=label_weights(photos[used]))
    assert results.head_scores["mae"].item() == pytest.approx(mae)


def test_frames_with_no_fruit_get_no_grade(book, moved, tmp_path):
    for colour in ("white", "black", "grey"):
        Image.new("RGB", (300, 200), colour).save(tmp_path / f"{colour}.jpg")
    table = Grader.load(book.folder).grade([*tmp_path.glob("*.jpg")])
    assert table["status"].tolist() == ["no_fruit"] * 3
    assert table.loc[:, "fruit":"box"].isna().all(axis=None) and (table["count"] == 0).all()
    assert set(table["reason"]) == {"no fruit was found"}


@pytest.fixture
def pair(tmp_path):
    """A green tomato beside a red one."""
    frame = Image.new("RGB", (192, 96))
    for k, ripeness in enumerate((0.05, 0.65)):
        frame.paste(draw("tomato", ripeness, (9, 1), 0), (96 * k, 0))
    (tmp_path / "photos").mkdir()
    frame.save(file := tmp_path / "photos/pair.jpg", comment="a secret place")
    return file


def test_each_of_two_fruit_gets_its_box_and_grade(moved, pair):
    grader = Grader.load(moved)
    each, [photo] = grader.grade(pair, each=True), grader.grade(pair).to_dict("records")
    green, red = each["box"].str.split(expand=True).astype(float).to_numpy()
    assert green[2] < 0.6 and red[0] > 0.4 and each["score"].iloc[0] < each["score"].iloc[1] - 1
    assert photo["count"] == 2 and photo["grade"] == each["grade"].iloc[0] == "Unripe"
    assert [photo[f"n_{grade}"] for grade in GRADES] == [sum(each["grade"] == g) for g in GRADES]
    assert all(grade in photo["plausible"] for grade in each["grade"])
    assert photo["confidence"] == pytest.approx(photo["p_Unripe"] * photo["fruit_confidence"], 2e-3)


def test_the_user_may_name_the_fruit(moved, pair):
    assert Grader.load(moved).grade(pair, fruit="Banana")["fruit"].item() == "banana"
    assert (
        "Choose from: banana, tomato"
        in ripeness("grade", pair, "--model", moved, "--fruit", "fig").output
    )


def test_a_grey_photo_gets_no_grade(moved, pair):
    Image.open(pair).convert("L").convert("RGB").save(pair)
    assert Grader.load(moved).grade(pair)["status"].item() == "no_colour"


def test_a_mirrored_or_turned_photo_keeps_its_rows(moved, pair):
    photo, grader = Image.open(pair).resize((144, 96)), Grader.load(moved)
    tables = []
    for each in [photo, *map(photo.transpose, Image.Transpose)]:
        each.save(file := pair.with_suffix(".png"))
        tables.append(grader.grade(file, each=True).sort_values("score", ignore_index=True))
    for table in tables:
        pd.testing.assert_frame_equal(table.drop(columns="box"), tables[0].drop(columns="box"))


def test_the_web_page_boxes_and_counts_as_python_does(book, pair):
    Image.open(pair).resize((2000, 1000)).rotate(90, expand=True).save(pair.with_name("tall.jpg"))
    draw("tomato", 0.65, (9, 1), 0).save(pair.with_name("square.png"))  # its frame's size is a tie
    files, grader = sorted(pair.parent.iterdir()), Grader.load(book.folder)
    with open_page(book.folder / "grader.html") as page:
        choose(page, files)
        assert_same(saved(page), grader.grade(files))
        assert_same(saved(page, "Save CSV by fruit"), grader.grade(files, each=True))
        card = page.locator(".card").first
        assert card.locator("h2").inner_text() == "2 fruit"
        photo, left, right = (each.bounding_box() for each in card.locator("img, .box").all())
        assert photo["x"] <= left["x"] < photo["x"] + photo["width"] / 2 < right["x"]


def test_the_table_gives_the_colour_of_the_peel(moved, pair):
    each = Grader.load(moved).grade(pair, each=True)
    green, red = each["peel_hue"]
    assert 100 < green < 140 and 25 < red < 55
    assert np.allclose(each["peel_chroma"], np.hypot(each["peel_a"], each["peel_b"]), atol=0.2)


def test_a_grader_that_was_saved_without_colour_still_opens(moved, pair):
    spec = json.loads((moved / "grader.json").read_bytes())
    del spec["colour"]
    (moved / "grader.json").write_text(json.dumps(spec))
    grader = Grader.load(moved)
    verdict = grader.verdicts([Image.open(pair)])[0]
    rows = grader.rows(Verdict(*verdict[:-2]))  # its graph has no `peel`
    assert grader.table([rows])["peel_hue"].isna().all() and rows[0]["count"] == 2


def test_drawings_keep_no_metadata_and_replace_only_drawings(moved, pair, tmp_path):
    (other := pair.parent / "more/pair.jpg").parent.mkdir()
    before = shutil.copy(pair, other).read_bytes()
    command = ["grade", pair.parent, "--model", moved, "--each", "--csv", tmp_path / "a.csv"]
    for _ in range(2):
        assert ripeness(*command, "--draw", tmp_path / "drawn").exit_code == 0
    for name in ("pair.jpg", "more/pair.jpg"):
        assert b"secret" in before and b"secret" not in (tmp_path / "drawn" / name).read_bytes()
        assert Image.open(tmp_path / "drawn" / name).size == (480, 240)
    assert "write over" in ripeness(*command, "--draw", pair.parent).output
    assert pair.read_bytes() == before
    assert (
        "write over"
        in ripeness("grade", other, "--model", moved, "--draw", tmp_path / "drawn").output
    )
    inside = [Grader.load(moved).grade(pair.parent, draw=pair.parent / "out") for _ in range(2)]
    assert list(map(len, inside)) == [2, 2]


def test_the_graph_alone_gives_the_table(moved, pair):
    """As docs/grader.md describes it, and as a browser would call it."""
    frame = np.array(Image.open(pair).resize((144, 48 * 2), Image.Resampling.BILINEAR))
    session = onnxruntime.InferenceSession(moved / "grader.onnx")
    names = ["status", "found", "grades"]
    status, found, grades = session.run(names, {"frame": frame, "fruit": np.array(-1)})
    expected = Grader.load(moved).grade(pair, each=True)["grade"]
    assert status == 0 and sorted(grades[found]) == sorted(map(GRADES.index, expected))


def test_the_bench_lists_several_fruit_and_says_why_a_photo_has_none(book, pair):
    comparison = HeadComparison.load(book.folder)
    _, card = comparison.card(Image.open(pair), "pair")
    assert "2 fruit:" in card and card.count("<tr>") == 3
    assert "has no colour" in comparison.card(Image.open(pair).convert("L").convert("RGB"), "")[1]


def test_the_command_goes_on_past_a_broken_file_and_its_status_tells(book, moved, tmp_path):
    (photos := tmp_path / "photos/deeper").mkdir(parents=True)
    shutil.copy(Ensemble(book.results()).tested.query("not refused")["path"].iloc[0], photos)
    (photos / "notes.txt").write_text("no photo")
    command = ["grade", photos.parent, "--model", moved, "--csv", tmp_path / "new/grades.csv"]
    result = ripeness(*command)
    assert result.exit_code == 0 and "graded" in result.output and "drawings" in result.output
    assert "skipped 1" in result.output
    (photos / "a broken.JPG").write_text("no photo")
    result = ripeness(*command)
    assert result.exit_code == 1 and "a broken.JPG: not a photo" in result.output
    assert pd.read_csv(tmp_path / "new/grades.csv")["status"].tolist() == ["unreadable", "graded"]


def test_the_table_never_overwrites_a_photo(moved, tmp_path):
    first, second = (save_noise(tmp_path / f"{seed}.png", seed) for seed in range(2))
    before = first.read_bytes()
    assert "write over" in ripeness("grade", "--model", moved, "--csv", first, second).output
    assert first.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("weights.safetensors", lambda data: data[:-9], "missing or damaged"),
        ("grader.json", lambda data: data[:-9], "is damaged"),
        ("grader.json", lambda data: data.replace(b'"format": 3', b'"format": 4'), "Upgrade"),
        ("grader.json", lambda data: data.replace(b'"test_', b'"hf-hub:x/'), "backbone"),
    ],
)
def test_a_damaged_or_newer_grader_is_refused_with_the_cause(moved, name, change, words):
    (moved / name).write_bytes(change((moved / name).read_bytes()))
    with pytest.raises(WorkbookError, match=words):
        Grader.load(moved)


def test_keys_that_are_called_unused_change_no_run_on_scenes(book, tmp_path):
    changes = {"zoom": 1.5, "min_crop_area": 0.3, "cut": "both", "decay": 0.5, "decay_epochs": 1}
    changes |= {"akin": [1], "pyramid": 16, "bunched": []}
    run = book.runs[0]
    assert changes.keys() == run.recipe.unused_keys(locator=True).keys()
    train(twin := with_recipe(book, changes, tmp_path).runs[0])
    assert (twin.probabilities() == run.probabilities()).all() and twin.key == run.key


def test_grading_imports_no_torch_and_help_no_numpy(book, moved):
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
    program += "from ripeness_utils.cli import app; app()"
    photo = book.data.split("test")["path"].iloc[0]
    for arguments, unwanted in (
        (["--help"], "numpy"),
        (["grade", photo, "--model", moved], "torch"),
    ):
        status, output = finish(start("-c", program, *arguments, cwd=moved))
        assert status == 0 and "typer" in output.split() and unwanted not in output.split()


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data[:-99],
        lambda data: data[:9000] + bytes(64) + data[9064:],
    ],
)
def test_a_damaged_graph_gives_way_to_the_weights(book, moved, change):
    photos = book.data.split("test")["path"][:8]
    before = Grader.load(moved).grade(photos)
    (moved / "grader.onnx").write_bytes(change((moved / "grader.onnx").read_bytes()))
    grader = Grader.load(moved)
    assert not isinstance(grader.model.graph, Program)
    pd.testing.assert_frame_equal(grader.grade(photos), before, atol=2e-3)


def test_a_run_does_not_depend_on_the_heads_before_it(book, tmp_path):
    options = book.options.model_dump() | {"heads": "ce,corn", "out": tmp_path}
    for job in book.locator.with_earlier():
        shutil.copytree(job.folder, tmp_path / "found/runs" / job.folder.name)
    first, second = open_workbook(**options).runs
    train(first), train(second)
    assert (second.probabilities() == book.runs[0].probabilities()).all()


def test_crops_of_another_size_leave_the_studys_own_runs_finished(book, tmp_path):
    shutil.copytree(book.folder / "runs", tmp_path / "found/runs")
    options = book.options.model_dump() | {"out": tmp_path}
    train((other := open_workbook(**options | {"overrides": {"image_size": 40}})).locator)
    assert other.locator.crops(other.data.photos[:1]).shape == (1, 40, 40, 4)
    assert open_workbook(**options).runs[0].finished


def test_a_folder_with_no_grader_says_how_to_make_one(tmp_path):
    photo = save_noise(tmp_path / "a.png", 0)
    assert "ripeness run" in ripeness("grade", photo, "--model", tmp_path).output


def test_the_grader_carries_its_terms_and_no_path(book, moved):
    assert "Not for sale" in (moved / "model_card.md").read_text("utf-8")
    assert json.loads((moved / "grader.json").read_bytes())["format"] == 3
    assert (moved / "grader.onnx").is_file()
    for place in (book.folder.parent, ROOT, sys.prefix):
        assert not any(str(place).encode() in file.read_bytes() for file in moved.iterdir())


def test_no_fruit_lies_in_two_splits(book):
    photos = book.data.photos
    assert set(photos["split"]) == {"train", "val", "calibration", "test"}
    assert photos.groupby("group")["split"].nunique().max() == 1


def test_a_range_always_holds_the_grade_that_is_scored(book):
    ranged = book.data.photos.query("source == 'second' and fruit == 'tomato'")
    ends = ranged.groupby("y")[["low", "high"]].first().to_numpy().tolist()
    assert ends == [[0, 2], [1, 2], [1, 2], [1, 3]]


def test_a_fold_keeps_its_source_from_the_run_and_is_scored_by_its_ranges(book):
    run = book.runs[0]
    _, learnt = run.inputs.training_batches("cpu", 0)
    assert set(learnt["source"]) == set(book.locator.data.split("train")["source"]) == {"first"}
    calls = pd.read_csv(run.folder / "predictions.csv").query("source == 'second'")
    labels = book.data.photos.set_index(["source", "name"]).loc["second"].loc[calls["name"]]
    called = calls["predicted"].map(GRADES.index).to_numpy()
    errors = np.maximum(labels["low"] - called, called - labels["high"]).clip(lower=0)
    [row] = pd.read_csv(book.folder / "metrics.csv").query("test_set == 'new_sources'").itertuples()
    assert (row.n, row.mae) == (32, pytest.approx(errors.mean()))


def test_the_report_leads_with_the_folds_and_holds_the_card(book):
    page = BeautifulSoup((book.folder / "report.html").read_text("utf-8"), "html.parser")
    mae = pd.read_csv(book.folder / "folds.csv")["mae"].item()
    text = page.get_text()
    assert text.index("Each method on 32 photos") < text.index("On “test”")
    assert f"{mae:.3f} grades off on average" in text
    for words in [
        "Model card",
        "Not for sale",
        "no produce (8)",
        "from the crop",
        "staged piles",
        "Shortcuts",
        "Hue alone",
        "seed 1 never saw second",
    ]:
        assert words in text


def test_the_exercises_on_trust(book, monkeypatch):
    try_this(
        "06_trust",
        book,
        monkeypatch,
        "len(coverage) == 4 and coverage.between(0, 1).all()",
        "np.less(trade_off[0.5], trade_off[0.01]).all()",
        "tiny.scores['overlap'].iloc[1] < tiny.scores['overlap'].iloc[0] / 2",
    )


def test_the_exercises_on_new_sources(book, monkeypatch):
    try_this(
        "07_new_sources",
        book,
        monkeypatch,
        "lean.loc['second', 'Unripe'] >= 0 >= lean.loc['second', 'Overripe']",
        "worst['off'].iloc[0] == new['off'].max()",
    )


def test_a_study_with_a_locator_can_have_variants_which_share_it(book, tmp_path):
    shutil.copytree(book.folder / "runs", tmp_path / "found/runs")
    cells = "\n[cells]\nusual = {}\nlarger = { image_size = 40, epochs = 1 }"
    (study := tmp_path / "study/found.toml").parent.mkdir()
    study.write_text(STUDY + cells)
    varied = open_workbook(**book.options.model_dump() | {"study": str(study), "out": tmp_path})
    for run in varied.runs:
        train(run)
    usual, larger = varied.runs
    assert len(list(tmp_path.glob("found/runs/locator-*"))) == 1 and usual.finished
    assert larger.pixels(book.data.photos[:1]).shape == (1, 40, 40, 3)
    assert (usual.probabilities() == book.runs[0].probabilities()).all()


def test_a_changed_head_leaves_the_locator_trained(book, monkeypatch):
    monkeypatch.setattr(Corn, "decoder", "mode")
    changed = open_workbook(**book.options.model_dump())
    assert changed.locator.finished and not changed.runs[0].trained
