"""Photos with each fruit's box and grade drawn on them."""

import io
from collections.abc import Sequence
from os.path import commonpath
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..common.cache import digest
from ..common.errors import WorkbookError
from ..common.files import write_bytes
from ..data.photos import thumbnail
from .verdict import Row

SIDE = 1600  # pixels, at most
SMALLEST = 480  # a smaller photo is enlarged, or its labels would hide it
MARK = b"Drawn by ripeness grade"


def annotated(frame: Image.Image, rows: Sequence[Row], colours: dict[str, str]) -> Image.Image:
    """`rows` are the photo's, one per fruit. Several are numbered from left to right."""
    scale = max(1, SMALLEST / max(frame.size))
    picture = frame.resize([max(1, round(side * scale)) for side in frame.size])
    draw, unit = ImageDraw.Draw(picture), max(picture.size) / 240
    from matplotlib import get_data_path  # Pillow's own font has no accents

    font = ImageFont.truetype(
        f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", round(unit * (9 if len(rows) < 4 else 6.5))
    )

    def label(text: str, x: float, y: float) -> None:
        x = max(0, min(x + unit, picture.width - draw.textlength(text, font) - unit))
        draw.text((x, y + unit), text, "white", font, stroke_width=unit * 0.7, stroke_fill="black")

    fruit = [row for row in rows if row["status"] == "graded"]
    boxes = [
        np.array(row.get("box", "0 0 1 1").split(), float) * (picture.size * 2) for row in fruit
    ]
    for row, box in zip(fruit, boxes, strict=True):
        for colour, width in (("black", 1.8), (colours[row["grade"]], 1.2)):
            draw.rectangle(box.tolist(), outline=colour, width=round(unit * width))
    for number, (row, box) in enumerate(zip(fruit, boxes, strict=True), start=1):
        label(f"{number} {row['grade']}" if len(fruit) > 1 else row["grade"], *box[:2])
    if not fruit:
        label(rows[0]["status"].replace("_", " "), 0, 0)
    return picture


def drawing_files(photos: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Where each photo's copy goes: namesakes from different folders keep those folders."""
    real = {photo: photo.absolute().parent.resolve() / photo.name for photo in photos}
    root = commonpath([file.parent for file in real.values()] or [Path()])
    names = {photo: file.relative_to(root) for photo, file in real.items()}
    files = {
        photo: folder / (name if name.suffix == ".jpg" else f"{name}.jpg")
        for photo, name in names.items()
    }
    if folder.is_file():
        raise WorkbookError(f"--draw takes a folder, and {folder} is a file.")
    if len(set(files.values())) < len(set(names.values())):
        raise WorkbookError("Two photos, such as a.png and a.png.jpg, would get the same drawing.")
    for photo, file in files.items():
        if file.exists() and not (file.is_file() and file.read_bytes().endswith(_mark(photo))):
            raise WorkbookError(f"--draw would write over {file}. Choose another folder.")
    return files


def save_drawing(photo: Path, rows: Sequence[Row], grades: list[str], file: Path) -> None:
    from ..plots import grade_colours  # seconds to import, which plain grading does without

    encoded = io.BytesIO()
    picture = annotated(thumbnail(photo, SIDE), rows, grade_colours(grades))
    picture.save(encoded, "JPEG", quality=90)
    write_bytes(
        file, encoded.getvalue() + _mark(photo)
    )  # after the picture's end, so it is no metadata


def is_drawing_in(folder: Path, file: Path) -> bool:
    """The folder may lie among the photos, and its pictures are not to be graded in turn."""
    return (
        file.resolve().is_relative_to(folder.resolve())
        and file.is_file()
        and MARK in file.read_bytes()[-99:]
    )


def _mark(photo: Path) -> bytes:
    """A drawing may replace only an earlier one of the same photo."""
    return MARK + digest(str(photo.resolve())).encode()
