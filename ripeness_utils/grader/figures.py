"""How far the grader can be trusted: its scores, its confidence and its model card."""

import pandas as pd
from IPython.display import HTML
from markupsafe import Markup
from pandas.io.formats.style import Styler

from ..common.head_names import head_title
from ..common.html import bullets, figure, say, show, table
from ..common.words import SCORE, SHARE, counted, score, share
from ..data.dataset import scored_labels
from ..data.gallery import boxed, photo_row, tile
from ..data.picks import specimens, taking_turns
from ..evaluation.calibration import ALWAYS_PLAUSIBLE
from ..evaluation.ensemble import Ensemble
from ..evaluation.results import Results
from ..evaluation.tables import titled_table
from .stress_test import StressTest


def graded_fruit(results: Results, tried: pd.DataFrame, count: int = 6) -> HTML:
    """Some of the `tried` photos. They are picked by their labels, never by their answers."""
    grades, labelled = results.study.grades, results.data.photos.loc[tried.index]
    picked = taking_turns(specimens(labelled, per_grade=count), "y")
    picked = picked[: max(count, len(grades))].sort_values("y")
    photos = tried.loc[picked.index]
    answers = [
        "✗ Refused" if refused else f"{'✓' if predicted == y else '✗'} Graded {grades[predicted]}"
        for refused, predicted, y in photos[["refused", "predicted", "y"]].itertuples(index=False)
    ]
    caption = "Test fruit, picked at random, each with the grader's answer and its label"
    return show(photo_row(caption, photos, grades, answers, "Labelled " + scored_labels(photos)))


def scores(ensemble: Ensemble, caption: str, *columns: str) -> Styler:
    rows, study = ensemble.metrics(), ensemble.results.study
    rows["Source"] = rows["source"].map(study.source_title)
    rows["test_set"] = rows["test_set"].map(study.test_set_title)
    return titled_table(rows, ["test_set", "Source", *columns], caption, sections="test_set")


def ranked_scores(results: Results) -> Styler:
    rps = results.tested.groupby(["split", "head"], sort=False)["rps"].mean().unstack()
    rows = rps[results.heads].rename(index=results.study.test_set_title, columns=head_title)
    caption = "Ranked probability score of each head, before calibration"
    return table(rows.rename_axis("Test set").reset_index(), caption, SCORE)


def threshold_summary(threshold: float, photos: int) -> HTML:
    sample = counted(photos, "calibration photo")
    if threshold == 0:
        return say(f"With {sample}, no grade can be ruled out: every grade is called plausible.")
    cap = ", the highest that is allowed" if threshold == ALWAYS_PLAUSIBLE else ""
    return say(f"From {sample}, the threshold is a probability of {share(threshold)}{cap}.")


def stress_scores(test: StressTest) -> Styler | HTML:
    if test.scores.empty:
        return say("No test photo has a mask to cut its fruit out by.")
    cropped, whole = test.scores[["cropped", "whole"]].mean()
    caption = (
        f"On average, MAE is {score(cropped)} from the crop and {score(whole)} from the whole "
        f"frame, over {counted(test.scores['n'].iloc[0], 'synthetic scene')} in each condition"
    )
    rows = test.scores.rename_axis("Condition").reset_index()
    return titled_table(rows, ["Condition", "cropped", "whole", "overlap", "refused"], caption)


def stress_scenes(test: StressTest) -> HTML:
    tiles = [tile(boxed(scene, box), [condition]) for condition, scene, box in test.examples]
    return show(figure("Synthetic scenes, with the box that was found", tiles)) if tiles else show()


def steadiness(shares: pd.Series) -> Styler:
    rows = shares.rename_axis("The photo").reset_index(name="The same answer")
    return table(rows, "Test photos that keep their grade, or stay refused", SHARE)


def card(sections: dict[str, list[str]]) -> HTML:
    return show(
        *(
            Markup("<p><strong>{}</strong></p>{}").format(heading, bullets(lines))
            for heading, lines in sections.items()
        )
    )
