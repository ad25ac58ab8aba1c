"""What an ablation changed and what came of it, as tables and sentences."""

import pandas as pd
from IPython.display import HTML
from pandas.io.formats.style import Styler

from ..common.head_names import head_title
from ..common.html import say, table
from ..common.words import counted
from ..data.dataset import fruit_count
from .ablation import Ablation
from .comparison import accuracy_text
from .summaries import evidence, verdict

TOO_FEW = "A comparison needs two finished variants with a head and a seed in common."


def what_was_run(ablation: Ablation) -> Styler:
    rows = []
    for name, results in ablation.variants.items():
        runs = results.histories.groupby(["head", "seed"])
        first, last = runs["train_loss"].agg(["first", "last"]).iloc[0]
        rows.append(
            {
                "Variant": name,
                "Change": _change(ablation, name),
                "Runs": runs.ngroups,
                "Epochs": runs.size().mean(),
                "Loss": f"{first:.2f}\u00a0→\u00a0{last:.2f}",
                "Seconds": runs["seconds"].sum().mean(),
            }
        )
    caption = "Epochs and seconds per run, and one run's training loss in its first and last epoch"
    return table(pd.DataFrame(rows), caption, "{:,.0f}", words=["Change"])


def _change(ablation: Ablation, name: str) -> str:
    if not (baseline := ablation.baselines.get(name)):
        return "the first baseline"
    changes = [
        f"{key} {old} → {new}" for key, (old, new) in ablation.changes(name, baseline).items()
    ]
    return f"from {baseline}: {', '.join(changes) or 'nothing'}"


def scores(ablation: Ablation) -> Styler:
    rows = []
    for name, results in ablation.variants.items():
        means = results.metrics().groupby(["test_set", "head"]).mean(numeric_only=True)
        for head in results.heads:
            scored = means.loc[results.test_sets[0], head]
            rows.append(
                {
                    "Variant": f"{name} (in clutter)" if results.study.recipe.clutter else name,
                    "Head": head_title(head),
                    "Validation MAE": results.validation.loc[head, "mae"].mean(),
                    "Test accuracy": accuracy_text(results, head),
                    "Test MAE": scored["mae"],
                }
            )
    photos = results.data.split(results.test_sets[0])
    commonest = photos["y"].value_counts(normalize=True).max()
    caption = (
        f"Every variant on {counted(len(photos), 'test photo')} of {fruit_count(photos)}, with 95% "
        f"intervals. Always giving the commonest grade scores {commonest:.0%}"
    )
    return table(pd.DataFrame(rows), caption, words=["Head"])


def differences(ablation: Ablation) -> Styler | HTML:
    rows = [
        (
            f"{d.first} − {d.second}, on “{d.test_set}”",
            head_title(head),
            d.difference,
            verdict(d),
            evidence(d),
        )
        for head, d in ablation.differences
    ]
    if not rows:
        return say(TOO_FEW)
    frame = pd.DataFrame(rows, columns=["pair", "Head", "MAE gap", "Verdict", "95% interval"])
    caption = "Each variant's MAE less its baseline's. Below zero, the variant is better"
    return table(frame, caption, "{:+.3f}", sections="pair", words=["Verdict", "95% interval"])


def answer(ablation: Ablation) -> list[str]:
    chosen, found = ablation.variants[ablation.chosen], ablation.differences
    if not found:
        return [TOO_FEW]
    clear = [(head, d) for head, d in found if d.winner]
    measured = sum(d.interval is not None for _, d in found)
    lines = [
        f"Of {counted(len(ablation.variants), 'variant')}, validation chooses {ablation.chosen}, "
        f"with the head {head_title(chosen.chosen)}."
    ]
    for head, d in clear:
        beaten = d.first if d.winner == d.second else d.second
        lines.append(
            f"With {head_title(head)} on “{d.test_set}”, {verdict(d)} than {beaten}: its MAE is "
            f"lower by {abs(d.difference):.3f}."
        )
    total = counted(len(found), "paired comparison")
    if unclear := measured - len(clear):
        lines.append(f"No difference can be detected in {unclear} of {total}.")
    if unmeasured := len(found) - measured:
        lines.append(f"There are too few test fruit for an interval in {unmeasured} of {total}.")
    return lines
