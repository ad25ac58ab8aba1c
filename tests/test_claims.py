"""Each generated claim, on data where it holds and on data where it would be false."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from conftest import GRADES, ROOT

from ripeness_utils.common.words import in_100
from ripeness_utils.data import figures as data_figures
from ripeness_utils.data.dataset import LEFT_OUT, Dataset
from ripeness_utils.evaluation import abstract, fold_figures, galleries, overview, summaries, tables
from ripeness_utils.evaluation.comparison import PairedDifference, compare_heads
from ripeness_utils.evaluation.ensemble import Ensemble
from ripeness_utils.evaluation.folds import COLOUR, GRADER, Folds
from ripeness_utils.evaluation.results import Results
from ripeness_utils.grader import card
from ripeness_utils.grader import figures as grader_figures
from ripeness_utils.metrics import mode
from ripeness_utils.recipe import Recipe
from ripeness_utils.runs.figures import augmentation_summary
from ripeness_utils.runs.inputs import Inputs
from ripeness_utils.study import BUILT_IN, Colour, Study, load_study

TITLES = {"home": "Our kitchen", "shop": "The shop", "farm": "The farm"}
NO_OTHERS = pd.DataFrame(columns=["source", "fruit", "split", "refused"])


def study_of(grades=GRADES, **changes):
    sources = {
        name: {"kind": "collected", "folder": name, "title": t} for name, t in TITLES.items()
    }
    values = {"title": "", "grades": grades, "heads": ["ce"], "seeds": [1], "sources": sources}
    return Study.parse(values | {"test_sets": {"test": "new fruit"}} | changes, "the test")


def photos_of(source, splits=("train", "val", "test"), each=4, grades=GRADES, **columns):
    """So many photos of each grade in each split, and each of its own fruit."""
    rows = [
        {"split": split, "grade": grade, "lowest": grade, "highest": grade}
        | {"group": f"{source}/{split}-{grade}-{k}"}
        for split in splits
        for grade in grades
        for k in range(each)
    ]
    plain = {"source": source, "fruit": "fig", "identified": True, "box": "", "reason": ""}
    return pd.DataFrame(rows).assign(**plain | columns)


def data_of(*photos, grades=GRADES):
    manifest = pd.concat(photos or [photos_of("home", grades=grades)], ignore_index=True)
    return Dataset(grades, manifest, [], np.zeros(0), NO_OTHERS, pd.DataFrame(), {})


def perfect(photos):
    return photos["y"]


def one_too_far(photos):
    return (photos["y"] + 1).clip(upper=3)


@dataclass(frozen=True)
class ScriptedRun:
    """A finished run whose answers are a function of the photos' rows."""

    data: Dataset
    head: str = "ce"
    answers: object = perfect
    seed: int = 1
    fold: tuple = ()
    recipe: Recipe = field(default_factory=Recipe)
    variant, folder, published_weights, decode = "", Path(), None, staticmethod(mode)

    @property
    def inputs(self):
        return Inputs(self.data.without(self.fold), self.recipe, None)

    @property
    def left_out(self):
        return self.data.photos.loc[self.inputs.data.split(LEFT_OUT).index]

    def probabilities(self, rows=None):
        rows, count = self.data.held_out() if rows is None else rows, len(self.data.grades)
        return 0.9 * np.eye(count)[np.asarray(self.answers(rows), int)] + 0.1 / count

    def with_earlier(self):
        return [self]

    def history(self):
        return pd.DataFrame({"val_mae": [0.1, 0.2], "seconds": 1})

    def record(self):
        return {"kept_epoch": 2, "device": "cpu"}


def results_of(data=None, study=None, seeds=(1,), **answers):
    data = data or data_of()
    heads = (answers or {"ce": perfect}).items()
    runs = [ScriptedRun(data, head, each, seed) for seed in seeds for head, each in heads]
    return Results(study or study_of(data.grades), data, runs)


def folds_of(answers=perfect, data=None, **changes):
    data = data or data_of(*map(photos_of, TITLES))
    runs = [ScriptedRun(data, "ce", answers, *fold) for fold in [(1, ["shop"]), (2, ["farm"])]]
    return Folds(Ensemble(Results(study_of(**changes), data, runs)))


def text(shown):
    html = shown.to_html() if hasattr(shown, "to_html") else shown.data
    return BeautifulSoup(html, "html.parser").get_text(" ", strip=True)


