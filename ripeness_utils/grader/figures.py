"""How far the grader can be trusted: its scores, its confidence, its boxes and its refusals."""

import pandas as pd
from IPython.display import HTML
from markupsafe import Markup
from pandas.io.formats.style import Styler

from ..common.html import bullets, figure, say, show, table
from ..common.words import counted
from ..data.gallery import TILE, boxed, tile
from ..data.photos import thumbnail
from ..data.picks import specimens, taking_turns
from ..data.pixels import numbers, photo_of
from ..evaluation.ensemble import Ensemble
from ..evaluation.results import Results
from ..evaluation.tables import titled_table
from ..heads import head_title
from .stress_test import StressTest


def scores(ensemble: Ensemble, caption: str, *columns: str) -> Styler:
    rows = ensemble.metrics().rename(columns={"source": "Source"})
    return titled_table(rows, ["test_set", "Source", *columns], caption, sections="test_set")


def ranked_scores(results: Results) -> Styler:
    rps = results.tested.groupby(["split", "head"], sort=False)["rps"].mean().unstack()
    rows = rps[results.heads].rename(columns=head_title).rename_axis("Test set")
    return table(rows.reset_index(), "Ranked probability score of each head, before calibration")


def refusals(ensemble: Ensemble) -> Styler | HTML:
    about, rows = ensemble.results.study.others, []
    for name, photos in ensemble.others().groupby("source", sort=False):
        taken = photos["called"].where(~photos["refused"])
        rows.append(
            {"Photos": f"{about[name].about or name} ({len(photos)})"}
            | {"Refused": photos["refused"].mean()}
            | {
                f"Taken for a {fruit}": (taken == fruit).mean()
                for fruit in ensemble.results.data.fruits
            }
        )
    if not rows:
        return say("There are no photos of other things to try it on.")
    return table(
        pd.DataFrame(rows),
        "Photos that should be refused, none of a kind that was trained on",
        "{:.1%}",
    )


def stress_scores(test: StressTest) -> Styler | HTML:
    if test.scores.empty:
        return say("No test photo has a mask to cut its fruit out by.")
    change = (test.scores["cropped"] - test.scores["whole"]).mean()
    caption = (
        f"Cropping changes MAE by {change:+.2f} on average, over "
        f"{counted(test.scores['n'].iloc[0], 'synthetic scene')} in each condition"
    )
    rows = test.scores.rename_axis("Condition").reset_index()
    return titled_table(rows, ["Condition", "cropped", "whole", "overlap", "refused"], caption)


def stress_scenes(test: StressTest) -> HTML:
    tiles = [tile(boxed(scene, box), [condition]) for condition, scene, box in test.examples]
    return show(figure("Synthetic scenes, with the box that was found", tiles)) if tiles else show()


def boxes(ensemble: Ensemble) -> HTML:
    if "found" not in ensemble.tested:
        return show()
    tested, others = ensemble.tested, ensemble.others()
    fooled = taking_turns(others[~others["refused"]].sort_values("p_no_fruit"), "source")
    galleries = {
        "Test photos, with the box that was found": specimens(tested, 3),
        "Fruit that was refused": tested[tested["refused"]].drop_duplicates("group")[:6],
        "Other things that were taken for fruit": fooled[:6],
    }
    return show(
        *(
            figure(
                caption,
                (
                    tile(
                        boxed(thumbnail(photo_of(row), 2 * TILE), numbers(row.found)),
                        [row.source, "refused" if row.refused else f"called: {row.called}"],
                    )
                    for row in photos.itertuples()
                ),
            )
            for caption, photos in galleries.items()
            if len(photos)
        )
    )


def card(sections: dict[str, list[str]]) -> HTML:
    return show(
        *(
            Markup("<p><strong>{}</strong></p>{}").format(heading, bullets(lines))
            for heading, lines in sections.items()
        )
    )
