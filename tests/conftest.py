import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import nbformat
import numpy as np
import pytest
import torch
from hypothesis import settings
from PIL import Image

from ripeness_utils.data.sources.download import Unavailable
from ripeness_utils.data.sources.drawn import draw
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runner.execute import Kernel, execute
from ripeness_utils.runner.project import init_project
from ripeness_utils.web.runtime import runtime

ROOT = Path(__file__).parents[1]
GRADES = ["Unripe", "Turning", "Ripe", "Overripe"]
TINY_STUDY = """
title = "Tiny <b>study</b>"
grades = ["Unripe", "Turning", "Ripe", "Overripe"]
heads = ["ce", "coral"]
seeds = [1]
test_sets = { test = "drawn fruit" }
sources.drawings = { kind = "drawn", fruit_per_grade = 6, views = 2 }
sources.own = { kind = "collected", folder = "FOLDER" }

[recipe]
backbone = "test_resnet"
pretrained = false
image_size = 32
epochs = 3
batch_size = 16
"""

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_network():
    """Send everything but loopback to a proxy that refuses, in child processes too."""
    with suppress(Unavailable):  # the one download: without it, the web page's tests are skipped
        runtime()
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        for name in ("http_proxy", "https_proxy"):
            patch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        patch.delenv("RIPENESS_DATA", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def fixed_threads():
    """Tests compare predictions to the last bit, and those follow the number of threads.
    The other cores have tests of their own."""
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


def write_tiny_study(folder):
    (folder / "own").mkdir()
    file = folder / "tiny.toml"
    file.write_text(TINY_STUDY.replace("FOLDER", (folder / "own").as_posix()))
    return file


@pytest.fixture
def tiny(tmp_path):
    """Opens a study that trains in a second."""
    study = write_tiny_study(tmp_path)
    defaults = {"study": str(study), "out": tmp_path / "out", "device": "cpu", "prepare": False}
    return lambda **options: open_workbook(**defaults | options)


def with_recipe(book, changes, folder):
    """Past the check that refuses keys with no effect."""
    recipe = book.study.recipe.model_copy(update=changes)
    return replace(book, study=book.study.model_copy(update={"recipe": recipe}), folder=folder)


def try_this(chapter, book, monkeypatch, *claims, **parameters):
    options = book.options.model_dump(mode="json", include={"study", "out", "data_dir"})
    folder = Path(book.options.out).parent
    run_exercises(chapter, folder, monkeypatch, *claims, **options | parameters)


def run_exercises(chapter, folder, monkeypatch, *claims, **parameters):
    """Runs a notebook in its `init` folder, then each exercise, and asserts a claim after each."""
    monkeypatch.chdir(folder)
    notebook, code = (
        nbformat.read(folder / f"notebooks/{chapter}.ipynb", 4),
        nbformat.v4.new_code_cell,
    )
    exercises = [cell for cell in notebook.cells if "exercise" in cell.metadata.get("tags", [])]
    notebook.cells.insert(0, code("import os; os.chdir('notebooks')"))  # as JupyterLab does
    for exercise, claim in zip(exercises, claims, strict=True):
        [source] = re.findall(r"(?s)```python\n(.*?)```", exercise.source)
        notebook.cells += [code(source), code(f"assert {claim}, {claim!r}")]
    nbformat.write(notebook, folder / "exercises.ipynb")
    with Kernel() as kernel:
        execute(kernel, folder / "exercises.ipynb", folder / "done.ipynb", parameters, print)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Work in a project of the test's own, away from the developer's photos."""
    init_project(tmp_path / "project", "course")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def save_noise(path, seed, size=24):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(0, 256, (size, size, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(path)
    return path


def save_fruit(path, seed):
    """One that the tiny study's grader will not refuse."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draw("tomato", 0.6, (0, seed), 0).save(path)
    return path


def start(*arguments, cwd, **environment):
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def finish(process):
    output, _ = process.communicate(timeout=900)
    return process.returncode, output
