"""What background removers find, how well, and what that does to grading."""

from collections.abc import Sequence

import pandas as pd
import seaborn as sns
from IPython.display import HTML
from matplotlib.axes import Axes
from pandas.io.formats.style import Styler
from PIL import Image

from ..common.html import figure, say, show, table
from ..common.words import SCORE, counted, listed, score
from ..data.gallery import TILE, boxed, heat, tile
from ..data.picks import specimens
from ..evaluation import insight
from ..evaluation.ablation import Ablation
from ..evaluation.comparison import accuracy_text
from ..plots import legend_below, new_axes
from ..study import Study
from .annotated import CLUTTERED, PLAIN
from .remover_run import RemoverRun
from .removers import REMOVER_TITLES, Remover, box_of, cut_out


def set_title(name: str, study: Study) -> str:
    """A set of outlined pictures in words, with who made its outlines."""
    if name in (PLAIN, CLUTTERED):
        return f"{name} (model-labelled masks)"
    source = study.removal.outlines.get(name) if study.removal else None
    return f"{source.title if source and source.title else name} (outlines drawn by people)"


def training(jobs: Sequence[RemoverRun], study: Study) -> list[str]:
    """What the removers start from and learn from. Both depend on the study."""
    lines, data = [], jobs[0].data
    for job in jobs:
        recipe = job.recipe
        start = "pretrained" if recipe.pretrained else "random"
        frozen = "all" if recipe.frozen == 1 else "the first" if recipe.frozen else "none"
        lines.append(
            f"{REMOVER_TITLES[job.name]} is built on {recipe.backbone.partition('.')[0]}, with "
            f"{start} weights and {frozen} of its layers frozen."
        )
    sets = [*data.outlined.query("split == 'train'")["source"].unique()]
    titles = [set_title(name, study) for name in sets]
    if len(data.maskable("train")):
        titles.append(f"the study's own fruit, {set_title(CLUTTERED, study)}")
    return [*lines, f"They learn from the same pictures: {'; '.join(titles)}."]


def learning(jobs: Sequence[RemoverRun]) -> Axes:
    train, val = jobs[0].pictures()
    title = f"Both learn from {len(train)} pictures, with {len(val)} for validation"
    ax = new_axes(title, "Seconds of training", "Mask IoU in validation")
    histories = pd.concat(job.history().assign(remover=REMOVER_TITLES[job.name]) for job in jobs)
    histories["elapsed"] = histories.groupby("remover")["seconds"].cumsum()
    sns.lineplot(
        histories.reset_index(),
        x="elapsed",
        y="val_iou",
        hue="remover",
        style="remover",
        markers=True,
        ax=ax,
    )
    ax.set(xlim=(0, None), ylim=(0, 1))
    return legend_below(ax)


def scores(rows: pd.DataFrame, study: Study) -> Styler | HTML:
    if rows.empty:
        return say("No test photo has an outline to score against.")
    means = rows.groupby(["set", "remover"], sort=False).mean(numeric_only=True).reset_index()
    counts = rows.groupby(["set", "remover"]).size().groupby("set").max()
    origins = {
        name: f"{counted(count, 'picture')}: {set_title(str(name), study)}"
        for name, count in counts.items()
    }
    frame = pd.DataFrame(
        {
            "set": means["set"].map(origins),
            "Remover": means["remover"].map(REMOVER_TITLES),
            "Mask IoU": means["mask"],
            "Box IoU": means["box"],
            "ms a photo": (1000 * means["seconds"]).round().astype(int),
        }
    )
    return table(
        frame,
        "Each remover on pictures that it never saw",
        {"Mask IoU": SCORE, "Box IoU": SCORE},
        sections="set",
    )


