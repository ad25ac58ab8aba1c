"""One photo's grade, beside what each head says of it."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from IPython.display import HTML
from markupsafe import Markup
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from ..common.code import read_code
from ..common.head_names import CHANGED, head_title
from ..common.html import figure, notice, show
from ..common.weights import save_weights
from ..data.gallery import heat, tile
from ..data.photos import Photo
from ..data.pixels import photo_of
from ..evaluation.ensemble import Ensemble
from ..evaluation.insight import saliency
from ..grader.export import save_grader
from ..grader.grader import Grader
from ..grader.spec import Spec, find_spec, read_spec
from ..grader.verdict import Row
from ..heads import HEADS
from ..locate.finder import open_frame
from ..metrics import DECODERS, score
from ..network import Network
from ..parts import Parts
from ..plots import head_colours
from ..runs.run import Architecture
from .cards import (
    HeadPrediction,
    drawn,
    fruit_table,
    head_column,
    summary,
    why_no_days,
    why_no_grade,
)

FILE = "heads.safetensors"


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
        detail = self.grader.spec.detail
        return show(*(self.card(open_frame(photo, detail), text)[1] for photo, text in captioned))

    def card(
        self, frame: Image.Image, caption: str, storage: str = "", fruit: str | None = None
    ) -> tuple[list[Row], Markup]:
        """The grader's rows, and a card: the photo with its boxes, and then one fruit's grade with
        each head's bars, or a table of several fruit."""
        [verdict] = self.grader.verdicts([frame], fruit)
        rows = self.grader.rows(verdict, storage)
        picture = drawn(frame, rows, self.grades)
        if rows[0]["status"] != "graded":
            return rows, figure(caption, [picture, why_no_grade(rows[0], self.grader.spec.fruits)])
        note = why_no_days(rows, self.grader.days_predictor, storage)
        if len(rows) > 1:
            return rows, figure(caption, [picture, fruit_table(rows, self.grades, note)])
        colours = head_colours(self.networks)
        columns = [
            head_column(each, self.grades, colours[head_title(each.head)])
            for each in self.predictions(verdict.in_reading_order().crops)
        ]
        return rows, figure(caption, [picture, summary(rows[0], self.grades, note), *columns])

    def saliency(self, frame: Image.Image, fruit: str | None = None) -> Markup:
        """Of the surest fruit."""
        [verdict] = self.grader.verdicts([frame], fruit)
        pixels = verdict.crops[[verdict.found.argmax()]]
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
