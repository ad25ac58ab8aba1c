"""Photos in which people drew the fruit, in COCO's format or in VGG Image Annotator's."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from ...common.errors import Share
from ..photos import UnreadablePhoto, is_photo, list_files, upright_size
from .base import OUTSIDE, Listing, Places, Specimen, box_text
from .download import Unavailable
from .labelled import Labelled

TOO_SMALL = "its box is under"


class Coco(Labelled):
    """One specimen per annotated box, in photos of many fruit."""

    kind: Literal["coco"]
    folder: Path | None = None  # from the project's folder; else its own in the data folder
    min_side: PositiveInt = 48  # in the annotations' pixels
    run_length: PositiveInt = 10  # photos that are next to each other by name may show one truss

    def read(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        files = list_files(places.project / self.folder if self.folder else places.downloads / name)
        photos = sorted(filter(is_photo, files), key=lambda f: f.stem)
        places_of = defaultdict(list)
        for place, photo in enumerate(photos):
            places_of[photo.stem].append(place)

        def find(file_name: str, folder: Path) -> int:
            """Of several photos with that name, the one in the annotations' own folder."""
            namesakes = places_of[Path(file_name).stem]
            beside = [n for n in namesakes if photos[n].is_relative_to(folder)] or namesakes
            if len(beside) != 1:
                raise ValueError(f"{len(namesakes)} photos are called {file_name}")
            return beside[0]

        def photo_called(file_name: str, folder: Path) -> Path:
            return photos[find(file_name, folder)]

        specimens = []
        for file in (f for f in files if f.suffix == ".json"):
            try:
                for image, box, label in _annotations(file, photo_called):
                    place = find(image["file_name"], file.parent)
                    specimens.append(self._crop(photos[place], place, image, box, label))
            except (ValueError, KeyError, TypeError, AttributeError, UnreadablePhoto) as error:
                raise Unavailable(f"{file.name} does not fit its photos ({error})") from None
        return self._listing(specimens)

    def _crop(self, photo: Path, place: int, image: Any, box: Any, label: str) -> Specimen:
        x, y, width, height = box["bbox"]
        more = {"box": box_text(box["bbox"], (image["width"], image["height"]))}
        more["outline"] = _outline(box.get("segmentation"), image["width"], image["height"])
        if min(width, height) < self.min_side:
            more["reason"] = f"{TOO_SMALL} {self.min_side} pixels across"
        elif not (1 - width < x < image["width"] - 1 and 1 - height < y < image["height"] - 1):
            more["reason"] = OUTSIDE
        run = f"run {place // self.run_length + 1}"
        return self._specimen(photo, f"{photo.stem}#{box['id']}", run, label, **more)


class Outlined(Coco):
    """Outlines alone, for background removers. Whatever was drawn is a fruit."""

    kind: Literal["coco"] = "coco"
    fruit: str = "fruit"
    labels: dict[str, str] = Field(default_factory=dict)
    val_share: Share = 0.25
    test_share: Share = 0.25

    def _specimen(self, path: Path, name: str, group: str, label: str, **more: Any) -> Specimen:
        return Specimen(path, name, self.fruit, group, label, **more)


def _outline(polygons: object, width: int, height: int) -> str:
    if not isinstance(polygons, list):  # none, or a crowd's run-length code
        return ""
    return "|".join(
        " ".join(f"{value / (width, height)[i % 2]:.3f}" for i, value in enumerate(polygon))
        for polygon in polygons
        if len(polygon) >= 6
    )


def _annotations(
    file: Path, photo_called: Callable[[str, Path], Path]
) -> list[tuple[Any, Any, str]]:
    """Each box in a file as COCO records it, with its image's record and its label."""
    content = json.loads(file.read_bytes())
    if "annotations" in content:
        images = {image["id"]: image for image in content["images"]}
        labels = {category["id"]: category["name"] for category in content["categories"]}
        return [
            (images[b["image_id"]], b, labels[b["category_id"]]) for b in content["annotations"]
        ]
    found = []
    for entry in content.get("_via_img_metadata", content).values():  # a project, or its export
        regions = entry["regions"]  # version 1 numbers them in a table
        for number, region in enumerate(regions.values() if isinstance(regions, dict) else regions):
            shape = region["shape_attributes"]
            if "all_points_x" not in shape:
                raise ValueError(f"{entry['filename']} has a {shape['name']}, not a polygon")
            xs, ys = shape["all_points_x"], shape["all_points_y"]
            width, height = upright_size(photo_called(entry["filename"], file.parent))
            box = {
                "id": number,
                "bbox": [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)],
                "segmentation": [[value for point in zip(xs, ys, strict=True) for value in point]],
            }
            label = str(next(iter(region.get("region_attributes", {}).values()), ""))
            found.append(
                ({"file_name": entry["filename"], "width": width, "height": height}, box, label)
            )
    return found
