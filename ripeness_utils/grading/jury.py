"""Every head's opinion of one photo."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from IPython.display import HTML
from markupsafe import Markup

from .. import scale
from ..analysis.findings import title
from ..analysis.results import Results
from ..data.pixels import photo_of
from ..figures.page import figure, join, notice, show
from ..figures.theme import HEAD_COLOURS, grade_colours
from ..figures.trays import tile
from ..models.network import Network
from ..photos import Photo, read_pixels, thumbnail
from ..study import Study

DRAWN = "These models were trained on drawings. Their grades of real photos mean nothing."


@dataclass(frozen=True)
class Opinion:
    head: str
    grade: str
    score: float
    probabilities: np.ndarray


@dataclass(frozen=True)
class Jury:
    study: Study
    networks: dict[str, Network]

    @classmethod
    def load(cls, results: Results) -> "Jury":
        """For each head, the saved weights of the seed that did best on validation."""
        return cls(
            results.study, {head: results.best_run(head).network() for head in results.heads}
        )

    def grade(self, photo: Photo) -> list[Opinion]:
        pixels = read_pixels(photo, self.study.recipe.image_size)[None]
        opinions = []
        for head, network in self.networks.items():
            probabilities, _ = network.predict(pixels)
            grade = self.study.grades[scale.DECODERS[network.head.decoder](probabilities)[0]]
            opinions.append(Opinion(head, grade, scale.score(probabilities)[0], probabilities[0]))
        return opinions

    def cards(self, *captioned: tuple[Photo, str]) -> HTML:
        """Each photo with the opinions side by side."""
        cards = []
        for photo, caption in captioned:
            columns = [_column(opinion, self.study.grades) for opinion in self.grade(photo)]
            cards.append(
                figure(caption, [tile(thumbnail(photo, 320), [], "transparent"), *columns])
            )
        return show(*cards, notice([DRAWN] if self.study.drawn else []))


def labelled(photos: pd.DataFrame) -> list[tuple[Photo, str]]:
    """Rows of the manifest, each with a caption that gives its true grade."""
    return [
        (photo_of(row), f"{row.source}: {row.label}, labelled {row.grade}")
        for row in photos.itertuples()
    ]


def _column(opinion: Opinion, grades: list[str]) -> Markup:
    row = Markup(
        '<div style="display:flex;align-items:center;gap:6px"><span style="width:64px">{}</span>'
        '<span style="flex:1;background:#88888826">{}</span>'
        '<span style="width:38px;text-align:right">{}</span></div>'
    )
    bar = Markup('<span style="display:block;height:10px;width:{:.1%};background:{}"></span>')
    shares = zip(grade_colours(grades).items(), opinion.probabilities, strict=True)
    rows = [row.format(grade, bar.format(p, colour), f"{p:.0%}") for (grade, colour), p in shares]
    top, colour = len(grades) - 1, HEAD_COLOURS[opinion.head]
    rows.append(
        row.format(
            f"Score 0–{top}", bar.format(opinion.score / top, colour), f"{opinion.score:.2f}"
        )
    )
    return Markup(
        '<div style="width:230px;font-size:12px;line-height:1.5;border-top:3px solid {}">'
        '<div style="font-size:15px">{}: <strong>{}</strong></div>{}</div>'
    ).format(colour, title(opinion.head), opinion.grade, join(rows))