def removals(removers: dict[str, Remover], frames: Sequence[Image.Image], caption: str) -> HTML:
    """A row per remover: its box on each frame, and beside it the splash."""
    if not frames:
        return say(f"{caption}: none are at hand.")
    figures = []
    for name, remover in removers.items():
        if name != "none":
            tiles = []
            for frame, mask in zip(frames, remover.masks(frames), strict=True):
                splash = Image.fromarray(cut_out(frame, mask, 2 * TILE, "splash")).resize(
                    frame.size
                )
                tiles += [
                    tile(boxed(frame, box_of(mask)), ["box"]),
                    tile(boxed(splash), ["splash"]),
                ]
            figures.append(figure(f"{caption}: {REMOVER_TITLES[name]}", tiles))
    return show(*figures)


def _by_cut(ablation: Ablation) -> dict[str, dict[str, str]]:
    """By backbone and then by cut, the names of the variants that differ in nothing else."""
    alike: dict[str, dict[str, str]] = {}
    for name, results in ablation.variants.items():
        r = results.study.recipe
        if not r.reconstruction:
            how = (
                "Whole frame"
                if r.background == "none"
                else f"{REMOVER_TITLES[r.background]}, {r.cut}"
            )
            alike.setdefault(r.model_dump_json(exclude={"background", "cut"}), {})[how] = name
    return {
        f"{recipe.backbone}, {CLUTTERED}" if recipe.clutter else recipe.backbone: variants
        for variants in alike.values()
        for recipe in [ablation.variants[next(iter(variants.values()))].study.recipe]
        if recipe.clutter or list(variants) != ["Whole frame"]
    }


def grading(ablation: Ablation) -> HTML | Styler:
    rows = []
    for backbone, variants in _by_cut(ablation).items():
        for how, name in variants.items():
            results = ablation.variants[name]
            note = " (undertrained)" if ablation.undertrained(results.heads[0], name) else ""
            rows.append((backbone, how + note, accuracy_text(results.main_test(results.heads[0]))))
    if not rows:
        return say("No variant with a background remover has been trained.")
    frame = pd.DataFrame(rows, columns=["backbone", "Graded from", "Test accuracy (95% interval)"])
    return table(frame, "Grading from each way of cutting the photo", sections="backbone")


def pasting(ablation: Ablation) -> list[str]:
    """Said only of a study in which photos were pasted."""
    pasted = [results for results in ablation.variants.values() if results.study.recipe.clutter]
    if not (pasted and len(pasted[0].data.maskable("train"))):
        return []
    return [
        "Fruit on a plain background have little background to lose. So each was pasted into "
        "clutter once, some of them in a drawn hand. Those backgrounds say nothing about the "
        "grade, which real ones may."
    ]


def answer(rows: pd.DataFrame, study: Study, ablation: Ablation) -> list[str]:
    lines = []
    for name, own in rows.groupby("set", sort=False):
        means = own.groupby("remover")["mask"].mean()
        best = listed(REMOVER_TITLES[str(k)] for k in means.index[means == means.max()])
        lines.append(
            f"The best mask IoU is {score(means.max())}, by {best}: {set_title(str(name), study)}."
        )
    names = [name for variants in _by_cut(ablation).values() for name in variants.values()]
    if short := [n for n in names if ablation.undertrained(ablation.variants[n].heads[0], n)]:
        lines.append(
            f"Undertrained networks: {len(short)} of {len(names)}. A gap between one of those and "
            "any other leaves it undecided whether removing the background helps."
        )
    return lines


def saliency(ablation: Ablation) -> HTML:
    figures = []
    for how, name in max(_by_cut(ablation).values(), key=len, default={}).items():
        results = ablation.variants[name]
        run = results.best_run(results.heads[0])
        photos = specimens(results.data.split(*results.test_sets), 1)
        pixels = run.pixels(photos)
        maps, tiles = insight.saliency(run.network(), pixels, "grade"), []
        for seen, values, grade in zip(pixels, maps, photos["grade"], strict=True):
            tiles += [tile(Image.fromarray(seen), [grade]), tile(heat(values), ["saliency"])]
        figures.append(
            figure(f"{how}: test photos, beside the pixels that move their grade", tiles)
        )
    return show(*figures)
