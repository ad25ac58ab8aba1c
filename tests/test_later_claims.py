"""The sentences of chapters 8 to 12, on data that makes each true and on data that does not."""

from dataclasses import replace
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from conftest import GRADES, write_tiny_study

from ripeness_utils.days import summaries as days
from ripeness_utils.evaluation import ablation_figures
from ripeness_utils.evaluation.ablation import Ablation, has_learnt
from ripeness_utils.locate import figures as backgrounds
from ripeness_utils.own_photos import figures as own
from ripeness_utils.own_photos.grading import GradedPhotos
from ripeness_utils.paper import figures as paper
from ripeness_utils.paper.checks import POINTS, Check, check_findings, verdicts
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runs.training import train
from ripeness_utils.study import BUILT_IN, load_study

CELLS = """
[cells]
taught = { scaling = "centred" }
idle = { scaling = "dataset", learning_rate = 1e-9 }
twin = { scaling = "centred", weight_decay = 0.001 }
"""


def changed(study, **recipe):
    return study.model_copy(update={"recipe": study.recipe.model_copy(update=recipe)})


def with_study(ablation, name, study):
    return Ablation(ablation.variants | {name: replace(ablation.variants[name], study=study)})


@pytest.fixture(scope="module")
def ablation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("claims")
    study = write_tiny_study(folder)
    text = study.read_text().replace("grade = 6, views = 2", "grade = 20, views = 1")
    study.write_text(text.replace("epochs = 3", "epochs = 20\nlearning_rate = 2e-3") + CELLS)
    book = open_workbook(study=str(study), out=folder, heads="ce", device="cpu", prepare=False)
    for run in book.runs:
        train(run)
    return book.ablation()


@pytest.mark.parametrize(
    ("accuracy", "photos", "expected"), [(0.55, 100, False), (0.7, 100, True), (0.7, 8, False)]
)
def test_learning_takes_more_than_guessing_and_luck(accuracy, photos, expected):
    grades = np.resize([0, 0, 1, 2], photos)
    validation = pd.DataFrame({"low": grades, "high": grades})
    assert has_learnt(accuracy, validation) == expected


def test_beating_a_network_that_never_learnt_confirms_nothing(ablation):
    assert ablation.undertrained("ce", *ablation.variants) == ["idle"]
    scaling, *_ = found = check_findings(ablation)
    assert scaling.interval[0] > 0 and scaling.verdict == "undecided"
    assert "undertrained: idle" in paper.checks(found).to_html()
    assert paper.summary(found).data["Here"].iloc[0] == "undecided: too little training"


def test_what_a_network_sees_is_undecided_until_it_has_learnt(ablation):
    for name, expected in (("taught", ()), ("idle", ("idle",))):
        found = check_findings(Ablation({name: ablation.variants[name]}))
        assert {check.undertrained for check in found if check.verdict != "not run"} == {expected}


def test_a_finding_is_confirmed_only_if_all_its_checks_are():
    good, bad = (Check("a", "", v, (v - 0.1, v + 0.1), above=0, style=POINTS) for v in (0.5, -0.5))
    assert verdicts([good, good]) == {"a": "confirmed"}
    assert verdicts([good, Check("a", "")]) == {"a": "undecided"}
    assert verdicts([good, bad]) == {"a": "contradicted"}
    assert paper.tally([good, good, Check("b", "")]).endswith("confirms 1 and does not test 1.")
    assert paper.tally([bad]).endswith("confirms none and contradicts 1.")
    assert paper.gaps([Check("b", "", style=POINTS)]) is None
    assert [text.get_text() for text in paper.gaps([bad]).texts] == ["a\n(contradicted)"]
    plt.close()


def test_an_ablation_names_no_winner_over_an_undertrained_variant(ablation):
    assert ablation.differences[0][1].winner == "taught"
    answer = " ".join(ablation_figures.answer(ablation))
    assert "than idle" not in answer and "leaves 1 of 2 paired comparisons undecided" in answer
    assert "Undecided: idle undertrained" in ablation_figures.differences(ablation).to_html()
    assert "none of 2 comparisons" in ablation_figures.abstract(ablation)[0]


