"""The pieces of HTML that make up one photo's card."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from PIL import Image

from ..common.head_names import head_title
from ..common.html import image, join
from ..data.gallery import jpeg
from ..data.sources.times import storage_name
from ..days.predictor import DaysPredictor, in_words
from ..grader.drawing import annotated
from ..grader.verdict import Row
from ..locate.finder import MOST_FRUIT
from ..plots import grade_colours

ONE, SEVERAL = 260, 480  # pixels on the page, for a photo of so many fruit


@dataclass(frozen=True)
class HeadPrediction:
    head: str
    grade: str
    score: float
    probabilities: np.ndarray


def drawn(frame: Image.Image, rows: Sequence[Row], grades: list[str]) -> Markup:
    side, picture = SEVERAL if len(rows) > 1 else ONE, frame.copy()
    picture.thumbnail((2 * side, 2 * side))
    picture = annotated(picture, rows, grade_colours(grades))
    style = f"width:{side * picture.width // max(picture.size)}px;max-width:100%;align-self:start"
    words = ", ".join(row.get("grade", "no grade") for row in rows)
    return image(jpeg(picture), "jpeg", f"The photo: {words}", style)


def why_no_grade(row: Row, fruits: list[str]) -> Markup:
    return Markup(
        '<p style="max-width:300px"><strong>No grade:</strong> {}. It knows {}.</p>'
    ).format(row["reason"], " and ".join(fruits))


def why_no_days(rows: Sequence[Row], days: DaysPredictor, storage: str) -> str:
    """Nothing, if every fruit has its days or the grader never tells any."""
    lacking = {row["fruit"] for row in rows if "storage" not in row}
    known = sorted({spec.fruit for spec in days.specs})
    if not (lacking and known):
        return ""
    if not lacking & set(known):
        return f"No days: they are known only for {' and '.join(known)}."
    if not storage:
        return "No days: they depend on the storage."
    return "No days: no fruit like this was followed in this storage."


def fruit_table(rows: Sequence[Row], grades: list[str], note: str) -> Markup:
    """Numbered as on the picture."""
    events = [e for e in ("ripe", "overripe") if any(in_words(row, e) for row in rows)]
    titles = ["", "Fruit", "Grade", "Sure", "Plausible", *(f"Days to {event}" for event in events)]
    lines = [_line("th", titles)]
    for number, row in enumerate(rows, start=1):
        sure, plausible = f"{row['confidence']:.0%}", row["plausible"].replace("|", " or ")
        days = (in_words(row, event) for event in events)
        lines.append(_line("td", [number, row["fruit"], row["grade"], sure, plausible, *days]))
    if len(rows) == MOST_FRUIT:
        note = f"It counts no further than {MOST_FRUIT}. {note}"
    counts = ", ".join(f"{rows[0][f'n_{g}']} {g}" for g in grades if rows[0][f"n_{g}"])
    return Markup(
        '<div style="font-size:12px;line-height:1.5"><div style="font-size:17px">'
        "<strong>{} fruit:</strong> {}</div><table>{}</table>{}</div>"
    ).format(len(rows), counts, join(lines), note)


def _line(tag: str, cells: Sequence[object]) -> Markup:
    cell = Markup('<{0} style="padding:0 10px 0 0;text-align:left">{1}</{0}>')
    return Markup("<tr>{}</tr>").format(join(cell.format(tag, each) for each in cells))


def summary(result: Row, grades: list[str], note: str) -> Markup:
    """In words, and as a mark on the scale."""
    days = [(f"Days to {event}", in_words(result, event)) for event in ("ripe", "overripe")]
    days.append(("Storage", storage_name(result.get("storage", ""))))
    return Markup(
        '<div style="width:200px;font-size:12px;line-height:1.5">'
        '<div style="font-size:17px"><strong>{grade}</strong> {fruit}</div>'
        "{confidence:.0%} sure<br>Plausible: {plausible}<br>{days}Score {score:.2f}"
        '<div style="position:relative;height:12px;margin:3px 0;'
        'background:linear-gradient(to right,{colours})">'
        '<span style="position:absolute;left:calc({place:.1%} - 3px);top:-3px;width:4px;'
        'height:16px;background:black;border:1px solid white"></span></div>'
        '<span>{first}</span><span style="float:right">{last}</span>'
        '<div style="clear:both;margin-top:4px">{note}</div></div>'
    ).format(
        **result
        | {"fruit": result["fruit"] or "", "plausible": result["plausible"].replace("|", " or ")},
        days=join(Markup("{}: <strong>{}</strong><br>").format(*e) for e in days if e[1]),
        colours=",".join(grade_colours(grades).values()),
        place=result["score"] / (len(grades) - 1),
        first=grades[0],
        last=grades[-1],
        note=note,
    )


def head_column(prediction: HeadPrediction, grades: list[str], colour: str) -> Markup:
    row = Markup(
        '<div style="display:flex;align-items:center;gap:6px"><span style="width:64px">{}</span>'
        '<span style="flex:1;background:#88888826">{}</span>'
        '<span style="width:38px;text-align:right">{}</span></div>'
    )
    bar = Markup('<span style="display:block;height:10px;width:{:.1%};background:{}"></span>')
    shares = zip(grade_colours(grades).items(), prediction.probabilities, strict=True)
    rows = [row.format(grade, bar.format(p, shade), f"{p:.0%}") for (grade, shade), p in shares]
    top = len(grades) - 1
    rows.append(
        row.format(
            f"Score 0–{top}", bar.format(prediction.score / top, colour), f"{prediction.score:.2f}"
        )
    )
    return Markup(
        '<div style="width:200px;font-size:12px;line-height:1.5;border-top:3px solid {}">'
        '<div style="font-size:15px">{}: <strong>{}</strong></div>{}</div>'
    ).format(colour, head_title(prediction.head), prediction.grade, join(rows))