def card_of(ensemble):
    return " ".join(line for lines in card.model_card(ensemble, []).values() for line in lines)


@pytest.fixture(autouse=True)
def closed_charts():
    yield
    plt.close("all")


@pytest.mark.parametrize(
    ("part", "words"),
    [
        (0, "0 photos"),
        (0.002, "fewer than 1 photo"),
        (0.892, "89 photos"),
        (0.998, "more than 99 photos"),
        (1, "100 photos"),
    ],
)
def test_rounding_never_makes_a_few_into_none(part, words):
    assert in_100(part) == f"{words} in 100"


# The data.


def test_held_out_fruit_are_called_new_only_where_that_is_known():
    def summary(*photos):
        return " ".join(summaries.data_summary(study_of(), data_of(*photos)))

    new = "No fruit that is held out is trained on"
    assert new in summary(photos_of("home"))
    assert new in summary(photos_of("home"), photos_of("shop", ["test"], identified=False))
    grouped = summary(photos_of("home"), photos_of("shop", identified=False))
    assert new not in grouped and "In The shop, groups stand in" in grouped
    leaked = summary(photos_of("home", group=lambda rows: rows["grade"]))
    assert new not in leaked and "In “test”, 4 of 4 fruit are in the training photos" in leaked


@pytest.mark.parametrize(
    ("changes", "locator", "is_left_alone"),
    [
        ({}, False, True),  # without scenes, the default tint does nothing
        ({}, True, False),
        ({"tint": 0}, True, True),
        ({"tint": 0, "repainted": 0.1}, True, False),
        ({"augmentation": "mine"}, False, False),
    ],
)
def test_the_hue_is_said_to_be_left_alone_only_if_it_is(changes, locator, is_left_alone):
    summary = augmentation_summary(Recipe(**changes), locator=locator)
    assert ("No step sets out to shift the hue" in summary) == is_left_alone


def test_an_augmentation_that_is_turned_off_is_not_named():
    summary = augmentation_summary(Recipe(flips=False, rotation=0, min_crop_area=1), locator=False)
    assert "contrast" in summary and not re.search("flipped|turned|cropped", summary)


@pytest.mark.parametrize(("ground", "words"), [(0.8, "in The shop: 80.0%"), (0.2, "no source")])
def test_a_shortcut_must_beat_guessing(ground, words):
    scores = {"source": "shop", "guessing": 0.25, "ground": ground, "corners": 0.25}
    assert words in data_figures.shortcuts(study_of(), pd.DataFrame([scores])).caption


def test_another_fruit_is_not_given_the_scale_of_bananas():
    assert "banana" not in text(data_figures.scale(data_of()))
    assert "banana" in text(data_figures.scale(data_of(photos_of("home", fruit="banana"))))


@pytest.mark.parametrize("span", [(35, 125), (88, 97), (-10, 130)])
def test_the_hue_axis_can_be_read(span):
    photos = data_of(*map(photos_of, TITLES)).photos
    ax = data_figures.hues(study_of(), photos.assign(hue=np.interp(photos["y"], [0, 3], span)))
    low, high = sorted(ax.get_xlim())
    assert sum(low <= tick <= high for tick in ax.get_xticks()) >= 4
    assert "The shop: Ripe" in [label.get_text() for label in ax.get_yticklabels()]


# Training, and the heads.


@pytest.mark.parametrize(
    ("changes", "has_say"),
    [({"keep": "best"}, True), ({"keep": "last"}, False), ({"keep": "last", "patience": 2}, True)],
)
def test_validation_is_given_a_say_only_if_the_recipe_does(changes, has_say):
    summary = summaries.run_summary(ScriptedRun(data_of(), recipe=Recipe(**changes)))
    assert ("Validation had a say" in summary) == has_say


def pair(second, difference, interval, seeds=3):
    return PairedDifference("test", "ce", second, 50, seeds, True, difference, interval)


HELPS, HARMS, UNCLEAR = (0.2, (0.1, 0.3)), (-0.2, (-0.3, -0.1)), (0.2, (-0.1, 0.3))


