"""A student's assignment in an `init` folder: own parts, changed parts, and the exercises."""

import re
import shutil
from functools import partial, wraps
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from conftest import ROOT, TINY_STUDY, finish, start, try_this
from typer.testing import CliRunner

from ripeness_utils import Grader
from ripeness_utils.cli import app
from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.demo.head_comparison import HeadComparison
from ripeness_utils.evaluation.ensemble import Ensemble
from ripeness_utils.evaluation.summaries import run_summary
from ripeness_utils.heads import Coral
from ripeness_utils.notebook import open_bench, update_grader
from ripeness_utils.parts import load_parts
from ripeness_utils.plots import head_colours
from ripeness_utils.runner.batch import run_study
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runner.execute import Kernel, execute
from ripeness_utils.runner.project import init_project
from ripeness_utils.runs.training import train

STUDY = TINY_STUDY.replace('sources.own = { kind = "collected", folder = "FOLDER" }', "")


def soft_labels():
    """The example, as the docs give it."""
    return re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/own-parts.md").read_text("utf-8"))[1]


def make_project(folder):
    init_project(folder, "sketchbook")
    (folder / "my_study.toml").write_text(STUDY)
    return folder


def opened(folder, **options):
    places = {"study": str(folder / "my_study.toml"), "out": folder / "reports", "device": "cpu"}
    return open_workbook(**places | options)


def edit(file, old, new):
    assert old in file.read_text("utf-8")
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")


@pytest.fixture
def mine(tmp_path):
    return make_project(tmp_path)


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    """Own heads on an own backbone with an own augmentation, at two sizes."""
    folder = make_project(tmp_path_factory.mktemp("assignment"))
    with (folder / "my_parts.py").open("a", encoding="utf-8") as file:
        file.write(soft_labels())
    edit(folder / "my_study.toml", '["ce", "coral"]', '["mine", "soft"]')
    edit(folder / "my_study.toml", "fruit_per_grade = 6", "fruit_per_grade = 14")
    edit(folder / "my_study.toml", "epochs = 3", "epochs = 25\nlearning_rate = 3e-3")
    edit(folder / "my_study.toml", '"test_resnet"', '"small_cnn"\naugmentation = "noise"')
    with (folder / "my_study.toml").open("a") as file:
        file.write("[cells]\nsize48 = { image_size = 48 }\nsize32 = {}")
    status, output = finish(start(ROOT / "run_all.py", "--study", "my_study.toml", cwd=folder))
    assert status == 0, output
    return folder


def test_own_heads_learn_and_the_report_compares_them_at_both_sizes(assignment):
    metrics = pd.read_csv(assignment / "reports/my_study/metrics.csv")
    assert metrics[["model", "head"]].sum(axis=1).tolist() == [
        "size48mine",
        "size48soft",
        "size32mine",
        "size32soft",
    ]
    assert metrics["mae"].max() < 0.6  # always guessing a middle grade gives 1
    page = BeautifulSoup(
        (assignment / "reports/my_study/report.html").read_text("utf-8"), "html.parser"
    )
    for words in ["mine − soft", "size32 − size48", "image_size 48 → 32", '"noise"']:
        assert words in page.get_text()
    assert "mango" not in page.get_text().lower() and "Pretrained weights" not in page.get_text()


def test_the_saved_grader_runs_none_of_the_students_code(assignment, tmp_path):
    tested = Ensemble(opened(assignment).results()).tested
    moved = shutil.copytree(assignment / "reports/my_study/grader", tmp_path / "grader")
    for folder in (tmp_path, moved):
        (folder / "my_parts.py").write_text("raise SystemExit('it ran')")
    command = ["-c", "from ripeness_utils.cli import app; app()", "grade", *tested["path"]]
    status, output = finish(start(*command, "--model", moved, "--csv", "grades.csv", cwd=tmp_path))
    assert status == 0, output
    scores = pd.read_csv(tmp_path / "grades.csv")["score"].to_numpy()
    assert scores == pytest.approx(tested["score"].to_numpy(), abs=2e-3)
    (moved / "grader.onnx").unlink()
    with pytest.raises(WorkbookError, match=r"needs a whole grader\.onnx"):
        Grader.load(moved)


