"""One photo's grade, beside what each head says of it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import HTML
from markupsafe import Markup
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from ..common.code import read_code
from ..common.html import figure, join, notice, show
from ..common.weights import save_weights
from ..data.gallery import boxed, heat, tile
from ..data.photos import Photo
from ..data.pixels import numbers, photo_of
from ..days.predictor import in_words
from ..days.summaries import storage_name
from ..evaluation.ensemble import Ensemble
from ..evaluation.insight import saliency
from ..grader.export import save_grader
from ..grader.grader import Grader
from ..grader.spec import Spec, find_spec, read_spec
from ..heads import CHANGED, HEADS, head_title
from ..locate.finder import open_frame
from ..metrics import DECODERS, score
from ..network import Network
from ..parts import Parts
from ..plots import grade_colours, head_colours
from ..runs.run import Architecture

FILE = "heads.safetensors"


@dataclass(frozen=True)
class HeadPrediction:
    head: str
    grade: str
    score: float
    probabilities: np.ndarray


def save_with_heads(ensemble: Ensemble, study_folder: Path, notices: list[str]) -> None:
    """The grader, and beside it each head's best seed on validation."""
    results, file = ensemble.results, study_folder / FILE
    file.unlink(missing_ok=True)  # they go with the old grader
    save_grader(ensemble, study_folder, notices)
    weights: dict[str, Tensor] = {}
    own_code = {}
    for run in map(results.best_run, results.heads):
        weights |= run.network().state_dict(prefix=f"{run.head}.")
        if not run.is_built_in:
            own_code[run.head] = _code_key(run.architecture)
    save_weights(weights, file, {"own_code": json.dumps(own_code)})


def _code_key(architecture: Architecture) -> str:
    return read_code(architecture.backbone, architecture.head).key


def _saved_heads(file: Path, spec: Spec, parts: Parts) -> dict[str, Network]:
    """Less those whose code has been edited or removed since."""
    with safe_open(file, "pt") as stored:
        own_code = json.loads((stored.metadata() or {}).get("own_code", "{}"))
    weights, recipe, networks = load_file(file), spec.network.recipe(), {}
    for head in dict.fromkeys([*HEADS, *own_code]):
        prefix, name = f"{head}.", head.removesuffix(CHANGED)
        own = {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}
        if own and name in HEADS | parts.heads:
            architecture = parts.architecture(recipe, name)
            if head not in own_code or own_code[head] == _code_key(architecture):
                networks[head] = architecture.build(recipe, len(spec.grades))
                networks[head].load_state_dict(own)
    return networks


@dataclass(frozen=True)
class HeadComparison:
    networks: dict[str, Network]  # by head
    grader: Grader  # finds the fruit, and gives the final grade

    @classmethod
    def load(cls, study_folder: Path, parts: Parts | None = None) -> "HeadComparison":
        """As it was saved, whatever has happened to the study's photos since."""
        spec, file = read_spec(find_spec(study_folder)), study_folder / FILE
        networks = _saved_heads(file, spec, parts or Parts()) if file.is_file() else {}
        is_same_code = spec.head in networks
        return cls(networks, Grader.load(study_folder, parts if is_same_code else None))

    @property
    def grades(self) -> list[str]:
        return self.grader.spec.grades

    def predictions(self, pixels: np.ndarray) -> list[HeadPrediction]:
        predictions = []
        for head, network in self.networks.items():
            probabilities, _ = network.predict(pixels)
            grade = self.grades[DECODERS[network.head.decoder](probabilities)[0]]
            predictions.append(
                HeadPrediction(head, grade, score(probabilities)[0], probabilities[0])
            )
        return predictions

    def cards(self, *captioned: tuple[Photo, str]) -> HTML:
        return show(*(self.card(open_frame(photo), caption)[1] for photo, caption in captioned))

    def card(
        self, frame: Image.Image, caption: str, storage: str = ""
    ) -> tuple[dict[str, Any], Markup]:
        """The grader's row, and a card with the boxed photo, its grade and each head's bars."""
        found = self.grader.find([frame])
        [result] = self.grader.grade_found(found, storage)
        picture = tile(boxed(frame, numbers(result.get("box", ""))), [], "transparent")
        if result["status"] != "graded":
            fruits = " or ".join(self.grader.spec.fruits)
            sentence = Markup("<p>No {} was found in this photo, so it gets no grade.</p>")
            return result, figure(caption, [picture, sentence.format(fruits)])
        colours = head_colours(self.networks)
        columns = [
            _column(each, self.grades, colours[head_title(each.head)])
            for each in self.predictions(found.pixels)
        ]
        return result, figure(caption, [picture, _summary(result, self.grades), *columns])

    def saliency(self, frame: Image.Image) -> Markup:
        pixels = self.grader.find([frame]).pixels
        tiles = [tile(Image.fromarray(pixels[0]), ["what is graded"])]
        for head, network in self.networks.items():
            tiles.append(tile(heat(saliency(network, pixels, "score")[0]), [head_title(head)]))
        return figure("Bright pixels are those that move the score", tiles)

    def caveats(self) -> Markup:
        return notice(self.grader.spec.notices)


def labelled(photos: pd.DataFrame) -> list[tuple[Photo, str]]:
    """Rows of the manifest, each with a caption that gives its true grade."""
    return [
        (photo_of(row), f"{row.source}: {row.label}, labelled {row.grade}")
        for row in photos.itertuples()
    ]


def _summary(result: dict[str, Any], grades: list[str]) -> Markup:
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
        '<span>{first}</span><span style="float:right">{last}</span></div>'
    ).format(
        **result
        | {"fruit": result["fruit"] or "", "plausible": result["plausible"].replace("|", " or ")},
        days=join(Markup("{}: <strong>{}</strong><br>").format(*e) for e in days if e[1]),
        colours=",".join(grade_colours(grades).values()),
        place=result["score"] / (len(grades) - 1),
        first=grades[0],
        last=grades[-1],
    )


def _column(prediction: HeadPrediction, grades: list[str], colour: str) -> Markup:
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
