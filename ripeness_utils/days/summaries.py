"""What the survival models came to, in words."""

from collections.abc import Sequence

import pandas as pd

from ..common.words import counted, listed
from .experiment import AHEAD, DaysExperiment, errors, gain


def storage_name(storage: str) -> str:
    return f"{storage}\u00a0°C" if storage.lstrip("-").replace(".", "").isdigit() else storage


def ahead(experiment: DaysExperiment) -> pd.DataFrame:
    """The test photos that had days left, and whose fruit was seen to use them up."""
    return experiment.tested.query(AHEAD)


def rest(experiment: DaysExperiment) -> str:
    """What became of the test photos that the table of errors leaves out."""
    photos, sentences = experiment.tested, []
    if len(stopped := photos[~photos["known"]]):
        sentences.append(
            f"{counted(len(stopped), 'photo')} of {stopped['series'].nunique()} fruit are "
            "censored, "
            f"and {(stopped['latest'] < stopped['left']).mean():.0%} of their intervals end before "
            "the series did."
        )
    if len(there := photos[photos["left"] <= 0]):
        sentences.append(
            f"Of {counted(len(there), 'photo')} that are {experiment.grade} or later, "
            f"{(there['days'] == 0).mean():.0%} are told 0 days, and the interval holds 0 for "
            f"{there['covered'].mean():.0%}."
        )
    if strange := photos["days"].isna().sum():
        sentences.append(f"{counted(strange, 'photo')} looked too strange to get a number.")
    return f"Days to {experiment.event}, {experiment.fruit}: " + (
        " ".join(sentences) or "no other photos."
    )


def answer(days_experiments: Sequence[DaysExperiment]) -> list[str]:
    lines = []
    for experiment in reversed(days_experiments):
        photos = ahead(experiment)
        measured = f"Days to {experiment.event} for {experiment.fruit} could not be tested."
        if len(photos):
            saved, interval = gain(photos, "by_grade")
            span = (
                " (95% interval of the saving: {:+.2f} to {:+.2f})".format(*interval)
                if interval
                else ""
            )
            baseline = errors(photos, "by_grade").mean()
            share = f", or {abs(saved) / baseline:.0%}" if baseline else ""
            measured = (
                f"Days to {experiment.event} for {experiment.fruit} are off by "
                f"{errors(photos, 'days').mean():.2f} on average, against {baseline:.2f} from the "
                f"true grade. The photo {'saves' if saved >= 0 else 'loses'} {abs(saved):.2f} days"
                f"{share}{span}. The 90% interval holds for {photos['covered'].mean():.0%} of "
                f"photos.{_flattery(photos)}"
            )
        shown = f"shows them for the storage {listed(map(storage_name, experiment.storages))}"
        withheld = f"does not show them, since {experiment.doubt}"
        lines.append(f"{measured} The grader {withheld if experiment.doubt else shown}.")
    return lines or ["Too few fruit were followed until they ripened to tell any days."]


def _flattery(photos: pd.DataFrame) -> str:
    unseen = photos.query("split != 'train'")
    if not 0 < len(unseen) < len(photos):
        return ""
    return (
        " The networks learnt the grades of some of these fruit, which flatters the days. On the "
        f"other {unseen['series'].nunique()} they are off by {errors(unseen, 'days').mean():.2f}."
    )
