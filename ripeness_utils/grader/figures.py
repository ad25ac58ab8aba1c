"""How far the grader can be trusted: its scores, its confidence and its model card."""

import pandas as pd
from IPython.display import HTML
from markupsafe import Markup
from pandas.io.formats.style import Styler

from ..common.head_names import head_title
from ..common.html import bullets, figure, say, show, table
from ..common.words import counted
from ..data.gallery import boxed, tile
from ..evaluation.ensemble import Ensemble
from ..evaluation.results import Results
from ..evaluation.tables import titled_table
from .stress_test import StressTest


def scores(ensemble: Ensemble, caption: str, *columns: str) -> Styler:
    rows = ensemble.metrics().rename(columns={"source": "Source"})
    return titled_table(rows, ["test_set", "Source", *columns], caption, sections="test_set")


def ranked_scores(results: Results) -> Styler:
    rps = results.tested.groupby(["split", "head"], sort=False)["rps"].mean().unstack()
    rows = rps[results.heads].rename(columns=head_title).rename_axis("Test set")
    return table(rows.reset_index(), "Ranked probability score of each head, before calibration")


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


def steadiness(shares: pd.Series) -> Styler:
    rows = shares.rename_axis("The photo").reset_index(name="The same grade")
    return table(rows, "Test photos that keep their grade", "{:.0%}")


def card(sections: dict[str, list[str]]) -> HTML:
    return show(
        *(
            Markup("<p><strong>{}</strong></p>{}").format(heading, bullets(lines))
            for heading, lines in sections.items()
        )
    )
