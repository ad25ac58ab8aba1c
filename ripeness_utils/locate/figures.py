"""What background removers find, how well, and what that does to grading."""

from collections.abc import Sequence

import pandas as pd
import seaborn as sns
from IPython.display import HTML
from matplotlib.axes import Axes
from pandas.io.formats.style import Styler
from PIL import Image

from ..common.html import figure, say, show, table
from ..common.words import counted
from ..data.gallery import TILE, boxed, heat, tile
from ..data.picks import specimens
from ..evaluation import insight
from ..evaluation.ablation import Ablation
from ..evaluation.comparison import accuracy_text
from ..evaluation.results import Results
from ..plots import legend_below, new_axes
from .annotated import CLUTTERED, PLAIN
from .remover_run import RemoverRun
from .removers import REMOVER_TITLES, Remover, box_of, cut_out


def learning(jobs: Sequence[RemoverRun]) -> Axes:
    train, val = jobs[0].pictures()
    title = f"Both learn from {len(train)} pictures, with {len(val)} for validation"
    ax = new_axes(title, "Seconds of training", "Validation mask IoU")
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


def scores(rows: pd.DataFrame) -> Styler | HTML:
    if rows.empty:
        return say("No test photo has an outline to score against.")
    means = rows.groupby(["set", "remover"], sort=False).mean(numeric_only=True).reset_index()
    counts = rows.groupby(["set", "remover"]).size().groupby("set").max()
    origins = {
        name: f"{name}: {counted(count, 'picture')}, "
        + ("model-labelled masks" if name in (PLAIN, CLUTTERED) else "outlines drawn by people")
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
        {"Mask IoU": "{:.2f}", "Box IoU": "{:.2f}"},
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


def _by_cut(ablation: Ablation) -> dict[str, dict[str, Results]]:
    """By backbone and then by cut, the variants that differ in nothing else."""
    alike: dict[str, dict[str, Results]] = {}
    for results in ablation.variants.values():
        r = results.study.recipe
        if not r.reconstruction:
            how = (
                "Whole frame"
                if r.background == "none"
                else f"{REMOVER_TITLES[r.background]}, {r.cut}"
            )
            alike.setdefault(r.model_dump_json(exclude={"background", "cut"}), {})[how] = results
    return {
        f"{recipe.backbone}, {CLUTTERED}" if recipe.clutter else recipe.backbone: variants
        for variants in alike.values()
        for recipe in [next(iter(variants.values())).study.recipe]
        if recipe.clutter or list(variants) != ["Whole frame"]
    }


def grading(ablation: Ablation) -> Styler | HTML:
    rows = [
        (backbone, how, accuracy_text(results, results.heads[0]))
        for backbone, variants in _by_cut(ablation).items()
        for how, results in variants.items()
    ]
    if not rows:
        return say("No variant with a background remover has been trained.")
    frame = pd.DataFrame(rows, columns=["backbone", "Graded from", "Test accuracy (95% interval)"])
    caption = "Grading with and without the background"
    return table(frame, caption, sections="backbone")


def saliency(ablation: Ablation) -> HTML:
    figures = []
    for how, results in max(_by_cut(ablation).values(), key=len, default={}).items():
        run = results.best_run(results.heads[0])
        photos = specimens(results.data.split(*results.test_sets), 1)
        pixels = run.pixels(photos)
        maps, tiles = insight.saliency(run.network(), pixels, "grade"), []
        for seen, values, grade in zip(pixels, maps, photos["grade"], strict=True):
            tiles += [tile(Image.fromarray(seen), [grade]), tile(heat(values), ["saliency"])]
        figures.append(figure(how, tiles))
    return show(*figures)
