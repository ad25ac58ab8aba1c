"""What the survival models came to, in words."""

from collections.abc import Sequence

import pandas as pd

from ..common.words import counted, days, listed, share
from ..data.sources.times import storage_name
from ..study import Study
from .experiment import AHEAD, LEAST_COVERAGE, DaysExperiment, errors, gain
from .history_experiment import LEAST_SPAN, HistoryExperiment

STORAGES = {
    "ambient": "at room temperature",
    "fridge": "in a fridge",
    "usual": "in the usual storage",
}


def stored(storage: str) -> str:
    """As the words that follow "kept", such as "at 10 °C" or "in a fridge"."""
    name = storage_name(storage)
    return f"at {name}" if name != storage else STORAGES.get(storage, f"in “{storage}”")


def ahead(experiment: DaysExperiment) -> pd.DataFrame:
    """The test photos that had days left, and whose fruit was seen to use them up."""
    return experiment.tested.query(AHEAD)


def best_side(daily: pd.DataFrame, test_sets: Sequence[str]) -> list[str]:
    """Explains the columns that `figures.sides` has only if a fruit has several photos a day."""
    if not (daily.loc[daily["split"].isin(test_sets), "photos"] > 1).any():
        return []
    return [
        "Some fruit have several photos a day, such as one of each side. Anyone can average their "
        "probabilities, which gives one grade per fruit and day. Nobody can pick the best side, "
        "since that takes the answer. It is shown only because published figures, such as 88.8% "
        "for Hass avocados, count a fruit as right if any side is."
    ]


def what_is_taught(study: Study) -> str:
    if study.recipe.days_loss:
        return (
            "These networks also learnt the time that their training fruit had left, which "
            "helps the score to climb. The fruit below were not among those."
        )
    return "These networks learnt from grades alone, and were never told the order of the photos."


def background(experiment: DaysExperiment) -> str:
    """Whether the photos' corners give the days away."""
    photos, subject = experiment.with_controls.query(AHEAD), _subject(experiment)
    if photos.empty:
        return f"{subject}: the background could not be tested."
    _, interval = gain(photos.assign(days=photos["by_background"]), "by_storage")
    if not (interval and interval[0] > 0):
        return f"{subject}: the background does not clearly beat the storage alone."
    rivals = [
        stored(str(storage))
        for storage, own in photos.groupby("storage")
        if errors(own, "by_background").mean() <= errors(own, "days").mean()
    ]
    rival = (
        f" It does at least as well as the grader for fruit kept {listed(rivals)}."
        if rivals
        else ""
    )
    return f"{subject}: the background beats the storage alone, so it hints at the day.{rival}"


def rest(experiment: DaysExperiment) -> str:
    """What became of the test photos that the table of errors leaves out."""
    photos, sentences = experiment.tested, []
    if len(stopped := photos[~photos["known"]]):
        sentences.append(
            f"Of {counted(len(stopped), 'censored photo')} of {stopped['series'].nunique()} fruit, "
            f"{share((stopped['latest'] < stopped['left']).mean())} get an interval that is known "
            "to end too soon."
        )
    if len(there := photos[photos["left"] <= 0]):
        sentences.append(
            f"Of {counted(len(there), 'photo')} of fruit that had already reached "
            f"{experiment.grade}, {share((there['days'] == 0).mean())} are told 0 days, and the "
            f"interval holds 0 for {share(there['covered'].mean())}."
        )
    if strange := photos["days"].isna().sum():
        sentences.append(
            f"Of all {counted(len(photos), 'photo')}, {strange:,} were too strange for a number."
        )
    return f"{_subject(experiment)}: " + (" ".join(sentences) or "no other photos.")


