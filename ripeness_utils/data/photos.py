"""The one photo loader, for training and for grading alike."""

import io
import os
import re
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from ..common.errors import WorkbookError

SUFFIXES: tuple[str, ...] = (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".gif")
SUFFIXES += (".heic", ".heif", ".hif", ".avif", ".tif", ".tiff", ".bmp")
SIDECARS = (".json", ".xmp", ".aae", ".xml", ".txt", ".thm", ".pp3", ".dop", ".mov", ".mp4", ".ini")
LITTER = re.compile(
    r"__macosx|(eh)?thumbs(_vista)?\.db|desktop\.ini|zbthumbnail\.info|albumart.*\.jpg"
    r"|@eadir|@__thumb|@recycle|#recycle|#snapshot|\$recycle\.bin|syno(file|photo)_thumb.*|.*\.lrdata"
)
MAX_MEGAPIXELS = 250
WHOLE = (0.0, 0.0, 1.0, 1.0)  # the box of a whole frame

register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_MEGAPIXELS * 10**6 // 2  # Pillow refuses at twice this
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


class Crop(NamedTuple):
    path: Path | str
    box: tuple[float, ...]  # left, top, right and bottom, as shares of the upright frame


Photo = Path | str | BinaryIO | Crop


class UnreadablePhoto(WorkbookError):
    pass


def _is_litter(name: str) -> bool:
    """What operating systems, file servers and Jupyter leave among photos."""
    return name.startswith(".") or bool(LITTER.fullmatch(name.lower()))


def is_sidecar(file: Path) -> bool:
    """What photo software keeps beside a photo, as in `IMG_1.jpg.json` and `IMG_1.xmp`."""
    return file.suffix.lower() in SIDECARS or (
        is_photo(file.with_suffix("")) and not is_photo(file)
    )


def is_photo(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES


def list_files(folder: Path) -> list[Path]:
    """Every file below `folder` that someone put there, in the same order on every system.

    Links are followed, but each folder is read once, and under its own name if it has one here.
    """
    files, seen = [], set(folder.resolve().parents)  # a link to one of these leads in a circle
    waiting = deque([folder])
    while waiting:
        for parent, folders, names in os.walk(waiting.popleft()):
            if (real := Path(parent).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not _is_litter(name))
            waiting += [Path(parent, name) for name in folders if Path(parent, name).is_symlink()]
            files += [Path(parent, name) for name in names if not _is_litter(name)]
    for file in files:
        if re.search("[\udc80-\udcff]", str(file)):
            raise WorkbookError(f"Rename {str(file)!a}: its name is not valid text.")
    return sorted(files, key=Path.as_posix)


def open_photo(photo: Photo, size: int) -> Image.Image:
    """Upright sRGB with no metadata. It is decoded only as finely as `size` pixels need."""
    if isinstance(photo, Crop):
        left, top, right, bottom = photo.box
        frame = open_photo(photo.path, round(size / min(right - left, bottom - top)))
        return frame.crop(tuple(np.multiply(photo.box, frame.size * 2)))
    with _opened(photo) as image:
        image.draft(None, (size, size))
        ImageOps.exif_transpose(image, in_place=True)
        return _to_srgb(_reduced(image, max(size, 1024)))


def upright_size(photo: Path) -> tuple[int, int]:
    with _opened(photo) as image:
        sideways = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return (image.height, image.width) if sideways else image.size


@contextmanager
def _opened(photo: Path | str | BinaryIO) -> Iterator[Image.Image]:
    try:
        with Image.open(photo) as image:
            yield image
    except UnidentifiedImageError:
        raise UnreadablePhoto("not a photo in any known format") from None
    except Image.DecompressionBombError:
        raise UnreadablePhoto(f"larger than {MAX_MEGAPIXELS} megapixels") from None
    except Exception as error:  # each decoder fails on a damaged file in its own way
        raise UnreadablePhoto(getattr(error, "strerror", None) or str(error)) from None


def read_pixels(photo: Photo, size: int) -> np.ndarray:
    """What a network sees: the whole frame squeezed to size × size × 3 bytes."""
    return squeezed(open_photo(photo, size), size)


def squeezed(frame: Image.Image, size: int) -> np.ndarray:
    return np.array(frame.resize((size, size), Image.Resampling.BILINEAR))


def thumbnail(photo: Photo, size: int) -> Image.Image:
    image = open_photo(photo, size)
    image.thumbnail((size, size))
    return image


def _reduced(image: Image.Image, size: int) -> Image.Image:
    """Only a JPEG decodes to size. Any other huge photo is shrunk before it gets copied about."""
    factor = min(image.size) // size
    return image.reduce(factor) if factor > 1 and image.mode in ("RGB", "RGBA", "CMYK") else image


def _to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):  # 16-bit grey, which convert() would clip to white
        image = Image.fromarray((np.asarray(image) // 257).astype(np.uint8))
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    if profile and image.mode not in ("1", "L", "LA"):  # colour is the label; grey has none
        colours = image if image.mode in ("RGB", "CMYK") else image.convert("RGB")
        with suppress(ImageCms.PyCMSError):  # viewers, too, take a damaged profile for sRGB
            image = _conversion(profile, colours.mode).apply(colours)
    clean = Image.new("RGB", image.size, "white")
    clean.paste(image if image.mode == "RGB" else image.convert("RGB"), mask=alpha)
    return clean


@lru_cache(8)  # a phone gives all of its photos the same profile
def _conversion(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform:
    return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
