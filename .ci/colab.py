"""Runs a notebook as Colab would, twice: `python .ci/colab.py NOTEBOOK WORK_DIR`. See .ci/colab.

The upload dialog and Drive are stood in for by WORK_DIR's zip and a folder.
"""

import subprocess
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

file, work = map(Path, sys.argv[1:])
STAND_IN = f"""
import sys
from pathlib import Path
from types import SimpleNamespace as Module

def mount(place):
    Path(place).symlink_to({str(work / "drive")!r})

sys.modules["google.colab"] = Module()
sys.modules["google.colab.files"] = Module(upload=lambda: [{str(work / "workbook.zip")!r}])
sys.modules["google.colab.drive"] = Module(mount=mount)
"""
AT_THE_BENCH = """
bench.tray.children[0].children[1].click()
assert bench.table()["status"].tolist() == ["graded"], bench.message.value
"""


def installed() -> set[str]:
    pip = [sys.executable, "-m", "pip", "list", "--format=freeze"]
    return set(subprocess.check_output(pip, text=True).split())


def run_on_a_new_machine(name: str) -> str:
    notebook, code = nbformat.read(file, 4), nbformat.v4.new_code_cell
    [parameters] = (c for c in notebook.cells if "parameters" in c.metadata.get("tags", []))
    parameters.source += '\nstudy, quick = "sketchbook", True'
    notebook.cells = [code(STAND_IN), *notebook.cells, code(AT_THE_BENCH)]
    (work / name).mkdir()
    NotebookClient(notebook, resources={"metadata": {"path": work / name}}).execute()
    return nbformat.writes(notebook)


(work / "drive/MyDrive").mkdir(parents=True)
before = installed()
assert "already done" not in run_on_a_new_machine("first")
assert not before - installed(), f"installing changed {before - installed()}"
assert (work / "drive/MyDrive/ripeness-workbook/reports/sketchbook-quick/report.html").is_file()
assert "already done" in run_on_a_new_machine("second"), "it did not resume from Drive"
print(f"It ran, resumed, and changed none of {len(before)} packages.")
