"""The demo's widgets: upload a photo, give its path, or pick one from the tray."""

import io
import os
from typing import Any

import ipywidgets as widgets
import pandas as pd

from ..figures.page import notice, say, show
from ..figures.trays import jpeg
from ..photos import SUFFIXES, Photo, UnreadablePhoto, thumbnail
from .jury import Jury, labelled


class Bench(widgets.VBox):
    def __init__(self, jury: Jury, tray: pd.DataFrame) -> None:
        self.jury = jury
        self.verdict = widgets.HTML(say("The grades will appear here.").data)
        self.path = widgets.Text(placeholder="or the path of a photo (use this past 10 MB)")
        self.grade_path = widgets.Button(description="Grade this path")
        self.grade_path.on_click(lambda _: self._from_path())
        self.controls = widgets.HBox([self._uploader(), self.path, self.grade_path])
        self.tray = widgets.HBox(list(map(self._specimen, labelled(tray), tray["grade"])))
        self.tray.layout.flex_flow = self.controls.layout.flex_flow = "row wrap"
        super().__init__([self.controls, self.tray, self.verdict])

    def grade(self, photo: Photo, caption: str) -> None:
        try:
            card = self.jury.cards((photo, caption))
        except UnreadablePhoto as error:
            card = show(notice([f"Cannot read {caption}: {error}."]))
        except Exception as error:  # raised in a widget's callback, it would vanish unseen
            card = show(notice([f"Grading {caption} failed: {error!r}"]))
        self.verdict.value = card.data

    def _from_path(self) -> None:
        typed = self.path.value.strip().strip("\"'")  # file managers copy paths in quotes
        self.grade(os.path.expanduser(typed), typed or "an empty path")  # noqa: PTH111 (never raises)

    def _uploader(self) -> widgets.FileUpload:
        uploader = widgets.FileUpload(accept=",".join(SUFFIXES), description="Upload a photo")
        uploader.layout.width = "auto"
        uploader.observe(self._from_upload, "value")
        return uploader

    def _from_upload(self, change: dict[str, Any]) -> None:
        files = change["new"]
        if isinstance(files, dict):  # ipywidgets 7, which Colab has
            files = [{"name": name} | file for name, file in files.items()]
        for file in files:
            self.grade(io.BytesIO(file["content"]), file["name"])
        # A used uploader ignores the same photo a second time, so put out a new one.
        self.controls.children = (self._uploader(), *self.controls.children[1:])

    def _specimen(self, captioned: tuple[Photo, str], grade: str) -> widgets.VBox:
        size = {"width": "84px", "height": "84px", "object_fit": "contain"}
        picture = widgets.Image(
            value=jpeg(thumbnail(captioned[0], 168)), format="jpeg", layout=size
        )
        button = widgets.Button(
            description=grade, tooltip="Grade this photo", layout={"width": "84px"}
        )
        button.on_click(lambda _: self.grade(*captioned))
        return widgets.VBox([picture, button])
