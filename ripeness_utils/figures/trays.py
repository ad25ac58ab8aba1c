"""Trays of photos. These are the only raster pictures, which is how a report can leave them out."""

import io
from collections.abc import Iterable
from typing import Literal

import matplotlib as mpl
import numpy as np
import pandas as pd
import torch
from IPython.display import HTML
from markupsafe import Markup
from PIL import Image

from ..analysis import insight
from ..analysis.findings import fruit_count, title
from ..analysis.results import Results
from ..data.dataset import Dataset
from ..data.pixels import photo_of
from ..models.network import to_pixels
from ..photos import Photo, UnreadablePhoto, thumbnail
from ..study import Study
from ..training.batches import augment, draw_changes
from ..training.scenes import stage
from ..training.stock import free_stock
from .page import figure, image, join, say, show
from .theme import grade_colours

TILE = 108  # pixels on the page: three to a row on a phone


def jpeg(picture: Image.Image) -> bytes:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=88)
    return encoded.getvalue()


def tile(picture: Image.Image | Photo, lines: Iterable[str], colour: str = "#BBBBBB") -> Markup:
    lines = list(lines)
    if not isinstance(picture, Image.Image):
        try:
            picture = thumbnail(picture, 2 * TILE)
        except UnreadablePhoto as error:  # a file that was left out need not be a photo at all
            picture, lines = Image.new("RGB", (TILE, TILE), "#EEEEEE"), [*lines, str(error)]
    style = (
        f"width:{TILE}px;height:{TILE}px;object-fit:contain;display:block;margin:0 0 3px;"
        f"border-bottom:4px solid {colour}"
    )
    return Markup(
        '<div class="tile" style="width:{}px;font-size:12px;line-height:1.3;'
        'overflow-wrap:anywhere">{}{}</div>'
    ).format(
        TILE,
        image(jpeg(picture), "jpeg", join(lines, ", ").striptags(), style),
        join(lines, "<br>"),
    )


def _tray(caption: str, photos: pd.DataFrame, grades: list[str], *lines: Iterable[str]) -> Markup:
    """Photos underlined in their true grade's colour, with a line of text from each of `lines`."""
    colours = grade_colours(grades)
    rows = zip(map(photo_of, photos.itertuples()), photos["grade"], *lines, strict=True)
    return figure(
        caption, (tile(path, text, colours.get(grade, "#BBBBBB")) for path, grade, *text in rows)
    )


def _origins(photos: pd.DataFrame) -> pd.Series:
    return photos["label"].where(photos["identified"], photos["source"])


