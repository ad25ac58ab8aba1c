"""What an ablation changed and what came of it, as tables and sentences."""

import pandas as pd
from IPython.display import HTML
from pandas.io.formats.style import Styler

from ..common.head_names import head_title
from ..common.html import say, table
from ..common.words import GAP, SCORE, counted, few, in_100, listed, score, share
from ..data.dataset import fruit_count
from .ablation import Ablation, guessing
from .comparison import PairedDifference, accuracy_text
from .summaries import evidence

TOO_FEW = "A comparison needs two finished variants with a head and a seed in common."


def what_was_run(ablation: Ablation) -> Styler:
    rows = []
    for name, results in ablation.variants.items():
        runs = results.histories.groupby(["head", "seed"], sort=False)
        losses = runs["train_loss"].agg(["first", "last"])
        first, last = losses.iloc[(losses["last"] / losses["first"]).argmax()]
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
    caption = (
        "What each variant changes. Epochs and seconds are means per run, and the training loss is "
        "that of the run in which it fell least, in its first and last epoch"
    )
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
            notes = ["pasted into clutter"] if results.study.recipe.clutter else []
            if ablation.undertrained(head, name):
                notes.append("undertrained")
            rows.append(
                {
                    "Variant": f"{name} ({', '.join(notes)})" if notes else name,
                    "Last layer": head_title(head),
                    "Right, in the test": accuracy_text(results.main_test(head)),
                    "Grades off, in the test": means.loc[results.test_sets[0], head]["mae"],
                    "Grades off, in validation": results.validation.loc[head, "mae"].mean(),
                }
            )
    photos = results.data.split(results.test_sets[0])
    caption = (
        f"How often each way of training gives the right grade, on {counted(len(photos), 'photo')} "
        f"of {fruit_count(photos)}, and how many grades off it is on average. "
        f"Always giving the commonest grade is right for {share(guessing(photos))}. "
        "Any brackets after a share are its 95% interval"
    )
    return table(pd.DataFrame(rows), caption, SCORE, words=["Last layer"])


def verdict(ablation: Ablation, head: str, pair: PairedDifference) -> str:
    if undertrained := ablation.undertrained(head, pair.first, pair.second):
        return f"Undecided: {listed(undertrained)} undertrained"
    if pair.interval is None:
        return "Too few fruit to tell"
    if pair.winner is None:
        return "No detectable difference"
    return f"{pair.winner} {'is' if pair.identified and pair.seeds > 1 else 'seems'} better"


def differences(ablation: Ablation) -> Styler | HTML:
    rows = [
        (
            f"{d.first} − {d.second}{_where(ablation, d)}",
            head_title(head),
            d.difference,
            verdict(ablation, head, d),
            evidence(d),
        )
        for head, d in ablation.differences
    ]
    if not rows:
        return say(TOO_FEW)
    frame = pd.DataFrame(rows, columns=["pair", "Head", "MAE gap", "Verdict", "95% interval"])
    caption = "Each variant's MAE less its baseline's. Below zero, the variant's is lower"
    return table(frame, caption, GAP, sections="pair", words=["Verdict", "95% interval"])


def _where(ablation: Ablation, pair: PairedDifference) -> str:
    return f", on “{pair.test_set}”" if ablation.variants[pair.first].test_sets[1:] else ""


def _fair(ablation: Ablation) -> list[tuple[str, PairedDifference]]:
    """The comparisons in which both variants have learnt."""
    return [
        (head, pair)
        for head, pair in ablation.differences
        if not ablation.undertrained(head, pair.first, pair.second)
    ]


def choice(ablation: Ablation) -> str:
    pasted = [results.study.recipe.clutter for results in ablation.variants.values()]
    head = head_title(ablation.variants[ablation.chosen].chosen)
    sentence = (
        f"Of {len(pasted)} variants, validation chooses {ablation.chosen}, with the head {head}."
    )
    if any(pasted) and not all(pasted):
        return f"{sentence} Those on pasted photos have another task, and were no candidates."
    return sentence


def answer(ablation: Ablation) -> list[str]:
    found, fair = ablation.differences, _fair(ablation)
    if not found:
        return [TOO_FEW]
    lines = [choice(ablation)]
    for head, d in fair:
        if d.winner:
            lines.append(
                f"With {head_title(head)}{_where(ablation, d)}, {verdict(ablation, head, d)} than "
                f"{d.first if d.winner == d.second else d.second}: its MAE is lower by "
                f"{score(abs(d.difference))}."
            )
    total = counted(len(found), "paired comparison")
    if unclear := sum(d.interval is not None and not d.winner for _, d in fair):
        lines.append(f"No difference can be detected in {unclear} of {total}.")
    if unmeasured := sum(d.interval is None for _, d in fair):
        lines.append(f"There are too few test fruit for an interval in {unmeasured} of {total}.")
    if unfair := len(found) - len(fair):
        names = (n for head, d in found for n in ablation.undertrained(head, d.first, d.second))
        lines.append(
            f"An undertrained variant leaves {unfair} of {total} undecided: "
            f"{few(dict.fromkeys(names))}."
        )
    return lines


def abstract(ablation: Ablation) -> list[str]:
    """One sentence, or none where the chapter on the paper sums the variants up."""
    found, chosen = ablation.differences, ablation.variants[ablation.chosen]
    if not found or "09_paper" in chosen.study.extras:
        return []
    runs = chosen.metrics().loc[lambda t: t["chosen"] & (t["test_set"] == chosen.test_sets[0])]
    clear = sum(bool(pair.winner) for _, pair in _fair(ablation))
    outcome = f"{clear or 'none'} of {len(found)} comparisons between them gave a clear winner"
    if len(found) == 1:
        outcome = f"their comparison gave {'a' if clear else 'no'} clear winner"
    return [
        f"Of {len(ablation.variants)} ways to train the network, the one that was kept "
        f"(“{ablation.chosen}”) is right for {in_100(runs['accuracy'].mean())}, and {outcome}."
    ]
