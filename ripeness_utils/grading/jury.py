"""Every head's opinion of one photo."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import HTML
from markupsafe import Markup
from PIL import Image

from .. import scale
from ..analysis.findings import title
from ..analysis.results import Results
from ..data.pixels import numbers, photo_of
from ..figures.page import figure, join, notice, show
from ..figures.theme import HEAD_COLOURS, grade_colours
from ..figures.trays import tile
from ..figures.trust import boxed
from ..models.finding import open_frame
from ..models.network import Network
from ..photos import Photo
from ..study import Study
from .grader import Grader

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
    grader: Grader  # finds the fruit, and has the last word

    @classmethod
    def load(cls, results: Results, grader: Grader) -> "Jury":
        """For each head, the saved weights of the seed that did best on validation."""
        networks = {head: results.best_run(head).network() for head in results.heads}
        return cls(results.study, networks, grader)

    def grade(self, photo: Photo) -> list[Opinion]:
        return self._opinions(open_frame(photo))

    def _opinions(self, frame: Image.Image) -> list[Opinion]:
        _, pixels = self.grader.crops([frame])
        opinions = []
        for head, network in self.networks.items():
            probabilities, _ = network.predict(pixels)
            grade = self.study.grades[scale.DECODERS[network.head.decoder](probabilities)[0]]
            opinions.append(Opinion(head, grade, scale.score(probabilities)[0], probabilities[0]))
        return opinions

    def cards(self, *captioned: tuple[Photo, str]) -> HTML:
        """Each photo with its box and the grader's verdict, and the opinions side by side."""
        cards = []
        for photo, caption in captioned:
            frame = open_frame(photo)
            [verdict] = self.grader.judge([frame])
            picture = boxed(frame, numbers(verdict.get("box", "")))
            opinions = self._opinions(frame) if verdict["status"] == "graded" else []
            columns = [_column(opinion, self.study.grades) for opinion in opinions]
            cards.append(
                figure(caption, [tile(picture, self._lines(verdict), "transparent"), *columns])
            )
        return show(*cards, notice([DRAWN] if self.study.drawn else []))

    def _lines(self, verdict: dict[str, Any]) -> list[str]:
        if verdict["status"] != "graded":
            return [f"No {' or '.join(self.grader.spec.fruits)} was found, so there is no grade."]
        called = Markup("<strong>{} {}</strong>").format(verdict["grade"], verdict["fruit"] or "")
        return [called, f"{verdict['confidence']:.0%} sure", f"plausible: {verdict['plausible']}"]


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