def test_the_bench_shows_own_heads_until_their_code_is_edited(assignment, tmp_path):
    book = opened(assignment)
    bench = open_bench(book, HeadComparison.load(book.folder, book.parts))
    bench.tray.children[0].children[1].click()
    assert all(
        f"{head}: <strong>" in bench.cards.children[0].children[0].value
        for head in ("mine", "soft")
    )
    edit(Path(shutil.copy(assignment / "my_parts.py", tmp_path)), "WIDTH = 0.5", "WIDTH = 0.9")
    assert list(HeadComparison.load(book.folder, load_parts(tmp_path)).networks) == ["soft"]


def test_a_head_that_cannot_be_exported_still_works_in_the_notebooks(mine):
    edit(mine / "my_parts.py", "** 2).softmax", "** 2 + 0 * outputs.exp().lgamma()).softmax")
    train((book := opened(mine, heads="mine")).runs[0])
    grader = HeadComparison.load(update_grader(book), book.parts).grader
    assert "works only in the study's notebooks" in " ".join(grader.spec.notices)
    assert grader.grade(book.data.photos["path"].iloc[0])["status"].item() == "graded"
    with pytest.raises(WorkbookError, match="its maker's own"):
        Grader.load(book.folder)
    edit(mine / "my_parts.py", "WIDTH = 0.5", "WIDTH = 0.9")
    with pytest.raises(WorkbookError, match="run the study again"):
        HeadComparison.load(book.folder, load_parts(mine))


@pytest.mark.parametrize(
    ("old", "new", "retrained"),
    [
        ("smooth_l1_loss", "mse_loss", ["a-mine-seed1"]),
        ("WIDTH = 0.5", "WIDTH = 0.6", ["a-mine-seed1"]),
        ("(32, 64)]", "(32, 48)]", ["b-ce-seed1"]),
        ("0.05 *", "0.1 *", ["c-ce-seed1"]),
        ("N × K: a bell curve", "\n\n  Other words", []),
        ("\nHEADS =", "\ndef unused(): ...\nHEADS =", []),
    ],
)
def test_an_edit_retrains_only_the_runs_that_use_it(mine, old, new, retrained):
    cells = '[cells]\na = { heads = ["ce", "mine"] }\nb = { backbone = "small_cnn" }\n'
    cells += 'c = { augmentation = "noise" }'
    (mine / "my_study.toml").write_text(STUDY.replace('["ce", "coral"]', '["ce"]') + cells)
    before = {run.folder for run in opened(mine).runs}
    edit(mine / "my_parts.py", old, new)
    assert [run.name for run in opened(mine).runs if run.folder not in before] == retrained


@pytest.mark.parametrize(
    "definition",
    [
        "def weigh(loss, by=1): return loss * by",
        "FACTORS = torch.tensor([1])\ndef weigh(loss): return loss * FACTORS[0]",
        "DROP = nn.Dropout(0.1)\nweigh = lambda loss: DROP(loss)",
        "import functools\nweigh = functools.partial(torch.mul, other=1)",
        "LOSS = nn.HuberLoss(delta=1)\ndef weigh(loss): return LOSS(loss, torch.zeros(()))",
        "from torchvision.transforms import v2\nweigh = v2.Compose([v2.Lambda(lambda x: x * 1)])",
        "w = 1\ndef weigh(loss): return w * sum(w for w in [loss])",
        "NOISE = torch.randn(1)\ndef weigh(loss): return loss * NOISE.sum()",
        "def by(k): return lambda loss: loss * k\nweigh = by(1)",
    ],
)
def test_whatever_a_head_calls_counts_as_the_head(mine, definition):
    edit(
        mine / "my_parts.py",
        "nn.functional.smooth_l1_loss(predicted, target)",
        "weigh(predicted.sum())",
    )
    text, keys = (mine / "my_parts.py").read_text("utf-8"), []
    for version in (definition, definition.replace("1", "2"), definition + "  # a comment"):
        (mine / "my_parts.py").write_text(text + version, "utf-8")
        [run] = opened(mine, heads="mine").runs
        keys.append(run.key)
        assert run.head == "mine"
    assert keys[0] == keys[2] != keys[1]


def test_an_own_augmentation_is_applied_and_repeatable(mine):
    runs = [
        opened(mine, heads="ce", out=mine / out, overrides=changes).runs[0]
        for out, changes in [
            ("a", {}),
            ("b", {"augmentation": "noise"}),
            ("c", {"augmentation": "noise"}),
        ]
    ]
    for run in runs:
        train(run)
    plain, noisy, again = (run.probabilities() for run in runs)
    assert (noisy == again).all() and (noisy != plain).any()


