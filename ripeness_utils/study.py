"""A study: one TOML file with the grades, the sources, the recipe and the grid of runs."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    field_validator,
    model_validator,
)

from .common.errors import Settings, WorkbookError, refuse_unknown
from .data.sources.captioned import Captioned
from .data.sources.collected import Collected
from .data.sources.drawn import Drawn
from .data.sources.labelled import Folders, Named, Yolo
from .data.sources.others import Others
from .data.sources.outlined import Coco, Outlined
from .data.sources.own import Own
from .data.sources.turntable import Turntable
from .recipe import FIXED_BY_SURFACE, TRAINED_REMOVERS, Probability, Recipe

BUILT_IN = {file.stem: file for file in sorted((Path(__file__).parent / "studies").glob("*.toml"))}
DEFAULT, OFFLINE = "ripeness", "sketchbook"
NEW_SOURCES = "new_sources"  # the test set of the sources that the runs left out
FINE_TUNED = {"surface": False, "image_size": 192, "contrast": 0.25, "mirrored": True}
NOT_TESTS = ("train", "val", "calibration")


def as_list(value: object) -> Any:
    """The command line and papermill pass `42,7` as text and `7` as a number."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return [value] if isinstance(value, int) else value


def _one_or_more(value: object) -> Any:
    return [value] if isinstance(value, str) else value


def _distinct(values: list[Any]) -> list[Any]:
    if len({str(value).casefold() for value in values}) < len(values):
        raise ValueError("each may be listed only once")
    return values


Listed = (BeforeValidator(as_list), AfterValidator(_distinct), Field(min_length=1))
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Name = Annotated[str, Field(pattern=r"^\w[\w-]*$")]  # becomes part of a path
Extra = Literal["08_backgrounds", "09_paper", "13_cross_validation"]
AnySource = Annotated[
    Turntable | Captioned | Collected | Own | Folders | Named | Yolo | Coco | Drawn,
    Field(discriminator="kind"),
]


class Quick(Settings):
    """What `--quick` cuts a study down to, besides keeping only its first seed."""

    epochs: PositiveInt = 2
    photos: PositiveInt = 100  # per split and grade


class Removal(Settings):
    """How the background removers that need training get it."""

    mask_rcnn: Recipe
    fast: Recipe
    outlines: dict[Name, Outlined] = Field(default_factory=dict)  # polygons that people drew
    train_photos: PositiveInt = 60
    val_photos: PositiveInt = 40
    samples: Path | None = None  # in the data folder: photos to show the removers on


class Verifier(Settings):
    """The frozen backbone that gives a second opinion on each box. By default, the locator's."""

    backbone: str | None = None
    image_size: int = Field(default=128, ge=32, le=1024)

    def recipe(self, locator: Recipe) -> Recipe:
        return Recipe(
            backbone=self.backbone or locator.backbone,
            pretrained=bool(self.backbone) or locator.pretrained,
            image_size=min(self.image_size, locator.image_size),
            # Only a linear layer learns, from features that are computed once.
            epochs=8,
            epoch_photos=25_600,
            batch_size=256,
            learning_rate=0.02,
            weight_decay=0,
            keep="last",
        )


class Colour(Settings):
    """The grader also goes by the peel's hue, which settles the labels that are ranges too."""

    until: str  # the last grade that hue tells; any later ones are damage
    weight: Probability = 0.5  # its say beside the networks
    damage: float = Field(default=1, gt=0)  # a factor on the networks' odds of those later grades


class Days(Settings):
    """Days are counted until a fruit is first at these grades, or later ones."""

    ripe: str | None = None
    overripe: str | None = None
    colour: bool = False  # the peel's colour is a cue too, which takes steady light
    tolerance: float | None = Field(default=None, gt=0)  # the most error at which days are shown

    @property
    def events(self) -> dict[str, str]:
        return self.model_dump(include={"ripe", "overripe"}, exclude_none=True)


