"""Copies that their names give away. They must stay in one split with their original."""

import re
from pathlib import PurePosixPath

from .layouts.base import split_named

ROBOFLOW = re.compile(r"(?:[_-](?:jpe?g|png|webp|bmp|heic))*\.rf\.[0-9a-z]{8,}$")
WORDS = (
    "edit(ed)?|bearbeitet|modifi(é|cato)|editado|copy|kopie|copie|copia|crop(ped)?|resized?|"
    "enhanced|effects|aug(mented)?|[hv]?flip(ped)?|mirror(ed)?|rot(ated?)?|blur(red)?|nois[ey]"
)
# As in `IMG_1-edited`, `IMG_1 - Copy (2)`, `IMG_1_rot90`, `IMG_1~2`, `aug_3_IMG_1` and `IMG_E0001`.
MARKS = re.compile(
    rf"(?:[ _-]+(?:{WORDS})[ _-]?\(?\d{{0,3}}\)?|~\d)+$"
    r"|^(?:copy of |aug[_-]\d+[_-])|(?<=^img_)e(?=\d)"
)


def originals(names: list[str]) -> list[str]:
    """For each path from the photos' folder, a name that all copies of that photo share."""
    paths = [PurePosixPath(name.casefold()) for name in names]
    stems, shared = {path.with_suffix("") for path in paths}, []
    for path in paths:
        stem, folders = path.stem, path.parent.parts
        if ROBOFLOW.search(stem):  # it may have dealt one photo's copies into several splits
            stem, folders = (
                ROBOFLOW.sub("", stem),
                tuple(f for f in folders if split_named(f) is None),
            )
        # `a (1)` is a copy of `a`. Without `a`, it is the first of many that were renamed at once.
        if path.parent / (unnumbered := re.sub(r" ?\(\d\)$", "", stem)) in stems:
            stem = unnumbered
        unmarked = MARKS.sub("", stem)
        # `banana_crop_1` and `banana_crop_2` are numbered photos, unless `banana` is there too.
        if re.search(r"\d", unmarked) or path.parent / unmarked in stems:
            stem = unmarked
        shared.append("/".join([*folders, stem]))
    return shared
