"""The package's map, as docs/code.md gives it."""

import ast
from importlib.util import resolve_name

import pytest
from conftest import ROOT

from ripeness_utils.common.code import read_code
from ripeness_utils.data.dataset import Dataset
from ripeness_utils.locate.detector_run import DetectorRun
from ripeness_utils.locate.inputs import CutOutInputs, LocatedInputs
from ripeness_utils.locate.locator_run import LocatorRun
from ripeness_utils.locate.remover_run import RemoverRun
from ripeness_utils.parts import Parts
from ripeness_utils.runs.run import Run
from ripeness_utils.study import BUILT_IN, load_study
from ripeness_utils.train import fit

LAYERS = """
common recipe metrics heads network augment train plots data.photos data.sources study data runs
evaluation locate days paper parts grader web own_photos demo runner notebook cli
""".split()  # noqa: SIM905


def layer(module):
    name = module.removeprefix("ripeness_utils.") + "."
    return next((k for k, each in enumerate(LAYERS) if name.startswith(f"{each}.")), None)


def test_imports_point_one_way():
    for file in (ROOT / "ripeness_utils").rglob("[!_]*.py"):
        module = ".".join(file.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = resolve_name(
                    "." * node.level + (node.module or ""), module.rpartition(".")[0]
                )
                for name in node.names:
                    assert layer(f"{base}.{name.name}") <= layer(module), f"{module} imports {base}"


@pytest.mark.parametrize("name", BUILT_IN)
def test_no_built_in_part_is_taken_for_a_changed_one(name):
    jobs = [Run, DetectorRun, LocatorRun, RemoverRun, LocatedInputs, CutOutInputs, Dataset, fit]
    for variant in load_study(BUILT_IN[name]).variants().values():
        parts = [Parts().architecture(variant.recipe, head) for head in variant.heads]
        assert read_code(*jobs, parts).edits == []
