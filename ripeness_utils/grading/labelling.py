"""The bench's panel for adding its photos to the collection."""

from collections.abc import Sequence
from typing import NamedTuple

import ipywidgets as widgets
import pandas as pd
from markupsafe import Markup
from PIL import Image

from ..figures.page import bullets, say, table
from ..figures.trays import jpeg
from ..photos import Photo
from .collection import AIM, GUIDE, Collection
from .reporting import errors_in


class _Offer(NamedTuple):
    photo: Photo
    preview: bytes
    fruit: str


class Labelling(widgets.VBox):
    def __init__(self, collection: Collection, fruits: Sequence[str]) -> None:
        self.collection, self.fruits = collection, list(fruits)
        self._offers: list[_Offer] = []
        self._saved: list[int] = []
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
        self.save.on_click(lambda _: self._save())
        self.undo.on_click(lambda _: self._undo())

        line = Markup("<strong>{}</strong>: {}")
        guide = bullets(line.format(g, GUIDE[g]) for g in collection.grades if g in GUIDE)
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
        self._offers.append(_Offer(photo, jpeg(preview), fruit))
        number, form = len(self._offers) - 1, (self.photo, self.fruit, self.grade)
        filled_in = [field.value for field in form]
        self.photo.options = [*self.photo.options, (f"{number + 1}. {name}", number)]
        self.photo.value = number
        if None not in filled_in:  # a photo that arrives must not change a label in the making
            for field, value in zip(form, filled_in, strict=True):
                field.value = value

    def _show_photo(self) -> None:
        if self.photo.value is not None:
            offer = self._offers[self.photo.value]
            self.preview.value, self.preview.layout.display = offer.preview, None
            self.fruit.value, self.grade.value = offer.fruit or self.fruit.value, None
            self.save.disabled = False

    def _save(self) -> None:
        with errors_in(self.message):
            number, same = self.photo.value, self.same_fruit.value
            photo = self._offers[number].photo
            file = self.collection.add(photo, self.fruit.value, self.grade.value, same_fruit=same)
            self._saved.append(number)
            where = file.relative_to(self.collection.folder).as_posix()
            self.message.value = say(f"Saved as {where}. The next run takes it in.").data
            self.grade.value, self.same_fruit.value = None, False
            waiting = [k for k in range(len(self._offers)) if k not in self._saved]
            self.photo.value = min(waiting, key=lambda k: abs(k - number), default=number)
            self._refresh()

    def _undo(self) -> None:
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
        self.counts.value = table(pd.DataFrame(rows, columns=["", *grades]), caption).data
        self.fruit.options = fruits
