"""A study: one TOML file with the grades, the sources, the recipe and the grid of runs."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from .errors import Settings, WorkbookError, refuse_unknown
from .sources.captioned import Captioned
from .sources.collected import Collected
from .sources.drawn import Drawn
from .sources.labelled import Coco, Folders
from .sources.turntable import Turntable

BUILT_IN = {file.stem: file for file in sorted((Path(__file__).parent / "studies").glob("*.toml"))}
DEFAULT, OFFLINE = "course", "sketchbook"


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
Name = Annotated[str, Field(pattern=r"^\w[\w-]*$")]  # becomes part of a path
AnySource = Annotated[
    Turntable | Captioned | Collected | Folders | Coco | Drawn, Field(discriminator="kind")
]


class Recipe(Settings):
    """How every head is trained. The defaults are the course recipe."""

    backbone: str = "resnet18.tv_in1k"
    pretrained: bool = True
    image_size: int = Field(default=112, ge=32, le=1024)
    epochs: PositiveInt = 8
    batch_size: int = Field(default=32, ge=2)
    learning_rate: float = Field(default=3e-4, gt=0)
    head_rate_factor: float = Field(default=10, gt=0)
    weight_decay: float = Field(default=1e-4, ge=0)
    balanced: bool = True
    min_crop_area: float = Field(default=0.6, gt=0, le=1)
    flips: bool = True
    rotation: float = Field(default=20, ge=0, le=180)
    brightness: float = Field(default=0.25, ge=0, lt=1)
    contrast: float = Field(default=0.25, ge=0, lt=1)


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
    recipe: Recipe = Recipe()
    quick: Quick = Quick()
    limitations: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if taken := {"train", "val", "excluded", "pooled"} & set(self.test_sets):
            raise ValueError(f"a test set cannot be called {', '.join(sorted(taken))}")
        for name, source in self.sources.items():
            refuse_unknown(f"grade in source {name}:", source.grades_used(), self.grades)
            refuse_unknown(f"test set in source {name}:", source.test_sets_used(), self.test_sets)
        return self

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
            values["recipe"]["epochs"] = min(self.quick.epochs, self.recipe.epochs)
        values["recipe"] |= overrides or {}
        values |= {
            key: value for key, value in (("heads", heads), ("seeds", seeds)) if value is not None
        }
        return Study.parse(values, "these settings")


def load_study(file: Path) -> Study:
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise WorkbookError(f"Cannot read the study {file}: {error}") from None
    return Study.parse(values, f"the study {file}")
