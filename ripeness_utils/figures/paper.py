"""A grid of cells, the autoencoders' drawings, and the paper's findings beside ours."""

from collections import Counter

import numpy as np
import pandas as pd
import torch
from IPython.display import HTML
from markupsafe import Markup
from PIL import Image

from ..analysis import insight
from ..analysis.comparison import compare_heads, paired_interval
from ..analysis.findings import counted, fruit_count, listed, title
from ..analysis.grid import Grid
from ..analysis.paper import Finding
from ..analysis.results import Results
from ..models.network import to_images, to_pixels
from ..recipe import Recipe
from . import tables
from .charts import curve
from .page import conclude, figure, say, show, table
from .theme import panel
from .trays import tile


def accuracy(results: Results, head: str) -> str:
    """On the first test set, with its 95% interval."""
    rows = results.tested[results.tested["split"] == results.test_sets[0]]
    rows = rows[rows["head"] == head].set_index(["group", "seed"], append=True)
    right = (rows["distance"] == 0).astype(float).unstack("seed")
    interval = paired_interval(right, right.index.get_level_values("group"))
    span = " ({:.0%}–{:.0%})".format(*interval) if interval else ""
    return f"{right.to_numpy().mean():.1%}{span}".replace(" ", "\u00a0")


def scores(grid: Grid) -> HTML:
    rows = []
    for cell, results in grid.cells.items():
        means = results.metrics().groupby(["test_set", "head"]).mean(numeric_only=True)
        for head in results.heads:
            scored = means.loc[results.test_sets[0], head]
            rows.append(
                {"photos": _task(results.study.recipe)}
                | {"Cell": cell + f", {title(head)}" * (head != "ce")}
                | {"Validation MAE": f"{results.validation.loc[head, 'mae'].mean():.3f}"}
                | {"Test accuracy": accuracy(results, head), "MAE": f"{scored['mae']:.3f}"}
                | {"Severe": f"{scored['severe_rate']:.1%}"}
            )
    photos = results.data.split(results.test_sets[0])
    commonest = photos["y"].value_counts(normalize=True).max()
    caption = (
        f"Every cell on {counted(len(photos), 'test photo')} of {fruit_count(photos)}, with 95% "
        f"intervals. Always giving the commonest grade scores {commonest:.0%}"
    )
    return table(pd.DataFrame(rows), caption, sections="photos")


def _task(recipe: Recipe) -> str:
    return "Pasted into clutter" if recipe.clutter else "The photos as they are"


def what_was_run(grid: Grid) -> HTML:
    rows = []
    for cell, results in grid.cells.items():
        recipe, histories = results.study.recipe, results.histories.groupby(["head", "seed"])
        loss = histories["train_loss"].agg(["first", "last"]).iloc[0]
        rows.append(
            {"Cell": cell, "Weights": "ImageNet" if recipe.pretrained else "scratch"}
            | {"Pixels": recipe.image_size, "Batch": recipe.batch_size, "Runs": histories.ngroups}
            | {"Epochs": f"{histories.size().mean():.0f}"}
            | {"Loss": f"{loss['first']:.2f}\u00a0→\u00a0{loss['last']:.2f}"}
            | {"Seconds": f"{histories['seconds'].sum().mean():,.0f}"}
        )
    caption = (
        "What was run: means per run, and the first run's training loss in its first and last epoch"
    )
    return table(pd.DataFrame(rows), caption)


def learning(grid: Grid) -> HTML:
    """A panel per backbone, for the cells that differ only in where their weights start."""
    panels: list[Markup] = []
    starts: dict[str, dict[bool, Results]] = {}
    for results in grid.cells.values():
        recipe = results.study.recipe
        if not recipe.clutter and recipe.background == "none":
            starts.setdefault(recipe.backbone, {}).setdefault(recipe.pretrained, results)
    for backbone, cells in starts.items():
        with panel(panels, backbone, "Epoch", "Validation accuracy", height=2.2) as ax:
            for pretrained, results in cells.items():
                run, label = results.runs[0], "pretrained" if pretrained else "from scratch"
                curve(ax, run.history(), "val_accuracy", run.head, int(not pretrained), label)
            ax.set_ylim(0, 1)
            ax.legend()
    return show(figure("The first run of each network", panels)) if panels else show()


