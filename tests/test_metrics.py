import numpy as np
import pandas as pd
import pytest
from conftest import GRADES
from dlordinal.metrics import accuracy_off1, amae, ranked_probability_score
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from ripeness_utils.evaluation.comparison import PairedDifference
from ripeness_utils.evaluation.summaries import verdict
from ripeness_utils.metrics import measure, paired_interval, ranked_probability_scores

pairs = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40)


@pytest.mark.filterwarnings("ignore")  # scikit-learn warns wherever a metric is undefined
@given(pairs)
def test_metrics_match_scikit_learn(pairs):
    y, predicted = np.transpose(pairs)
    recall = sk.recall_score(y, predicted, labels=range(4), average=None, zero_division=np.nan)
    expected = {
        "accuracy": sk.accuracy_score(y, predicted),
        "mae": sk.mean_absolute_error(y, predicted),
        "severe_rate": np.mean(abs(y - predicted) >= 2),
        "qwk": sk.cohen_kappa_score(y, predicted, labels=range(4), weights="quadratic"),
        "within_one": np.mean(abs(y - predicted) <= 1),
        "macro_f1": sk.f1_score(y, predicted, labels=np.unique(y), average="macro"),
    } | {f"recall_{grade}": value for grade, value in zip(GRADES, recall, strict=True)}
    assert measure(y, predicted, GRADES) == pytest.approx(expected, nan_ok=True)


@given(st.integers(0, 10_000))
def test_metrics_match_dlordinal(seed):
    generator = np.random.default_rng(seed)
    y, probabilities = np.arange(24) % 4, generator.dirichlet(np.ones(4), 24)
    predicted = probabilities.argmax(axis=1)
    measured = measure(y, predicted, GRADES)
    assert measured["mae"] == pytest.approx(amae(y, predicted))  # equal when grades are balanced
    assert measured["within_one"] == pytest.approx(accuracy_off1(y, predicted))
    ours = ranked_probability_scores(y, probabilities).mean()
    assert ours == pytest.approx(ranked_probability_score(y, probabilities))


def test_kappa_keeps_the_gap_of_an_absent_grade():
    assert measure([0, 0, 1, 1, 3, 3], [0, 1, 1, 3, 3, 1], GRADES)["qwk"] == pytest.approx(
        0.471, abs=1e-3
    )


def test_kappa_of_one_shared_grade_is_undefined():
    assert np.isnan(measure([2, 2], [2, 2], GRADES)["qwk"])


def interval(per_fruit, frames=1):
    gaps = pd.DataFrame(np.repeat(per_fruit, frames, axis=0))
    return paired_interval(gaps, pd.Index(np.repeat(np.arange(len(per_fruit)), frames)))


def test_more_frames_of_the_same_fruit_do_not_narrow_the_interval():
    gaps = np.random.default_rng(0).normal(size=(12, 2))
    assert interval(gaps, frames=100) == pytest.approx(interval(gaps))


def test_the_interval_agrees_with_normal_theory_on_many_fruit():
    gaps = np.random.default_rng(0).normal(0.3, size=(400, 1))
    margin = 1.96 * gaps.std() / 20
    assert interval(gaps) == pytest.approx((gaps.mean() - margin, gaps.mean() + margin), abs=0.01)


def test_one_unlucky_seed_is_no_finding():
    assert interval(np.tile([1.0, 0, 0], (50, 1)))[0] == 0


@pytest.mark.parametrize(
    ("per_fruit", "words"),
    [
        ([1.0] * 3, "Too few fruit"),
        ([1.0] + [0.0] * 19, "No detectable difference"),
        ([1.0] * 15 + [0.0] * 5, "CORAL is better"),
        ([-1.0] * 15 + [0.0] * 5, "Cross-entropy is better"),
    ],
)
def test_the_verdict_is_plain_whichever_way_it_goes(per_fruit, words):
    bounds = interval(np.array(per_fruit)[:, None], frames=200)
    comparison = PairedDifference(
        "test", "ce", "coral", len(per_fruit), 3, True, np.mean(per_fruit), bounds
    )
    assert verdict(comparison).startswith(words)


@pytest.mark.parametrize(("seeds", "identified"), [(1, True), (3, False)])
def test_a_win_on_one_seed_or_on_guessed_fruit_is_hedged(seeds, identified):
    comparison = PairedDifference("test", "ce", "coral", 50, seeds, identified, 0.2, (0.1, 0.3))
    assert verdict(comparison) == "CORAL seems better"
