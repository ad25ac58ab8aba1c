"""The findings of Wu, Tung and Hsu (2020), each put to the test on a study's own runs.

Variants are paired by their recipes, not by their names, so no override can mislabel a comparison.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
from scipy import stats

from ..common.head_names import head_title
from ..common.words import SCORE, SHARE, counted, score, share
from ..evaluation.ablation import Ablation
from ..evaluation.comparison import errors_by_seed
from ..evaluation.insight import principal_components, spreads
from ..locate.annotated import CLUTTERED, PLAIN
from ..locate.figures import set_title
from ..metrics import fruit_interval, paired_interval
from ..study import Study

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
    undertrained: tuple[str, ...] = ()  # the variants that it rests on, and that have not learnt

    @property
    def verdict(self) -> str:
        if np.isnan(self.value):
            return "not run"
        if self.undertrained:
            return "undecided"
        low, high = self.interval or (-np.inf, np.inf)
        if self.above < low and high < self.below:
            return "confirmed"
        return "contradicted" if high < self.above or low > self.below else "undecided"


def verdicts(found: list[Check]) -> dict[str, str]:
    """By finding. One with several checks is confirmed only if all of them are."""
    each: dict[str, set[str]] = {}
    for check in found:
        each.setdefault(check.paper, set()).add(check.verdict)
    return {paper: _together(own) for paper, own in each.items()}


def _together(verdicts: set[str]) -> str:
    if len(verdicts) == 1:
        return next(iter(verdicts))
    return "contradicted" if "contradicted" in verdicts else "undecided"


def check_findings(ablation: Ablation, canny: pd.DataFrame | None = None) -> list[Check]:
    """`canny` is its rows of `score_removers`."""

    def lead(paper: str, measure: str, first: str, second: str, *varied: str) -> Check:
        pairs = _pairs(ablation, first, second, varied)
        return _accuracy_gap(ablation, pairs, Check(paper, measure, above=0, style=POINTS))

    worst, own = "Scaling by the photos' own mean and spread is worst", "scaling == 'dataset'"
    plain, vgg16 = "not autoencoder and ", "network == 'vgg16' and not autoencoder and "
    taught = "pretrained and scaling == 'backbone'"
    untaught = "not pretrained and scaling == 'centred'"
    boxed = "background == 'mask_rcnn' and cut == 'box'"
    autoencoders = lead(
        "Also redrawing the photo brings no clear gain",
        f"The autoencoders' lead over the plain networks; a clear one is {share(CLEAR_GAIN)}",
        "autoencoder", "not autoencoder", "autoencoder",
    )  # fmt: skip
    return [
        lead(worst, "Lead of (x − 127.5)/255 over it", "scaling == 'centred'", own, "scaling"),
        lead(worst, "Lead of ImageNet's over it", "scaling == 'backbone'", own, "scaling"),
        lead("Photos of 224 pixels beat smaller ones", "Lead of 224 over smaller sizes",
             "image_size == 224", "image_size < 224", "image_size"),
        lead("Pretraining on other photos helps",
             "Lead over the same network from scratch; the paper's is 2.2%, for VGG16",
             plain + taught, untaught, "pretrained", "scaling", "epochs"),
        _speed_up(ablation, _pairs(ablation, vgg16 + taught, untaught, ("pretrained", "scaling"))),
        lead("Without cropping, the network VGG16 beats ResNet34",
             "Its lead, both pretrained; the paper's is 1.7%",
             vgg16 + "pretrained and background == 'none'", "network == 'resnet34'", "network"),
        *_canny(canny, ablation.variants[ablation.chosen].study),
        lead("Cropping to the fruit helps",
             "Lead of Mask R-CNN's box over the whole frame; the paper's is 0.7% to 2.6%",
             plain + boxed, "background == 'none'", "background"),
        lead("A box around the fruit beats its exact outline", "Its lead",
             plain + boxed, "cut == 'splash'", "cut"),
        replace(autoencoders, above=-np.inf, below=CLEAR_GAIN),
        lead("Of the networks that redraw, VGG beats ResNet34",
             "Lead of Ternaus11Clf and Ternaus16Clf over Albu34Clf",
             "autoencoder and network in ('vgg11', 'vgg16')", "network == 'resnet34'", "network"),
        *_insight(ablation),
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
        return (errors_by_seed(ablation.variants[variant].main_test("ce")) == 0).astype(float)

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
        undertrained=tuple(ablation.undertrained("ce", *chain(*pairs))),
    )


def _speed_up(ablation: Ablation, pairs: list[tuple[str, str]]) -> Check:
    finding = Check(
        "Pretraining makes training much faster",
        "VGG16's time to its best validation accuracy, from scratch over pretrained, in runs that "
        f"stopped by themselves; the paper's is about 4, and the bar is {FASTER}",
        above=FASTER,
        style="{:.1f}",
    )
    if not pairs:
        return finding
    both = [
        [run for run in ablation.variants[variant].runs if run.head == "ce"] for variant in pairs[0]
    ]
    if any(len(run.history()) == run.recipe.epochs for runs in both for run in runs):
        return replace(finding, basis="a run was cut short, so its best may have been to come")
    taught, untaught = (np.log([_seconds_to_best(run.history()) for run in runs]) for runs in both)
    undertrained = tuple(ablation.undertrained("ce", *pairs[0]))
    ratio = np.exp(untaught.mean() - taught.mean())
    finding = replace(finding, value=ratio, undertrained=undertrained)
    if min(map(len, both)) < 2:
        return replace(finding, basis="no interval from one seed")
    low, high = np.exp(stats.ttest_ind(untaught, taught, equal_var=False).confidence_interval())
    return replace(finding, interval=(low, high), basis=" against ".join(pairs[0]))


def _seconds_to_best(history: pd.DataFrame) -> float:
    return history["seconds"].cumsum()[history["val_accuracy"].idxmax()]


def _canny(scores: pd.DataFrame | None, study: Study) -> list[Check]:
    paper, bar = "Edges find the fruit only on plain backgrounds", f"; the bar is {score(WORKS)}"
    plain = Check(paper, "Canny's mask IoU on a plain background" + bar, above=WORKS, style=SCORE)
    busy = Check(paper, "Canny's mask IoU on other backgrounds" + bar, below=WORKS, style=SCORE)
    if scores is None:
        return [plain, busy]
    subsets = scores[scores["set"] == PLAIN], scores[scores["set"] != PLAIN]
    return [
        _measured(finding, rows, lambda rows: rows["mask"].mean(), _masks(rows, study))
        for finding, rows in zip((plain, busy), subsets, strict=True)
    ]


def _masks(scores: pd.DataFrame, study: Study) -> str:
    return "; ".join(set_title(name, study) for name in scores["set"].unique())


def _insight(ablation: Ablation) -> list[Check]:
    """A is the first grade, B the second and C the last."""
    results = ablation.variants[ablation.chosen]
    head = "ce" if "ce" in results.heads else results.chosen
    run, last = results.best_run(head), len(results.study.grades) - 1
    calls, points = results.main_test(head), principal_components(run)[0]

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
        (Check("C is often called B", f"Share of C called B; the bar is {share(OFTEN)}",
                 above=OFTEN, style=SHARE),
         calls, lambda rows: (rows["predicted"][rows["y"] == last] == last - 1).mean()),
        (Check("The network lines the photos up by grade",
                 f"Rank correlation of grade and first principal component; the bar is {FOLLOWS}",
                 above=FOLLOWS),
         points, lambda rows: rows["PC1"].corr(rows["y"], method="spearman")),
        (Check("To the network, C is the most varied grade",
                 "Its spread in two principal components, over the widest of the others", above=1),
         points, scatter),
    ]  # fmt: skip
    name = run.variant or run.recipe.backbone
    undertrained = (name,) if ablation.undertrained(head, ablation.chosen) else ()
    return [
        replace(_measured(*test, f"{name}, {head_title(head)}"), undertrained=undertrained)
        for test in tests
    ]


def _measured(
    finding: Check, rows: pd.DataFrame, statistic: Callable[[pd.DataFrame], float], basis: str
) -> Check:
    if rows.empty:
        return finding
    interval = fruit_interval(rows, statistic)
    return replace(finding, value=statistic(rows), interval=interval, basis=basis)
