import pytest
from conftest import save_noise

from ripeness_utils.analysis.verdicts import Verdicts
from ripeness_utils.grading.bench import Bench
from ripeness_utils.grading.export import build_grader
from ripeness_utils.grading.jury import Jury
from ripeness_utils.training.loop import train


@pytest.fixture
def results(tiny):
    for run in tiny().runs:
        train(run)
    return tiny().results()


def jury_of(results):
    return Jury.load(results, build_grader(Verdicts(results), []))


@pytest.fixture
def bench(results):
    return Bench(jury_of(results), results.data.split("test")[:3])


def test_a_photo_gets_the_grades_that_its_run_recorded(results):
    photo = results.data.split("test").iloc[0]
    recorded = results.tested.loc[photo.name].set_index("head")
    opinions = jury_of(results).grade(photo["path"])
    assert [opinion.head for opinion in opinions] == ["ce", "coral"]
    for opinion in opinions:
        assert opinion.score == pytest.approx(recorded.loc[opinion.head, "score"], abs=1e-4)
        assert opinion.grade == results.study.grades[recorded.loc[opinion.head, "predicted"]]


def test_the_tray_shows_every_head_and_owns_up_to_drawings(bench):
    bench.tray.children[0].children[1].click()
    for words in ["Cross-entropy", "CORAL", "Score 0–3", "trained on drawings"]:
        assert words in bench.verdict.value


@pytest.mark.parametrize("ipywidgets", [7, 8])
def test_an_upload_is_graded_and_its_name_stays_text(bench, tmp_path, ipywidgets):
    content, name = save_noise(tmp_path / "a.png", 0).read_bytes(), "<i>a.png"
    value = (
        {name: {"content": content}}
        if ipywidgets == 7
        else ({"name": name, "content": memoryview(content)},)
    )
    used = bench.controls.children[0]
    used.notify_change({"name": "value", "type": "change", "new": value})
    assert "CORAL" in bench.verdict.value and "&lt;i&gt;a.png" in bench.verdict.value
    assert bench.controls.children[0] is not used


def test_a_bad_path_is_explained_in_the_widget(bench, tmp_path):
    bench.path.value = f'"{tmp_path / "gone.jpg"}"'
    bench.grade_path.click()
    assert "No such file" in bench.verdict.value