def specimens(data: Dataset, per_grade: int = 6) -> HTML:
    """A row per grade of the sources that are trained on, then a row for each of the others."""
    trays = insight.specimens(data.familiar(), per_grade).groupby("grade", sort=False)
    figures = [_tray(grade, rows, data.grades, rows["label"]) for grade, rows in trays]
    for source, photos in data.photos.drop(data.familiar().index).groupby("source", sort=False):
        rows = insight.specimens(photos, max(1, per_grade // photos["grade"].nunique()))
        figures.append(_tray(f"For testing only: {source}", rows, data.grades, rows["grade"]))
    return show(*figures)


def left_out(data: Dataset) -> HTML:
    ungraded = data.manifest[data.manifest["grade"] == ""]
    reasons = ungraded.drop_duplicates(["source", "label"]).groupby("reason")
    return show(
        *(
            _tray(f"Left out: {why}", rows[:12], data.grades, rows["label"][:12])
            for why, rows in reasons
        )
    )


def augmented(data: Dataset, study: Study, variants: int = 5) -> HTML:
    chance, recipe, figures = torch.Generator().manual_seed(0), study.recipe, []
    rows = insight.specimens(data.maskable("train") if study.locator else data.split("train"), 1)
    originals = data.pixels(rows)
    if study.locator:
        stock = free_stock(data, rows, "train", recipe.image_size, recipe.pasted)
    for k, (pixels, grade) in enumerate(zip(originals, rows["grade"], strict=True)):
        same = torch.full([variants], k)
        if study.locator:
            images, _ = stage(stock, same, recipe, chance)
        else:
            images = augment(
                torch.from_numpy(originals)[same], *draw_changes(variants, recipe, chance)
            )
        changed = to_pixels(images)
        tiles = [tile(Image.fromarray(pixels), ["original"], grade_colours(data.grades)[grade])]
        tiles += [tile(Image.fromarray(picture), ["augmented"]) for picture in changed]
        figures.append(figure(grade, tiles))
    return show(*figures)


def disagreements(results: Results, count: int = 12) -> HTML:
    photos, grades = insight.disagreements(results), results.study.grades
    if photos.empty:
        return say(
            "The heads agree on every test photo."
            if results.heads[1:]
            else "It takes two heads to disagree."
        )
    caption = f"The heads disagree on photos of {fruit_count(photos)}"
    photos = insight.taking_turns(photos, "split")[:count]
    calls = ([f"{head}: {grades[k]}" for k in photos[head]] for head in results.heads)
    return show(
        _tray(caption, photos, grades, _origins(photos), "true: " + photos["grade"], *calls)
    )


def worst_mistakes(results: Results, count: int = 6) -> HTML:
    grades, figures = results.study.grades, []
    for head in results.heads:
        photos = insight.taking_turns(insight.worst_mistakes(results, head), "split")[:count]
        calls = [f"called: {grades[k]}" for k in photos["predicted"]]
        losses = [f"loss {loss:.1f}" for loss in photos["loss"]]
        seeds = [f"seed {seed}" for seed in photos["seed"]]
        caption = f"{title(head)}: {'highest-loss mistakes' if calls else 'no mistakes'}"
        truths = [f"true: {grade}" for grade in photos["grade"]]
        figures.append(
            _tray(caption, photos, grades, _origins(photos), truths, calls, losses, seeds)
        )
    return show(*figures)


def suspects(photos: pd.DataFrame, grades: list[str]) -> HTML:
    lines = photos["name"], "labelled: " + photos["grade"], "seems: " + photos["seems"]
    return show(_tray("Worth a second look", photos, grades, *lines)) if len(photos) else show()


def saliency(results: Results, of: Literal["grade", "score"]) -> HTML:
    data = results.data
    photos = insight.specimens(data.split(*results.test_sets), 1)
    pixels, colours = results.runs[0].pixels(photos), grade_colours(data.grades)
    tiles = (
        tile(Image.fromarray(p), [g], colours[g])
        for p, g in zip(pixels, photos["grade"], strict=True)
    )
    figures = [figure("Test photos, as the networks see them", tiles)]
    what = "its grade's probability" if of == "grade" else "its ripeness score"
    for head in results.heads:
        maps = insight.saliency(results.best_run(head).network(), pixels, of)
        tiles = (
            tile(heat(m), [grade], colours[grade])
            for m, grade in zip(maps, photos["grade"], strict=True)
        )
        figures.append(figure(f"{title(head)}: the pixels that move {what}", tiles))
    return show(*figures)


def heat(values: np.ndarray) -> Image.Image:
    scaled = values / (np.quantile(values, 0.995) or 1)  # a lone hot pixel would darken the rest
    return Image.fromarray(mpl.colormaps["magma"](scaled.clip(0, 1), bytes=True)[..., :3])


def components(projections: list[insight.Projection], grades: list[str], count: int = 6) -> HTML:
    figures = []
    for projection in projections:
        for name in ("PC1", "PC2"):
            photos = projection.along(name, count)
            caption = f"{title(projection.head)}: from one end of {name} to the other"
            figures.append(
                _tray(caption, photos, grades, photos["grade"], photos[name].map("{:+.1f}".format))
            )
    return show(*figures)
