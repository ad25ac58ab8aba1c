"""What the grader finds and what it refuses, with its mistakes."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from IPython.display import HTML
from markupsafe import Markup
from pandas.io.formats.style import Styler
from PIL import Image

from ..common.html import figure, image, say, show, table
from ..common.words import SCORE, SHARE, counted, score, share
from ..data.gallery import TILE, boxed, jpeg, tile
from ..data.photos import thumbnail
from ..data.picks import taking_turns
from ..data.pixels import numbers, photo_of
from ..data.sources.others import NOTHING, PRODUCE
from ..evaluation.ensemble import Ensemble
from ..plots import grade_colours
from ..study import Study
from .card import described
from .detection_test import f1
from .drawing import annotated
from .verdict import Row

WIDE = 230  # pixels on the page, for a photo of several fruit


def outlined_scores(study: Study, photos: pd.DataFrame) -> Styler | HTML:
    if photos.empty:
        return say("No test photo has all of its fruit outlined.")
    rows = photos.groupby("source")[["hits", "missed", "false"]].sum()
    rows = rows.assign(
        Photos=photos.groupby("source").size(), F1=[f1(p) for _, p in photos.groupby("source")]
    )
    titles = {"source": "Source", "hits": "Found", "missed": "Missed", "false": "False boxes"}
    rows = rows.rename(study.source_title).reset_index().rename(columns=titles)
    return table(rows, "Boxes against people's outlines", {"F1": SCORE})


def pile_scores(piles: pd.DataFrame) -> Styler | HTML:
    if piles.empty:
        return say("No test fruit can be cut out for a pile.")
    excess = np.sign(piles["count"] - piles["staged"])
    shares = {"Too few": excess < 0, "Exactly right": excess == 0, "Too many": excess > 0}
    rows = (
        pd.DataFrame(shares).groupby(piles["staged"].astype(str).rename("Fruit in the pile")).mean()
    )
    return table(rows.reset_index(), f"The count in {len(piles)} staged piles", SHARE)


def counting_answer(photos: pd.DataFrame, piles: pd.DataFrame) -> list[str]:
    lines = []
    if len(photos):
        lines.append(
            f"On {counted(len(photos), 'outlined test photo')}, "
            f"its boxes reach an F1 of {score(f1(photos))}."
        )
    if len(piles):
        exact = (piles["count"] == piles["staged"]).mean()
        lines.append(f"Its count is exactly right for {share(exact)} of {len(piles)} staged piles.")
    return lines


def counting_examples(photos: pd.DataFrame, piles: pd.DataFrame, grades: list[str]) -> HTML:
    faults = (photos["missed"] + photos["false"]).sort_values(ascending=False)
    galleries = {
        "Test photos, picked at random": photos.sample(frac=1, random_state=0)[:3],
        "Those with the most missed fruit and false boxes": photos.loc[
            faults[faults > 0].index[:3]
        ],
        "Staged piles": piles[::-1].drop_duplicates("staged")[:3],
        "Piles that were counted wrongly": piles[piles["count"] != piles["staged"]][:3],
    }

    def pictures(rows: pd.DataFrame) -> Iterable[Markup]:
        frames = (
            rows["picture"] if "picture" in rows else (thumbnail(p, 2 * WIDE) for p in rows["path"])
        )
        return (_drawn(*pair, grades) for pair in zip(frames, rows["rows"], strict=True))

    return show(
        *(figure(caption, pictures(rows)) for caption, rows in galleries.items() if len(rows))
    )


def _drawn(frame: Image.Image, rows: Sequence[Row], grades: list[str]) -> Markup:
    picture = jpeg(annotated(frame, rows, grade_colours(grades)))
    return image(picture, "jpeg", counted(rows[0]["count"], "box"), f"width:{WIDE}px")


def own_refusals(study: Study, photos: pd.DataFrame) -> Styler:
    sets, sources = (
        photos["split"].map(study.test_set_title),
        photos["source"].map(study.source_title),
    )
    by_source = photos["refused"].groupby([sets, sources.rename("Source")], sort=False)
    rows = by_source.agg(Photos="size", Refused="mean").reset_index()
    return table(rows, "Test fruit that are wrongly refused", {"Refused": SHARE}, sections="split")


def refusals(ensemble: Ensemble, others: pd.DataFrame) -> Styler | HTML:
    study, fruits, rows = ensemble.results.study, ensemble.results.data.fruits, []
    for name, photos in described(study, others[others["fruit"].isin([NOTHING, PRODUCE])]):
        taken = photos["called"].where(~photos["refused"])
        row = {"Photos": f"{name} ({len(photos)})", "Wrongly graded": (~photos["refused"]).mean()}
        if study.locator:
            row |= {f"As {fruit}": (taken == fruit).mean() for fruit in fruits}
        rows.append(row)
    if not rows:
        return say("There are no photos of other things to try it on.")
    return table(
        pd.DataFrame(rows), "Photos that should be refused, and were not trained on", SHARE
    )


def unseen_fruit(ensemble: Ensemble, others: pd.DataFrame) -> Styler | HTML:
    rows, ungraded = [], others[others["fruit"].isin(ensemble.results.data.fruits)]
    study, new = ensemble.results.study, ensemble.new_to_locator()
    graded = new.groupby(new["source"].map(study.source_title), sort=False)
    for name, photos in [*graded, *described(study, ungraded)]:
        right = ~photos["refused"] & (photos["called"] == photos["fruit"])
        rows.append(
            {"Photos": f"{name} ({len(photos)})", "Refused": photos["refused"].mean()}
            | {
                "The right kind": right.mean(),
                "And counted as one": (right & (photos["count"] == 1)).mean(),
            }
        )
    caption = "Fruit that the locator never saw. A photo of a pile should count as more than one"
    return table(pd.DataFrame(rows), caption, SHARE) if rows else show()


def mistakes(ensemble: Ensemble, others: pd.DataFrame) -> HTML:
    if not ensemble.results.study.locator:
        return show()
    is_fruit = others["fruit"].isin(ensemble.results.data.fruits)
    fruit = pd.concat(
        [
            others[is_fruit],
            ensemble.new_to_locator(),
            ensemble.tested.query("box == ''").drop_duplicates("group"),
        ]
    )
    galleries = {
        "Fruit that was refused": fruit[fruit["refused"]],
        "Other things that were taken for fruit": others[
            ~is_fruit & ~others["refused"]
        ].sort_values("presence", ascending=False),
    }

    def tiles(photos: pd.DataFrame) -> Iterable[Markup]:
        for row in taking_turns(photos, "source")[:12].itertuples():
            boxes = map(numbers, filter(None, str(row.found).split("|")))
            called = [] if row.refused else [f"called: {row.called}"]
            source = ensemble.results.study.source_title(str(row.source))
            yield tile(boxed(thumbnail(photo_of(row), 2 * TILE), *boxes), [source, *called])

    return show(*(figure(caption, tiles(rows)) for caption, rows in galleries.items() if len(rows)))
