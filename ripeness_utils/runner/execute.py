"""Running notebooks through papermill."""

import os
import re
from pathlib import Path
from typing import Any, Self

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import Engine, papermill_engines

from ..common.errors import WorkbookError
from ..common.files import naming, write_text
from ..train import Progress
from .project import ADDED_TAG, assigned, project_folder, read_notebook

FORGET = """
from ripeness_utils.common.code import is_unedited
assert is_unedited()
get_ipython().reset()
"""
# Pixels may be a photo, so --no-photos keeps a chart only as SVG.
SVG_CHARTS = '%config InlineBackend.figure_formats = ["svg", "png"]'
# Otherwise glibc hands each large tensor back to the system, and pays for its pages at every step.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**26), "MALLOC_TRIM_THRESHOLD_": str(2**28)}


class _OwnInterpreter(AsyncKernelManager):
    """Blind to installed kernels, Jupyter falls back on the interpreter that is running."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))


class _Client(PapermillNotebookClient):
    progress: Progress

    def process_message(self, message: dict[str, Any], *cell: Any) -> Any:
        if update := message["content"].get("metadata", {}).get("progress"):
            self.progress(*update)
        return super().process_message(message, *cell)


class _Engine(Engine):
    @classmethod
    def execute_managed_notebook(cls, manager: Any, kernel_name: str, **options: Any) -> None:
        kernel: Kernel = options["kernel"]
        kernel.forget()
        client = _Client(
            manager,
            km=kernel.manager,
            kernel_name=kernel_name,
            store_widget_state=False,
            extra_arguments=["--log-level=CRITICAL"],  # a kernel chatters as it starts and stops
        )
        client.progress = options["progress"]
        if kernel.last_client:
            client.kc = kernel.last_client.kc
        kernel.last_client = client
        client.execute(env=KEEP_FREED_MEMORY | dict(os.environ))


papermill_engines.register("ripeness", _Engine)


class Kernel:
    """One process for many notebooks, which start with no variables but need not import torch,
    read the photos or compose a seed's scenes again. It starts when it is first needed."""

    def __init__(self) -> None:
        self.manager = _OwnInterpreter(kernel_name="python3")
        self.last_client: _Client | None = None

    def forget(self) -> None:
        """Clear the last notebook's variables. If it changed any code, that takes a new process."""
        client: Any = self.last_client
        if client:
            reply = client.wait_for_reply(client.kc.execute(FORGET, silent=True))
            if reply["content"]["status"] != "ok":
                self.stop()

    def stop(self) -> None:
        if self.last_client and self.last_client.kc:
            self.last_client.kc.stop_channels()
        if self.manager.has_kernel:
            run_sync(self.manager.shutdown_kernel)(now=True)
        self.manager, self.last_client = _OwnInterpreter(kernel_name="python3"), None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def execute(
    kernel: Kernel,
    notebook: Path,
    copy: Path,
    parameters: dict[str, Any],
    progress: Progress,
    cwd: Path | None = None,
) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        with naming(copy):
            papermill.execute_notebook(
                # papermill takes braces in a path for a template.
                *(re.sub(r"[{}]", r"\g<0>\g<0>", str(path)) for path in (notebook, copy)),
                parameters,
                engine_name="ripeness",
                kernel_name="python3",
                language="python",
                cwd=cwd or project_folder(),
                progress_bar=False,
                progress=progress,
                kernel=kernel,
            )
    except papermill.PapermillExecutionError as error:
        cause = (
            error.evalue
            if error.ename == WorkbookError.__name__
            else f"{error.ename}: {error.evalue}"
        )
    except DeadKernelError:
        cause = "its kernel died, perhaps for lack of memory"
    else:
        return
    raise WorkbookError(f"{notebook.stem} failed: {cause}\nThe executed copy is {copy}")


def execute_own(notebook: Path, copy: Path, parameters: dict[str, Any]) -> None:
    """A user's notebook runs as in JupyterLab: in its own folder, and in a kernel of its own.

    It gets all the `parameters`, whichever of them it declares.
    """
    node = nbformat.v4.upgrade(read_notebook(notebook))  # which gives its cells ids
    declared = [cell for cell in node.cells if "parameters" in cell.metadata.get("tags", [])]
    if not declared:
        declared = [nbformat.v4.new_code_cell(metadata={"tags": ["parameters", ADDED_TAG]})]
        node.cells = declared + node.cells
    missing = parameters.keys() - parameters_of(notebook)
    declared[0].source += "".join(f"\n{name} = None" for name in sorted(missing))
    node.cells.insert(0, nbformat.v4.new_code_cell(SVG_CHARTS, metadata={"tags": [ADDED_TAG]}))
    node.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    write_text(copy, nbformat.writes(node))
    with Kernel() as kernel:
        execute(kernel, copy, copy, parameters, lambda *_: None, notebook.parent)


def parameters_of(notebook: Path) -> set[str]:
    cells = read_notebook(notebook).cells
    tagged = (cell for cell in cells if "parameters" in cell.metadata.get("tags", []))
    return {name for cell in tagged for name in assigned(cell.source)}
