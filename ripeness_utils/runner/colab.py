"""What differs on Colab."""

import os
import sys
from importlib import import_module
from pathlib import Path

from .project import project_folder

FOLDER = "MyDrive/ripeness-workbook"


def work_on_drive() -> None:
    """Make a folder on Drive the project's folder, but for downloads. Off Colab, do nothing."""
    if "google.colab" not in sys.modules or Path.cwd().match(FOLDER):
        return
    os.environ.setdefault("RIPENESS_DATA", str(project_folder() / "data/raw"))
    drive = Path("drive").resolve()
    import_module("google.colab.drive").mount(str(drive))
    (drive / FOLDER).mkdir(exist_ok=True)
    os.chdir(drive / FOLDER)
