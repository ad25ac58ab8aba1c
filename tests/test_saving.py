"""Nothing that is written costs the user what was there, even if the writing fails."""

import os
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch
from conftest import save_fruit, write_tiny_study
from typer.testing import CliRunner

from ripeness_utils import Grader
from ripeness_utils.cli import app
from ripeness_utils.common.files import write_array, write_text
from ripeness_utils.common.weights import save_weights
from ripeness_utils.days.predictor import DaysPredictor, SurvivalSpec
from ripeness_utils.demo.collection import Collection
from ripeness_utils.demo.head_comparison import HeadComparison, save_with_heads
from ripeness_utils.evaluation.ensemble import Ensemble
from ripeness_utils.grader.table_file import save_table
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runs.training import train


@pytest.fixture(scope="module")
def ensemble(tmp_path_factory):
    """Of two different graders. The first is saved in its study's folder."""
    study = write_tiny_study(folder := tmp_path_factory.mktemp("saving"))
    both = []
    for seed in (1, 2):
        book = open_workbook(study=str(study), out=folder, heads="ce", seeds=seed, prepare=False)
        train(book.runs[0])
        both.append(Ensemble(book.results()))
    save_with_heads(both[0], book.folder, [])
    return both


@pytest.fixture
def grade(ensemble, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_fruit(tmp_path / "c/mûre.png", 0)
    model = str(ensemble[0].members[0].study_folder)
    return lambda *words: CliRunner().invoke(app, ["grade", *words, "--model", model])


def read(file):
    return (pd.read_excel if file.suffix == ".xlsx" else pd.read_csv)(file)


def write(table, file):
    (table.to_excel if file.suffix == ".xlsx" else table.to_csv)(file, index=False)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    "edit",
    [
        lambda table: pd.DataFrame({"file": ["mûre.png"], "grade": ["Ripe"]}),
        lambda table: table.assign(brix=12),
        lambda table: table.assign(grade=np.where(table["grade"] == "Ripe", "Unripe", "Ripe")),
        lambda table: table.assign(storage="fridge"),
        lambda table: (
            table[["path"]].reindex(columns=table.columns).assign(status="no_fruit", grade="Ripe")
        ),
    ],
    ids=["labels", "a further column", "a corrected grade", "storage", "a grade for a refusal"],
)
def test_only_our_own_table_is_replaced(grade, tmp_path, suffix, edit):
    file = tmp_path / f"c/table{suffix}"
    assert grade("c", "--csv", str(file)).exit_code == 0
    save_fruit(tmp_path / "c/b.png", 1)
    assert grade("c", "--csv", str(file)).exit_code == 0 and len(read(file)) == 2
    write(edit(read(file)), file)
    before = file.read_bytes()
    result = grade("c", "--csv", str(file))
    assert result.exit_code == 1 and "write over" in result.output
    assert file.read_bytes() == before


def test_our_table_is_known_with_days_and_refusals(ensemble, tmp_path):
    dials = [
        SurvivalSpec(fruit="banana", event=e, grade="Ripe", storages=["20"])
        for e in ("ripe", "overripe")
    ]
    grader = replace(
        Grader.load(ensemble[0].members[0].study_folder), days_predictor=DaysPredictor(dials)
    )
    rows = [
        {"path": "a", "status": "no_fruit"},
        {"path": "b", "status": "unreadable", "reason": "cut"},
    ]
    for count in (1, 2):
        save_table(grader.table([row] for row in rows[:count]), tmp_path / "days.csv")
    save_table(grader.table([row] for row in rows), tmp_path / "days.csv")
    assert read(tmp_path / "days.csv")["days_to_overripe_low"].isna().tolist() == [True, True]


def test_spreadsheets_get_accents_and_no_formulas(grade, tmp_path):
    save_fruit(tmp_path / "=1+1.png", 1)
    for name in ("grades.csv", "grades.xlsx"):
        assert grade("c", "=1+1.png", "--csv", name).exit_code == 0
    assert (tmp_path / "grades.csv").read_bytes().startswith(b"\xef\xbb\xbfpath,")
    sheet = openpyxl.load_workbook(tmp_path / "grades.xlsx").active
    assert sheet["A2"].value.endswith("mûre.png") and sheet["E2"].data_type == "n"
    assert (sheet["A3"].value, sheet["A3"].data_type) == ("=1+1.png", "s")
    assert "not .ods" in grade("c", "--csv", "grades.ods").output


