"""A double click on a button is one action."""

import time
from collections.abc import Callable

import ipywidgets as widgets

PAUSE = 0.8  # seconds; systems allow 0.5 between the two clicks, and a network adds to that


def on_click_once(
    button: widgets.Button, action: Callable[[], None], state: Callable[[], object] = lambda: None
) -> None:
    """Ignore a click that soon follows the last, unless the user has changed the `state` since.

    Disabling the button is no cure: the second click is on its way before the browser hears of it.
    """
    ended_at, left_state = -PAUSE, None

    def clicked(_: object) -> None:
        nonlocal ended_at, left_state
        if time.monotonic() - ended_at >= PAUSE or state() != left_state:
            action()
            ended_at, left_state = time.monotonic(), state()

    button.on_click(clicked)
