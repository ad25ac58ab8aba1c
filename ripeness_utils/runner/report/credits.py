"""What the report's last section names: the data, the weights and the libraries."""

import platform
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from ..book import Workbook

LIBRARIES = ("ripeness-workbook", "torch", "timm", "numpy", "pandas", "pillow", "papermill")


def credits_of(book: Workbook) -> dict[str, Any]:
    study, data = book.study, book.data
    runs = [run for run in book.runs if run.trained]
    jobs = [
        *runs,
        *(book.locator.with_earlier() if book.locator else []),
        *(job for job in book.removers.values() if job.trained),
    ]
    used = {*data.photos["source"], *data.others["source"], *data.outlined["source"]}
    sources = study.sources | study.others | (study.removal.outlines if study.removal else {})
    return {
        "heads": {run.head_name for run in book.runs},
        "pretrained": sorted({name for job in jobs if (name := job.published_weights)}),
        "sources": {name: source for name, source in sources.items() if name in used},
        "devices": sorted({run.record()["device"].upper() for run in runs}),
        "versions": {"Python": platform.python_version()}
        | {name: _version(name) for name in LIBRARIES},
    }


def _version(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:
        return "not installed"