def test_each_folder_is_graded_once_whatever_links_lead_to_it(grade, tmp_path):
    save_fruit(tmp_path / "c/z/deep.png", 1)
    save_fruit(tmp_path / "elsewhere/linked.png", 2)
    links = {"again": ".", "more": ".", "a": "z", "z/up": "../..", "out": "../elsewhere"}
    for name, target in links.items():
        (tmp_path / "c" / name).symlink_to(target)
    assert grade("c", "c/again", "--csv", "grades.csv").exit_code == 0
    paths = read(tmp_path / "grades.csv")["path"].tolist()
    assert paths == ["c/mûre.png", "c/out/linked.png", "c/z/deep.png"]


def test_a_kill_at_any_step_leaves_the_old_grader_or_the_new(ensemble, tmp_path):
    old, new = ensemble
    photo, folder = save_fruit(tmp_path / "a.png", 0), tmp_path / "study"
    save_with_heads(old, folder, ["old"])
    (folder / "grader/notes.txt").write_text("mine")
    scores = {"old": Grader.load(folder).grade(photo)["score"].item()}
    save_with_heads(new, tmp_path / "whole", ["new"])
    scores["new"] = Grader.load(tmp_path / "whole").grade(photo)["score"].item()
    snapshots = []

    def after(move):
        def moved(*paths):
            move(*paths)
            snapshots.append(shutil.copytree(folder, tmp_path / f"killed{len(snapshots)}"))

        return moved

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", after(os.replace))
        patch.setattr(os, "rename", after(os.rename))
        save_with_heads(new, folder, ["new"])

    assert not all((left / "grader").exists() for left in snapshots)  # the worst moment
    ages = set()
    for left in snapshots:
        grader = HeadComparison.load(left).grader
        [age] = grader.spec.notices
        assert grader.grade(photo)["score"].item() == scores[age]
        ages.add(age)
        save_with_heads(new, left, ["new"])
        assert sorted(os.listdir(left)) == ["grader", "heads.safetensors"]  # noqa: PTH208
        assert (left / "grader/notes.txt").read_text() == "mine"
    assert ages == {"old", "new"} and scores["old"] != scores["new"]


def test_a_failed_export_is_told_with_the_grader(tiny, tmp_path, monkeypatch):
    def not_in_onnx(*arguments, **options):
        raise NotImplementedError("lgamma")

    monkeypatch.setattr(torch.onnx, "export", not_in_onnx)
    train((book := tiny(heads="ce")).runs[0])
    save_with_heads(Ensemble(book.results()), book.folder, [])
    photo = save_fruit(tmp_path / "a.png", 0)
    result = CliRunner().invoke(app, ["grade", str(photo), "--model", str(book.folder)])
    assert "graded" in result.output and "The export to ONNX failed" in result.output


@contextmanager
def full_disk():
    """No file may grow past 100 bytes."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    "save",
    [
        lambda file: write_text(file, "x" * 999),
        lambda file: write_array(file, [np.zeros((999, 9))], 999),
        lambda file: save_weights({"w": torch.zeros(999)}, file),
    ],
)
def test_a_full_disk_names_the_file_and_leaves_it_as_it_was(tmp_path, save):
    (file := tmp_path / "kept").write_text("as it was")
    with pytest.raises(OSError) as error, full_disk():
        save(file)
    assert error.value.filename == str(file) and "too large" in str(error.value)
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "as it was"


def test_a_full_disk_leaves_no_half_of_a_collected_photo(tmp_path):
    photo = save_fruit(tmp_path / "a.png", 0)
    with pytest.raises(OSError, match="collection/banana/Ripe/fruit-"), full_disk():
        Collection(tmp_path / "collection", ["Ripe"]).add(photo, "banana", "Ripe")
    assert not list(tmp_path.glob("collection/banana/Ripe/*"))
