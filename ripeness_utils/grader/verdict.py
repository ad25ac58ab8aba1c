"""What a grader says of one photo, and how that becomes rows of its table."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ..days.predictor import DaysPredictor
from ..days.survival import peel_colours
from ..evaluation.colour_rule import PEEL, hue_of
from ..locate.finder import box_round_all, box_text
from ..metrics import score
from .spec import Spec

Row = dict[str, Any]
PEEL_COLUMNS = [*PEEL, "peel_hue", "peel_chroma"]


class Status:
    GRADED, NOTHING, OTHER_PRODUCE, UNFAMILIAR, NO_COLOUR = range(5)


STATUSES = ("graded", "no_fruit", "no_fruit", "no_fruit", "no_colour")  # as the table has them
REASONS = {
    Status.NOTHING: "no fruit was found",
    Status.OTHER_PRODUCE: "this seems to be no fruit that this grader knows",
    Status.UNFAMILIAR: "this is unlike all the photos that this grader learnt from",
    Status.NO_COLOUR: "the photo has no colour, which this grader needs",
}


class Verdict(NamedTuple):
    """The outputs of grader.onnx. All but the first have a row per thing that it looked at."""

    status: np.ndarray  # one `Status`
    found: np.ndarray  # true for those that are fruit to be graded
    boxes: np.ndarray  # left, top, right and bottom, as shares of the frame
    fruits: np.ndarray  # places in the grader's `fruits`, or −1 if it cannot tell
    presence: np.ndarray  # the probability that it is that fruit at all
    probabilities: np.ndarray  # of each grade, if it is
    grades: np.ndarray
    plausible: np.ndarray  # true for each grade that is
    cues: np.ndarray  # for the days that are left
    crops: np.ndarray  # what was graded
    # An earlier grader may not give these.
    peel: np.ndarray | None = None  # L*, a* and b*
    features: np.ndarray | None = None  # what the last layer takes

    def in_reading_order(self) -> "Verdict":
        """The found fruit alone, from left to right."""
        rows = np.flatnonzero(self.found)
        rows = rows[np.argsort(self.boxes[rows, 0] + self.boxes[rows, 2], kind="stable")]
        return Verdict(self.status, *(each[rows] for each in self[1:] if each is not None))


def fruit_rows(verdict: Verdict, spec: Spec, days: DaysPredictor, storage: str) -> list[Row]:
    """A row per fruit; or one that says why there is none."""
    verdict, grades = verdict.in_reading_order(), spec.grades
    counts = np.bincount(verdict.grades, minlength=len(grades)).tolist()
    tally = {"count": sum(counts)} | {f"n_{g}": n for g, n in zip(grades, counts, strict=True)}
    if verdict.status != Status.GRADED:
        status = int(verdict.status)
        return [{"status": STATUSES[status], "reason": REASONS[status]} | tally]

    only = spec.fruits[0] if len(spec.fruits) == 1 else None
    fruits = np.array([spec.fruits[k] if k >= 0 else only for k in verdict.fruits], object)
    probabilities, cues = verdict.probabilities, verdict.cues
    if spec.peel_colour:
        cues = np.hstack([cues, peel_colours(verdict.crops)])
    rows = days.days(fruits, storage, cues, reached_grades(probabilities, grades))
    for k, grade in enumerate(verdict.grades):
        rows[k] |= tally | {
            "status": "graded",
            "fruit": fruits[k],
            "grade": grades[grade],
            "score": _rounded(score(probabilities)[k]),
            "confidence": _rounded(verdict.presence[k] * probabilities[k, grade]),
            "plausible": "|".join(compress(grades, verdict.plausible[k])),
            # No columns, but what the days of its fruit's later photos take.
            "cues": cues[k].tolist(),
            "probabilities": probabilities[k].tolist(),
        }
        rows[k] |= {f"p_{g}": _rounded(p) for g, p in zip(grades, probabilities[k], strict=True)}
        if verdict.peel is not None and spec.has_masks:
            rows[k] |= _peel_columns(*verdict.peel[k].tolist())
        if spec.locator:
            rows[k]["box"] = box_text(verdict.boxes[k])
            rows[k]["fruit_confidence"] = _rounded(verdict.presence[k])
    return rows


def reached_grades(probabilities: Any, grades: list[str]) -> dict[str, Any]:
    """By grade, the probability that a fruit is at it or past it."""
    return {grade: probabilities[:, k:].sum(axis=1) for k, grade in enumerate(grades)}


def photo_row(rows: Sequence[Row], grades: list[str]) -> Row:
    """The row of the median fruit, widened to the kinds, boxes and plausible grades of all."""
    if len(rows) == 1:
        return rows[0]
    ordered = sorted(rows, key=lambda row: (grades.index(row["grade"]), row["score"]))
    named = [f"|{row['plausible']}|" for row in rows]
    span = [k for k, grade in enumerate(grades) if any(f"|{grade}|" in each for each in named)]
    boxes = np.array([row["box"].split() for row in rows], float)
    middle, kinds = ordered[(len(rows) - 1) // 2], sorted({row["fruit"] for row in rows})
    if len(kinds) > 1:  # a banana's days are not those of the tomatoes beside it
        middle = {k: v for k, v in middle.items() if not k.startswith(("days_to_", "storage"))}
    return middle | {
        "fruit": "|".join(kinds),
        "plausible": "|".join(grades[span[0] : span[-1] + 1]),
        "box": box_text(box_round_all(boxes)),
    }


def _peel_columns(lightness: float, a: float, b: float) -> Row:
    values = lightness, a, b, float(hue_of(a, b)) % 360, math.hypot(a, b)
    return {name: round(value, 1) for name, value in zip(PEEL_COLUMNS, values, strict=True)}


def _rounded(value: float) -> float:
    return round(float(value), 3)
