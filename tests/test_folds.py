"""Seeds that leave out sources, labels that are ranges, and the sources that they come from."""

import numpy as np
import pandas as pd
import pytest
from conftest import GRADES, TINY_STUDY, save_noise

from ripeness_utils import metrics
from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.data.sources.base import Places
from ripeness_utils.data.sources.labelled import Folders, Yolo
from ripeness_utils.evaluation.ensemble import Ensemble
from ripeness_utils.evaluation.folds import Folds
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runs.training import train
from ripeness_utils.study import load_study

MORE = "".join(
    f'sources.{name} = {{ kind = "drawn", fruit_per_grade = 3, views = 1, seed = {seed} }}\n'
    for seed, name in enumerate(["second", "third"], start=1)
)


def study_file(folder, text):
    (file := folder / "study.toml").write_text(text)
    return file


def opened(folder, folds):
    text = folds + "\n" + MORE + TINY_STUDY.replace("FOLDER", (folder / "own").as_posix())
    file = study_file(folder, text)
    return open_workbook(study=str(file), out=folder / "out", seeds="1,2", prepare=False)


def test_each_source_is_graded_by_the_seed_that_never_saw_it(tmp_path):
    book = opened(tmp_path, 'folds = { 1 = ["second"], 2 = ["third"] }')
    for run in book.runs:
        train(run)
        _, learnt = run.inputs.training_batches("cpu", run.seed)
        assert set(learnt["source"]) == {"drawings", ["third", "second"][run.seed - 1]}
    results = book.results()
    new = results.new_sources.query("split != 'test'")
    new = new.assign(off=lambda t: (t["median"] - t["low"]).abs())
    by_head = new.groupby(["head", "source", "grade"])["off"].mean().groupby("head").mean()
    assert results.head_scores["mae"].to_dict() == pytest.approx(by_head.to_dict())

    folds = Folds(ensemble := Ensemble(results))
    assert folds.scores[["source", "seed", "n"]].to_numpy().tolist() == [
        ["second", 1, 24],
        ["third", 2, 24],
    ]
    others = ensemble.members[1].probabilities(
        ensemble.members[1].left_out.query("split != 'test'")
    )
    assert np.array_equal(ensemble.samples(without="second")[1].probabilities, others)


def test_a_fold_that_cannot_be_spared_is_learnt_from_and_named(tmp_path):
    book = opened(tmp_path, 'folds = { 1 = ["drawings", "second", "third"] }')
    assert book.runs[0].left_out.empty and "Seed 1 leaves out no source" in book.notices[0]


def test_a_source_in_two_folds_is_refused(tmp_path):
    with pytest.raises(WorkbookError, match="only one of the folds"):
        opened(tmp_path, 'folds = { 1 = ["second"], 2 = ["second"] }')


def test_a_list_of_folds_leaves_out_each_source_with_a_seed_of_its_own(tmp_path):
    text = 'based_on = "ripeness"\nseeds = [42]\nfolds = ["banana_espol", "tomato_laboro"]'
    study = load_study(study_file(tmp_path, text))
    assert [study.folds[seed] for seed in study.seeds] == [["banana_espol"], ["tomato_laboro"]]


def test_a_study_may_drop_a_source_of_its_bases_folds(tmp_path):
    study = load_study(study_file(tmp_path, 'based_on = "ripeness"\nsources.banana_espol = false'))
    assert study.folds[7] == ["banana_pachon", "banana_captions", "tomato_laboro"]


def test_a_study_with_its_own_grades_need_not_know_its_bases_later_sources(tmp_path):
    names = "fruits360 banana_captions banana_fayoum banana_solymos banana_espol tomato_laboro"
    dropped = "".join(f"sources.{name} = false\n" for name in [*names.split(), "tomato_enalis"])
    text = f'based_on = "ripeness"\ngrades = ["a", "b"]\ndays = false\n{dropped}'
    study = load_study(study_file(tmp_path, text))
    assert list(study.sources) == ["self_collected"] and study.colour is None


def test_a_head_that_has_finished_fewer_folds_is_compared_on_those_alone(tmp_path):
    book = opened(tmp_path, 'folds = { 1 = ["second"], 2 = ["third"] }')
    for run in book.runs[:2]:
        train(run)
    before = book.results().head_scores
    train(book.runs[2])
    pd.testing.assert_frame_equal(book.results().head_scores, before)


def test_a_range_forgives_its_own_grades_but_earns_no_recall():
    photos = pd.DataFrame({"low": [1, 1, 1, 1, 2], "high": [2, 2, 2, 1, 2]})
    predicted = [1, 2, 0, 2, 0]
    assert metrics.grades_off(predicted, photos).tolist() == [0, 0, 1, 1, 2]
    measured = metrics.measure_photos(photos, predicted, GRADES)
    assert (measured["mae"], measured["recall_Turning"]) == (0.8, 0)
    sure = np.eye(4)[[1, 2, 3]]
    assert metrics.ranked_probability_scores(np.ones(3), sure, np.full(3, 2)).tolist() == [0, 0, 1]


def test_a_yolo_photo_takes_its_class_and_one_with_several_is_left_out(tmp_path):
    (tmp_path / "set/train/labels").mkdir(parents=True)
    for name, text in {
        "a": "2 .5 .5 .2 .2",
        "b": "4 .1 .1 .2 .2 .3 .1\r\n",
        "c": "2 0 0 1 1\n4 0 0 1 1",
    }.items():
        (tmp_path / f"set/train/labels/{name}.txt").write_text(text)
    for seed, name in enumerate("abcd"):
        save_noise(tmp_path / f"set/train/images/{name}.jpg", seed)
    source = Yolo(kind="yolo", fruit="tomato", labels={"2": "Ripe", "4": "Overripe"})
    specimens = source.read("set", GRADES, Places(*[tmp_path] * 3)).specimens
    assert [each.grade for each in specimens] == ["Ripe", "Overripe", "", ""]


def test_a_part_of_a_set_is_the_same_photos_in_any_format_and_relabels_by_name(tmp_path):
    for k in range(40):
        save_noise(tmp_path / f"a/fresh/{k}.png", k), save_noise(tmp_path / f"b/fresh/{k}.jpg", k)
    labels, relabelled = {"fresh": "Ripe", "bad": "Overripe"}, {"bad": list(map(str, range(20)))}
    source = Folders(kind="folders", fruit="fig", labels=labels, relabelled=relabelled, every=4)
    a, b = (source.read(name, GRADES, Places(*[tmp_path] * 3)).specimens for name in "ab")
    assert 3 < len(a) < 20 and [each.name for each in a] == [each.name for each in b]
    assert all((each.grade == "Overripe") == (int(each.path.stem) < 20) for each in a)
