"""Learning curves, the autoencoders' drawings, and the paper's findings beside ours."""

from collections import Counter

import numpy as np
import pandas as pd
import torch
from IPython.display import HTML
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from pandas.io.formats.style import Styler
from PIL import Image

from ..common.head_names import head_title
from ..common.html import conclude, figure, say, show, table
from ..common.words import counted, listed, share
from ..data.dataset import fruit_count
from ..data.gallery import tile
from ..data.picks import specimens
from ..evaluation import tables
from ..evaluation.ablation import Ablation
from ..evaluation.comparison import accuracy_text, compare_heads
from ..network import to_images, to_pixels
from ..plots import BLUE, GREY, learning_curves, new_axes
from .checks import POINTS, Check, verdicts

MARKS = {"confirmed": (BLUE, "o"), "contradicted": ("#D55E00", "X"), "undecided": (GREY, "s")}


def pretraining_curves(ablation: Ablation) -> list[Axes]:
    """A chart per backbone, with its first pretrained variant and its first from scratch."""
    histories: dict[str, dict[str, pd.DataFrame]] = {}
    for results in ablation.variants.values():
        recipe, run = results.study.recipe, results.runs[0]
        if not (recipe.clutter or recipe.reconstruction) and recipe.background == "none":
            start = "pretrained" if recipe.pretrained else "from scratch"
            history = run.history().assign(head=run.head, weights=start)
            histories.setdefault(recipe.backbone, {}).setdefault(start, history)
    charts = []
    for backbone, runs in histories.items():
        title = f"{backbone.partition('.')[0]}, {listed(runs)}"
        rows = pd.concat(runs.values())
        charts.append(
            learning_curves(rows, "val_accuracy", title, "Validation accuracy", "weights")
        )
        charts[-1].yaxis.set_major_formatter(PercentFormatter(1))
    return charts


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
    caption = f"Mean squared error on {counted(len(pixels), 'test photo')}, with pixels from 0 to 1"
    return table(frame, caption, "{:.4f}")


def _redrawn(photo: np.ndarray, drawing: np.ndarray, error: torch.Tensor) -> list[Markup]:
    return [
        tile(Image.fromarray(photo), ["given"]),
        tile(Image.fromarray(drawing), [f"redrawn: {error:.4f}"]),
    ]


def checks(found: list[Check]) -> Styler:
    rows = [(c.paper, c.measure, _ours(c), c.verdict.replace(" ", "\u00a0")) for c in found]
    frame = pd.DataFrame(
        rows, columns=["paper", "Measure", "Here (95% interval)", "Verdict"], dtype=object
    )
    return table(
        frame, "The paper's findings beside ours", sections="paper", words=frame.columns.tolist()
    )


def _ours(check: Check) -> str:
    if check.verdict == "not run":
        return check.basis
    span = " to ".join(map(check.style.format, check.interval or ())) or "no interval"
    undertrained = f"undertrained: {listed(check.undertrained)}" if check.undertrained else ""
    parts = f"{check.style.format(check.value)} ({span})", check.basis, undertrained
    return "; ".join(filter(None, parts))


def _with_reason(verdict: str, undertrained: bool) -> str:
    return f"{verdict}: too little training" if verdict == "undecided" and undertrained else verdict


def summary(found: list[Check]) -> Styler:
    short = {check.paper for check in found if check.undertrained}
    rows = [(paper, _with_reason(v, paper in short)) for paper, v in verdicts(found).items()]
    frame = pd.DataFrame(rows, columns=["The paper finds", "Here"])
    return table(frame, "What the paper found, and whether this study agrees", words=["Here"])


def gaps(found: list[Check]) -> Axes | None:
    """The checks that share a unit and a bar, and so can share an axis."""
    shown = [c for c in found if (c.style, c.above) == (POINTS, 0) and c.verdict != "not run"]
    if not shown:
        return None
    title = "The paper's findings put each of these gaps above zero. Lines are 95% intervals"
    ax = new_axes(title, "Gap here, as a share of the test photos", height=1.2 + 0.55 * len(shown))
    ax.axvline(0, color=GREY, linestyle=":", zorder=0)
    for row, check in enumerate(shown):
        colour, marker = MARKS[check.verdict]
        ax.plot(check.interval or [], [row] * len(check.interval or []), color=colour)
        ax.plot(check.value, row, color=colour, marker=marker)
        again = row and check.paper == shown[row - 1].paper
        verdict = _with_reason(check.verdict, bool(check.undertrained))
        label = f"{'A second check of the same' if again else check.paper}\n({verdict})"
        ax.text(
            0, row - 0.15, label, transform=ax.get_yaxis_transform(), va="bottom", fontsize=8,
            bbox={"color": "white", "pad": 0},
        )  # fmt: skip
    ax.set(ylim=(len(shown) - 0.6, -0.8), yticks=[], ylabel="")
    ax.spines["left"].set_visible(False)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.locator_params("x", nbins=5)
    return ax


def tally(found: list[Check]) -> str:
    counts = Counter(verdicts(found).values())
    outcomes = {
        "confirmed": "confirms {}",
        "contradicted": "contradicts {}",
        "undecided": "leaves {} undecided",
        "not run": "does not test {}",
    }
    said = [words.format(counts[verdict]) for verdict, words in outcomes.items() if counts[verdict]]
    if not counts["confirmed"]:
        said.insert(0, "confirms none")
    return f"Of {counts.total()} findings in the published paper, this study {listed(said)}."


def answer(found: list[Check], ablation: Ablation) -> HTML:
    results = ablation.variants[ablation.chosen]
    photos = results.data.split(results.test_sets[0])
    chosen = " with ".join(filter(None, [ablation.chosen, head_title(results.chosen)]))
    lines = [
        tally(found),
        f"Validation chooses {chosen}, "
        f"whose test accuracy is {accuracy_text(results.main_test(results.chosen))}.",
        f"The test has {counted(len(photos), 'photo')} of {fruit_count(photos)}, so one photo "
        f"moves an accuracy by {share(1 / len(photos))}.",
    ]
    if short := {check.paper for check in found if check.undertrained}:
        lines.append(f"Findings that rest on an undertrained network: {len(short)}.")
    if any(len({run.seed for run in variant.runs}) == 1 for variant in ablation.variants.values()):
        lines.append("Where there is one seed, the intervals leave out the luck of training.")
    return conclude(lines)
