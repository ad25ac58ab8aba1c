"""Before a study with variants is trained: which of them have their pretrained weights."""

import json
import sys

from ..common.errors import WorkbookError
from ..common.files import write_text
from ..common.weights import MissingWeights
from ..runs.run import Run
from .book import LEFT_OUT, Workbook
from .project import BACKGROUNDS


def plan(book: Workbook) -> list[Run]:
    """The runs that can be trained."""
    if not book.study.cells:
        return book.runs
    missing = _missing_weights([run for run in book.runs if not run.trained])
    write_text(book.folder / LEFT_OUT, json.dumps(missing, indent=2))
    runs = [run for run in book.runs if run.variant not in missing]
    if not runs:
        raise WorkbookError("\n".join(book.lacking_weights()))
    for line in book.lacking_weights():
        print(f"Note: {line}", file=sys.stderr)
    shown, used = BACKGROUNDS in book.study.extras, {run.recipe.background for run in runs}
    removers = [j for j in book.removers.values() if (shown or j.name in used) and not j.trained]
    for job in removers:  # what they lack is better found now than after hours of other runs
        job.untrained()
        job.pictures()
    if to_train := [run for run in runs if not run.trained]:
        print(f"Runs to train: {len(to_train)}, on {book.device}.", file=sys.stderr)
    return runs


def _missing_weights(runs: list[Run]) -> dict[str, str]:
    """From a variant's name to the reason."""
    pretrained, reasons = [run for run in runs if run.recipe.pretrained], {}
    for backbone, run in {run.recipe.backbone: run for run in pretrained}.items():
        try:
            run.build(pretrained=True)
        except MissingWeights as error:
            reasons[backbone] = error.reason
    return {
        run.variant: reasons[run.recipe.backbone]
        for run in pretrained
        if run.recipe.backbone in reasons
    }
