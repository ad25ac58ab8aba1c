"""The grader's model card. It is saved with the grader, and shown in the report."""

from collections.abc import Sequence
from typing import Any

from ..common.words import counted
from ..data.dataset import fruit_count
from ..days.experiment import DaysExperiment
from ..days.summaries import answer
from ..evaluation.calibration import COVERAGE
from ..evaluation.ensemble import Ensemble
from ..heads import head_title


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
        for name in dict.fromkeys(job.published_weights for job in (run, run.first) if job)
        if name
    ]
    framing = "the whole frame" if study.recipe.background == "none" else "what it can cut out"
    sections = {
        "What it does": [
            f"It grades a photo of {' or '.join(data.fruits)} as {' < '.join(study.grades)}.",
            "It finds the fruit, gives one grade to a bunch, and refuses a photo with no fruit."
            if study.locator
            else f"It grades {framing}, and refuses nothing: even a cat gets a grade.",
            "It is for teaching and research. It cannot tell whether a fruit is safe to eat.",
        ],
        "How it was made": [
            f"{head_title(ensemble.results.chosen)} on {study.recipe.backbone}, averaged over "
            f"{counted(len(ensemble.members), 'seed')}. Validation alone chose the head.",
            f"It learnt from {counted(len(train), 'photo')} of {fruit_count(train)}.",
            *notices,
        ],
        "How well it does": performance(ensemble) + refusals(ensemble),
        "Days": answer(experiments) if experiments else [],
        "Data and terms": [*terms, "The strictest of these terms binds the grader too."],
        "Limits": study.limitations,
    }
    return {heading: lines for heading, lines in sections.items() if lines}


def performance(ensemble: Ensemble) -> list[str]:
    about = ensemble.results.study.test_sets
    return [
        f"On “{row.test_set}” ({about[row.test_set]}; {counted(row.n, 'photo')}), the grader's "
        f"MAE is {row.mae:.3f}, with {row.severe_rate:.1%} severe errors. Its {COVERAGE:.0%} set "
        f"holds the true grade for {row.coverage:.1%}, and names {row.set_size:.2f} grades on "
        "average."
        for row in ensemble.metrics().query("source == 'all'").itertuples()
    ]


def refusals(ensemble: Ensemble) -> list[str]:
    if "refused" not in ensemble.tested:
        return []

    def described(name: Any) -> str:
        about = ensemble.results.study.others[name].about
        return f"{name} ({about.lower()})" if about else name

    return [
        f"It wrongly refuses {ensemble.tested['refused'].mean():.1%} of the test fruit.",
        *(
            f"Of {counted(len(photos), 'photo')} from {described(name)}, it refuses "
            f"{photos['refused'].mean():.1%}."
            for name, photos in ensemble.others().groupby("source", sort=False)
        ),
    ]
