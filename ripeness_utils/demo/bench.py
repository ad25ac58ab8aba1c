"""The grading bench: photos by upload, path or tray; a card for each; the results as CSV."""

import base64
from collections.abc import Callable
from pathlib import Path

import ipywidgets as widgets
import pandas as pd
from markupsafe import Markup
from PIL import Image

from ..common.errors import WorkbookError
from ..common.html import notice, show
from ..common.spreadsheets import csv_bytes
from ..data.gallery import jpeg
from ..data.photos import Photo, UnreadablePhoto, thumbnail
from ..data.sources.times import storage_name
from ..grader.grader import list_photos
from ..grader.verdict import Row
from ..locate.finder import open_frame
from .clicks import on_click_once
from .collection import Collection
from .dropzone import Dropzone
from .errors import errors_in
from .head_comparison import HeadComparison, labelled
from .labelling import Labelling

CARDS = 30  # the newest stay on show; the CSV has them all
AT_ONCE = 500  # photos in a folder


class Bench(widgets.VBox):
    def __init__(
        self,
        comparison: HeadComparison,
        tray: pd.DataFrame,
        collection: Collection | None = None,
        locate: Callable[[str], Path] = Path,
    ) -> None:
        """`locate` says where a typed path leads."""
        self.comparison, self._locate = comparison, locate
        self.results: list[list[Row]] = []  # for each photo, a row per fruit
        self.dropzone = Dropzone(self.grade)
        self.path = widgets.Text(placeholder="or the path of a photo or a folder")
        self.grade_path = widgets.Button(description="Grade this path")
        on_click_once(self.grade_path, self._from_path, lambda: self.path.value)
        storages = comparison.grader.days_predictor.storages
        choices = [("not given: no days", ""), *((storage_name(name), name) for name in storages)]
        self.storage = widgets.Dropdown(options=choices, description="Storage")
        fruits = comparison.grader.spec.fruits
        kinds = [("not given: it decides", None), *((name, name) for name in fruits)]
        self.fruit = widgets.Dropdown(options=kinds, description="Grade as")
        self.tray = widgets.HBox(list(map(self._specimen, labelled(tray), tray["grade"])))
        self.message, self.download = widgets.HTML(), widgets.HTML()
        self.cards = widgets.VBox(layout={"max_height": "640px", "display": "block"})
        self.cards.layout.overflow = "auto"
        self.labelling = collection and Labelling(collection, fruits)
        controls = widgets.HBox([self.path, self.grade_path])
        self.tray.layout.flex_flow = controls.layout.flex_flow = "row wrap"
        caveats = widgets.HTML(show(comparison.caveats()).data)
        rows = [
            caveats,
            *([self.storage] if storages else []),
            *([self.fruit] if fruits[1:] else []),
            self.dropzone,
            controls,
            self.tray,
            self.message,
            self.download,
            self.cards,
        ]
        super().__init__([*rows, *filter(None, [self.labelling])])

    def grade(self, photo: Photo, name: str, *, own: bool = True) -> None:
        """Only the user's `own` photos can be collected: a test photo must stay a test photo."""
        with errors_in(self.message):
            try:
                frame = open_frame(photo, self.comparison.grader.spec.detail)
            except UnreadablePhoto as error:
                rows = [{"status": "unreadable", "reason": str(error)}]
                card = [widgets.HTML(show(notice([f"Cannot read {name}: {error}."])).data)]
            else:
                rows, shown = self.comparison.card(
                    frame, name, self.storage.value, self.fruit.value
                )
                card = [widgets.HTML(show(shown).data)]
                if rows[0]["status"] == "graded":
                    card += self._saliency(frame, self.fruit.value)
                if own and self.labelling:
                    self.labelling.offer(photo, name, frame, rows[0].get("fruit") or "")
            self.results.append([{"path": name} | row for row in rows])
            self._put_on_top(widgets.VBox(card))

    def table(self) -> pd.DataFrame:
        """All that has been graded here, as `Grader.grade` gives it."""
        return self.comparison.grader.table(self.results)

    def _put_on_top(self, card: widgets.VBox) -> None:
        cards = (card, *self.cards.children)
        self.cards.children = cards[:CARDS]
        for old in cards[CARDS:]:
            for widget in (*old.children, old):
                widget.close()
        content = base64.b64encode(csv_bytes(self.table())).decode()
        self.download.value = Markup(
            '<a download="grades.csv" href="data:text/csv;base64,{}" style="text-decoration:'
            'underline">Download the results ({}) as CSV</a>'
        ).format(content, len(self.results))

    def _saliency(self, frame: Image.Image, fruit: str | None) -> list[widgets.Widget]:
        button, maps = widgets.Button(description="Show saliency"), widgets.HTML()

        def reveal(_: object) -> None:
            with errors_in(maps):
                maps.value = show(self.comparison.saliency(frame, fruit)).data
                button.layout.display = "none"

        button.on_click(reveal)
        return [button, maps]

    def _from_path(self) -> None:
        typed = self.path.value.strip().strip("\"'")  # file managers copy paths in quotes
        with errors_in(self.message):
            if not typed:
                raise WorkbookError("Type the path of a photo or a folder first.")
            photos = list_photos(self._locate(typed))
            if len(photos) > AT_ONCE:
                raise WorkbookError(
                    f"That is over {AT_ONCE} photos. Use `ripeness grade` for so many."
                )
            for photo in photos:
                self.grade(photo, str(photo))

    def _specimen(self, captioned: tuple[Photo, str], grade: str) -> widgets.VBox:
        size = {"width": "84px", "height": "84px", "object_fit": "contain"}
        picture = widgets.Image(
            value=jpeg(thumbnail(captioned[0], 168)), format="jpeg", layout=size
        )
        button = widgets.Button(
            description=grade, tooltip="Grade this photo", layout={"width": "84px"}
        )
        on_click_once(
            button,
            lambda: self.grade(*captioned, own=False),
            lambda: (self.storage.value, self.fruit.value),
        )
        return widgets.VBox([picture, button])
