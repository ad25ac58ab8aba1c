"""Run a study from photos to report. The same command as `ripeness run`."""

import typer

from ripeness_utils.cli import run

if __name__ == "__main__":
    typer.run(run)
