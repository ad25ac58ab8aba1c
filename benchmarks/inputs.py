"""Large photos and many photos, made from a study's own."""

import shutil
import struct
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ExifTags, Image, ImageCms

from ripeness_utils.common.threads import in_threads
from ripeness_utils.data.photos import open_photo

DISTINCT = 20
P3 = {
    b"rXYZ": (0.5151, 0.2412, -0.0011),
    b"gXYZ": (0.2920, 0.6922, 0.0419),
    b"bXYZ": (0.1571, 0.0666, 0.7841),
}


def phone_photos(rows: pd.DataFrame, count: int, folder: Path, **tags: object) -> list[Path]:
    """12 megapixels, with a sensor's grain so that they take a real photo's time to decode."""
    folder.mkdir(parents=True)
    files = [folder / f"{number:04}.jpg" for number in range(count)]
    generator = np.random.default_rng(0)
    sources = rows.query("box == ''").sample(DISTINCT, random_state=0)["path"]
    for file, source in zip(files, sources, strict=False):
        photo = np.asarray(open_photo(source, 1024).resize((4032, 3024)))
        grain = 3 * generator.standard_normal((3024, 4032, 1), np.float32)
        grainy = Image.fromarray((photo + grain).clip(0, 255).astype(np.uint8))
        grainy.save(file, quality=92, **tags)
    for number, file in enumerate(files[DISTINCT:]):
        shutil.copy(files[number % DISTINCT], file)
    return files


def portrait_with_profile() -> dict[str, object]:
    """The tags of an upright iPhone photo."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return {"exif": exif, "icc_profile": display_p3()}


def many_photos(rows: pd.DataFrame, count: int, folder: Path) -> None:
    """Random windows of 160 pixels, in a folder per fruit and grade."""
    picks = rows.query("box == ''").sample(count, replace=True, random_state=0)

    def write(numbered: tuple[int, tuple[str, str]]) -> None:
        number, (path, grade) = numbered
        photo, generator = open_photo(path, 160), np.random.default_rng(number)
        window = np.append(generator.uniform(0, 0.3, 2), generator.uniform(0.7, 1, 2)) * (
            photo.size * 2
        )
        (folder / grade).mkdir(parents=True, exist_ok=True)
        photo.resize((160, 160), Image.Resampling.BILINEAR, tuple(window)).save(
            folder / grade / f"{number}.jpg"
        )

    list(
        in_threads(
            write, enumerate(zip(picks["path"], picks["fruit"] + "/" + picks["grade"], strict=True))
        )
    )


def display_p3() -> bytes:
    """An iPhone's colour profile: sRGB's, with the primaries of Display P3."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, xyz in P3.items():
        [start] = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(each * 2**16) for each in xyz))
    return bytes(profile)
