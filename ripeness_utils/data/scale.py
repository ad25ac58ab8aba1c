"""The four grades of ripeness: for bananas by the trade's seven colour stages, and for tomatoes by
the USDA's colour classes. The example colours are this project's own."""

from typing import NamedTuple


class Stage(NamedTuple):
    about: str
    colours: tuple[str, str]


SCALE = {
    "banana": {
        "Unripe": Stage("Green, with at most a trace of yellow", ("#4f8228", "#86a030")),
        "Turning": Stage("Green and yellow, up to yellow with green ends", ("#adb53a", "#cfc740")),
        "Ripe": Stage("All yellow, spotless or lightly flecked", ("#ecd048", "#e3b640")),
        "Overripe": Stage("Much of the peel brown or black", ("#85591f", "#38261a")),
    },
    "tomato": {
        "Unripe": Stage("Green, with no break in colour", ("#5f8f3a", "#a3b25c")),
        "Turning": Stage("From the first yellow or pink to mostly orange", ("#c4b04a", "#e07f30")),
        "Ripe": Stage("Light red or red", ("#e04c2a", "#bd1f1c")),
        "Overripe": Stage("Wrinkled, collapsed, mouldy or rotting", ("#8a2a1a", "#6b4a35")),
    },
}
GRADES = list(SCALE["banana"])
