"""Cross-validation: every photo, as graded by a network that never saw its fruit."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import pandas as pd
from IPython.display import HTML
from pandas.io.formats.style import Styler

from ..common.head_names import head_title
from ..common.html import show, table
from ..common.words import SCORE, SHARE, counted, in_100, share
from ..data.dataset import fruit_count, scored_labels
from ..data.gallery import photo_row
from ..data.picks import taking_turns
from ..metrics import SEVERE, measure_photos
from .comparison import PairedDifference, accuracy_text, paired_difference
from .overview import COLUMNS, head_in_words
from .results import Results

FILE = "cross_validation.csv"


@dataclass(frozen=True)
class CrossValidation:
    folds: list[Results]
    chosen: str  # the grader's head

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row per head and photo."""
        return pd.concat(fold.tested.assign(fold=k) for k, fold in enumerate(self.folds, start=1))

    @property
    def by_head(self) -> dict[str, pd.DataFrame]:
        return {str(head): rows for head, rows in self.predictions.groupby("head", sort=False)}

    @property
    def photos(self) -> pd.DataFrame:
        """The chosen head's rows."""
        return self.by_head[self.chosen]

    def metrics(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"head": head, "n": len(rows), "n_fruit": rows["group"].nunique()}
            | measure_photos(rows, rows["predicted"], self.folds[0].study.grades)
            | {"chosen": head == self.chosen}
            for head, rows in self.by_head.items()
        )

    def differences(self) -> list[PairedDifference]:
        heads, test_set = self.by_head, self.folds[0].test_sets[0]
        pairs = (paired_difference(heads, *pair, test_set) for pair in combinations(heads, 2))
        return list(filter(None, pairs))

    def scores_table(self) -> Styler:
        scores = self.metrics()
        rows = pd.DataFrame(
            {
                "Network": scores["head"].map(head_in_words),
                "Right grade (95% interval)": list(map(accuracy_text, self.by_head.values())),
            }
            | {COLUMNS[name][0]: scores[name] for name in ("severe_rate", "mae")}
        )
        caption = (
            f"All {counted(len(self.photos), 'photo')} of {fruit_count(self.photos)}, each graded "
            "by a network that did not learn from that fruit"
        )
        return table(rows, caption, {COLUMNS["severe_rate"][0]: SHARE, COLUMNS["mae"][0]: SCORE})

    def mistakes(self, count: int = 12) -> HTML:
        """The surest ones, from as many fruit as possible."""
        grades, wrong = self.folds[0].study.grades, self.photos.query("distance > 0")
        if wrong.empty:
            return show()
        wrong = taking_turns(wrong.sort_values("loss", ascending=False), "group")[:count]
        calls = [f"called: {grades[k]}" for k in wrong["predicted"]]
        caption = f"{head_title(self.chosen)}: its surest mistakes"
        return show(photo_row(caption, wrong, grades, "labelled: " + scored_labels(wrong), calls))

    def answer(self) -> list[str]:
        photos = self.photos
        by_fold = (photos["distance"] == 0).groupby(photos["fold"]).mean()
        return [
            f"{head_title(self.chosen)}, which the grader uses, is right for "
            f"{accuracy_text(photos)} of all photos, and two or more grades off for "
            f"{share((photos['distance'] >= SEVERE).mean())}.",
            f"A single test can mislead: the folds range from {share(by_fold.min())} to "
            f"{share(by_fold.max())}.",
        ]

    def abstract(self) -> str:
        right = in_100((self.photos["distance"] == 0).mean())
        return (
            "The fairest figure comes from testing every fruit in turn, by a network that never "
            f"saw it: then {right} get the right grade."
        )