def test_the_same_gap_has_a_winner_once_both_have_learnt(ablation, monkeypatch):
    monkeypatch.setattr("ripeness_utils.evaluation.ablation.has_learnt", lambda *_: True)
    assert check_findings(ablation)[0].verdict == "confirmed"
    assert "taught seems better than idle" in " ".join(ablation_figures.answer(ablation))
    assert "1 of 2 comparisons" in ablation_figures.abstract(ablation)[0]
    for other, outcome in (("idle", "a clear winner"), ("twin", "no clear winner")):
        pair = Ablation({name: ablation.variants[name] for name in ("taught", other)})
        assert f"their comparison gave {outcome}" in ablation_figures.abstract(pair)[0]


def test_an_ablation_leaves_the_abstract_to_the_paper(ablation):
    study = ablation.variants[ablation.chosen].study.model_copy(update={"extras": ["09_paper"]})
    assert ablation_figures.abstract(with_study(ablation, ablation.chosen, study)) == []


def test_pasted_variants_are_not_said_to_have_lost_the_choice(ablation):
    pasted = with_study(ablation, "idle", changed(ablation.variants["idle"].study, clutter=True))
    assert "no candidates" not in ablation_figures.choice(ablation)
    assert "no candidates" in ablation_figures.choice(pasted)
    assert backgrounds.pasting(ablation) == []


def test_a_cut_is_marked_if_its_network_is_undertrained(ablation):
    study = ablation.variants["taught"].study
    cut = with_study(ablation, "idle", changed(study, background="canny"))
    rows = backgrounds.grading(cut).data["Graded from"].tolist()
    assert rows == ["Whole frame", "Canny edges, box (undertrained)"]
    scores = pd.DataFrame({"set": "vines", "remover": ["canny", "fast"], "mask": [0.8, 0.6]})
    best, undecided = backgrounds.answer(scores, study, cut)
    assert "0.800, by Canny edges" in best and "1 of 2" in undecided


def test_the_removers_are_described_by_their_recipes_and_their_pictures():
    study = load_study(BUILT_IN["mango-paper"])

    def described(plain, **recipe):
        outlined = pd.DataFrame({"source": ["vines"], "split": "train"})
        data = SimpleNamespace(outlined=outlined, maskable=lambda split: plain)
        job = SimpleNamespace(
            name="fast", data=data, recipe=study.removal.fast.model_copy(update=recipe)
        )
        return " ".join(backgrounds.training([job], study))

    usual, bare = described(["a photo"]), described([], pretrained=False, frozen=0)
    assert "pretrained weights and all of" in usual and "pasted into clutter" in usual
    assert "random weights and none of" in bare and "pasted" not in bare


def experiment(fruit=12, series="dated", doubt="", **columns):
    """A photo per fruit, each with 5 days left. By default the model is one day off."""
    usual = {"left": 5, "known": True, "days": 6.0, "by_grade": 7, "by_storage": 8, "latest": 9}
    usual |= {"by_background": 8, "covered": True, "split": "test", "storage": "fridge"}
    photos = pd.DataFrame({"series": range(fruit), "group": range(fruit)} | usual | columns)
    data = SimpleNamespace(photos=pd.DataFrame({"series": [series]}))
    return SimpleNamespace(
        tested=photos, with_controls=photos, fruit="fig", event="ripe", grade="Ripe", doubt=doubt,
        storages=sorted(set(photos["storage"])),
        ensemble=SimpleNamespace(results=SimpleNamespace(data=data)),
    )  # fmt: skip


@pytest.mark.parametrize(
    ("changes", "said", "unsaid"),
    [
        ({}, "The photo does better", "learnt the grades"),
        ({"days": 9.0}, "The photo does worse", "does better"),
        ({"days": [5.0, 8.8] * 6}, "neither clearly better nor worse", "does better"),
        ({"fruit": 4}, "too few fruit to tell", "The photo does"),
        ({"split": ["train", "val"] * 6, "days": [7.0, 6] * 6}, "no larger: 1.00", "is larger"),
        ({"split": ["train", "val"] * 6, "days": [6.0, 7] * 6}, "is larger: 2.00", "no larger"),
        ({"split": "train"}, "the grades of all these fruit", "On the other"),
        ({"storage": ["10", "fridge"] * 6}, "kept at 10\u00a0°C and in a fridge", "only"),
        ({"storage": ["10", "20"] * 6, "covered": [False, True] * 6}, "only 0.0% at 10", "100.0%"),
        ({"doubt": "poor"}, "does not show the days, since poor", "shows days"),
        ({"known": False}, "could not be tested", "average error"),
    ],
)
def test_the_answer_on_days(changes, said, unsaid):
    [line] = days.answer([experiment(**changes)])
    assert said in line and unsaid not in line


