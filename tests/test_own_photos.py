"""`ripeness evaluate` and `ripeness adapt`, on a small grader of drawn fruit."""

import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import GRADES, finish, run_exercises, start, write_tiny_study
from sklearn.metrics import accuracy_score, mean_absolute_error
from typer.testing import CliRunner

from ripeness_utils import Grader
from ripeness_utils.cli import app
from ripeness_utils.data.sources.drawn import draw
from ripeness_utils.evaluation.ensemble import Ensemble
from ripeness_utils.grader.export import save_grader
from ripeness_utils.own_photos.fitting import Examples, cross_validated, fitted
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runner.project import init_project
from ripeness_utils.runs.training import train


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    study, changes = str(write_tiny_study(folder)), {"epochs": 20, "learning_rate": 2e-3}
    book = open_workbook(study=study, out=folder, heads="ce", overrides=changes, prepare=False)
    train(book.runs[0])
    save_grader(Ensemble(book.results()), book.folder, [])
    return book.folder


def labelled(folder, edges, count=60):
    """Tomatoes, by somebody who draws the lines between the grades at these `edges`."""
    folder.mkdir()
    ripeness = np.random.default_rng(0).uniform(0, 1, count)
    for k, each in enumerate(ripeness):
        draw("tomato", each, (5, k), 0).save(folder / f"{k}.png")
    table = {
        "Photo": [f"{k}.png" for k in range(count)],
        "Ripening stage": np.take(GRADES, np.digitize(ripeness, edges)),
        "Brix <b>": [f"{3 + 4 * each:.1f}".replace(".", ",") for each in ripeness],
        "score": "=1+1",
    }
    pd.DataFrame(table).to_csv(folder / "sheet.csv", index=False)
    return folder