def doubled(logits, y, high=None):
    return 2 * logits.square().mean()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FIRST_GAP", 1),
        ("FIRST_GAP", np.arange(3)[1]),
        ("loss", staticmethod(wraps(Coral.loss)(lambda *batch: doubled(*batch)))),
        ("loss", staticmethod(doubled)),
        ("decoder", "mode"),
    ],
)
def test_a_head_that_is_changed_in_memory_is_trained_anew_and_named_as_changed(mine, name, value):
    book = opened(mine)
    for run in book.runs:
        train(run)
    run, standard = book.runs[1], book.runs[1].folder
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Coral, name, value, raising=False)
        assert book.results().heads == ["ce"]
        train(run)
        assert run.folder != standard and run.record()["edits"] == [f"Coral.{name}"]
        assert book.results().metrics()["head"].tolist() == ["ce", "coral-changed"]
        assert run_summary(run).startswith("CORAL (changed)")
    assert book.results().heads == ["ce", "coral"] and run.folder == standard


@pytest.mark.parametrize(
    ("name", "value"), [("LUMA", (1, 0, 0)), ("relit", doubled), ("relit", partial(doubled))]
)
def test_so_is_any_other_code_that_a_run_uses(mine, monkeypatch, name, value):
    before = opened(mine).runs[0].key
    monkeypatch.setattr(f"ripeness_utils.augment.{name}", value)
    run = opened(mine).runs[0]
    assert run.key != before and (run.head, run.code.edits) == ("ce-changed", [f"augment.{name}"])


@pytest.mark.parametrize(
    "change",
    ["Coral.FIRST_GAP = 1", "Coral.loss = staticmethod(lambda logits, *_: logits.square().mean())"],
)
def test_a_batch_refuses_a_notebook_that_changes_a_head(mine, monkeypatch, change):
    monkeypatch.chdir(mine)
    train((book := opened(mine, heads="coral")).runs[0])
    notebook = nbformat.read(file := mine / "notebooks/02_training.ipynb", 4)
    [cell] = (cell for cell in notebook.cells if cell.source.startswith("train_with_progress"))
    cell.source = f"{change}\n{cell.source}"
    nbformat.write(notebook, file)
    with pytest.raises(WorkbookError, match=r"Write a subclass in my_parts\.py"):
        run_study(book)
    assert len(list(book.folder.glob("runs/coral-changed-seed1-*/weights.safetensors"))) == 1
    assert not (book.folder / "metrics.csv").exists()


def test_what_is_no_change_keeps_the_runs_name(mine, monkeypatch):
    standard = opened(mine).runs[1].folder
    monkeypatch.setattr(Coral, "FIRST_GAP", 4)
    assert opened(mine).runs[1].folder == standard
    edit(mine / "my_parts.py", "    WIDTH = 0.5", "    seen = []\n    WIDTH = 0.5")
    edit(
        mine / "my_parts.py",
        "predicted = outputs[:, 0]",
        "self.seen.append(predicted := outputs[:, 0])",
    )
    factory = """
def widened(width):
    class Wide(Regression):
        WIDTH = width
    return Wide

Regression.WIDTH = 0.3
HEADS["wide"] = widened(2)
"""
    edit(mine / "my_parts.py", "\nBACKBONES =", factory + "\nBACKBONES =")
    for run in (book := opened(mine, heads="mine,wide")).runs:
        train(run)
    assert book.results().heads == ["mine", "wide"]


def test_a_notebook_is_told_of_a_namesake_and_its_changes_end_with_it(mine, monkeypatch):
    monkeypatch.chdir(mine)

    def run(*lines):
        start = "from ripeness_utils.notebook import *; from ripeness_utils.heads import Coral"
        opening = "run = open_study({'study': 'my_study.toml', 'prepare': False}).runs[1]"
        cells = [nbformat.v4.new_code_cell(line) for line in (start, opening, *lines)]
        language = {"language_info": {"name": "python"}}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=language), mine / "one.ipynb")
        execute(kernel, mine / "one.ipynb", mine / "copy.ipynb", {}, print)
        return str(nbformat.read(mine / "copy.ipynb", 4).cells[-1].outputs)

    with Kernel() as kernel:
        told = run("def train_step(): ...", "train_with_progress(run, 'cpu')")
        assert "defines a train_step of its own" in told
        process = run("import os; os.getpid()")
        assert run("import os; os.getpid()") == process
        assert "coral-changed" in run("Coral.decoder = 'mode'; run.name")
        assert "coral-seed1" in run("run.name")