def test_the_abstract_tells_days_only_where_they_are_the_subject_and_were_tested():
    [shown], [withheld] = (days.abstract([experiment(doubt=doubt)]) for doubt in ("", "poor"))
    assert "1.00 days, against 3.00" in shown and "not reliable" not in shown
    assert "not reliable" in withheld
    assert days.abstract([experiment(series="")]) == days.abstract([experiment(known=False)]) == []


def test_the_background_is_blamed_only_if_it_tells_the_days():
    blind, hint, rival = (days.background(experiment(by_background=d)) for d in (8, 7, 5))
    assert "does not clearly beat" in blind
    assert "hints at the day" in hint and "as well as the grader" not in hint
    assert "as well as the grader for fruit kept in a fridge" in rival


def test_the_best_side_is_explained_only_over_a_table_that_has_one():
    daily = pd.DataFrame({"split": ["test", "val"], "photos": [1, 2]})
    assert days.best_side(daily, ["val"]) and not days.best_side(daily, ["test"])


def test_networks_that_learnt_the_days_are_not_said_to_know_only_grades():
    study = load_study(BUILT_IN["avocado"])
    assert "grades alone" not in days.what_is_taught(study)
    assert "grades alone" in days.what_is_taught(changed(study, days_loss=0))


def graded(labels, grades, has_ids=True):
    """A grade of None is a refusal."""
    table = pd.DataFrame({"label": labels, "grade": grades, "plausible": grades, "confidence": 1})
    table = table.assign(group=table.index, status=np.where(table["grade"].isna(), "no_", "graded"))
    grader = SimpleNamespace(spec=SimpleNamespace(grades=GRADES))
    return GradedPhotos(None, grader, table, None, [], [], has_ids, [])


def test_perfect_agreement_gets_no_interval_and_does_not_cover_refusals():
    photos = graded(["Ripe"] * 16, ["Ripe"] * 12 + [None] * 4)
    agreed, refused, *others = own.answer(photos)
    assert "for 100.0% of the 12" in agreed and "75.0%" in refused
    assert not any("lean" in line or "Without fruit ids" in line for line in others)
    assert "every photo that it grades" in own.worst_mistakes(photos).data


@pytest.mark.parametrize(
    ("grades", "end"),
    [(["Turning"] * 2, "Unripe"), (["Overripe"] * 2, "Overripe"), (["Turning", "Overripe"], None)],
)
def test_mistakes_lean_only_if_they_go_one_way(grades, end):
    last = own.answer(graded(["Ripe"] * 2, grades, has_ids=False))[-1]
    assert (f"towards {end}" if end else "Without fruit ids") in last


def test_a_grader_that_one_fixed_answer_would_match_is_called_out():
    labels = ["Ripe"] * 9 + ["Unripe"]
    assert "calling every photo Ripe" in " ".join(own.answer(graded(labels, ["Ripe"] * 10)))
    assert "calling every photo" not in " ".join(own.answer(graded(labels, labels)))


@pytest.mark.parametrize(("columns", "said"), [(0, "no further"), (9, "first 8 of your 9")])
def test_measurements_that_get_no_chart_are_counted(columns, said):
    further = pd.DataFrame({name: ["1", "2", "3"] for name in ["Rep", *"abcdefghi"[:columns]]})
    photos = replace(graded(GRADES[:3], GRADES[:3]), further=further)
    assert said in own.about_measurements(photos).data


@pytest.mark.parametrize("helps", [True, False])
def test_only_a_fit_that_is_kept_moves_the_absent_grades(helps):
    photos = graded(GRADES, [*GRADES[:3], None])
    adaptation = SimpleNamespace(photos=photos, after=photos.scored, helps=helps, gain=lambda: None)
    answer = " ".join(own.adaptation_answer(adaptation))
    assert ("no graded photo to learn Overripe from" in answer) == helps
    assert ("keep the fit" in answer) == helps