@pytest.mark.parametrize(
    ("pairs", "words"),
    [
        ([pair("coral", *HELPS), pair("corn", *HELPS)], "made its average error smaller."),
        ([pair("coral", *HELPS, seeds=1)], "seemed to make its average error smaller."),
        ([pair("coral", *HARMS)], "made its average error larger."),
        ([replace(pair("ce", *HARMS), first="coral")], "made its average error smaller."),
        ([pair("coral", *HELPS), pair("corn", *UNCLEAR)], "smaller in 1 of 2 comparisons."),
        ([pair("coral", *HELPS), pair("corn", *HARMS)], "comparisons and larger in 1 of 2"),
        ([pair("coral", *UNCLEAR)], "no clear difference"),
        ([pair("coral", 0.2, None)], "too few fruit"),
        ([replace(pair("corn", *HELPS), first="coral")], "was not tested"),
        ([pair("mine", *HELPS)], "was not tested"),
        ([], "was not tested"),
    ],
)
def test_the_abstract_says_whether_the_order_helped(pairs, words):
    assert words in abstract.order(results_of(), pairs)


def test_two_grades_have_no_order_to_learn():
    results = results_of(data_of(grades=["Sound", "Rotten"]))
    assert "cannot help" in abstract.order(results, [pair("coral", *HELPS)])


def answer(results):
    return " ".join(summaries.answer(results, compare_heads(results)))


def test_a_winner_is_named_once_in_a_plain_sentence():
    words = answer(results_of(seeds=(1, 2), ce=perfect, coral=one_too_far, corn=perfect))
    assert "Cross-entropy is better than CORAL and CORN is better than CORAL." in words
    assert "Chance could explain the rest" in words and "against" not in words


def test_too_few_fruit_do_not_pass_for_no_difference():
    words = answer(results_of(data_of(photos_of("home", each=1)), ce=perfect, coral=one_too_far))
    assert "enough fruit" in words and not re.search("clear difference|Chance|better than", words)


def test_a_head_that_loses_to_a_fixed_answer_is_told_so():
    assert "Always answering" in answer(results_of(ce=lambda photos: 3 - photos["y"]))
    assert "Always answering" not in answer(results_of())


def test_a_choice_says_how_it_was_made():
    assert "only head" in summaries.choice(results_of())
    assert "tie" in summaries.choice(results_of(ce=perfect, coral=perfect))
    assert summaries.choice(results_of(ce=one_too_far, coral=perfect)).endswith("takes CORAL.")
    many = data_of(photos_of("home", each=1000))
    one_slip = results_of(many, ce=lambda t: t["y"] + (t.index == t.index[:1].max()), coral=perfect)
    assert "the rounding hides" in summaries.choice(one_slip)


def test_the_seeds_spread_covers_every_bar_of_its_chart():
    sets = ["test", "test", "new sources", "new sources"]
    runs = pd.DataFrame({"test_set": sets, "head": "ce", "mae": [0.1, 0.11, 0.1, 0.4]})
    assert "up to 0.300" in summaries.seed_effect(study_of(), runs)
    assert "single seed" in summaries.seed_effect(study_of(), runs[::2])


def test_a_grade_with_no_test_photo_is_not_called_found():
    data = data_of(photos_of("home", ["train", "val"]), photos_of("home", ["test"], 4, GRADES[:2]))
    results = results_of(data)
    assert "every grade" not in summaries.weakest_grades(results)[0]
    assert tables.recalls(results).data[GRADES].iloc[0].tolist() == 2 * ["100.0%"] + 2 * [
        "untested"
    ]


def test_a_tie_is_no_commonest_mistake():
    assert "One of its commonest" in summaries.mistakes(results_of(ce=one_too_far))[0]
    [line] = summaries.mistakes(results_of(ce=lambda photos: photos["y"].replace(2, 1)))
    assert "commonest mistake is to call Ripe fruit Turning" in line


def test_heads_that_differ_with_another_seed_are_not_said_to_agree():
    results = results_of(ce=perfect, coral=perfect)
    results.runs.append(ScriptedRun(results.data, "coral", one_too_far, seed=2))
    assert text(galleries.disagreements(results)).startswith("The seeds that stand for the heads")


@pytest.mark.parametrize(
    ("count", "words"), [(48, "48 photos, of which these 12"), (5, "5 photos")]
)
def test_a_list_that_is_cut_short_says_so(count, words):
    photos = data_of().photos[:count].assign(name="a", seems="Ripe", doubt=1)
    listing = tables.suspects(study_of(), photos)
    assert words in listing.caption and ("of which" in listing.caption) == (count > 12)
    assert len(listing.data) == min(count, 12)


# The grader.


