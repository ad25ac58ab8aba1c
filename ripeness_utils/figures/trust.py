"""How far the grader can be trusted: its scores, its confidence, its boxes and its refusals."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from IPython.display import HTML
from markupsafe import Markup
from PIL import Image, ImageDraw

from ..analysis import insight
from ..analysis.findings import counted, title
from ..analysis.results import Results
from ..analysis.verdicts import Verdicts, calibration_error, reliability
from ..data.pixels import numbers, photo_of
from ..photos import thumbnail
from .page import bullets, figure, say, show, table
from .theme import panel
from .trays import TILE, tile

COLUMNS = {
    "n": ("Photos", "{:,}"),
    "accuracy": ("Accuracy", "{:.1%}"),
    "mae": ("MAE", "{:.3f}"),
    "severe_rate": ("Severe errors", "{:.1%}"),
    "rps": ("RPS", "{:.3f}"),
    "calibration_error": ("Calibration error", "{:.1%}"),
    "coverage": ("Coverage", "{:.1%}"),
    "set_size": ("Grades in the set", "{:.2f}"),
    "refused": ("Refused", "{:.1%}"),
    "fruit_right": ("Fruit named rightly", "{:.1%}"),
    "cropped": ("MAE of the crop", "{:.2f}"),
    "whole": ("MAE of the whole frame", "{:.2f}"),
    "overlap": ("Box overlap", "{:.0%}"),
}


def formatted(rows: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """Those of the columns that the rows have, under their titles."""
    return pd.DataFrame(
        {COLUMNS[c][0]: rows[c].map(COLUMNS[c][1].format) for c in columns if c in rows}
    )


def scores(verdicts: Verdicts, caption: str, *columns: str) -> HTML:
    rows = verdicts.metrics().rename(columns={"source": "Source"})
    return table(
        rows[["test_set", "Source"]].join(formatted(rows, *columns)), caption, sections="test_set"
    )


def ranked_scores(results: Results) -> HTML:
    rps = results.tested.groupby(["split", "head"], sort=False)["rps"].mean().unstack()
    rows = rps[results.heads].rename(columns=title).rename_axis("Test set").map("{:.3f}".format)
    return table(rows.reset_index(), "Ranked probability score of each head, before calibration")


def reliability_diagram(sets: dict[str, pd.DataFrame]) -> HTML:
    """`sets` are rows of `Verdicts.tested`."""
    panels: list[Markup] = []
    for name, photos in sets.items():
        with panel(panels, name, "Confidence in the grade", "Share that is right", height=3) as ax:
            ax.plot([0, 1], [0, 1], ":", color="#888888")
            for column, label, look in (
                ("raw_confidence", "as trained", "C7s--"),
                ("confidence", "calibrated", "C0o-"),
            ):
                bins = reliability(photos, column).query("n >= 5")
                ax.plot(
                    bins["confidence"],
                    bins["right"],
                    look,
                    markersize=4,
                    label=label,
                    clip_on=False,
                )
            ax.set(xlim=(0, 1), ylim=(0, 1))
            ax.legend(loc="upper left")
    pooled = pd.concat(sets.values())
    caption = (
        f"Confidence is off by {calibration_error(pooled):.1%} on average, and by "
        f"{calibration_error(pooled, 'raw_confidence'):.1%} before calibration"
    )
    return show(figure(caption, panels))


def refusals(verdicts: Verdicts) -> HTML:
    about, rows = verdicts.results.study.others, []
    for name, photos in verdicts.others().groupby("source", sort=False):
        taken = photos["called"].where(~photos["refused"])
        rows.append(
            {"Photos": f"{about[name].about or name} ({len(photos)})"}
            | {"Refused": f"{photos['refused'].mean():.1%}"}
            | {
                f"Taken for a {fruit}": f"{(taken == fruit).mean():.1%}"
                for fruit in verdicts.results.data.fruits
            }
        )
    if not rows:
        return say("There are no photos of other things to try it on.")
    return table(
        pd.DataFrame(rows), "Photos that should be refused, none of a kind that was trained on"
    )


def trials(scores: pd.DataFrame) -> HTML:
    if scores.empty:
        return say("No test photo has a mask to stage it by.")
    gain = scores["whole"] - scores["cropped"]
    rows = formatted(scores, "cropped", "whole", "overlap", "refused").rename_axis("Condition")
    caption = (
        f"Cropping changes MAE by {-gain.mean():+.2f} on average, over "
        f"{counted(scores['n'].iloc[0], 'staged test photo')} in each condition"
    )
    return table(rows.reset_index(), caption)


def boxed(picture: Image.Image, box: Sequence[float] | np.ndarray) -> Image.Image:
    """A small copy, with the box drawn so that it shows on any ground."""
    picture = picture.copy()
    picture.thumbnail((2 * TILE, 2 * TILE), reducing_gap=1)
    if len(box):
        edges = (np.multiply(box, picture.size * 2)).tolist()
        for colour, width in (("black", 5), ("cyan", 3)):
            ImageDraw.Draw(picture).rectangle(edges, outline=colour, width=width)
    return picture


def staged_scenes(examples: Iterable[tuple[str, Image.Image, np.ndarray]]) -> HTML:
    tiles = [tile(boxed(scene, box), [condition]) for condition, scene, box in examples]
    return show(figure("Staged scenes, with the box that was found", tiles)) if tiles else show()


def boxes(verdicts: Verdicts) -> HTML:
    if "found" not in verdicts.tested:
        return show()
    tested, others = verdicts.tested, verdicts.others()
    fooled = insight.taking_turns(others[~others["refused"]].sort_values("p_no_fruit"), "source")
    trays = {
        "Test photos, with the box that was found": insight.specimens(tested, 3),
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
            for caption, photos in trays.items()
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
