"""New sources: each one's photos, as graded by the seed that left it out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..common.head_names import head_title
from ..common.words import counted, listed
from ..data.dataset import scored_labels
from ..metrics import SEVERE, grades_off
from .calibration import COVERAGE, Calibration
from .ensemble import Ensemble, graded

FILE = "folds.csv"
GRADER, COLOUR = "The grader", "Hue alone"
NOT_TRIED = "Photos from a new source have not been tried: that takes a seed from [folds]."


@dataclass(frozen=True)
class Folds:
    ensemble: Ensemble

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
        return photos.assign(off=off, severe=off >= SEVERE, covered=covered)

    def by_source(self, values: pd.DataFrame) -> pd.DataFrame:
        """The means of columns with a row per photo. A source's labels count equally."""
        by_label = values.groupby([self.photos["source"], self.photos["label"]], sort=False).mean()
        return by_label.groupby("source", sort=False).mean()

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row per source."""
        names = {"off": "mae", "severe": "severe_rate", "covered": "coverage"}
        columns = self.photos[[*names, "set_size", "refused"]].rename(columns=names)
        sources = self.photos.groupby("source", sort=False)["seed"]
        table = sources.agg(seed="first", n="size").astype(int).join(self.by_source(columns))
        shaped = table.index.isin(self.ensemble.results.study.developed_on)
        return table.assign(shaped_recipe=shaped).reset_index()

    def methods(self) -> pd.DataFrame:
        """Each source's MAE by any colour rule, by each head's median, and by the grader."""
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
        table = pd.DataFrame(errors, photos.index)
        has_gaps = table.isna().groupby(photos["source"]).any()  # a fruit may have no colour rule
        return self.by_source(table).mask(has_gaps)

    def recalls(self) -> pd.DataFrame:
        """Of the labels that are exactly one grade, the share called that: a mean over sources.
        A row for each fruit and one for all, and a column per grade."""
        exact = self.photos.query("low == high").assign(right=lambda rows: rows["off"] == 0)
        rows = pd.concat([exact, exact.assign(fruit="all")])
        by_source = rows.groupby(["fruit", "grade", "source"], sort=False)["right"].mean()
        table = by_source.groupby(["fruit", "grade"], sort=False).mean().unstack()
        return table.reindex(columns=self.ensemble.results.study.grades)

    def answer(self) -> list[str]:
        """Sources that shaped the recipe are never averaged with those that did not."""
        scores, phrases = self.scores, []
        for shaped, rows in scores.groupby("shaped_recipe", sort=False):
            over = f"as a mean over {counted(len(rows), 'source')}"
            if shaped or scores["shaped_recipe"].any():
                over += ", which shaped the recipe" if shaped else ", which did not"
            phrases.append(f"{rows['mae'].mean():.2f} grades off, {over}")
        worst, recall = scores.loc[scores["mae"].idxmax()], self.recalls()[-1:].dropna(axis=1)
        found = listed(f"{recall[grade].item():.0%} of {grade}" for grade in recall)
        return [
            f"On a source that its network never saw, the grader is {'; and '.join(phrases)}.",
            f"The hardest is {worst['source']}, at {worst['mae']:.2f}. "
            f"Over all, {scores['severe_rate'].mean():.1%} are two or more grades off.",
            *([f"Of the labels that are exactly one grade, it finds {found}."] if found else []),
            f"Its {COVERAGE:.0%} set meets the label for {scores['coverage'].mean():.0%} of "
            f"photos, and for {scores['coverage'].min():.0%} in the worst source. "
            f"It names {scores['set_size'].mean():.2f} grades on average.",
        ]


def _off(predicted: ArrayLike, photos: pd.DataFrame) -> np.ndarray:
    """A refused fruit counts as one grade off."""
    return np.where(photos["refused"], 1, grades_off(predicted, photos))