def test_the_abstract_counts_only_the_photos_that_a_run_learnt_from():
    runs = folds_of().ensemble.members
    assert "networks on 48 photos from 3 sources" in abstract.method(study_of(), runs, quick=False)
    alone = abstract.method(study_of(), runs[:1], quick=True)
    assert "a neural network on 32 photos from 2 sources" in alone and "quick run" in alone


def test_photos_that_name_no_fruit_still_read_well():
    results = results_of(data_of(photos_of("home", fruit="")))
    assert "each fruit on" in abstract.method(results.study, results.runs, quick=False)
    assert "each fruit one of" in card_of(Ensemble(results))


def test_a_strangers_photos_are_called_untried_only_if_they_are():
    def words(*photos, refuses=False):
        def answers(rows):
            return rows["y"].where(rows["source"] == "home", 0)

        results = results_of(data_of(*photos), ce=answers)
        ensemble = Ensemble(results)
        sentence = abstract.on_test_photos(
            results.study, results.data, ensemble.tested, refuses=refuses
        )
        return sentence, card_of(ensemble)

    assert all("not been tried" in each for each in words(photos_of("home")))
    sentence, model_card = words(photos_of("home"), photos_of("shop", ["test"]))
    assert re.search("100 photos in 100 from its own .* 25 photos in 100 from strangers", sentence)
    assert "never learnt from The shop" in model_card and "not been tried" not in model_card
    assert "refuse" not in sentence and "would refuse" in words(photos_of("home"), refuses=True)[0]


def refused(source, fruit, count, of):
    flags = np.arange(of) < count
    return pd.DataFrame({"source": source, "fruit": fruit, "split": "test", "refused": flags})


def test_a_failure_to_refuse_reads_as_a_failure():
    def lines(others):
        return " ".join(card.refusals(Ensemble(results_of()), refused("home", "fig", 0, 9), others))

    assert "wrongly grades all of 100 photos" in lines(refused("shop", "produce", 0, 100))
    assert "wrongly grades 29.0% of 100 photos" in lines(refused("shop", "produce", 71, 100))
    assert "wrongly grades none of" in lines(refused("shop", "", 100, 100))
    assert "not been tried on photos of other things" in lines(NO_OTHERS)


def test_the_abstract_names_the_faults_that_there_are():
    recalls, own = pd.Series({"Unripe": 0.9, "Ripe": 0.6}), refused("home", "fig", 0, 10)
    assert abstract.failures(recalls, own, refused("shop", "produce", 10, 10)) == (
        "Its weakest grade is Ripe, which it misses 40 times in 100."
    )
    own = pd.concat([own, refused("shop", "fig", 9, 10)])
    faulty = abstract.failures(recalls * 0 + 1, own, refused("shop", "produce", 0, 10))
    assert "weakest" not in faulty and "refuses 90 photos in 100 from one source" in faulty
    assert "gives a grade to 100 photos in 100 that show only other produce" in faulty
    assert "unknown" in abstract.failures(recalls[:0], own, NO_OTHERS)


def test_photos_that_taught_the_locator_do_not_thin_out_its_refusals():
    taught = refused("home", "fig", 0, 90).assign(split=["train", "val"] * 45)
    hidden = refused("shop", "fig", 1, 10).assign(split="train")
    photos = pd.concat([taught, refused("home", "fig", 3, 10), hidden])
    own = abstract.not_learnt_by_locator(SimpleNamespace(hidden_from_locator=["shop"]), photos)
    assert own["source"].value_counts().to_dict() == {"home": 10, "shop": 10}
    assert "refuses 30 photos in 100" in abstract.failures(pd.Series({"Ripe": 1}), own, NO_OTHERS)


def test_naming_every_grade_is_not_sold_as_full_coverage():
    assert "says nothing" in card_of(Ensemble(results_of()))
    assert "no grade can be ruled out" in text(grader_figures.threshold_summary(0, 3))
    calibrated = data_of(photos_of("home", ["train", "val", "calibration", "test"]))
    assert "1.00 on average, fit the label for 100.0%" in card_of(Ensemble(results_of(calibrated)))