def reconstructions(grid: Grid, photos: bool) -> HTML:
    """As pictures, or as their mean squared error."""
    figures, errors = [], []
    for cell, results in grid.cells.items():
        if results.study.recipe.reconstruction:
            run, tested = results.best_run(results.chosen), results.data.split(*results.test_sets)
            pixels = run.pixels(insight.specimens(tested, 1) if photos else tested[:200])
            drawn, images = run.network().redraw(pixels), to_images(torch.as_tensor(pixels))
            error = (drawn - images).square().mean(dim=(1, 2, 3))
            if photos:
                pairs = zip(pixels, to_pixels(drawn), error, strict=True)
                figures.append(figure(cell, (t for pair in pairs for t in _redrawn(*pair))))
            flat = images.var(dim=(2, 3)).mean()
            errors.append((cell, f"{error.mean():.4f}", f"{flat:.4f}"))
    if photos:
        return show(*figures)
    if not errors:
        return say("No autoencoder was trained in this study.")
    frame = pd.DataFrame(errors, columns=["Cell", "Its drawing", "The photo's mean colour"])
    return table(frame, "Mean squared error on test photos, with pixels from 0 to 1")


def _redrawn(photo: np.ndarray, drawing: np.ndarray, error: torch.Tensor) -> list[Markup]:
    return [
        tile(Image.fromarray(photo), ["given"]),
        tile(Image.fromarray(drawing), [f"redrawn: {error:.4f}"]),
    ]


def ordinal_heads(grid: Grid) -> HTML:
    several = [(cell, results) for cell, results in grid.cells.items() if results.heads[1:]]
    if not several:
        return say("No cell has run with more than one head.")
    cell, results = several[0]
    return tables.differences(compare_heads(results), f" in {cell}" * bool(cell))


def findings(found: list[Finding]) -> HTML:
    rows = []
    for finding in found:
        ours, style = "", finding.style
        if finding.verdict != "not run":
            span = " to ".join(map(style.format, finding.interval or ())) or "no interval"
            ours = Markup("<strong>{}</strong> ({})<br><small>{}</small>").format(
                style.format(finding.value), span, finding.basis
            )
        rows.append((finding.paper, finding.measure, ours, finding.verdict.replace(" ", "\u00a0")))
    frame = pd.DataFrame(
        rows, columns=["paper", "Measure", "Here (95% interval)", "Verdict"], dtype=object
    )
    return table(frame, "The paper's findings beside ours", sections="paper", words=True)


def tally(found: list[Finding], grid: Grid) -> HTML:
    results = grid.cells[grid.chosen]
    photos = results.data.split(results.test_sets[0])
    counts = Counter(finding.verdict for finding in found)
    rest = counts.pop("not run", 0)
    verdicts = [f"{count} {verdict}" for verdict, count in counts.most_common()]
    lines = [
        f"Of {len(found) - rest} checks on the paper's findings: "
        f"{listed(verdicts or ['none'])}."
        + f" Another {rest} need cells that this run lacks."
        * bool(rest),
        f"Validation chooses {' with '.join(filter(None, [grid.chosen, title(results.chosen)]))}, "
        f"whose test accuracy is {accuracy(results, results.chosen)}.",
        f"The test has {counted(len(photos), 'photo')} of {fruit_count(photos)}, so one photo is "
        f"{100 / len(photos):.1f} points. A gap smaller than its interval is undecided.",
    ]
    if any(len({run.seed for run in cell.runs}) == 1 for cell in grid.cells.values()):
        lines.append(
            "With one seed, the intervals leave out the luck of training, and are too narrow."
        )
    return conclude(lines)