def ripeness(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_evaluate_scores_the_graders_own_table_and_returns_her_columns(model, tmp_path):
    photos = labelled(tmp_path / "mine", [0.25, 0.5, 2])  # she has no overripe fruit
    (photos / "3.png").write_text("broken")
    result = ripeness("evaluate", photos, "--model", model, "--out", tmp_path)
    assert result.exit_code == 0 and "“Ripening stage” as the grade" in result.output, result.output
    table = pd.read_csv(tmp_path / "mine-evaluated/grades.csv")
    assert table["grade"].equals(Grader.load(model).grade(table["path"])["grade"])
    assert {"Brix <b>", "score", "score (yours)", "peel_hue"} <= set(table)
    graded = table.query("status == 'graded'")[["label", "grade"]].map(GRADES.index)
    [row] = pd.read_csv(tmp_path / "mine-evaluated/metrics.csv").itertuples()
    assert (row.n, row.unreadable) == (len(graded), 1) and row.accuracy_low < row.accuracy
    assert row.accuracy == pytest.approx(accuracy_score(graded["label"], graded["grade"]))
    assert row.mae == pytest.approx(mean_absolute_error(graded["label"], graded["grade"]))
    report = (tmp_path / "mine-evaluated/report.html").read_text("utf-8")
    assert "<b>" not in report and "Brix &lt;b&gt; has a rank correlation of 0." in report


def test_her_own_words_for_the_grades_and_boxes_in_a_zip_file(model, tmp_path):
    (photos := tmp_path / "boxed").mkdir()
    for k, stage in enumerate((0.05, 0.6)):
        draw("tomato", stage, (5, k), 0).save(photos / f"{k}.png")
        (photos / f"{k}.txt").write_text(f"{k} 0.5 0.5 1 1")
    (photos / "classes.txt").write_text("hijau\nmerah")
    command = [
        "evaluate",
        shutil.make_archive(photos, "zip", photos),
        "--model",
        model,
        "--out",
        tmp_path,
    ]
    assert "list your words with --grades" in ripeness(*command).output
    assert ripeness(*command, "--grades", "hijau,kuning,merah,busuk").exit_code == 0
    table = pd.read_csv(tmp_path / "boxed-evaluated/grades.csv")
    assert table[["path", "label"]].to_numpy().tolist() == [["0.png", "Unripe"], ["1.png", "Ripe"]]


def test_adapting_learns_her_reading_for_new_fruit_and_leaves_the_old_grader(model, tmp_path):
    photos, before = labelled(tmp_path / "mine", [0.4, 0.65, 0.88]), contents(model / "grader")
    result = ripeness("adapt", photos, "--model", model, "--out", tmp_path)
    assert "does not clearly help" not in result.output and contents(model / "grader") == before, (
        result.output
    )

    stages = np.linspace(0.01, 0.99, 80)
    new = [tmp_path / f"new{k}.png" for k in range(len(stages))]
    for k, stage in enumerate(stages):
        draw("tomato", stage, (6, k), 0).save(new[k])
    truth = np.take(GRADES, np.digitize(stages, [0.4, 0.65, 0.88]))
    adapted = Grader.load(tmp_path / "mine-adapted")
    table, old = adapted.grade(new), Grader.load(model).grade(new)
    assert (
        adapted.is_compiled
        and (table["grade"] != truth).sum() < 0.67 * (old["grade"] != truth).sum()
    )
    (tmp_path / "mine-adapted/grader/grader.onnx").unlink()
    pd.testing.assert_frame_equal(
        Grader.load(tmp_path / "mine-adapted").grade(new), table, atol=2e-3
    )
    namesake = shutil.copytree(photos, tmp_path / "april/mine")
    assert (
        "holds the results"
        in ripeness("adapt", namesake, "--model", model, "--out", tmp_path).output
    )
    again = ripeness("adapt", photos, "--model", tmp_path / "mine-adapted", "--out", tmp_path)
    assert "would replace the grader" in again.output


def test_a_grader_that_adapting_does_not_help_is_saved_as_it_is(model, tmp_path):
    photos = labelled(tmp_path / "mine", [0.25, 0.5, 0.75])
    own = Grader.load(model).grade(photos).dropna(subset="grade")
    own[["path", "grade"]].to_csv(photos / "sheet.csv", index=False)
    assert (
        "does not clearly help"
        in ripeness("adapt", photos, "--model", model, "--out", tmp_path).output
    )
    for file in (model / "grader").iterdir():
        assert (tmp_path / "mine-adapted/grader" / file.name).read_bytes() == file.read_bytes()


def test_too_few_fruit_are_refused_with_their_count(model, tmp_path):
    photos = labelled(tmp_path / "mine", [0.25, 0.5, 0.75], count=4)
    result = ripeness("adapt", photos, "--model", model, "--out", tmp_path)
    assert "3 or more fruit" in result.output and not (tmp_path / "mine-adapted").exists()


def test_cross_validation_learns_nothing_from_copies_of_a_fruit_and_spares_absent_grades():
    generator = np.random.default_rng(0)
    features = np.hstack([np.ones((60, 1)), np.zeros((60, 7)), generator.normal(size=(60, 200))])
    y, weight = generator.integers(2, size=60), np.zeros((208, 4))
    weight[0] = 0, 0, -9, -9
    examples = Examples(features.repeat(3, axis=0), y.repeat(3), np.arange(60).repeat(3))
    changed = fitted(weight, examples)
    assert ((features @ changed).argmax(axis=1) == y).mean() > 0.8
    assert (cross_validated(weight, examples).argmax(axis=1) == examples.y).mean() < 0.65
    assert np.allclose((changed - weight)[:, 1:].T, (changed - weight)[:, 1])


def test_neither_command_imports_torch(model, tmp_path):
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
    program += "from ripeness_utils.cli import app; app()"
    photos = labelled(tmp_path / "mine", [0.4, 0.65, 0.88])
    for command in ("evaluate", "adapt"):
        status, output = finish(
            start("-c", program, command, photos, "--model", model, "--out", ".", cwd=tmp_path)
        )
        assert status == 0 and "torch" not in output.split(), output


def test_the_notebook_does_the_same_and_its_exercises_hold(model, tmp_path, monkeypatch):
    init_project(tmp_path, "sketchbook")
    labelled(tmp_path / "mine", [0.4, 0.65, 0.88])
    claims = "seen_accuracy >= adaptation.after['right'].mean()", "lean.max() > 0"
    run_exercises("12_your_photos", tmp_path, monkeypatch, *claims, photos="mine", model=str(model))
    assert Grader.load(tmp_path / "reports/mine-adapted").is_compiled
    assert (tmp_path / "reports/mine-evaluated/grades.csv").is_file()
