"""Installs this copy of the workbook on Colab. Each notebook's first cell fetches and runs it."""

import importlib
import subprocess
import sys
from pathlib import Path

workbook, pip = Path(__file__).resolve().parents[1], [sys.executable, "-m", "pip"]

# Colab's own packages are held as they are: its widgets vanish if they are upgraded.
held = workbook / "held.txt"
held.write_bytes(subprocess.check_output([*pip, "list", "--format=freeze"]))
done = subprocess.run([*pip, "install", "-q", "-c", held, workbook], capture_output=True, text=True)
if done.returncode:
    raise RuntimeError(done.stderr)
importlib.invalidate_caches()
