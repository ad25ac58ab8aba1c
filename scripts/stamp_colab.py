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
# @title Install the workbook on Colab. Anywhere else, this cell does nothing.
import glob, importlib.util, runpy, {module}, sys  # noqa: E401, I001  # fmt: skip

if "google.colab" in sys.modules and not importlib.util.find_spec("ripeness_utils"):
    {fetch}
    runpy.run_path(*glob.glob("workbook/**/colab_install.py", recursive=True))"""


def set_up(repository: str) -> str:
    if repository:
        clone = json.dumps(["git", "clone", "--depth=1", repository, "workbook"])
        return SET_UP.format(module="subprocess", fetch=f"subprocess.run({clone})  # fmt: skip")
    files = 'importlib.import_module("google.colab.files")'
    upload = f'shutil.unpack_archive(*{files}.upload(), "workbook")'
    return SET_UP.format(
        module="shutil", fetch=f'print("Upload the workbook as a zip file.")\n    {upload}'
    )


def route(repository: str, name: str) -> str:
    if "github.com/" in repository:
        address = repository.partition("github.com/")[2].rstrip("/").removesuffix(".git")
        link = f"[Open in Colab]({COLAB}/github/{address}/blob/main/notebooks/{name})."
    else:
        link = f"[Open in Colab]({COLAB}): choose *Upload* there, and give it this file."
    alone = " There, a notebook cannot see what another has trained: `00_start_here` runs them all."
    return link if name.startswith("00") else link + alone


def stamped(file: Path, repository: str) -> nbformat.NotebookNode:
    notebook = nbformat.read(file, 4)
    title, *rest = (cell for cell in notebook.cells if "colab" not in cell.metadata.get("tags", []))
    cells = [
        new_markdown_cell(route(repository, file.name), id="colab-route"),
        new_code_cell(set_up(repository), id="colab-set-up"),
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
