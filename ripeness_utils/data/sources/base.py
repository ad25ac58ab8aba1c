"""What every kind of source has in common."""

import errno
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Annotated, ClassVar, Literal, Self

import pandas as pd
from pydantic import Field, model_validator

from ...common.errors import Settings, Share
from ...common.files import atomic_path
from .download import GitFiles, Unavailable, WebFiles

NEAR_COPY = 0.95  # at 0.9, different round fruit in one pose chain into a single group
FEWEST_GROUPS = 4  # of a grade, for validation and the test to get one each
OUTSIDE = "its box lies outside the photo"
UNMAPPED = "no grade is mapped"

Likeness = Annotated[float, Field(gt=0, le=1)]


@dataclass(frozen=True)
class Places:
    project: Path  # holds data/self_collected
    downloads: Path  # a folder per source; may be read-only
    cache: Path  # for photos that a source has to unpack or draw


@dataclass(frozen=True)
class Specimen:
    """One photo as its source describes it: a row of the manifest, before the split is drawn."""

    path: Path
    name: str  # unique in its source, and the same on every machine
    fruit: str
    group: str  # the physical fruit, or the nearest thing to it
    label: str  # the source's own word for it: a folder's name, a caption
    grade: str = ""
    split: str = ""  # set where the source itself decides
    reason: str = ""  # why it is left out
    box: str = ""  # for a fruit in a larger photo: left, top, right and bottom, as shares
    identified: bool = False  # whether `group` is known to be one whole physical fruit
    outline: str = ""  # polygons, in shares of the whole photo: "x y x y ...|x y ..."
    day: float = math.nan  # counted from any start, which is the same for all of a fruit's photos
    storage: str = ""


@dataclass(frozen=True)
class Listing:
    specimens: list[Specimen]
    notices: list[str] = field(default_factory=list)  # what differs from what the study expects

    @classmethod
    def lacking(cls, specimens: list[Specimen], missing: list[str]) -> "Listing":
        return cls(specimens, [f"this copy lacks {', '.join(missing)}"] if missing else [])


def box_text(box: Sequence[float], size: tuple[float, float]) -> str:
    """From x, y, width and height in pixels, to the edges as shares of the frame."""
    x, y, width, height = box
    edges = zip((x, y, x + width, y + height), size * 2, strict=True)
    return " ".join(f"{min(max(edge / side, 0), 1):.4f}" for edge, side in edges)


def stem_in(root: Path, photo: Path) -> str:
    """A name that stays the same when a copy of the source is saved in another format."""
    return photo.relative_to(root).with_suffix("").as_posix()


class Source(Settings):
    title: str = ""  # what the report calls it
    about: str = ""
    credit: str = ""
    terms: str = ""
    download: GitFiles | WebFiles | None = None
    val_share: Share = 0.15
    calibration_share: Share = 0.0
    test_share: Share = 0.0
    test_set: str = "test"
    test_only: bool = False
    split_by: Literal["fruit", "photo"] = "fruit"
    likeness: Likeness | None = None  # photos that correlate this well are taken for one fruit
    ranges: dict[str, tuple[str, str]] = Field(default_factory=dict)  # label → lowest, highest
    why: list[str] = Field(default_factory=list)  # the reasons for its map to grades
    ground: Literal["white", "plain"] | None = None  # such a background gives the fruit's mask away
    teaches_locator: bool = True  # if not, it shows how the locator does on a stranger's photos
    regroups: ClassVar[bool] = False  # whether finer groups may stand in for too few

    @model_validator(mode="after")
    def _leaves_photos_to_train_on(self) -> Self:
        if self.val_share + self.calibration_share + self.test_share >= 1:
            raise ValueError("val_share, calibration_share and test_share must add up to below 1")
        return self

    def read(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        raise NotImplementedError

    def grades_used(self) -> list[str]:
        return []

    def test_sets_used(self) -> list[str]:
        return [self.test_set]

    def labels_of(self, grade: str, rows: pd.DataFrame) -> list[str]:
        """Which of its own labels, among its rows of the manifest, give that grade."""
        labels = sorted(set(rows.loc[rows["grade"] == grade, "label"]), key=lambda t: (len(t), t))
        return [
            f"{label} ({' to '.join(self.ranges[label])})" if label in self.ranges else label
            for label in labels
        ]

    def splits_folder(self, project: Path) -> Path | None:
        """Where its photos' splits are saved, if adding photos must never move an earlier one."""
        return None

    def lacks(self, used: pd.DataFrame, grades: Sequence[str]) -> tuple[list[str], list[str]]:
        """Faults and notices that show only once its photos have been read and split."""
        return [], []

    def too_close(self, rows: pd.DataFrame) -> list[int]:
        """Of its rows, once split, those that might show a test fruit although in another group."""
        return []

    def uses(self, file: PurePath) -> bool:
        """Whether a file is worth downloading, by its name."""
        return True

    def fetch(self, folder: Path) -> None:
        """Download into `folder`, unless it is there already."""
        if self.download is None or folder.exists():
            return
        try:
            with atomic_path(folder) as draft:
                if not folder.exists():  # else another process fetched it while this one waited
                    self.download.fetch(draft, self.uses)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):  # going on would only fail later
                raise
            raise Unavailable(f"it cannot be saved in the data folder ({error.strerror})") from None