def test_my_parts_may_not_change_a_built_in_head(mine, monkeypatch):
    monkeypatch.setattr(Coral, "FIRST_GAP", Coral.FIRST_GAP)  # to have it put back
    edit(mine / "my_parts.py", "import Head\n", "import Coral, Head\nCoral.FIRST_GAP = 1\n")
    with pytest.raises(WorkbookError, match="Write a subclass"):
        opened(mine)


def test_a_file_that_was_edited_after_its_import_is_not_trained_on(mine):
    [run] = opened(mine, heads="mine").runs
    edit(mine / "my_parts.py", "smooth_l1_loss", "mse_loss")
    with pytest.raises(WorkbookError, match=r"my_parts\.py was edited"):
        train(run)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("import torch\n", "import torch(\n", "my_parts.py, line"),
        ("self.linear(features) +", "self.liner(features) +", "line 26: AttributeError"),
        ("outputs, y, high)", "outputs, y)", "needs loss(self, outputs, y, high)"),
        ("predicted, target)", 'predicted, target, reduction="none")', "as one number"),
        (".softmax(dim=1)", ".exp()", "add up to 1"),
        ("Regression(Head)", "Regression(nn.Module)", "subclass of"),
        ('{"mine": Regression}', '{"ce": Regression}', "a built-in part has that name"),
        ('{"mine": Regression}', '{"../mine": Regression}', "letters, digits"),
        ('{"mine": Regression}', "[Regression]", "must be a dict"),
        (", nn.AdaptiveAvgPool2d(1), nn.Flatten()", "", "a row of features per photo"),
        (".clamp(0, 1)", "[0]", "of the shape that it gets"),
        (".softmax(dim=1)", ".softmax(dim=1).detach()", "change smoothly"),
        ("(self.grades - 1) / 2", "1, 2", "one tensor"),
        ('{"noise": noise}', "{}", "Unknown augmentation 'noise'"),
    ],
)
def test_a_mistake_in_own_parts_is_named_before_any_work(mine, monkeypatch, old, new, words):
    monkeypatch.chdir(mine)
    edit(mine / "my_parts.py", old, new)
    command = (
        "run --study my_study.toml --heads mine --set backbone=small_cnn --set augmentation=noise"
    )
    result = CliRunner().invoke(app, command.split())
    assert result.exit_code == 1 and words in result.output, result.output
    assert not (mine / "reports").exists()


CLAIMS = {
    "01_data_mapping": [
        "len(splits_per_fruit) == 160 and (splits_per_fruit == 1).all()",
        "strong.runs[0].recipe.brightness == 0.95",
    ],
    "02_training": [
        "highest.iloc[1:-1].between(0.1, 0.13).all()",
        "changed_summary.startswith('CORAL (changed)') and Coral.FIRST_GAP == 4",
        "run.head == 'mine' and run.finished",
    ],
    "03_evaluation": [
        "worst_share > 0.1",
        "np.isclose(*spreads.iloc[:2]) and spreads.iloc[2] < spreads.iloc[0] / 2",
        "winners.index.tolist() == [7, 42] and winners.isin(results.heads).all()",
    ],
    "04_error_analysis": [
        "untrained_maps.shape == maps.shape and not np.allclose(untrained_maps, maps)",
        "len(ax.collections[0].get_offsets()) == len(some)",
    ],
    "05_demo": ["dimmed['score'].nunique() > 1", "grey['status'].item() == 'no_colour'"],
}


def test_a_head_has_one_colour_whichever_others_are_in_the_chart():
    together = head_colours(["ce", "mine", "soft"])
    assert together == head_colours(["soft"]) | head_colours(["mine"]) | head_colours(["ce"])
    anagrams = ["abc", "acb", "bac", "bca", "cab", "cba"]  # they would all pick the same one
    assert len(set(head_colours(anagrams).values())) == 6


@pytest.fixture(scope="module")
def sketchbook(tmp_path_factory):
    init_project(folder := tmp_path_factory.mktemp("exercises"), "sketchbook")
    edit(folder / "my_study.toml", "epochs = 20", "epochs = 6")
    for run in (book := opened(folder)).runs:
        train(run)
    return book


@pytest.mark.parametrize("chapter", CLAIMS)
def test_the_exercises(sketchbook, monkeypatch, chapter):
    try_this(chapter, sketchbook, monkeypatch, *CLAIMS[chapter])