def answer(experiments: Sequence[DaysExperiment]) -> list[str]:
    lines = []
    for experiment in experiments:
        photos, subject = ahead(experiment), _subject(experiment)
        sentences = [f"{subject}: they could not be tested."]
        if len(photos):
            sentences = [
                f"{subject}: the average error is {days(errors(photos, 'days').mean())} days.",
                _against_true_grade(photos),
                _coverage(photos),
                _unseen(photos),
            ]
        shown = f"shows days for fruit kept {listed(map(stored, experiment.storages))}"
        withheld = f"does not show the days, since {experiment.doubt}"
        sentences.append(f"The grader {withheld if experiment.doubt else shown}.")
        lines.append(" ".join(filter(None, sentences)))
    return lines or ["Too few fruit were followed until they ripened to tell any days."]


def history_answer(experiments: Sequence[HistoryExperiment]) -> list[str]:
    lines = []
    for experiment in experiments:
        if (rows := experiment.tested).empty:
            continue
        ways = ("days", "by_one_photo", "by_grade_and_span", "by_background")
        ours, alone, informed, control = (days(errors(rows, way).mean()) for way in ways)
        is_used = experiment.is_better and not experiment.single.doubt
        lines.append(
            f"{_subject(experiment.single)}, after {LEAST_SPAN} days of photos or more: the "
            f"average error is {ours} days, against {alone} from one photo, {informed} from the "
            f"true grade and the days so far, and {control} from the background alone. "
            f"{_against_true_grade(rows, 'history')} {_coverage(rows)} "
            f"The grader {'uses' if is_used else 'does not use'} the earlier photos."
        )
    return lines


def abstract(experiments: Sequence[DaysExperiment]) -> list[str]:
    """One sentence on the first event, or none if most of the study's photos have no dates."""
    tested = [experiment for experiment in experiments if len(ahead(experiment))]
    if not tested or (tested[0].ensemble.results.data.photos["series"] == "").mean() > 0.5:
        return []
    experiment, photos = tested[0], ahead(tested[0])
    ours, blind = (days(errors(photos, way).mean()) for way in ("days", "by_storage"))
    withheld = "; that is not reliable enough for the grader to show" if experiment.doubt else ""
    return [
        f"From one photo and the storage, the day on which the {experiment.fruit} turns "
        f"{experiment.event} is predicted with an average error of {ours} days, against {blind} "
        f"days without the photo{withheld}."
    ]


def _subject(experiment: DaysExperiment) -> str:
    return f"Days until the {experiment.fruit} is {experiment.event}"


def _against_true_grade(photos: pd.DataFrame, source: str = "photo") -> str:
    _, interval = gain(photos, "by_grade")
    guess = f"A guess from the true grade is off by {days(errors(photos, 'by_grade').mean())}"
    if interval is None:
        return f"{guess}, on too few fruit to tell which is better."
    low, high = interval
    verdict = "better" if low > 0 else "worse" if high < 0 else "neither clearly better nor worse"
    saved = f"95% interval of the days saved: {days(low)} to {days(high)}"
    return f"{guess}. The {source} does {verdict} ({saved})."


def _coverage(photos: pd.DataFrame) -> str:
    """A mean over all storages must not hide one in which the interval fails."""
    each = photos.groupby("storage")["covered"].mean()
    overall = photos["covered"].mean()
    sentence = f"The 90% interval holds the true days for {share(overall)} of the photos"
    if each.min() < min(overall, LEAST_COVERAGE):
        return f"{sentence}, and for only {share(each.min())} {stored(str(each.idxmin()))}."
    return f"{sentence}."


def _unseen(photos: pd.DataFrame) -> str:
    unseen = photos.query("split != 'train'")
    if len(unseen) == len(photos):
        return ""
    if unseen.empty:
        return "The networks learnt the grades of all these fruit, so new ones may fare worse."
    error, others = errors(unseen, "days").mean(), unseen["series"].nunique()
    size = "larger" if round(error, 2) > round(errors(photos, "days").mean(), 2) else "no larger"
    return (
        f"The networks learnt the grades of {photos['series'].nunique() - others} of these fruit. "
        f"On the other {others}, the error is {size}: {days(error)} days."
    )
