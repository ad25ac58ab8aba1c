"""A widget that takes photos from the browser: chosen, dropped or pasted."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from ..data.photos import SUFFIXES, Photo


class Dropzone(anywidget.AnyWidget):
    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    accept = traitlets.Unicode(",".join(["image/*", *SUFFIXES])).tag(sync=True)
    max_bytes = traitlets.Int(200 * 2**20).tag(sync=True)

    def __init__(self, receive: Callable[[Photo, str], None]) -> None:
        super().__init__()
        self._receive = receive
        self._pieces: dict[str, dict[int, str]] = defaultdict(dict)
        self.on_msg(self._take_piece)

    def _take_piece(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        pieces = self._pieces[message["id"]]
        pieces[message["piece"]] = message["data"]
        if len(pieces) == message["pieces"]:
            del self._pieces[message["id"]]
            content = b"".join(base64.b64decode(pieces[k]) for k in sorted(pieces))
            self._receive(io.BytesIO(content), message["name"])
