import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from ripeness_utils import metrics
from ripeness_utils.evaluation.calibration import Calibration, Sample
from ripeness_utils.metrics import calibration_error


def world(count, seed, overconfidence=1.0, grades=4):
    """Probabilities as a model gives them, and grades that are drawn from the true ones."""
    generator = np.random.default_rng(seed)
    logits = -((np.arange(grades) - generator.uniform(0, grades - 1, (count, 1))) ** 2)
    y = (softmax(logits, axis=1).cumsum(axis=1) < generator.random((count, 1))).sum(axis=1)
    return softmax(logits * overconfidence, axis=1), y


def sample(probabilities, y):
    return Sample(probabilities, np.eye(4, dtype=bool)[y], np.ones(len(y)))


@pytest.mark.parametrize("overconfidence", [0.7, 1, 3])
def test_the_temperature_undoes_a_known_overconfidence(overconfidence):
    fitted = Calibration.fit(sample(*world(5000, 0, overconfidence)), sample(*world(100, 1)))
    assert fitted.temperature == pytest.approx(overconfidence, rel=0.06)


def test_sets_cover_nine_in_ten_fresh_photos_even_from_few_calibration_ones():
    raw, y = world(4000, 0, 3)
    coverages = []
    for seed in range(1, 200):
        fitted = Calibration.fit(sample(raw[:200], y[:200]), sample(*world(19, seed, 3)))
        coverages.append(fitted.plausible(fitted.probabilities(raw))[np.arange(4000), y].mean())
    assert 0.89 < np.mean(coverages) < 0.93


@pytest.mark.parametrize(("count", "all_grades"), [(0, True), (8, True), (9, False)])
def test_too_few_calibration_photos_rule_out_no_grade(count, all_grades):
    raw, y = world(100, 0)
    fitted = Calibration.fit(sample(raw, y), sample(raw[:count], y[:count]))
    assert fitted.plausible(raw).all() == all_grades


def test_a_weight_counts_as_copies_do_and_a_range_is_met_by_any_of_its_grades():
    raw, y = world(400, 0, 3)
    weights = np.tile([2.0, 0.0], 200)
    weighted, copied = (
        sample(raw, y)._replace(weights=weights),
        sample(raw[::2].repeat(2, 0), y[::2].repeat(2)),
    )
    assert Calibration.fit(weighted, weighted) == Calibration.fit(copied, copied)
    wide = copied._replace(allowed=copied.allowed | np.roll(copied.allowed, 1, axis=1))
    assert Calibration.fit(copied, wide).threshold > Calibration.fit(copied, copied).threshold


@given(st.integers(2, 10), st.integers(0, 10_000), st.floats(0, 1))
def test_a_set_is_the_shortest_run_that_holds_the_grade_and_all_likely_ones(grades, seed, least):
    probabilities = np.random.default_rng(seed).dirichlet([0.3] * grades, 20)
    sets = Calibration(temperature=1, threshold=least).plausible(probabilities)
    for row, grade, plausible in zip(
        probabilities, metrics.median(probabilities), sets, strict=True
    ):
        needed = [grade, *np.flatnonzero(row >= least)]
        assert np.flatnonzero(plausible).tolist() == list(range(min(needed), max(needed) + 1))


def test_calibration_error_weighs_each_bin_by_its_photos():
    photos = pd.DataFrame({"confidence": [1, 1, 1, 0.5], "predicted": [0, 0, 1, 0], "y": 0})
    assert calibration_error(photos) == pytest.approx(3 / 4 * (1 / 3) + 1 / 4 * 0.5)
