"""An error in a widget's callback would vanish unseen."""

from collections.abc import Iterator
from contextlib import contextmanager

import ipywidgets as widgets

from ..common.errors import WorkbookError
from ..common.html import notice, show


@contextmanager
def errors_in(message: widgets.HTML) -> Iterator[None]:
    message.value = ""
    try:
        yield
    except Exception as error:
        plain = isinstance(error, WorkbookError | OSError)  # an OSError's repr leaves out its path
        text = str(error) if plain else f"That failed: {error!r}"
        message.value = show(notice([text])).data
