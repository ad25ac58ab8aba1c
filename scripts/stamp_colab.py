"""Write the Open in Colab link and the set-up cell into every notebook.

A notebook reaches Colab alone, so each must carry both. Run this after changing them here, or
`repository` in pyproject.toml. With --check, it only says whether they are up to date.
"""

import json
import sys
import tomllib
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell

ROOT = Path(__file__).parents[1]
COLAB = "https://colab.research.google.com"
SET_UP = """\
# Set-up on Colab. Anywhere else, this cell does nothing.
import importlib.util
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = ADDRESS  # if empty, upload the workbook as a zip

if "google.colab" in sys.modules and not importlib.util.find_spec("ripeness_utils"):
    copy, pip = Path(tempfile.mkdtemp()), [sys.executable, "-m", "pip"]
    if REPOSITORY:
        subprocess.run(["git", "clone", "--depth=1", REPOSITORY, copy / "clone"], check=True)
    else:
        print("Upload the workbook as a zip file.")
        uploaded = importlib.import_module("google.colab.files").upload()
        shutil.unpack_archive(next(iter(uploaded)), copy)
    # Colab's own packages are held as they are: its widgets vanish if they are upgraded.
    (copy / "held.txt").write_bytes(subprocess.check_output([*pip, "list", "--format=freeze"]))
    workbook = next(copy.rglob("pyproject.toml")).parent
    install = [*pip, "install", "-q", "-c", copy / "held.txt", workbook]
    done = subprocess.run(install, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    importlib.invalidate_caches()"""


def route(repository: str, name: str) -> str:
    if "github.com/" in repository:
        address = repository.partition("github.com/")[2].rstrip("/").removesuffix(".git")
        link = f"[Open in Colab]({COLAB}/github/{address}/blob/main/notebooks/{name})."
    else:
        link = f"[Open in Colab]({COLAB}): choose *Upload* there, and give it this file."
    alone = " There, a notebook cannot see what another has trained: `00_start_here` runs them all."
    return link + alone * (not name.startswith("00"))


def stamped(file: Path, repository: str) -> nbformat.NotebookNode:
    notebook = nbformat.read(file, 4)
    title, *rest = (cell for cell in notebook.cells if "colab" not in cell.metadata.get("tags", []))
    cells = [
        new_markdown_cell(route(repository, file.name), id="colab-route"),
        new_code_cell(SET_UP.replace("ADDRESS", json.dumps(repository)), id="colab-set-up"),
    ]
    for cell in cells:
        cell.metadata.tags = ["colab", "notebook-only"]
    cells[1].metadata.jupyter = {"source_hidden": True}
    notebook.cells = [title, *cells, *rest]
    notebook.metadata.accelerator = "GPU"  # Colab's key
    return notebook


if __name__ == "__main__":
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    for file in sorted(ROOT.glob("notebooks/*.ipynb")):
        notebook = stamped(file, settings["tool"]["ripeness"]["repository"])
        if "--check" not in sys.argv:
            nbformat.write(notebook, file)
        elif notebook != nbformat.read(file, 4):
            sys.exit(f"{file.name} is out of date. Run scripts/stamp_colab.py.")