class Study(Settings):
    based_on: str | None = None  # the built-in study that it changes
    title: str
    authors: Annotated[list[str], BeforeValidator(_one_or_more)] = Field(default_factory=list)
    course: str = ""
    question: str = ""
    grades: Annotated[
        list[Annotated[str, Field(min_length=1)]], *Listed, Field(min_length=2, max_length=10)
    ]
    heads: Annotated[list[str], *Listed]
    grader_head: str | None = None  # where validation is too small to choose one
    seeds: Annotated[list[Seed], *Listed]
    test_sets: dict[Name, str] = Field(min_length=1)  # name → what it holds
    sources: dict[Name, AnySource] = Field(min_length=1)
    others: dict[Name, Others] = Field(default_factory=dict)  # photos of none of its fruit
    recipe: Recipe = Recipe()
    locator: Recipe | None = None  # of its detector; without one, whole frames are graded
    verifier: Verifier = Verifier()
    colour: Colour | None = None  # it needs the locator's masks
    days: Days | None = None
    removal: Removal | None = None
    cells: dict[Name, dict[str, Any]] = Field(default_factory=dict)  # variants of the recipe
    default_cells: list[Name] = Field(default_factory=list)  # those that run unasked; else all
    extras: list[Extra] = Field(default_factory=list)  # further notebooks
    folds: dict[Seed, list[Name]] = Field(default_factory=dict)  # the sources that a seed lacks
    developed_on: list[Name] = Field(default_factory=list)  # those that shaped the recipe
    quick: Quick = Quick()
    limitations: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if taken := {*NOT_TESTS, "excluded", NEW_SOURCES} & set(self.test_sets):
            raise ValueError(f"a test set cannot be called {', '.join(sorted(taken))}")
        for name, source in self.sources.items():
            refuse_unknown(f"grade in source {name}:", source.grades_used(), self.grades)
            refuse_unknown(f"test set in source {name}:", source.test_sets_used(), self.test_sets)
            for ends in source.ranges.values():
                refuse_unknown(f"grade in the ranges of source {name}:", ends, self.grades)
        refuse_unknown(
            "grade in days:", self.days.events.values() if self.days else [], self.grades
        )
        until = [self.colour.until] if self.colour else []
        refuse_unknown("grade in colour.until:", until, self.grades[1:])
        left_out = [name for fold in self.folds.values() for name in fold]
        refuse_unknown("source in folds:", left_out, self.sources)
        if len(set(left_out)) < len(left_out):
            raise ValueError("a source may be in only one of the folds")
        refuse_unknown("cell in default_cells:", self.default_cells, self.cells)
        refuse_unknown("source in developed_on:", self.developed_on, self.sources)
        return self

    @model_validator(mode="after")
    def _features_fit(self) -> Self:
        recipes = [variant.recipe for variant in self.variants().values()]
        if self.locator and any(
            r.background != "none" or r.clutter or r.days_loss for r in recipes
        ):
            raise ValueError("a study with a locator takes no background, clutter or days_loss")
        masked = all(r.background != "none" and r.cut == "both" for r in recipes)
        if self.days and self.days.colour and not masked:
            raise ValueError('days.colour needs a `background` remover with cut = "both"')
        if any(recipe.augmentation for recipe in self.finder_recipes()):
            raise ValueError("`augmentation` is for [recipe] and [cells] only")
        trained = any(recipe.background in TRAINED_REMOVERS for recipe in recipes)
        if (trained or "08_backgrounds" in self.extras) and not self.removal:
            raise ValueError("its background removers need a [removal] table, as in mango-paper")
        return self

    @field_validator("cells")
    @classmethod
    def _spelt_out(cls, cells: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        """A cell that is `like` an earlier one starts from that one's changes."""
        full: dict[str, dict[str, Any]] = {}
        for name, changes in cells.items():
            if "like" in changes:
                refuse_unknown(f"earlier cell in {name}:", [changes["like"]], full)
            full[name] = full.get(changes.get("like", ""), {}) | changes
            full[name].pop("like", None)
        return full

    def variants(self) -> dict[str, "Study"]:
        """Each of `cells` as a study with one recipe. Without any, this one under an empty name."""
        variants = {}
        for name, cell in self.cells.items():
            changes = dict(cell)
            heads = as_list(changes.pop("heads", self.heads))
            recipe = Recipe.parse(self.recipe.model_dump() | changes, f"the cell {name}")
            variants[name] = self.model_copy(update={"recipe": recipe, "heads": heads, "cells": {}})
        return variants or {"": self}

    def source_title(self, name: str) -> str:
        """What a reader sees. Files keep the name."""
        source = self.sources.get(name) or self.others.get(name)
        return source.title if source and source.title else name

    def test_set_title(self, name: str) -> str:
        """One that is named after a source takes its title."""
        return "new sources" if name == NEW_SOURCES else self.source_title(name)

    @property
    def hidden_from_locator(self) -> list[str]:
        return [name for name, source in self.sources.items() if not source.teaches_locator]

    def finder_recipes(self) -> list[Recipe]:
        """Of the networks that find the fruit."""
        removers = [self.removal.mask_rcnn, self.removal.fast] if self.removal else []
        locator = [self.locator, self.verifier.recipe(self.locator)] if self.locator else []
        return [*locator, *removers]

    def refuse_unused(self, keys: Iterable[str]) -> None:
        """A key that changes none of the runs would pass for an experiment that found nothing."""
        recipes = [variant.recipe for variant in self.variants().values()]
        unused = [recipe.unused_keys(locator=bool(self.locator)) for recipe in recipes]
        for key in keys:
            if all(key in each for each in unused):
                why = unused[0][key]
            elif key == "days_loss" and not self.days:
                why = "the study has no days"
            elif key == "repainted" and not self.colour:
                why = "the study has no [colour]"
            else:
                continue
            raise WorkbookError(f"Setting {key} has no effect in this study: {why}.")

    def unpasted(self) -> "Study":
        """With no clutter, and less the variants that would then repeat another."""
        cells: dict[str, dict[str, Any]] = {}
        recipes = []
        for (name, cell), variant in zip(
            self.cells.items(), self.variants().values(), strict=False
        ):
            recipe = variant.recipe.model_copy(update={"clutter": False})
            if recipe not in recipes:
                cells[name] = cell | {"clutter": False}
                recipes.append(recipe)
        recipe = self.recipe.model_copy(update={"clutter": False})
        return self.model_copy(update={"recipe": recipe, "cells": cells})

    @property
    def drawn(self) -> bool:
        return any(isinstance(source, Drawn) for source in self.sources.values())

    def adjusted(
        self,
        *,
        quick: bool = False,
        heads: str | Sequence[str] | None = None,
        seeds: str | int | Sequence[int] | None = None,
        cells: str | Sequence[str] | None = None,
        overrides: Mapping[str, object] | None = None,
    ) -> "Study":
        """This study with another grid or recipe. What is asked for by name wins over `quick`."""
        values = self.model_dump(exclude={"default_cells"})
        if cells is None and self.default_cells:
            cells = self.default_cells
        if cells is not None:
            if not self.cells:
                raise WorkbookError(
                    "This study has no [cells] table, which lists variants of its recipe."
                )
            names = as_list(cells)
            refuse_unknown("cell", names, self.cells)
            values["cells"] = {name: values["cells"][name] for name in names}
            if not any({"background", "clutter"} & set(cell) for cell in values["cells"].values()):
                values["extras"] = [name for name in self.extras if name != "08_backgrounds"]
        recipes = [values["recipe"], *values["cells"].values()]
        if quick:
            values["seeds"] = self.seeds[:1]
            removers = [(values["removal"] or {}).get(name) for name in TRAINED_REMOVERS]
            for recipe in filter(None, (*recipes, values["locator"], *removers)):
                if "epochs" in recipe:
                    recipe["epochs"] = min(self.quick.epochs, recipe["epochs"])
        for recipe in recipes:
            recipe |= overrides or {}
            if heads is not None:
                recipe.pop("heads", None)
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
    if "based_on" in values:
        refuse_unknown("study in based_on:", [values["based_on"]], BUILT_IN)
        values = _based_on(_read(BUILT_IN[values["based_on"]]), values)
    if isinstance(folds := values.get("folds"), list) and folds:  # a source each, in turn
        seeds = range(1, len(folds) + 1)
        values["seeds"] = list(seeds)
        values["folds"] = {str(seed): [name] for seed, name in zip(seeds, folds, strict=True)}
    elif folds == []:
        del values["folds"]
    return values


def _based_on(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Less what no longer fits: the folds of a source that is dropped, and with other grades,
    the base's [colour] and its sources that are labelled with grades that are gone."""
    if gone := set(base["grades"]) - set(changes.get("grades", base["grades"])):
        sources = {
            name: source
            for name, source in base["sources"].items()
            if name in changes.get("sources", {})
            or gone.isdisjoint(source.get("labels", {}).values())
        }
        base = {key: value for key, value in base.items() if key != "colour"} | {"sources": sources}
    merged = _merged(base, changes)
    kept = merged.get("sources", {})
    folds = {seed: [n for n in fold if n in kept] for seed, fold in base.get("folds", {}).items()}
    developed_on = [name for name in base.get("developed_on", []) if name in kept]
    base = base | {"folds": folds, "developed_on": developed_on}
    if base["recipe"].get("surface") and _means_fine_tuning(changes):
        base |= {"recipe": base["recipe"] | FINE_TUNED, "grader_head": None}
    if "default_cells" in base:  # a cell that the file names is meant to run
        named = [*base["default_cells"], *_table(changes.get("cells"))]
        base["default_cells"] = [name for name in _table(merged.get("cells")) if name in named]
    return _merged(base, changes)


def _means_fine_tuning(changes: dict[str, Any]) -> bool:
    """It says so, or it sets keys that would otherwise be lost."""
    recipe, cells = _table(changes.get("recipe")), _table(changes.get("cells"))
    keys = set(recipe).union(*map(_table, cells.values()))
    if "surface" in keys:
        return recipe.get("surface") is False
    return not keys.isdisjoint({*FIXED_BY_SURFACE, "backbone", "reconstruction", "days_loss"})


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _merged(base: Any, changes: Any) -> Any:
    """Tables merge key by key, and anything else is replaced. `false` drops what is no switch."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    merged = base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return {
        key: value
        for key, value in merged.items()
        if value is not False or isinstance(base.get(key, False), bool)
    }
