"""New sources: each one's photos, as graded by the seed that left it out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..common.head_names import head_title
from ..common.words import counted, listed, score, share
from ..data.dataset import scored_labels
from ..metrics import SEVERE, grades_off
from ..study import Study
from .calibration import Calibration
from .ensemble import Ensemble, graded
from .summaries import plausible_sets

FILE = "folds.csv"
GRADER, COLOUR = "The grader", "Hue alone"


@dataclass(frozen=True)
class Folds:
    ensemble: Ensemble

    @property
    def study(self) -> Study:
        return self.ensemble.results.study

    @cached_property
    def photos(self) -> pd.DataFrame:
        """A row per photo. Its source had no say in the calibration that it gets here."""
        (photos, raw), tables = self.ensemble.left_out, []
        for source in photos["source"].unique():
            own = (photos["source"] == source).to_numpy()
            calibration = Calibration.fit(*self.ensemble.samples(without=source))
            tables.append(graded(photos[own], raw[own], calibration))
        photos = pd.concat(tables)
        photos = photos.assign(label=scored_labels(photos), refused=photos.get("refused", False))
        off = _off(photos["predicted"], photos)
        covered = photos["covered"] & ~photos["refused"]
        return photos.assign(off=off, right=off == 0, severe=off >= SEVERE, covered=covered)

    def by_source(self, values: pd.DataFrame) -> pd.DataFrame:
        """The means of columns with a row per photo. A source's labels count equally.
        A source with any gap has no mean: a fruit may have no colour rule."""
        photos = self.photos.loc[values.index]
        by_label = values.astype(float).groupby([photos["source"], photos["label"]], sort=False)
        has_gaps = values.isna().groupby(photos["source"]).any()
        return by_label.mean().groupby("source", sort=False).mean().mask(has_gaps)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row per source."""
        names = {"off": "mae", "severe": "severe_rate", "covered": "coverage", "right": "accuracy"}
        columns = self.photos[[*names, "set_size", "refused"]].rename(columns=names)
        sources = self.photos.groupby("source", sort=False)["seed"]
        table = sources.agg(seed="first", n="size").astype(int).join(self.by_source(columns))
        shaped = table.index.isin(self.study.developed_on)
        return table.assign(shaped_recipe=shaped).reset_index()

    def by_part_in_recipe(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """The `scores` of the sources that shaped the recipe and of those that did not, in words.
        The first are hopeful, so a headline never averages the two."""
        shaped = self.scores["shaped_recipe"]
        for is_shaped, rows in self.scores.groupby(shaped):
            part = f" that had {'a' if is_shaped else 'no'} part in tuning the method"
            yield counted(len(rows), "source") + (part if shaped.any() else ""), rows

    def beyond_colour(self) -> str:
        """A clause for wherever the colour rule is compared."""
        grades, colour = self.study.grades, self.study.colour
        later = grades[grades.index(colour.until) + 1 :] if colour else []
        return f", which cannot name {' or '.join(later)}" if later else ""

    @cached_property
    def errors(self) -> pd.DataFrame:
        """Each photo's error by any colour rule, by each head's median, and by the grader."""
        results, photos, calls = self.ensemble.results, self.photos, {}
        if self.ensemble.colour_rule:
            calls[COLOUR] = pd.concat(
                pd.Series(rule.grades(self.ensemble.photos.loc[rows.index]), rows.index)
                for run in self.ensemble.members
                if len(rows := run.left_out) and (rule := run.inputs.colour_rule())
            )
        for head, rows in results.new_sources.groupby("head", sort=False):
            calls[head_title(str(head))] = rows["median"]
        calls[GRADER] = photos["predicted"]
        errors = {name: _off(each.reindex(photos.index), photos) for name, each in calls.items()}
        return pd.DataFrame(errors, photos.index)

    def colour_comparison(self) -> list[str]:
        """On the labels that the colour rule has a grade for, which is fair to it."""
        if not (self.study.colour and (clause := self.beyond_colour())):
            return []
        can_name = self.photos["low"] <= self.study.grades.index(self.study.colour.until)
        mae = self.by_source(self.errors.loc[can_name, [COLOUR, GRADER]]).dropna()
        line = f"The table is hard on the hue alone{clause}."
        if mae.empty:
            return [line]
        return [
            f"{line} On the other labels, its MAE is {score(mae[COLOUR].mean())} and the grader's "
            f"is {score(mae[GRADER].mean())}, as a mean over {counted(len(mae), 'source')}."
        ]

    def recalls(self) -> pd.DataFrame:
        """Of the labels that are exactly one grade, the share called that: a mean over sources.
        A row for each fruit and one for all, and a column per grade."""
        exact = self.photos.query("low == high")
        rows = pd.concat([exact, exact.assign(fruit="all")])
        by_source = rows.groupby(["fruit", "grade", "source"], sort=False)["right"].mean()
        table = by_source.groupby(["fruit", "grade"], sort=False).mean().unstack()
        return table.reindex(columns=self.study.grades)

    def grade_recalls(self) -> pd.Series:
        """The row for all fruit, less the grades that no label names exactly."""
        return self.recalls().reindex(["all"]).iloc[0].dropna()

    def answer(self) -> list[str]:
        scores = self.scores
        phrases = (
            f"right for {share(rows['accuracy'].mean())} of photos and "
            f"{score(rows['mae'].mean())} grades off on average, over {sources}"
            for sources, rows in self.by_part_in_recipe()
        )
        lines = [f"On a source that its network never saw, the grader is {'; and '.join(phrases)}."]
        if scores["mae"].nunique() > 1:
            worst = scores.loc[scores["mae"].idxmax()]
            title = self.study.source_title(str(worst["source"]))
            lines.append(f"It is furthest off on {title}, by {score(worst['mae'])} grades.")
        lines.append(f"It is two or more grades off for {share(scores['severe_rate'].mean())}.")
        if found := [f"{share(part)} of {grade}" for grade, part in self.grade_recalls().items()]:
            lines.append(f"Of the labels that are exactly one grade, it finds {listed(found)}.")
        sets = plausible_sets(
            scores["coverage"].mean(), scores["set_size"].mean(), self.study.grades
        )
        if len(scores) > 1:
            sets += f" In the worst source, they fit {share(scores['coverage'].min())}."
        return [*lines, sets]


def _off(predicted: ArrayLike, photos: pd.DataFrame) -> np.ndarray:
    """A refused fruit counts as one grade off."""
    return np.where(photos["refused"], 1, grades_off(predicted, photos))
