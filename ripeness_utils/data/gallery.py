"""Rows of small photos with captions, which `--no-photos` leaves out of a report."""

import io
from collections.abc import Iterable, Sequence

import matplotlib as mpl
import numpy as np
import pandas as pd
from IPython.display import HTML
from markupsafe import Markup
from PIL import Image, ImageDraw

from ..common.html import figure, image, join, show
from ..plots import grade_colours
from .photos import Photo, UnreadablePhoto, thumbnail
from .pixels import photo_of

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


def photo_row(
    caption: str, photos: pd.DataFrame, grades: list[str], *lines: Iterable[str]
) -> Markup:
    """Photos underlined in their true grade's colour, with a line of text from each of `lines`."""
    colours = grade_colours(grades)
    rows = zip(map(photo_of, photos.itertuples()), photos["grade"], *lines, strict=True)
    return figure(
        caption, (tile(path, text, colours.get(grade, "#BBBBBB")) for path, grade, *text in rows)
    )


def heat(values: np.ndarray) -> Image.Image:
    scaled = values / (np.quantile(values, 0.995) or 1)  # a lone hot pixel would darken the rest
    return Image.fromarray(mpl.colormaps["magma"](scaled.clip(0, 1), bytes=True)[..., :3])


def boxed(picture: Image.Image, *boxes: Sequence[float] | np.ndarray) -> Image.Image:
    """A small copy, with the boxes drawn so that they show on any background."""
    picture = picture.copy()
    picture.thumbnail((2 * TILE, 2 * TILE), reducing_gap=1)
    for box in boxes:
        edges = (np.multiply(box, picture.size * 2)).tolist()
        for colour, width in (("black", 5), ("cyan", 3)):
            ImageDraw.Draw(picture).rectangle(edges, outline=colour, width=width)
    return picture


def picture_row(caption: str, pictures: Iterable[np.ndarray], labels: Iterable[str]) -> HTML:
    """Each picture is H × W × 3 bytes, or H × W numbers, which are shown as a heat map."""
    shown = (heat(each) if each.ndim == 2 else Image.fromarray(each) for each in pictures)
    return show(figure(caption, (tile(p, [label]) for p, label in zip(shown, labels, strict=True))))
