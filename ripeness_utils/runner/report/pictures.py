"""Putting pictures into the report, and keeping photos out of it."""

import base64
import io
import re
from html import unescape
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname, urlopen

from bs4 import Tag
from markupsafe import Markup
from PIL import Image

from ...common.errors import WorkbookError
from ...common.html import image
from ..project import notebook_file
from .cells import Cell

SVG = "data:image/svg+xml"
FORMATS = ("PNG", "JPEG", "GIF", "WEBP")  # what every browser shows


def chart(svg: str) -> Markup:
    # matplotlib draws text as outlines, and leaves the words in comments.
    words = (unescape(text) for text in re.findall(r"<!-- (.*?) -->", svg))
    description = ", ".join(text for text in words if re.search(r"[^\W\d]{2}", text))
    undated = re.sub(r"(?s)<metadata>.*?</metadata>", "", svg)
    if "xmlns=" not in undated:  # which only an SVG inside of HTML can do without
        undated = undated.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"', 1)
    return image(undated.encode(), "svg+xml", description)


def content_of(picture: Tag) -> bytes:
    """Of an embedded picture, whose address is its data."""
    with urlopen(str(picture["src"])) as data:
        return data.read()


def embed_pictures(html: Tag, cell: Cell) -> None:
    for picture in html.select('img:not([src^="data:"])'):
        address = str(picture.get("src", ""))
        try:
            content = _read(address, cell)
            picture["src"] = f"data:{_kind(content)};base64,{base64.b64encode(content).decode()}"
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", None) or error
            raise WorkbookError(f"{cell}: cannot show the picture {address}. {why}.") from None


def _read(address: str, cell: Cell) -> bytes:
    parts = urlsplit(address)
    if parts.scheme == "attachment":
        attachments, name = cell.node.get("attachments", {}), address.partition(":")[2]
        if not (attached := attachments.get(name) or attachments.get(unquote(name))):
            raise ValueError("The cell has no such attachment: paste it again")
        data = next(iter(attached.values()))
        return data.encode() if "<svg" in data else base64.b64decode(data)
    if parts.netloc:
        raise ValueError("The report needs no network, so save the picture beside the notebook")
    return (notebook_file(cell.chapter).parent / url2pathname(parts.path)).read_bytes()


def _kind(content: bytes) -> str:
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as picture:
            picture.load()
            return "image/jpeg" if picture.format == "MPO" else f"image/{picture.format}".lower()
    except OSError:
        if b"<svg" in content:
            return "image/svg+xml"
        raise ValueError("It is not a whole PNG, JPEG, GIF, WebP or SVG file") from None


def remove_photos(html: Tag) -> int:
    """Any pixels may be a photo, even in a chart, as from `imshow`. Returns how many went."""
    photos = [each for each in html.select("img") if not _is_vector(each)]
    photos += html.select("svg:has(image, feimage)")
    photos += [style for style in html.select("style") if "url(" in style.decode_contents()]
    for photo in photos:
        photo.extract()
    for tag in html.find_all():
        tag.attrs = {
            key: value
            for key, value in tag.attrs.items()
            if "data:image" not in value or (tag.name, key) == ("img", "src")
        }
    return len(photos)


def _is_vector(picture: Tag) -> bool:
    is_svg = str(picture["src"]).startswith(SVG)
    return is_svg and not re.search(rb"[<:]image\b|data:image", content_of(picture))
