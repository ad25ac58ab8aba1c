"""The photos on which the models go wrong, and those along a principal component."""

import numpy as np
import pandas as pd
from IPython.display import HTML

from ..common.head_names import head_title
from ..common.html import say, show
from ..common.words import counted
from ..data.dataset import fruit_count, scored_labels
from ..data.gallery import photo_row
from ..data.picks import taking_turns
from . import insight
from .results import Results


def _origins(results: Results, photos: pd.DataFrame) -> pd.Series:
    return photos["source"].map(results.study.source_title)


def _labels(photos: pd.DataFrame) -> pd.Series:
    return "labelled: " + scored_labels(photos)


def disagreements(results: Results, count: int = 12) -> HTML:
    photos, grades = insight.disagreements(results), results.study.grades
    if photos.empty:
        return say(
            "The seeds that stand for the heads agree on every test photo."
            if results.heads[1:]
            else "It takes two heads to disagree."
        )
    caption = f"The heads disagree on photos of {fruit_count(photos)}"
    if len(photos) > count:
        caption += f", of which {count} are shown"
    photos = taking_turns(photos, "split")[:count]
    calls = ([f"{head_title(h)}: {grades[k]}" for k in photos[h]] for h in results.heads)
    origins = _origins(results, photos)
    return show(photo_row(caption, photos, grades, origins, _labels(photos), *calls))


def worst_mistakes(results: Results, count: int = 6) -> HTML:
    grades, figures = results.study.grades, []
    for head in results.heads:
        photos = taking_turns(insight.worst_mistakes(results, head), "split")[:count]
        calls = [f"called: {grades[k]}" for k in photos["predicted"]]
        losses = [f"loss {loss:.1f}" for loss in photos["loss"]]
        seeds = [f"seed {seed}" for seed in photos["seed"]]
        caption = f"{head_title(head)}: {'highest-loss mistakes' if calls else 'no mistakes'}"
        lines = _origins(results, photos), _labels(photos), calls, losses, seeds
        figures.append(photo_row(caption, photos, grades, *lines))
    return show(*figures)


def suspects(photos: pd.DataFrame, grades: list[str], count: int = 12) -> HTML:
    if (photos := photos[:count]).empty:
        return show()
    lines = photos["name"], _labels(photos), "seems: " + photos["seems"]
    caption = f"The {counted(len(photos), 'photo')} furthest from the label"
    return show(photo_row(caption, photos, grades, *lines))


def along_component(points: pd.DataFrame, component: str, grades: list[str], name: str) -> HTML:
    """Photos at even steps from one end of a component to the other."""
    values = points[component]
    stops = np.linspace(values.min(), values.max(), 6)
    photos = points.loc[pd.Index([(values - stop).abs().idxmin() for stop in stops]).unique()]
    caption = f"{name}: from one end of component {component.removeprefix('PC')} to the other"
    places = photos[component].map("{:+.1f}".format)
    return show(photo_row(caption, photos, grades, photos["grade"], places))
