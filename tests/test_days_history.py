"""Days from a fruit's earlier photos: the model, and the table that says which they are."""

import numpy as np
import pandas as pd
import pytest

from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.data.sources.dated import read_dated
from ripeness_utils.data.sources.layouts.base import Hints
from ripeness_utils.days.history import Timeline, days_with_history, trend, trends
from ripeness_utils.days.history_experiment import one_a_day, skip_days, spans, start_on_any_day
from ripeness_utils.days.predictor import DaysPredictor, SurvivalSpec
from ripeness_utils.days.survival import Covariates, SurvivalModel
from ripeness_utils.grader.dated import dated_results


def fruit(seed, count=50):
    """Each takes 8 to 20 days, and its score says only what share of them has passed."""
    generator = np.random.default_rng(seed)
    lives = generator.integers(8, 21, count)
    series, days = np.repeat(range(count), lives), np.concatenate(list(map(np.arange, lives)))
    score = days / lives[series] + generator.normal(0, 0.02, len(days))
    covariates = Covariates(score[:, None], np.zeros(len(days), int), np.zeros(len(days)))
    return covariates, Timeline(series, days), lives[series] - days


def any_start(timeline, least_span):
    generator, whole = np.random.default_rng(0), timeline.histories(timeline.days >= 0)
    rows = np.flatnonzero(timeline.days >= least_span)
    return rows, [start_on_any_day(whole[k], timeline.days, least_span, generator) for k in rows]


@pytest.fixture(scope="module")
def models():
    covariates, timeline, left = fruit(0)
    followed = trends(covariates, timeline.days, any_start(timeline, 0)[1])
    return [SurvivalModel.fit(each, left, left > 0, 1) for each in (covariates, followed)]


def told(models, covariates, timeline):
    return days_with_history(models[1], covariates, timeline, models[0].days(covariates))


def test_a_trend_goes_by_days_and_not_by_photos():
    days = np.array([0, 0, 0, 10, 25])
    level, slope, root = trend(np.array([[-1], [0], [1], [2], [5.0]]), days + 738000)
    assert (level, slope, root) == pytest.approx((5, 0.2, 5), rel=0.01)
    assert trend(np.array([[1.0], [2.0]]), np.array([3, 3])).tolist() == [1.5, 0, 0]


def test_a_history_that_starts_on_any_day_beats_one_photo(models):
    covariates, timeline, left = fruit(1)
    rows, histories = any_start(timeline, 2)
    followed = models[1].days(trends(covariates, timeline.days, histories))[:, 0]
    alone = models[0].days(covariates)[rows, 0]
    assert np.isnan(followed).mean() < 0.02
    assert np.nanmean(abs(followed - left[rows])) < 0.6 * np.nanmean(abs(alone - left[rows]))


def test_drawn_histories_start_on_any_day_and_keep_their_ends():
    generator, days = np.random.default_rng(0), np.repeat(np.arange(8), 2)
    drawn = [start_on_any_day(np.arange(16), days, 2, generator) for _ in range(100)]
    assert set(spans(drawn, days)) == set(range(2, 8))
    assert days[skip_days(np.arange(16), days, 1, generator)].tolist() == [0, 0, 7, 7]
    assert days[one_a_day(np.arange(16), days, generator)].tolist() == list(range(8))


def test_neither_later_photos_nor_the_order_of_the_rows_matter(models):
    covariates, timeline, _ = fruit(1, 5)
    expected = told(models, covariates, timeline)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(timeline.days < 5))
    early = Timeline(timeline.series[rows], timeline.days[rows])
    np.testing.assert_array_equal(told(models, covariates.take(rows), early), expected[rows])


def test_a_strange_photo_is_left_out_and_a_strange_history_is_not_used(models):
    covariates, timeline, _ = fruit(1, 1)
    covariates.cues[3] = 50
    days, others = told(models, covariates, timeline), timeline.days != 3
    rest = Timeline(timeline.series[others], timeline.days[others])
    assert np.isnan(days[3]).all()
    np.testing.assert_array_equal(days[others], told(models, covariates.take(others), rest))
    years = timeline._replace(days=timeline.days * 365)
    np.testing.assert_array_equal(told(models, covariates, years), models[0].days(covariates))


def test_a_photo_of_several_fruit_joins_no_history(models):
    spec = SurvivalSpec(fruit="fig", event="ripe", grade="B", storages=["20"])
    predictor = DaysPredictor([spec], models[:1], {0: models[1]})

    def days(*photos):
        row = {"status": "graded", "fruit": "fig", "probabilities": [1, 0]}
        results = [[row | {"cues": [score]} for score in scores] for scores in photos]
        numbers = range(len(photos))
        same = {"series": "a", "fruit_id": "a", "date": "", "storage": "20"}
        dated = pd.DataFrame({"path": numbers, "day": numbers} | same)
        return dated_results(results, dated, predictor, ["A", "B"])[-1][0]["days_to_ripe"]

    assert days([0.06, 0.3], [0.18, 0.3], [0.3]) == days([0.3]) > days([0.06], [0.18], [0.3])


@pytest.fixture
def read(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.jpg").touch()

    def read(*lines, **hints):
        (tmp_path / "log.csv").write_text("\n".join(lines), "utf-8")
        return read_dated(tmp_path / "log.csv", Hints(**hints))[0]

    return read


def test_a_table_as_people_keep_it(read):
    header = "Photo;Avocado;Date;Temperature;class;label"
    rows = "a.jpg;07;30.01.2027;;x;1", "B;7;02.02.2027;10 °C;y;2", "c.jpg;8;02.02.2027;;y;1"
    photos = read("My avocados", "", header, *rows, id_column="avocado")
    assert [path.name for path in photos["path"]] == ["a.jpg", "b.jpg", "c.jpg"]
    assert photos["fruit_id"].tolist() == ["07", "7", "8"]
    assert photos["series"][0] == photos["series"][1] != photos["series"][2]
    assert (photos["day"] - photos["day"][0]).tolist() == [0, 3, 3]
    assert photos["storage"].tolist() == ["10", "10", ""]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("d.jpg,1,1/2/2027,10", r"missing: d.jpg \(line 3\)"),
        ("b.jpg,1,Tuesday,10", "not Tuesday"),
        ("b.jpg,1,3/2/2027,10", "--dates dmy .* or --dates mdy"),
        ("b.jpg,1,,10", "no date: b.jpg"),
        ("b.jpg,,1/2/2027,10", "no fruit id: b.jpg"),
        ("b.jpg,1,1/2/2027,20", r"several storages: 1 \(10, 20\)"),
        ("a.jpg,2,1/2/2027,10", "two things of one photo"),
    ],
)
def test_a_bad_row_is_refused_with_its_cause(read, second, cause):
    with pytest.raises(WorkbookError, match=cause):
        read("file,fruit_id,date,storage", "a.jpg,1,1/2/2027,10", second)


def test_numbers_and_dates_do_not_mix(read):
    with pytest.raises(WorkbookError, match="partly numbers and partly dates"):
        read("file,fruit_id,date", "a.jpg,1,2027-02-01", "b.jpg,1,4")


def test_a_column_that_is_lacking_is_named(read):
    with pytest.raises(WorkbookError, match=r"(?s)--id-column.*no column gives the date"):
        read("file,note", "a.jpg,soft")
    with pytest.raises(WorkbookError, match="names a photo"):
        read("file,fruit_id,date")
