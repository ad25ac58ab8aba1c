"""Learning curves, the autoencoders' drawings, and the paper's findings beside ours."""

from collections import Counter

import numpy as np
import pandas as pd
import torch
from IPython.display import HTML
from markupsafe import Markup
from matplotlib.axes import Axes
from pandas.io.formats.style import Styler
from PIL import Image

from ..common.head_names import head_title
from ..common.html import conclude, figure, say, show, table
from ..common.words import counted, listed
from ..data.dataset import fruit_count
from ..data.gallery import tile
from ..data.picks import specimens
from ..evaluation import tables
from ..evaluation.ablation import Ablation
from ..evaluation.comparison import accuracy_text, compare_heads
from ..network import to_images, to_pixels
from ..plots import learning_curves
from .checks import Check


def pretraining_curves(ablation: Ablation) -> list[Axes]:
    """A chart per backbone, for the variants that differ only in where their weights start."""
    histories: dict[str, dict[str, pd.DataFrame]] = {}
    for results in ablation.variants.values():
        recipe, run = results.study.recipe, results.runs[0]
        if not recipe.clutter and recipe.background == "none":
            start = "pretrained" if recipe.pretrained else "from scratch"
            history = run.history().assign(head=run.head, weights=start)
            histories.setdefault(recipe.backbone, {}).setdefault(start, history)
    return [
        learning_curves(
            pd.concat(runs.values()), "val_accuracy", backbone, "Validation accuracy", "weights"
        )
        for backbone, runs in histories.items()
    ]


def ordinal_heads(ablation: Ablation) -> Styler | HTML:
    for name, results in ablation.variants.items():
        if comparisons := compare_heads(results):
            return tables.differences(comparisons, f"Paired differences in {name or 'this study'}")
    return say("No variant has run with more than one head.")


def reconstructions(ablation: Ablation, photos: bool) -> Styler | HTML:
    """As pictures, or as their mean squared error."""
    figures, errors = [], []
    for variant, results in ablation.variants.items():
        if results.study.recipe.reconstruction:
            run, tested = results.best_run(results.chosen), results.data.split(*results.test_sets)
            pixels = run.pixels(specimens(tested, 1) if photos else tested[:200])
            drawn, images = run.network().redraw(pixels), to_images(torch.as_tensor(pixels))
            error = (drawn - images).square().mean(dim=(1, 2, 3))
            if photos:
                pairs = zip(pixels, to_pixels(drawn), error, strict=True)
                figures.append(figure(variant, (t for pair in pairs for t in _redrawn(*pair))))
            flat = images.var(dim=(2, 3)).mean()
            errors.append((variant, error.mean().item(), flat.item()))
    if photos:
        return show(*figures)
    if not errors:
        return say("No autoencoder was trained in this study.")
    frame = pd.DataFrame(errors, columns=["Variant", "Its drawing", "The photo's mean colour"])
    return table(frame, "Mean squared error on test photos, with pixels from 0 to 1", "{:.4f}")


def _redrawn(photo: np.ndarray, drawing: np.ndarray, error: torch.Tensor) -> list[Markup]:
    return [
        tile(Image.fromarray(photo), ["given"]),
        tile(Image.fromarray(drawing), [f"redrawn: {error:.4f}"]),
    ]


def checks(found: list[Check]) -> Styler:
    rows = []
    for finding in found:
        ours, style = "", finding.style
        if finding.verdict != "not run":
            span = " to ".join(map(style.format, finding.interval or ())) or "no interval"
            ours = f"{style.format(finding.value)} ({span}); {finding.basis}".removesuffix("; ")
        rows.append((finding.paper, finding.measure, ours, finding.verdict.replace(" ", "\u00a0")))
    frame = pd.DataFrame(
        rows, columns=["paper", "Measure", "Here (95% interval)", "Verdict"], dtype=object
    )
    return table(
        frame, "The paper's findings beside ours", sections="paper", words=frame.columns.tolist()
    )


def tally(found: list[Check], ablation: Ablation) -> HTML:
    results = ablation.variants[ablation.chosen]
    photos = results.data.split(results.test_sets[0])
    counts = Counter(finding.verdict for finding in found)
    rest = counts.pop("not run", 0)
    verdicts = [f"{count} {verdict}" for verdict, count in counts.most_common()]
    chosen = " with ".join(filter(None, [ablation.chosen, head_title(results.chosen)]))
    counted_verdicts = listed(verdicts or ["none"])
    headline = f"Of {len(found) - rest} checks on the paper's findings: {counted_verdicts}."
    if rest:
        headline += f" Another {rest} need variants that this run lacks."
    lines = [
        headline,
        f"Validation chooses {chosen}, "
        f"whose test accuracy is {accuracy_text(results, results.chosen)}.",
        f"The test has {counted(len(photos), 'photo')} of {fruit_count(photos)}, so one photo is "
        f"{100 / len(photos):.1f} points. A gap smaller than its interval is undecided.",
    ]
    if any(len({run.seed for run in variant.runs}) == 1 for variant in ablation.variants.values()):
        lines.append(
            "With one seed, the intervals leave out the luck of training, and are too narrow."
        )
    return conclude(lines)
