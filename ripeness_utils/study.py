"""A study: one TOML file with the grades, the sources, the recipe and the grid of runs."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from .errors import Settings, WorkbookError, refuse_unknown
from .sources.base import Share
from .sources.captioned import Captioned
from .sources.collected import Collected
from .sources.drawn import Drawn
from .sources.labelled import Coco, Folders, Named
from .sources.others import Others
from .sources.own import Own
from .sources.turntable import Turntable

BUILT_IN = {file.stem: file for file in sorted((Path(__file__).parent / "studies").glob("*.toml"))}
DEFAULT, OFFLINE, FOLDED = "ripeness", "sketchbook", "leave-one-source-out"
NOT_TESTS = ("train", "val", "calibration")


def _as_list(value: object) -> object:
    """The command line and papermill pass `42,7` as text and `7` as a number."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return [value] if isinstance(value, int) else value


def _distinct(values: list[Any]) -> list[Any]:
    if len({str(value).casefold() for value in values}) < len(values):
        raise ValueError("each may be listed only once")
    return values


Listed = (BeforeValidator(_as_list), AfterValidator(_distinct), Field(min_length=1))
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Chance = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(pattern=r"^\w[\w-]*$")]  # becomes part of a path
AnySource = Annotated[
    Turntable | Captioned | Collected | Own | Folders | Named | Coco | Drawn,
    Field(discriminator="kind"),
]


class Recipe(Settings):
    """How every head is trained. The defaults are the course recipe."""

    backbone: str = "resnet18.tv_in1k"
    pretrained: bool = True
    frozen: float = Field(default=0, ge=0, le=1)  # this share of its layers, from the input on
    image_size: int = Field(default=112, ge=32, le=1024)
    epochs: PositiveInt = 8
    epoch_photos: PositiveInt | None = None  # else as many as there are training photos
    keep: Literal["best", "last"] = "best"  # of the epochs, by validation
    batch_size: int = Field(default=32, ge=2)
    learning_rate: float = Field(default=3e-4, gt=0)
    warmup: Share = 0  # of all steps
    head_rate_factor: float = Field(default=10, gt=0)
    weight_decay: float = Field(default=1e-4, ge=0)
    balanced: bool = True
    min_crop_area: float = Field(default=0.6, gt=0, le=1)
    flips: bool = True
    rotation: float = Field(default=20, ge=0, le=180)
    brightness: float = Field(default=0.25, ge=0, lt=1)
    contrast: float = Field(default=0.25, ge=0, lt=1)
    # A study with a locator stages scenes, by these in place of `min_crop_area`.
    crop: bool = True  # grade the fruit's box, not the whole frame
    smallest: float = Field(default=0.65, gt=0)  # the fruit's length over the picture's side
    largest: float = Field(default=1.3, gt=0)
    pasted: Chance = 0.5  # put on another ground
    bunches: Chance = 0.2  # of those, multiplied
    hands: Chance = 0.15
    leaves: Chance = 0.3
    faded: Chance = 0  # of the pasted, turned dark and grey; it would make a grade wrong
    greened: Share = 0  # of the draws: middle grades recoloured green, as the first grade
    tint: Share = 0.15  # how far the light's colour strays from white
    akin: list[NonNegativeInt] = Field(default_factory=list)  # the locator's hint: see Locator


class Quick(Settings):
    """What `--quick` cuts a study down to, besides keeping only its first seed."""

    epochs: PositiveInt = 2
    photos: PositiveInt = 100  # per split and grade


class Study(Settings):
    title: str
    question: str = ""
    grades: Annotated[
        list[Annotated[str, Field(min_length=1)]], *Listed, Field(min_length=2, max_length=10)
    ]
    heads: Annotated[list[str], *Listed]
    seeds: Annotated[list[Seed], *Listed]
    test_sets: dict[Name, str] = Field(min_length=1)  # name → what it holds
    sources: dict[Name, AnySource] = Field(min_length=1)
    others: dict[Name, Others] = Field(default_factory=dict)  # photos of none of its fruit
    recipe: Recipe = Recipe()
    locator: Recipe | None = None  # without one, whole frames are graded and none is refused
    folds: list[Name] = Field(default_factory=list)  # sources that are left out in turn
    developed_on: list[Name] = Field(default_factory=list)  # the folds that shaped the recipe
    quick: Quick = Quick()
    limitations: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if taken := {*NOT_TESTS, "excluded", "pooled"} & set(self.test_sets):
            raise ValueError(f"a test set cannot be called {', '.join(sorted(taken))}")
        for name, source in self.sources.items():
            refuse_unknown(f"grade in source {name}:", source.grades_used(), self.grades)
            refuse_unknown(f"test set in source {name}:", source.test_sets_used(), self.test_sets)
            for ends in source.ranges.values():
                refuse_unknown(f"grade in the ranges of source {name}:", ends, self.grades)
        refuse_unknown("source in folds:", self.folds, self.sources)
        refuse_unknown("source in developed_on:", self.developed_on, self.sources)
        return self

    def without(self, fold: str) -> "Study":
        """This study with one source kept from everything but a test set of its own."""
        if not self.folds:
            raise WorkbookError(f"This study has no folds. Try the {FOLDED} study.")
        refuse_unknown("fold", [fold], self.folds)
        tested = self.sources[fold].model_copy(update={"test_only": True, "test_set": fold})
        changes = {
            "sources": self.sources | {fold: tested},
            "test_sets": self.test_sets | {fold: "a source that was never trained on"},
            "folds": [],
        }
        return self.model_copy(update=changes)

    @property
    def drawn(self) -> bool:
        return any(isinstance(source, Drawn) for source in self.sources.values())

    def adjusted(
        self,
        *,
        quick: bool = False,
        heads: str | Sequence[str] | None = None,
        seeds: str | int | Sequence[int] | None = None,
        overrides: Mapping[str, object] | None = None,
    ) -> "Study":
        """This study with another grid or recipe. What is asked for by name wins over `quick`."""
        values = self.model_dump()
        if quick:
            values["seeds"] = self.seeds[:1]
            for recipe in filter(None, (values["recipe"], values["locator"])):
                recipe["epochs"] = min(self.quick.epochs, recipe["epochs"])
        values["recipe"] |= overrides or {}
        values |= {
            key: value for key, value in (("heads", heads), ("seeds", seeds)) if value is not None
        }
        return Study.parse(values, "these settings")


def load_study(file: Path) -> Study:
    return Study.parse(_read(file), f"the study {file}")


def _read(file: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise WorkbookError(f"Cannot read the study {file}: {error}") from None
    if "based_on" not in values:
        return values
    base = values.pop("based_on")
    refuse_unknown("study in based_on:", [base], BUILT_IN)
    return _merged(_read(BUILT_IN[base]), values)


def _merged(base: Any, changes: Any) -> Any:
    """Tables merge key by key. Anything else is replaced."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
