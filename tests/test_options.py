import papermill
import pytest
from conftest import GRADES, ROOT, finish, save_noise, start, with_recipe
from typer.testing import CliRunner

from ripeness_utils.cli import app
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runner.project import (
    CHAPTERS,
    init_project,
    locate,
    notebook_file,
    project_folder,
)
from ripeness_utils.runs.training import train
from ripeness_utils.study import BUILT_IN, load_study


def refusal(*arguments):
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code and isinstance(result.exception, SystemExit)
    return result.output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--study corse", ["corse", "course", "ripeness", "sketchbook"]),
        ("--heads ce,corral", ["corral", "ce, coral"]),
        ("--heads ce,ce", ["only once"]),
        ("--seeds 1,two", ["seeds", "'two'"]),
        ("--set epoch=2", ["'epoch'", "epochs, epoch_photos"]),
        ("--set epochs=0", ["epochs", "greater than 0"]),
        ("--set learning_rate=nan", ["learning_rate"]),
        ("--set epochs", ["KEY=VALUE"]),
        ("--set backbone=resnet18", ["resnet18.tv_in1k"]),
        ("--set backbone=vit_tiny_patch16_224.augreg_in21k", ["image_size=112"]),
        ("--set zoom=1.5", ["zoom has no effect", "smallest and largest"]),
        ("--study course --set hands=0", ["hands has no effect", "locator"]),
        ("--study course --set decay=0.5", ["decay has no effect", "cosine"]),
        ("--study course --set days_loss=1", ["days_loss has no effect"]),
        ("--study mango --set watch=accuracy", ["watch has no effect"]),
        ("--study mango-paper --cells vgg16 --set cut=both", ["cut has no effect"]),
        ("--device tpu", ["tpu", "cpu"]),
        ("--out my_study.toml", ["is a file"]),
    ],
)
def test_a_bad_option_is_refused_before_any_work(project, arguments, words):
    output = refusal("run", *arguments.split())
    assert all(word in output for word in words), output
    assert not (project / "reports").exists() and not (project / "data/raw").exists()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("seeds =", "seed =", ["'seed'", "seeds"]),
        ("every = 3", "evry = 3", ["fruits360", "'evry'", "every"]),
        ('kind = "turntable"', 'kind = "table"', ["'table'", "turntable"]),
        ("Unripe = [", "Green = [", ["'Green'", "Unripe, Turning"]),
        ('test_set = "seen"', 'test_set = "sen"', ["'sen'", "seen, unseen"]),
        ('["Tomato 11"]', '["Tomato 7"]', ["more than once", "Tomato 7"]),
        ("[recipe]", "[recipe", ["line"]),
    ],
)
def test_a_bad_study_file_is_refused_with_the_cause(project, old, new, words):
    study = project / "my_study.toml"
    study.write_text(study.read_text("utf-8").replace(old, new), "utf-8")
    output = refusal("run", "--study", "my_study.toml")
    assert all(word in output for word in words), output


@pytest.mark.parametrize(
    ("study", "extras"), [("course", []), ("avocado", ["10"]), ("mango-paper", ["08", "09"])]
)
def test_init_points_the_studys_notebooks_at_its_copy(tmp_path, study, extras):
    init_project(tmp_path, study)
    pointed = [
        file.name[:2]
        for file in sorted(tmp_path.glob("notebooks/*"))
        if file.stem != "12_your_photos"  # it takes no study
        and papermill.inspect_notebook(file)["study"]["default"] == '"my_study.toml"'
    ]
    assert pointed == ["01", "02", "03", "04", "05", "06", *extras, "11"]


def test_keys_that_are_called_unused_change_no_run(tiny, tmp_path):
    changes = dict.fromkeys(
        ["pasted", "bunches", "hands", "leaves", "faded", "greened", "tint"], 0.9
    )
    changes |= {
        "crop": False,
        "smallest": 0.1,
        "largest": 2,
        "akin": [1],
        "bunched": [],
        "pyramid": 16,
    }
    changes |= {"cut": "both", "decay": 0.5, "decay_epochs": 1}
    changes |= {"repainted": 0.1, "spoiled": 0.1, "browning": []}
    run = tiny().runs[0]
    assert changes.keys() == run.recipe.unused_keys(locator=False).keys()
    twin = with_recipe(tiny(), changes, tmp_path).runs[0]
    train(run), train(twin)
    assert (twin.probabilities() == run.probabilities()).all() and twin.key == run.key


def test_repeating_the_studys_own_value_is_no_change(tiny):
    book = tiny(overrides={"epochs": "3", "rotation": "5"})
    assert "The study's recipe was changed: rotation=5." in book.caveats


def test_init_never_overwrites(project):
    (project / "my_study.toml").write_text("my edits")
    assert "overwritten" in refusal("init", str(project))
    assert (project / "my_study.toml").read_text() == "my edits"


@pytest.mark.parametrize("working_folder", [".", "notebooks", "data"])
def test_paths_mean_the_same_anywhere_in_a_project(project, monkeypatch, working_folder):
    monkeypatch.chdir(project / working_folder)
    assert project_folder() == project
    assert locate("my_study.toml") == project / "my_study.toml"
    assert notebook_file(CHAPTERS[0]).parent == project / "notebooks"


def test_help_does_not_import_torch(tmp_path):
    status, output = finish(start("-X", "importtime", ROOT / "run_all.py", "--help", cwd=tmp_path))
    assert status == 0 and "typer" in output and "torch" not in output


def test_a_study_based_on_another_changes_only_what_it_names(tmp_path):
    (tmp_path / "mine.toml").write_text('based_on = "ripeness"\nrecipe.epochs = 99')
    expected = load_study(BUILT_IN["ripeness"]).adjusted(overrides={"epochs": 99})
    assert load_study(tmp_path / "mine.toml") == expected.model_copy(
        update={"based_on": "ripeness"}
    )


def test_with_only_own_photos_the_default_study_does_without_its_locator(project):
    for seed in range(24):
        save_noise(project / f"data/self_collected/banana/{GRADES[seed % 2]}/{seed}.png", seed)
    book = open_workbook(prepare=False)
    assert book.folder.name == "ripeness" and book.runs[0].first is None
    assert any("whole frames are graded" in notice for notice in book.notices)
