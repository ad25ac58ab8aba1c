"""The grader's model card. It is saved with the grader, and shown in the report."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ..common.head_names import head_title
from ..common.words import counted, listed
from ..data.dataset import fruit_count
from ..data.sources.others import NOTHING, PRODUCE
from ..days.experiment import DaysExperiment
from ..days.summaries import answer
from ..evaluation.calibration import COVERAGE
from ..evaluation.ensemble import Ensemble
from ..evaluation.folds import NOT_TRIED, Folds
from ..evaluation.summaries import choice
from ..locate.finder import MOST_FRUIT


def model_card(
    ensemble: Ensemble, notices: list[str], experiments: Sequence[DaysExperiment] = ()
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
        f"{name}: {'. '.join(filter(None, [source.credit, source.terms])) or 'No terms given'}."
        for name, source in used.items()
    ]
    terms += [
        f"Pretrained weights: {name}, under the terms on its Hugging Face page."
        for name in dict.fromkeys(job.published_weights for job in run.with_earlier())
        if name
    ]
    framing = "the whole frame" if study.recipe.background == "none" else "what it can cut out"
    sections = {
        "What it does": [
            f"It grades a photo of {' or '.join(data.fruits)} as {' < '.join(study.grades)}.",
            f"It finds and grades each fruit, up to {MOST_FRUIT} in a photo, "
            "and refuses a photo with none."
            if study.locator
            else f"It grades {framing}, and refuses a photo that is unlike its training photos.",
            "It is for teaching and research. It cannot tell whether a fruit is safe to eat.",
        ],
        "How it was made": [
            f"{head_title(ensemble.results.chosen)} on {study.recipe.backbone}, averaged over "
            f"{counted(len(ensemble.members), 'seed')}. {choice(ensemble.results)}",
            *_what_saw_what(ensemble),
            f"It learnt from {counted(len(train), 'photo')} of {fruit_count(train)}.",
            *notices,
        ],
        "How well it does": (
            Folds(ensemble).answer() if ensemble.results.has_folds else [NOT_TRIED]
        )
        + performance(ensemble)
        + (refusals(ensemble, ensemble.tested, ensemble.others()) if study.locator else []),
        "Days": answer(experiments) if experiments else [],
        "Data and terms": [*terms, "The strictest of these terms binds the grader too."],
        "Limits": study.limitations,
    }
    return {heading: lines for heading, lines in sections.items() if lines}


def _what_saw_what(ensemble: Ensemble) -> Iterator[str]:
    for run in ensemble.members:
        if len(run.left_out):
            yield f"Seed {run.seed} never saw {listed(run.left_out['source'].unique())}."
    if rule := ensemble.colour_rule:
        for fruit, hues in rule.thresholds.items():
            yield (
                f"For a {fruit}, the peel's hue has {rule.weight:.0%} of the say, "
                f"with thresholds at {listed(f'{hue:g}°' for hue in hues)}."
            )


def performance(ensemble: Ensemble) -> list[str]:
    about = ensemble.results.study.test_sets
    return [
        f"On “{row.test_set}” ({about[row.test_set]}; {counted(row.n, 'photo')}), the grader's "
        f"MAE is {row.mae:.3f}, with {row.severe_rate:.1%} severe errors. Its {COVERAGE:.0%} set "
        f"meets the label for {row.coverage:.1%}, and names {row.set_size:.2f} grades on "
        "average."
        for row in ensemble.metrics().query("source == 'all'").itertuples()
    ]


def refusals(ensemble: Ensemble, own: pd.DataFrame, others: pd.DataFrame) -> list[str]:
    """Of test photos with a grade and without one, each marked as `refused` or not."""
    fruit = {f"in “{name}”": photos for name, photos in own.groupby("split", sort=False)}
    if len(new := ensemble.new_to_locator()):
        fruit["from sources that the locator never saw"] = new
    wrongly = (
        f"{photos['refused'].mean():.1%} of {counted(len(photos), 'photo')} {where}"
        for where, photos in fruit.items()
    )
    lines = [f"It wrongly refuses {listed(wrongly)}."]
    for shown, words in ((NOTHING, "with no produce"), (PRODUCE, "of other produce")):
        if len(photos := others[others["fruit"] == shown]):
            each = (
                f"{rows['refused'].mean():.1%} of {len(rows):,} in {name}"
                for name, rows in photos.groupby("source", sort=False)
            )
            lines.append(f"Of the photos {words}, it rightly refuses {listed(each)}.")
    return lines


def described(ensemble: Ensemble, others: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The photos of each source, in words. One that shows several sorts of thing is split."""
    sources, sorts = (
        ensemble.results.study.others,
        {NOTHING: "no produce", PRODUCE: "other produce"},
    )
    for (name, fruit), photos in others.groupby(["source", "fruit"], sort=False):
        source = sources[str(name)]
        sort = f", with {sorts.get(str(fruit), fruit)}" if len(source.shows) > 1 else ""
        yield f"{source.about or name}{sort}", photos
