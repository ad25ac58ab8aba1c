"""The grader's model card. It is saved with the grader, and shown in the report."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ..common.head_names import head_title
from ..common.words import counted, listed, score, share
from ..data.dataset import fruit_count
from ..data.sources.others import NOTHING, PRODUCE
from ..days.history_experiment import HistoryExperiment
from ..days.summaries import answer, history_answer
from ..evaluation.ensemble import Ensemble
from ..evaluation.folds import Folds
from ..evaluation.results import training_photos
from ..evaluation.summaries import choice, plausible_sets, quoted
from ..locate.finder import MOST_FRUIT
from ..study import Study


def model_card(
    ensemble: Ensemble, notices: list[str], histories: Sequence[HistoryExperiment] = ()
) -> dict[str, list[str]]:
    """Heading → sentences."""
    study, data = ensemble.results.study, ensemble.results.data
    run = ensemble.members[0]
    train = data.split("train")
    used = {name: study.sources[name] for name in train["source"].unique()}
    if study.locator:
        used |= {
            name: study.others[name]
            for name in data.others.query("split == 'train'")["source"].unique()
        }
    terms = [
        f"{source.title or name}: "
        f"{'. '.join(filter(None, [source.credit, source.terms])) or 'No terms given'}."
        for name, source in used.items()
    ]
    terms += [
        f"Pretrained weights: {name}, under the terms on its Hugging Face page."
        for name in dict.fromkeys(job.published_weights for job in run.with_earlier())
        if name
    ]
    framing = "the whole frame" if study.recipe.background == "none" else "what it can cut out"
    learnt, seeds = training_photos(ensemble.members), len(ensemble.members)
    fruits = " or ".join(filter(None, data.fruits)) or "fruit"
    sections = {
        "What it does": [
            f"It gives each {fruits} one of these grades, in order: {', '.join(study.grades)}.",
            f"It looks for up to {MOST_FRUIT} fruit in a photo, "
            "and refuses the photo if it finds none."
            if study.locator
            else f"It grades {framing}, and refuses a photo that it finds unlike its training "
            "photos.",
            "It is for teaching and research. It cannot tell whether a fruit is safe to eat.",
        ],
        "How it was made": [
            f"{head_title(ensemble.results.chosen)} on {study.recipe.backbone}, "
            f"{f'averaged over {seeds} seeds' if seeds > 1 else 'from one seed'}. "
            "MAE, below, is the average error in grades.",
            choice(ensemble.results),
            *_what_saw_what(ensemble),
            f"It learnt the grades from {counted(len(learnt), 'photo')} of {fruit_count(learnt)}.",
            *notices,
        ],
        "How well it does": _on_new_sources(ensemble)
        + performance(ensemble)
        + (refusals(ensemble, ensemble.tested, ensemble.others()) if study.locator else []),
        "Days": answer([h.single for h in histories]) + history_answer(histories)
        if histories
        else [],
        "Data and terms": [*terms, "The strictest of these terms binds the grader too."],
        "Limits": study.limitations,
    }
    return {heading: lines for heading, lines in sections.items() if lines}


def _on_new_sources(ensemble: Ensemble) -> list[str]:
    if ensemble.results.has_folds:
        return Folds(ensemble).answer()
    study, data = ensemble.results.study, ensemble.results.data
    new = ensemble.tested.drop(data.familiar().index, errors="ignore")["source"].unique()
    if len(new):
        return [
            f"Of its test sources, it never learnt from {listed(map(study.source_title, new))}."
        ]
    return ["It has not been tried on photos from a source that it did not learn from."]


def _what_saw_what(ensemble: Ensemble) -> Iterator[str]:
    for run in ensemble.members:
        if len(run.left_out):
            titles = map(ensemble.results.study.source_title, run.left_out["source"].unique())
            yield f"The network of seed {run.seed} never saw {listed(titles)}."
    if rule := ensemble.colour_rule:
        for fruit, hues in rule.thresholds.items():
            yield (
                f"For a {fruit}, the peel's hue has {share(rule.weight)} of the say, "
                f"with thresholds at {listed(f'{hue:g}°' for hue in hues)}."
            )


def performance(ensemble: Ensemble) -> list[str]:
    study = ensemble.results.study
    return [
        f"On {quoted(study, row.test_set)} ({study.test_sets[row.test_set]}), the grader is right "
        f"for {share(row.accuracy)} of {counted(row.n, 'photo')}, and two or more grades off for "
        f"{share(row.severe_rate)}. Its MAE is {score(row.mae)}. "
        + plausible_sets(row.coverage, row.set_size, study.grades)
        for row in ensemble.metrics().query("source == 'all'").itertuples()
    ]


def refusals(ensemble: Ensemble, own: pd.DataFrame, others: pd.DataFrame) -> list[str]:
    """Of test photos with a grade and without one, each marked as `refused` or not.
    Every figure is a share of mistakes, so that a small one is always good news."""
    study = ensemble.results.study
    fruit = {
        f"in {quoted(study, str(name))}": rows for name, rows in own.groupby("split", sort=False)
    }
    if len(new := ensemble.new_to_locator()):
        fruit["from sources that the locator never saw"] = new
    wrongly = (f"{_part(photos['refused'])} {where}" for where, photos in fruit.items())
    lines = [f"Where there is a fruit to grade, it refuses {listed(wrongly)}."]
    if own["refused"].any():
        lines[0] += " Its test scores count the grade that such a photo would have had."
    for shown, words in ((NOTHING, "no produce"), (PRODUCE, "only other produce")):
        if len(photos := others[others["fruit"] == shown]):
            each = (
                f"{_part(~rows['refused'])} from {study.source_title(str(name))}"
                for name, rows in photos.groupby("source", sort=False)
            )
            lines.append(
                f"It should refuse a photo with {words}. It wrongly grades {listed(each)}."
            )
    return lines if lines[1:] else [*lines, "It has not been tried on photos of other things."]


def _part(flags: pd.Series) -> str:
    part = "none" if not flags.any() else "all" if flags.all() else share(flags.mean())
    return f"{part} of {counted(len(flags), 'photo')}"


def described(study: Study, others: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The photos of each source, in words. One that shows several sorts of thing is split."""
    sorts = {NOTHING: "no produce", PRODUCE: "other produce"}
    for (name, fruit), photos in others.groupby(["source", "fruit"], sort=False):
        yield f"{study.source_title(str(name))}: {sorts.get(str(fruit), fruit)}", photos