def test_the_strip_shows_the_same_fruit_however_they_are_graded(tmp_path):
    def strip(answers, refused=False):
        results = results_of(data_of(photos_of("home", path=str(tmp_path / "a.png"))), ce=answers)
        tried = Ensemble(results).tested.assign(refused=refused)
        return text(grader_figures.graded_fruit(results, tried))

    good, bad = strip(perfect), strip(lambda photos: 3 - photos["y"])
    assert (good.count("✓"), bad.count("✓"), bad.count("✗")) == (6, 0, 6)
    assert re.findall(r"Labelled \w+", good) == re.findall(r"Labelled \w+", bad)
    assert "Graded" not in strip(perfect, refused=True)


# New sources.


def fails_on_the_farm(photos):
    return photos["y"].where(photos["source"] != "farm", 0)


def test_sources_that_tuned_the_method_are_kept_apart():
    folds = folds_of(fails_on_the_farm, developed_on=["shop"])
    # The shop's temperature is fitted on the farm, and softens half of its answers into mistakes.
    apart = r"{} .* that had no part.* {} .* that had a part"
    assert re.search(apart.format("25 photos", "50 photos"), abstract.on_new_sources(folds))
    assert re.search(apart.format("25.0%", "50.0%"), folds.answer()[0])
    assert overview.new_sources_table(folds).data["Right grade"].tolist() == [0.25, 0.25, 1, 0.5]
    assert "25.0% to 50.0%" in overview.new_sources_chart(folds).figure.get_suptitle()
    together = abstract.on_new_sources(folds_of(fails_on_the_farm))
    assert "38 photos in 100" in together and "tuning" not in together


def test_only_a_source_that_is_worse_is_called_worst():
    assert "furthest off on The farm" in " ".join(folds_of(fails_on_the_farm).answer())
    assert "furthest off" not in " ".join(folds_of().answer())


def test_a_label_that_spans_grades_is_not_called_the_right_grade():
    wide = photos_of("shop", lowest="Unripe", highest="Overripe")
    folds = folds_of(data=data_of(photos_of("home"), wide, photos_of("farm")))
    assert "agrees with the label" in abstract.on_new_sources(folds)
    assert "spans several" in overview.new_sources_table(folds).caption
    assert "names the right grade" in abstract.on_new_sources(folds_of())
    assert "spans several" not in overview.new_sources_table(folds_of()).caption


@pytest.mark.parametrize(("until", "is_limited"), [("Ripe", True), ("Overripe", False)])
def test_the_colour_rule_is_compared_with_its_limit_in_view(until, is_limited):
    folds = folds_of(colour=Colour(until=until))
    vars(folds)["errors"] = pd.DataFrame({COLOUR: folds.photos["y"] // 3, GRADER: 0.5})
    words = [text(fold_figures.methods(folds)), text(overview.new_sources_table(folds))]
    assert all(("cannot name Overripe" in each) == is_limited for each in words)
    fair = " ".join(folds.colour_comparison())
    assert ("its MAE is 0.000 and the grader's is 0.500" in fair) == is_limited


# The first page.


def test_the_first_page_needs_no_jargon_and_no_keys():
    results, folds = results_of(ce=perfect, coral=one_too_far), folds_of()
    charts = overview.heads_chart(results), overview.new_sources_chart(folds)
    labels = [each.get_text() for ax in charts for each in ax.figure.findobj(plt.Text)]
    words = [*labels, text(overview.heads_table(results)), text(overview.new_sources_table(folds))]
    assert not re.search(r"MAE|QWK|seed|fold|\bhead|(?<!The )shop", " ".join(words))
    assert {"Told the order (CORAL)", "new fruit", "The shop"} <= set(labels)
    assert overview.heads_table(results).data["Right grade"].tolist() == [1, 0.25]


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_study_asks_one_question_and_names_its_sources_in_words(name):
    study = load_study(BUILT_IN[name])
    assert re.fullmatch(r"[^.?]+\?", study.question)
    assert all(source.title for source in (study.sources | study.others).values())
    keys = [key for key in study.sources if "_" in key]
    assert not [key for key in keys if key in " ".join(study.limitations)]


def test_the_first_page_takes_one_strip_one_chart_and_one_table():
    tags = [
        (file.name[:2], *sorted(cell.metadata["tags"]))
        for file in sorted((ROOT / "notebooks").glob("0[1-7]*.ipynb"))
        for cell in nbformat.read(file, 4).cells
        if "finding" in cell.metadata.get("tags", [])
    ]
    lead, headline = ("03", "finding", "lead"), ("07", "finding", "headline")
    assert tags == [lead, lead, ("06", "finding", "photos"), headline, headline]
