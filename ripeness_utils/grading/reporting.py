"""An error in a widget's callback would vanish unseen."""

from collections.abc import Iterator
from contextlib import contextmanager

import ipywidgets as widgets

from ..errors import WorkbookError
from ..figures.page import notice, show


@contextmanager
def errors_in(message: widgets.HTML) -> Iterator[None]:
    message.value = ""
    try:
        yield
    except Exception as error:
        text = str(error) if isinstance(error, WorkbookError) else f"That failed: {error!r}"
        message.value = show(notice([text])).data
