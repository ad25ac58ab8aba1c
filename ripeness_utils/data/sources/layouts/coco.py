"""COCO's layout: a JSON file of boxes, or one for each split."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from ....common.errors import WorkbookError
from ....common.words import few
from ...photos import is_photo
from .base import Entry, Folder, Layout, split_named
from .names import Names


def read(folder: Folder) -> Layout | None:
    stems = {file.with_suffix("") for file in folder.files if is_photo(file)}
    files = [
        f for f in folder.files if f.suffix.lower() == ".json" and f.with_suffix("") not in stems
    ]
    files = (
        [folder.chosen] if folder.chosen else [f for f in files if not is_photo(f.with_suffix(""))]
    )
    found = {file: content for file in files if (content := _annotations(file, folder))}
    if not found:
        return None
    names, entries, missing = Names(folder), list[Entry](), list[str]()
    versions = defaultdict[Path, set[Path]](set)
    for file, content in found.items():
        near, said = (
            file.parent.relative_to(folder.root).parts,
            file.stem.rpartition("_")[2].rstrip("0123456789"),
        )
        try:
            images = {image["id"]: image for image in content["images"]}
            labels = {each["id"]: str(each["name"]) for each in content["categories"]}
            for box in content["annotations"]:
                image, (x, y, width, height) = images[box["image_id"]], map(float, box["bbox"])
                if len(paths := names.find(image["file_name"], near)) != 1:
                    missing.append(image["file_name"])
                    continue
                split = split_named(said) or folder.split_of(paths[0])
                is_sized = image.get("width") and image.get("height")
                frame = (float(image["width"]), float(image["height"])) if is_sized else None
                versions[paths[0]].add(file)
                label = labels[box["category_id"]]
                entries.append(Entry(paths[0], label, "", "", split, (x, y, width, height), frame))
        except (KeyError, TypeError, ValueError) as error:
            raise WorkbookError(f"{file.name} is no whole COCO file ({error!r}).") from None
    if rivals := next((own for own in versions.values() if len(own) > 1), None):
        both = few(sorted(file.name for file in rivals))
        raise WorkbookError(f"Several COCO files label the same photos ({both}). Give one.")
    listing = few(dict.fromkeys(file.name for file in found))
    problems = [
        f"{listing} names files that are missing or not unique: {few(dict.fromkeys(missing))}"
    ]
    return Layout(
        folder.root,
        entries,
        problems if missing else [],
        [f"read as COCO's boxes, from {listing}"],
        tables=tuple(found),
        is_certain=bool(folder.chosen),
    )


def _annotations(file: Path, folder: Folder) -> dict[str, Any] | None:
    try:
        content = json.loads(file.read_bytes())
    except ValueError:
        content = None
    if isinstance(content, dict) and {"images", "annotations"} <= content.keys():
        return content
    if folder.chosen:
        raise WorkbookError(f"{file.name} is no COCO file. Export the labels as COCO, or as CSV.")
    return None
