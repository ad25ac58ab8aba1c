"""The bench's panel for adding its photos to the collection."""

import io
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import ipywidgets as widgets
import pandas as pd
from markupsafe import Markup
from PIL import Image

from ..common.files import naming
from ..common.html import bullets, say, table
from ..data.gallery import jpeg
from ..data.photos import Crop, Photo
from ..data.scale import GRADES, SCALE
from .clicks import on_click_once
from .collection import AIM, Collection
from .errors import errors_in


class _Offer(NamedTuple):
    start: int  # of its bytes, in the file of copies
    length: int
    preview: bytes
    fruit: str


class Labelling(widgets.VBox):
    def __init__(self, collection: Collection, fruits: Sequence[str]) -> None:
        self.collection, self.fruits = collection, list(fruits)
        self._offers: list[_Offer] = []
        self._saved: list[int] = []
        self._refused: tuple[object, ...] = ()  # the form, when it could not be saved
        # What is saved must be what was shown, even if its file is replaced meanwhile. Hundreds
        # of photos would not fit in memory, and this nameless file goes when the bench does.
        self._copies = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._copies.close)
        self.photo = widgets.Dropdown(description="Photo", options=[])
        self.preview = widgets.Image(format="jpeg", layout={"width": "200px", "display": "none"})
        self.preview.layout.object_fit = "contain"
        self.fruit = widgets.Combobox(description="Fruit", options=self.fruits)
        # No grade is filled in, or people would teach the model its own mistakes.
        self.grade = widgets.ToggleButtons(options=collection.grades, value=None)
        self.grade.style.button_width = "auto"
        self.same_fruit = widgets.Checkbox(description="Same fruit as the last photo", indent=False)
        self.save = widgets.Button(description="Save", button_style="primary", disabled=True)
        self.undo = widgets.Button(description="Undo", disabled=True)
        self.message, self.counts = widgets.HTML(), widgets.HTML()
        self.photo.observe(lambda _: self._show_photo(), "value")
        on_click_once(self.save, self._save, lambda: (self._form(), len(self._saved)))
        on_click_once(self.undo, self._undo, lambda: len(self._saved))

        line = Markup("<strong>{}</strong>: {}")
        guide = bullets(line.format(g, _guide(g)) for g in collection.grades if g in GRADES)
        buttons = widgets.HBox([self.save, self.undo])
        form = widgets.VBox([self.photo, self.fruit, self.grade, self.same_fruit, buttons])
        row = widgets.HBox([self.preview, form, widgets.HTML(guide)])
        row.layout.flex_flow = "row wrap"
        heading = widgets.HTML("<h3>Add to the collection</h3>")
        super().__init__([heading, row, self.message, self.counts])
        with errors_in(self.message):
            self._refresh()

    def offer(self, photo: Photo, name: str, frame: Image.Image, fruit: str) -> None:
        preview = frame.copy()
        preview.thumbnail((400, 400), reducing_gap=1)
        with naming(Path(tempfile.gettempdir())):
            start, length = self._copies.seek(0, io.SEEK_END), self._copies.write(_content(photo))
        self._offers.append(_Offer(start, length, jpeg(preview), fruit))
        number, filled_in = len(self._offers) - 1, self._form()
        self.photo.options = [*self.photo.options, (f"{number + 1}. {name}", number)]
        self.photo.value = number
        if None in filled_in or filled_in == self._refused:
            self.message.value = ""
        else:  # a photo that arrives must not change a label in the making
            self.photo.value, self.fruit.value, self.grade.value, _ = filled_in

    def _form(self) -> tuple[object, ...]:
        return self.photo.value, self.fruit.value, self.grade.value, self.same_fruit.value

    def _show_photo(self) -> None:
        if self.photo.value is not None:
            offer = self._offers[self.photo.value]
            self.preview.value, self.preview.layout.display = offer.preview, None
            self.fruit.value, self.grade.value = offer.fruit or self.fruit.value, None
            self.save.disabled = False

    def _save(self) -> None:
        with errors_in(self.message):
            number, same = self.photo.value, self.same_fruit.value
            self._copies.seek(self._offers[number].start)
            photo = io.BytesIO(self._copies.read(self._offers[number].length))
            self._refused = self._form()  # unless it gets past the next line
            file = self.collection.add(photo, self.fruit.value, self.grade.value, same_fruit=same)
            self._refused = ()
            self._saved.append(number)
            where = file.relative_to(self.collection.folder).as_posix()
            self.message.value = say(f"Saved as {where}. The next run takes it in.").data
            self.grade.value, self.same_fruit.value = None, False
            waiting = [k for k in range(len(self._offers)) if k not in self._saved]
            self.photo.value = min(waiting, key=lambda k: abs(k - number), default=number)
            self._refresh()

    def _undo(self) -> None:
        if not self._saved:
            return
        with errors_in(self.message):
            self.message.value = say(f"Removed {self.collection.undo().name}.").data
            self.photo.value = self._saved.pop()
            self._refresh()

    def _refresh(self) -> None:
        self.undo.disabled = not self.collection.added
        counts, grades = self.collection.counts(), self.collection.grades
        fruits = sorted({*self.fruits, *(fruit for fruit, _ in counts)})
        rows = [[fruit, *(f"{counts[fruit, g]} of {AIM}" for g in grades)] for fruit in fruits]
        caption = f"Photos in {self.collection.folder.name}, against the aim"
        counted = table(pd.DataFrame(rows, columns=["", *grades]), caption)
        padding = {"selector": "td, th", "props": "padding: 0 0.6em"}  # a widget's table has none
        self.counts.value = counted.set_table_styles([padding], overwrite=False).to_html()
        self.fruit.options = fruits


def _guide(grade: str) -> str:
    return " ".join(f"{stages[grade].about} ({fruit})." for fruit, stages in SCALE.items())


def _content(photo: Photo) -> bytes:
    assert not isinstance(photo, Crop)  # only a study's own photos are, and they are not offered
    if isinstance(photo, str | Path):
        return Path(photo).read_bytes()
    photo.seek(0)
    return photo.read()
