"""grader.json: what a saved grader says of itself."""

import json
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from ..common.cache import file_digest
from ..common.errors import Settings, WorkbookError
from ..common.files import whole_folder, write_text
from ..days.predictor import SurvivalSpec
from ..evaluation.calibration import Calibration
from ..evaluation.colour_rule import ColourRule
from ..locate.finder import DETAIL, detail_for
from ..recipe import Background, Cut, Recipe, Scaling

FORMAT = 3
FOLDER, SPEC, WEIGHTS, GRAPH = "grader", "grader.json", "weights.safetensors", "grader.onnx"
COMPILED = "compiled.zip"  # what format 2 has in place of the graph


class Shape(Settings):
    """All that it takes to rebuild a network."""

    backbone: str = Field(pattern=r"^[\w.-]+$")  # a timm name, never a place to fetch from
    image_size: int = Field(ge=32, le=1024)
    akin: list[int]
    scaling: Scaling
    reconstruction: float
    mirrored: bool
    days_loss: float
    background: Background
    cut: Cut
    pyramid: int
    surface: bool = False

    @classmethod
    def of(cls, recipe: Recipe) -> "Shape":
        return cls(**recipe.model_dump(include=set(cls.model_fields)))

    def recipe(self) -> Recipe:
        return Recipe(**self.model_dump())


class Spec(Settings):
    """The contents of grader.json."""

    format: Literal[2, 3] = 3
    grades: list[str]
    fruits: list[str]
    head: str  # its name; a user's own exists only in the compiled networks
    members: PositiveInt
    network: Shape
    locator: Shape | None  # the detector; in format 2, a `Segmenter`
    remover: Shape | None  # where the network's `background` names one that is trained
    crop: bool
    calibration: Calibration
    dials: list[SurvivalSpec]  # the days that it predicts; format 2 has this name for them
    peel_colour: bool  # whether it is among the cues for those days
    notices: list[str]  # what its user must know before believing it
    checksum: str = ""  # of the weights
    # Format 2 has none of these.
    verifier: Shape | None = None
    bunched: list[str] = Field(default_factory=list)  # the fruits of which a bunch counts as one
    needs_colour: bool = False  # it does, unless it learnt from grey photos too
    colour: ColourRule | None = None
    graph_checksum: str = ""

    @property
    def has_masks(self) -> bool:
        """Whether it can tell the peel from the background."""
        return bool(self.locator) or (
            self.network.background != "none" and self.network.cut != "box"
        )

    @property
    def detail(self) -> int:
        """The pixels to decode, across a photo's short side."""
        return detail_for(self.locator.image_size) if self.locator and self.verifier else DETAIL

    def shapes(self) -> dict[str, Shape]:
        """Of all its networks, by the names that they are saved under."""
        members = {f"members.{k}": self.network for k in range(self.members)}
        finders = {"locator": self.locator, "verifier": self.verifier, "remover": self.remover}
        return members | {name: shape for name, shape in finders.items() if shape}

    def parts(self) -> list[str]:
        """The names of all that format 3 keeps among its weights, but for the days."""
        return [*self.shapes(), *([] if self.locator else ["novelty"])]


def read_spec(file: Path) -> Spec:
    try:
        values = json.loads(file.read_bytes())
        newer = values["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise WorkbookError(f"{file} is damaged. Copy or save the grader again.") from None
    if newer:
        raise WorkbookError(
            f"{file} has format {values['format']}, and this release reads up to {FORMAT}. "
            "Upgrade ripeness-workbook."
        )
    return Spec.parse(values, f"the grader {file}")


def save_spec(spec: Spec, folder: Path) -> None:
    """With the checksums of the files that are beside it."""
    files = {"checksum": folder / WEIGHTS, "graph_checksum": folder / GRAPH}
    checksums = {name: file_digest(file) if file.is_file() else "" for name, file in files.items()}
    write_text(folder / SPEC, spec.model_copy(update=checksums).model_dump_json(indent=2))


def has_whole_graph(spec: Spec, folder: Path) -> bool:
    """Whether the graph in the grader's folder is the one that was saved."""
    return (folder / GRAPH).is_file() and file_digest(folder / GRAPH) == spec.graph_checksum


def find_spec(folder: Path) -> Path:
    """In a study's folder, or in its grader's."""
    for place in (folder, folder / FOLDER):
        if (file := whole_folder(place) / SPEC).is_file():
            return file
    raise WorkbookError(
        f"There is no saved grader in {folder}. `ripeness run` saves one in <out>/<study>."
    )
