"""Fruits-360: each folder is one physical fruit, filmed as it turns."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from ..photos import list_files
from .base import UNMAPPED, Listing, Places, Source, Specimen
from .download import Unavailable


class Turntable(Source):
    kind: Literal["turntable"]
    every: PositiveInt = 1  # neighbouring frames are nearly the same picture
    folders: dict[str, list[str]]  # grade → folders
    own_split: bool = True  # its Test frames show the fruit of its Training frames
    held_out: list[str] = Field(default_factory=list)  # folders that are never trained on
    held_out_set: str = "unseen"
    left_out: dict[str, list[str]] = Field(default_factory=dict)  # reason → folders
    earlier_names: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _each_folder_has_one_place(self) -> Self:
        graded = [folder for folders in self.folders.values() for folder in folders]
        named = graded + [folder for folders in self.left_out.values() for folder in folders]
        if twice := sorted({folder for folder in named if named.count(folder) > 1}):
            raise ValueError(f"listed more than once: {', '.join(twice)}")
        if ungraded := [folder for folder in self.held_out if folder not in graded]:
            raise ValueError(
                f"held_out names {', '.join(ungraded)}. Choose from: {', '.join(graded)}."
            )
        return self

    def grades_used(self) -> list[str]:
        return list(self.folders)

    def test_sets_used(self) -> list[str]:
        return [self.test_set, self.held_out_set] if self.held_out else [self.test_set]

    def read(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        root = places.downloads / name
        grade_of = {folder: grade for grade, folders in self.folders.items() for folder in folders}
        why_not = {folder: why for why, folders in self.left_out.items() for folder in folders}
        fruits = {folder.split()[0] for folder in grade_of}  # a full copy holds apples too

        specimens, found = [], set()
        for part, split in (("Training", ""), ("Test", self.test_set * self.own_split)):
            for folder in sorted((root / part).glob("*"), key=str):
                variety = self.earlier_names.get(folder.name, folder.name)
                fruit = variety.partition(" ")[0]
                if fruit not in fruits:
                    continue
                reason = "" if variety in grade_of else why_not.get(variety, UNMAPPED)
                for frame in list_files(folder)[:: self.every]:
                    found.add((part, variety))
                    specimens.append(
                        Specimen(
                            path=frame,
                            name=f"{part}/{variety}/{frame.stem}",
                            fruit=fruit.lower(),
                            group=variety,
                            label=variety,
                            grade=grade_of.get(variety, ""),
                            split=self.held_out_set if variety in self.held_out else split,
                            reason=reason,
                            identified=True,
                        )
                    )
        if not specimens:
            raise Unavailable("the data folder holds none of its Training or Test photos")

        missing = []
        for variety in grade_of:
            parts = [part for part in ("Training", "Test") if (part, variety) not in found]
            if parts:
                missing.append(variety if len(parts) == 2 else f"{parts[0]}/{variety}")
        return Listing.lacking(specimens, missing)
