"""Every head's opinion of one photo."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import HTML
from markupsafe import Markup
from PIL import Image
from safetensors.torch import load_file
from torch import nn

from .. import scale
from ..analysis.day_findings import storage_name
from ..analysis.findings import title
from ..analysis.insight import saliency
from ..analysis.results import Results
from ..data.pixels import numbers, photo_of
from ..figures.page import figure, join, notice, show
from ..figures.theme import HEAD_COLOURS, grade_colours
from ..figures.trays import heat, tile
from ..figures.trust import boxed
from ..models.autoencoder import build_network
from ..models.finding import open_frame
from ..models.heads import HEADS
from ..models.network import Network, save_weights
from ..photos import Photo
from .almanac import in_words
from .grader import Grader

FILE = "heads.safetensors"


@dataclass(frozen=True)
class Opinion:
    head: str
    grade: str
    score: float
    probabilities: np.ndarray


@dataclass(frozen=True)
class Jury:
    networks: dict[str, Network]
    grader: Grader  # finds the fruit, and has the last word

    @classmethod
    def load(cls, study_folder: Path) -> "Jury":
        """As it was saved, whatever has happened to the study's photos since."""
        grader, file = Grader.load(study_folder), study_folder / FILE
        weights = load_file(file) if file.is_file() else {}  # the grader alone can still grade
        recipe, grades = grader.spec.network.recipe(), len(grader.spec.grades)
        heads = [head for head in HEADS if any(key.startswith(f"{head}.") for key in weights)]
        networks = {head: build_network(recipe, head, grades) for head in heads}
        nn.ModuleDict(networks).load_state_dict(weights)
        return cls(networks, grader)

    @staticmethod
    def save(results: Results, study_folder: Path) -> None:
        """For each head, the seed that did best on validation."""
        networks = {head: results.best_run(head).network() for head in results.heads}
        save_weights(nn.ModuleDict(networks).state_dict(), study_folder / FILE)

    @property
    def grades(self) -> list[str]:
        return self.grader.spec.grades

    def grade(self, photo: Photo) -> list[Opinion]:
        return self._opinions(self.grader.crops([open_frame(photo)])[1])

    def _opinions(self, pixels: np.ndarray) -> list[Opinion]:
        opinions = []
        for head, network in self.networks.items():
            probabilities, _ = network.predict(pixels)
            grade = self.grades[scale.DECODERS[network.head.decoder](probabilities)[0]]
            opinions.append(Opinion(head, grade, scale.score(probabilities)[0], probabilities[0]))
        return opinions

    def cards(self, *captioned: tuple[Photo, str]) -> HTML:
        return show(*(self.card(open_frame(photo), caption)[1] for photo, caption in captioned))

    def card(
        self, frame: Image.Image, caption: str, storage: str = ""
    ) -> tuple[dict[str, Any], Markup]:
        """The grader's verdict, and that beside the boxed photo and each head's opinion."""
        found, pixels = self.grader.crops([frame])
        [verdict] = self.grader.judge(found, pixels, storage)
        picture = tile(boxed(frame, numbers(verdict.get("box", ""))), [], "transparent")
        if verdict["status"] != "graded":
            fruits = " or ".join(self.grader.spec.fruits)
            sentence = Markup("<p>No {} was found in this photo, so it gets no grade.</p>")
            return verdict, figure(caption, [picture, sentence.format(fruits)])
        columns = [_column(opinion, self.grades) for opinion in self._opinions(pixels)]
        return verdict, figure(caption, [picture, _verdict(verdict, self.grades), *columns])

    def saliency(self, frame: Image.Image) -> Markup:
        _, pixels = self.grader.crops([frame])
        tiles = [tile(Image.fromarray(pixels[0]), ["what is graded"])]
        for head, network in self.networks.items():
            tiles.append(tile(heat(saliency(network, pixels, "score")[0]), [title(head)]))
        return figure("Bright pixels are those that move the score", tiles)

    def caveats(self) -> Markup:
        return notice(self.grader.spec.notices)


def labelled(photos: pd.DataFrame) -> list[tuple[Photo, str]]:
    """Rows of the manifest, each with a caption that gives its true grade."""
    return [
        (photo_of(row), f"{row.source}: {row.label}, labelled {row.grade}")
        for row in photos.itertuples()
    ]


def _verdict(verdict: dict[str, Any], grades: list[str]) -> Markup:
    """In words, and as a mark on the scale."""
    days = [(f"Days to {event}", in_words(verdict, event)) for event in ("ripe", "overripe")]
    days.append(("Storage", storage_name(verdict.get("storage", ""))))
    return Markup(
        '<div style="width:200px;font-size:12px;line-height:1.5">'
        '<div style="font-size:17px"><strong>{grade}</strong> {fruit}</div>'
        "{confidence:.0%} sure<br>Plausible: {plausible}<br>{days}Score {score:.2f}"
        '<div style="position:relative;height:12px;margin:3px 0;'
        'background:linear-gradient(to right,{colours})">'
        '<span style="position:absolute;left:calc({place:.1%} - 3px);top:-3px;width:4px;'
        'height:16px;background:black;border:1px solid white"></span></div>'
        '<span>{first}</span><span style="float:right">{last}</span></div>'
    ).format(
        **verdict
        | {"fruit": verdict["fruit"] or "", "plausible": verdict["plausible"].replace("|", " or ")},
        days=join(Markup("{}: <strong>{}</strong><br>").format(*e) for e in days if e[1]),
        colours=",".join(grade_colours(grades).values()),
        place=verdict["score"] / (len(grades) - 1),
        first=grades[0],
        last=grades[-1],
    )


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
        '<div style="width:200px;font-size:12px;line-height:1.5;border-top:3px solid {}">'
        '<div style="font-size:15px">{}: <strong>{}</strong></div>{}</div>'
    ).format(colour, title(opinion.head), opinion.grade, join(rows))
