"""The findings of Wu, Tung and Hsu (2020), each put to the test on a study's own runs.

Variants are paired by their recipes, not by their names, so no override can mislabel a comparison.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

from ..common.words import counted
from ..evaluation.ablation import Ablation
from ..evaluation.comparison import errors_by_seed
from ..evaluation.insight import principal_components, spreads
from ..evaluation.results import Results
from ..locate.annotated import CLUTTERED, PLAIN
from ..metrics import fruit_interval, paired_interval

CLEAR_GAIN = 0.02  # in accuracy
WORKS = 0.7  # mask IoU
OFTEN = 0.1  # of a grade's photos
FOLLOWS = 0.5  # rank correlation
FASTER = 2  # times; "about four" is at least this
POINTS = "{:+.1%}"


@dataclass(frozen=True)
class Check:
    paper: str
    measure: str
    value: float = np.nan  # NaN if it was not run
    interval: tuple[float, float] | None = None  # 95%
    above: float = -np.inf  # the paper is right if the true value lies above this ...
    below: float = np.inf  # ... and below this
    style: str = "{:.2f}"
    basis: str = ""

    @property
    def verdict(self) -> str:
        if np.isnan(self.value):
            return "not run"
        low, high = self.interval or (-np.inf, np.inf)
        if self.above < low and high < self.below:
            return "confirmed"
        return "contradicted" if high < self.above or low > self.below else "undecided"


def check_findings(ablation: Ablation, canny: pd.DataFrame | None = None) -> list[Check]:
    """`canny` is its rows of `score_removers`."""

    def lead(paper: str, measure: str, first: str, second: str, *varied: str) -> Check:
        pairs = _pairs(ablation, first, second, varied)
        return _accuracy_gap(ablation, pairs, Check(paper, measure, above=0, style=POINTS))

    worst, own = "Scaling by the data set's own statistics is worst", "scaling == 'dataset'"
    plain, vgg16 = "not autoencoder and ", "network == 'vgg16' and not autoencoder and "
    taught = vgg16 + "pretrained and scaling == 'backbone'"
    untaught = "not pretrained and scaling == 'centred'"
    boxed = "background == 'mask_rcnn' and cut == 'box'"
    autoencoders = lead(
        "The autoencoders bring no clear gain",
        f"Their lead over the plain networks; a clear one is {CLEAR_GAIN:.0%}",
        "autoencoder", "not autoencoder", "autoencoder",
    )  # fmt: skip
    return [
        lead(worst, "Lead of (x − 127.5)/255 over it", "scaling == 'centred'", own, "scaling"),
        lead(worst, "Lead of ImageNet's over it", "scaling == 'backbone'", own, "scaling"),
        lead("Small defects vanish below 224 pixels", "Lead of 224 over smaller sizes",
             "image_size == 224", "image_size < 224", "image_size"),
        lead("Pretraining adds 2.2 points to VGG16", "Its lead over VGG16 from scratch",
             taught, untaught, "pretrained", "scaling"),
        _speed_up(ablation, _pairs(ablation, taught, untaught, ("pretrained", "scaling"))),
        lead("Without cropping, VGG16 leads ResNet34 by 1.7 points", "Its lead, both pretrained",
             vgg16 + "pretrained and background == 'none'", "network == 'resnet34'", "network"),
        *_canny(canny),
        lead("Cropping adds 0.7 to 2.6 points", "Lead of Mask R-CNN's box over the whole frame",
             plain + boxed, "background == 'none'", "background"),
        lead("The box does better than the exact mask", "Its lead",
             plain + boxed, "cut == 'splash'", "cut"),
        replace(autoencoders, above=-np.inf, below=CLEAR_GAIN),
        lead("The VGG autoencoders beat Albu34Clf", "Their lead",
             "autoencoder and network in ('vgg11', 'vgg16')", "network == 'resnet34'", "network"),
        *_insight(ablation.variants[ablation.chosen]),
    ]  # fmt: skip


def _pairs(
    ablation: Ablation, first: str, second: str, varied: tuple[str, ...]
) -> list[tuple[str, str]]:
    """Variants with a cross-entropy run that meet the two conditions, and are otherwise alike."""
    variants = pd.DataFrame(
        results.study.recipe.model_dump() | {"variant": name, "ce": "ce" in results.heads}
        for name, results in ablation.variants.items()
    ).query("ce")
    variants = variants.assign(
        network=[name.partition(".")[0] for name in variants["backbone"]],
        autoencoder=variants["reconstruction"] > 0,
    )
    kinds = ["network", "pretrained", "autoencoder", "image_size", "scaling", "epochs"]
    alike = [key for key in (*kinds, "clutter", "background", "cut") if key not in varied]
    pairs = variants.query(first).merge(variants.query(second), on=alike)
    return list(zip(pairs["variant_x"], pairs["variant_y"], strict=True))


def _accuracy_gap(ablation: Ablation, pairs: list[tuple[str, str]], finding: Check) -> Check:
    def right(variant: str) -> pd.DataFrame:
        return (errors_by_seed(_tested(ablation.variants[variant], "ce")) == 0).astype(float)

    if not pairs:
        return finding
    gaps = pd.concat([right(first) - right(second) for first, second in pairs])
    gaps = gaps.groupby(level=[0, 1]).mean(numeric_only=True).dropna(axis=1)
    if gaps.empty:
        return finding
    compared = "; ".join(
        f"{first} − {second} ({CLUTTERED})"
        if ablation.variants[first].study.recipe.clutter
        else f"{first} − {second}"
        for first, second in pairs
    )
    return replace(
        finding,
        value=gaps.to_numpy().mean(),
        interval=paired_interval(gaps, gaps.index.get_level_values("group")),
        basis=f"{compared}, {counted(gaps.shape[1], 'seed')}",
    )


def _speed_up(ablation: Ablation, pairs: list[tuple[str, str]]) -> Check:
    finding = Check(
        "Pretraining is about four times faster",
        "Time to the best validation accuracy, from scratch over pretrained, in runs that stopped "
        f"by themselves; the bar is {FASTER}",
        above=FASTER,
        style="{:.1f}",
    )
    if not pairs:
        return finding
    both = [
        [run for run in ablation.variants[variant].runs if run.head == "ce"] for variant in pairs[0]
    ]
    if any(len(run.history()) == run.recipe.epochs for runs in both for run in runs):
        return finding  # cut short, so its best may have been still to come
    taught, untaught = (np.log([_seconds_to_best(run.history()) for run in runs]) for runs in both)
    finding = replace(finding, value=np.exp(untaught.mean() - taught.mean()))
    if min(map(len, both)) < 2:
        return replace(finding, basis="no interval from one seed")
    low, high = np.exp(stats.ttest_ind(untaught, taught, equal_var=False).confidence_interval())
    return replace(finding, interval=(low, high), basis=" against ".join(pairs[0]))


def _seconds_to_best(history: pd.DataFrame) -> float:
    return history["seconds"].cumsum()[history["val_accuracy"].idxmax()]


def _canny(scores: pd.DataFrame | None) -> list[Check]:
    paper, bar = "Canny works only on plain backgrounds", f"; the bar is {WORKS}"
    plain = Check(paper, "Its mask IoU on a plain background" + bar, above=WORKS)
    busy = Check(paper, "Its mask IoU on other backgrounds" + bar, below=WORKS)
    if scores is None:
        return [plain, busy]
    subsets = scores[scores["set"] == PLAIN], scores[scores["set"] != PLAIN]
    return [
        _measured(finding, rows, lambda rows: rows["mask"].mean(), _masks(rows))
        for finding, rows in zip((plain, busy), subsets, strict=True)
    ]


def _masks(scores: pd.DataFrame) -> str:
    sets = scores["set"].unique()
    return "; ".join(
        f"{name} (model-labelled masks)" if name in (PLAIN, CLUTTERED) else name for name in sets
    )


def _insight(results: Results) -> list[Check]:
    """A is the first grade, B the second and C the last."""
    head = "ce" if "ce" in results.heads else results.chosen
    run, last = results.best_run(head), len(results.study.grades) - 1
    calls, points = _tested(results, head), principal_components(run)[0]

    def confused(rows: pd.DataFrame, low: int) -> float:
        return ((rows["distance"] == 1) & (rows["y"] + rows["predicted"] == 2 * low + 1)).mean()

    def scatter(rows: pd.DataFrame) -> float:
        spread = spreads(rows)
        return spread.get(last, np.nan) / spread.drop(last, errors="ignore").max()

    tests: list[tuple[Check, pd.DataFrame, Callable[[pd.DataFrame], float]]] = [
        (Check("A and B are hardest to tell apart",
                 "Share of photos confused between A and B, less that between B and C",
                 above=0, style=POINTS),
         calls, lambda rows: confused(rows, 0) - confused(rows, last - 1)),
        (Check("C is often called B", f"Share of C called B; the bar is {OFTEN:.0%}",
                 above=OFTEN, style="{:.1%}"),
         calls, lambda rows: (rows["predicted"][rows["y"] == last] == last - 1).mean()),
        (Check("The first principal component follows the grade",
                 f"Their rank correlation; the bar is {FOLLOWS}", above=FOLLOWS),
         points, lambda rows: rows["PC1"].corr(rows["y"], method="spearman")),
        (Check("C is the most scattered", "Its spread over the widest of the others", above=1),
         points, scatter),
    ]  # fmt: skip
    return [_measured(*test, f"{run.variant or run.recipe.backbone}, {head}") for test in tests]


def _measured(
    finding: Check, rows: pd.DataFrame, statistic: Callable[[pd.DataFrame], float], basis: str
) -> Check:
    if rows.empty:
        return finding
    interval = fruit_interval(rows, statistic)
    return replace(finding, value=statistic(rows), interval=interval, basis=basis)


def _tested(results: Results, head: str) -> pd.DataFrame:
    rows = results.tested
    return rows[(rows["head"] == head) & (rows["split"] == results.test_sets[0])]
