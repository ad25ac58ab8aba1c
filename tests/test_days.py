"""Days until ripe: counting them, the model, and a user's dated table from end to end."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from conftest import ROOT, finish, save_noise, start, try_this
from grader_page import assert_same, choose, open_page, saved
from typer.testing import CliRunner

from ripeness_utils import Grader
from ripeness_utils.cli import app
from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.data.sources.base import Places
from ripeness_utils.data.sources.drawn import draw
from ripeness_utils.data.sources.times import day_number, storage_key
from ripeness_utils.days import ageing
from ripeness_utils.days.experiment import days_experiments, errors
from ripeness_utils.days.predictor import DaysPredictor, SurvivalSpec
from ripeness_utils.days.series import days_left
from ripeness_utils.days.survival import Covariates, SurvivalModel, covering_width
from ripeness_utils.demo.head_comparison import HeadComparison
from ripeness_utils.evaluation.ensemble import Ensemble
from ripeness_utils.notebook import open_bench
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runner.own_study import write_own_study
from ripeness_utils.runner.project import init_project
from ripeness_utils.study import BUILT_IN, load_study

GRADES = ["green", "turning", "ripe", "overripe"]
TINY = {"backbone": "test_resnet", "pretrained": "false", "image_size": "32", "frozen": "0"}
TINY |= {"learning_rate": "0.002", "days_loss": "1"}


def test_days_count_to_the_first_day_at_a_grade_or_past_it():
    rows = [("skips", 1, "green"), ("skips", 4, "overripe"), ("skips", 6, "turning")]
    rows += [("stops", 10, "green"), ("stops", 12, "turning"), ("", np.nan, "ripe")]
    days = days_left(pd.DataFrame(rows, columns=["series", "day", "grade"]), GRADES, "ripe")
    assert days["left"].tolist() == [3, 0, -2, 3, 1]
    assert days["known"].tolist() == [True, True, True, False, False]


def test_the_built_in_names_give_fruit_day_and_storage(tmp_path):
    for study, source, name, expected in [
        ("avocado", "avocado_hass", "Tam_d07_028_b_4", ("028", 7, "ambient", "Ripe 2")),
        ("ripeness", "banana_solymos", "11_F_2020-05-30_18-00_R", ("11", 737575, "fridge", "Ripe")),
    ]:
        save_noise(tmp_path / source / f"{name}.jpg", 0)
        reader = load_study(BUILT_IN[study]).sources[source]
        [photo] = reader.read(source, [], Places(*[tmp_path] * 3)).specimens
        assert (photo.group, photo.day, photo.storage, photo.grade) == expected


def test_days_and_storages_as_people_write_them():
    assert list(map(day_number, ["3", "Day 3", "d03", "3,0", "3 days"])) == [3] * 5
    assert day_number("2027-03-01 00:00:00") - day_number("2027/02/27") == 2
    assert day_number("03.04.2027") == day_number("2027-04-03")
    assert np.isnan(day_number("3/4/2027"))
    assert set(map(storage_key, ["10", "10.0", "10 °C", "10C"])) == {"10"}


def simulated(seed, count=3000):
    generator = np.random.default_rng(seed)
    cue, storage = generator.uniform(0, 1, count), generator.integers(2, size=count)
    median = (4 + 12 * cue) * (1 + storage)
    left = (median * generator.lognormal(0, 0.25, count)).round()
    return Covariates(cue[:, None], storage, np.zeros(count)), left, median


def test_censored_series_do_not_shorten_the_days():
    (covariates, left, _), (new, _, median) = simulated(0), simulated(1)
    stops = np.random.default_rng(2).integers(1, 40, len(left))
    known, seen = left < stops, np.minimum(left, stops)

    def bias(model):
        return (model.days(new)[:, 0] / median).mean() - 1

    assert abs(bias(SurvivalModel.fit(covariates, seen, known, 2))) < 0.02
    assert (
        bias(SurvivalModel.fit(covariates, seen, np.ones_like(known), 2)) < -0.08
    )  # taken as finished
    assert (
        bias(SurvivalModel.fit(covariates.take(known), seen[known], known[known], 2)) < -0.025
    )  # dropped


def test_the_interval_holds_nine_in_ten_and_a_strange_photo_gets_no_number():
    (covariates, left, _), (fresh, fresh_left, _), (new, new_left, _) = map(simulated, range(3))
    model = SurvivalModel.fit(covariates, left, left > 0, 2)
    model = model.widened(covering_width(model.needed_widths(fresh, fresh_left), len(fresh_left)))
    days, soonest, latest = model.days(new).T
    assert ((soonest <= days) & (days <= latest)).all()
    assert ((soonest <= new_left) & (new_left <= latest)).mean() == pytest.approx(0.9, abs=0.02)
    odd = model.days(
        Covariates(np.array([[0.5], [0.5], [9]]), np.zeros(3, int), np.array([0.99, 0.3, 0]))
    )
    assert odd[0].tolist() == [0, 0, 0] and odd[1, 1] == 0 < odd[1, 0] and np.isnan(odd[2]).all()


def test_each_storage_has_its_own_width_and_too_green_a_fruit_gets_no_days():
    cues, storage = np.linspace(0, 1, 200)[:, None], np.arange(200) % 2
    left = 9 - 6 * cues[:, 0] + np.random.default_rng(0).normal(0, 0.7, 200)
    covariates = Covariates(cues, storage, np.zeros(200))
    model = SurvivalModel.fit(covariates, left, np.ones(200, bool), 2).widened([0, 6])
    spans = np.ptp(model.days(covariates), axis=1)
    assert not spans[storage == 0].any() and spans[storage == 1].all()

    spec = SurvivalSpec(
        fruit="fig", event="overripe", grade="C", storages=["a", "b"], first_grade="B"
    )
    reached = {"B": np.array([0.2, 0.9]), "C": np.zeros(2)}
    green, turning = DaysPredictor([spec], [model]).days(
        np.array(["fig"] * 2), "a", cues[:2], reached
    )
    assert green == {} and turning["days_to_overripe"] == pytest.approx(9, abs=1)


def test_many_photos_of_few_fruit_get_a_wider_interval():
    needed = np.linspace(0, 10, 1001)
    widths = [covering_width(needed, fruit) for fruit in (1000, 18, 8)]
    assert widths == pytest.approx([9, 9.5, 12], abs=0.02)


def write_crop(folder, fruit=40, header="file,grade,fruit_id,Day,Storage (°C)"):
    """Bananas that ripen twice as fast in the warm. Every tenth is eaten early."""
    folder.mkdir()
    lines = [header]
    for number in range(fruit):
        storage, span = (("10 °C", 16), ("20", 8))[number % 2]
        for day in range(0, span // (1 + (number % 10 == 0)), span // 8):
            ripeness = (day + number % 3 * 0.3) / span
            draw("banana", ripeness, (0, number), day).save(folder / f"{number}-{day}.png")
            lines.append(
                f"{number}-{day}.png,{GRADES[int(ripeness * 4)]},b{number},{day},{storage}"
            )
    (folder / "labels.csv").write_text("\n".join(lines), "utf-8")
    return folder


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    folder = tmp_path_factory.mktemp("days")
    init_project(folder, "sketchbook")
    options = [
        "--photos",
        write_crop(folder / "crop"),
        "--grades",
        ",".join(GRADES),
        "--out",
        "out",
    ]
    options += ["--heads", "corn", "--seeds", "1", *(f"--set={k}={v}" for k, v in TINY.items())]
    status, output = finish(start(ROOT / "run_all.py", *options, cwd=folder))
    assert status == 0 and "Days to ripe: until ripe" in output, output
    study = str(folder / "out/crop/crop.toml")
    return open_workbook(
        study=study, out=folder / "out", heads="corn", seeds=1, overrides=TINY, prepare=False
    )


def test_a_dated_table_gets_the_chapter(book):
    text = BeautifulSoup((book.folder / "report.html").read_text("utf-8"), "html.parser").get_text()
    for words in [
        "How many days are left?",
        "Censored",
        "True grade and storage",
        "left out in turn",
        "The background's history (control)",
    ]:
        assert words in text


def test_no_model_is_tried_on_a_fruit_whose_days_were_learnt(book):
    for experiment in days_experiments(Ensemble(book.results())):
        assert "train" not in set(experiment.tested["split"])
        for learn, tell in experiment.folds:
            assert not set(experiment.photos["series"][learn]) & set(
                experiment.photos["series"][tell]
            )
        ahead = experiment.tested.query("known and left > 0")
        assert errors(ahead, "days").mean() < errors(ahead, "by_storage").mean()


def test_accuracy_per_photo_agrees_with_the_metrics(book):
    results = book.results()
    days = ageing.by_day(results)
    accuracy = ageing.sides(days.query("split == 'test'"))["each"].item()
    assert accuracy == pytest.approx(results.metrics()["accuracy"].item())
    assert ageing.rises(days)["correlation"].item() > 0.8


def test_the_web_page_tells_the_same_days(book):
    files = sorted((book.folder.parents[1] / "crop").glob("[12]-*.png"))
    with open_page(book.folder / "grader.html") as page:
        choose(page, files)
        assert page.get_by_text("choose a storage").count() == len(files)
        page.get_by_label("Storage").select_option(index=1)
        table = Grader.load(book.folder).grade(files, storage=10)
        assert table["days_to_overripe"].nunique() > 3
        assert_same(saved(page), table)
        assert page.get_by_text("Days to overripe").count() == len(files)


def test_the_saved_grader_tells_the_reports_days_only_with_a_storage(book):
    experiment, grader = days_experiments(Ensemble(book.results()))[-1], Grader.load(book.folder)
    cold = (experiment.photos["storage"] == "10").to_numpy()
    paths = experiment.photos["path"][cold]
    table = grader.grade(paths, storage=10)
    told = table[["days_to_overripe", "days_to_overripe_low", "days_to_overripe_high"]]
    assert (
        told.to_numpy() == experiment.final_model().days(experiment.covariates.take(cold))
    ).mean() > 0.99
    assert ((table["days_to_overripe"] == 0) == (table["grade"] == "overripe")).all()
    assert (table["days_to_ripe"] == 0).equals(table["grade"].isin(["ripe", "overripe"]))
    assert grader.grade(paths, "20")["days_to_overripe"].mean() < 0.7 * told.iloc[:, 0].mean()
    for storage in (None, "ambient"):
        assert grader.grade(paths[:3], storage).filter(like="days").isna().all(axis=None)
    with pytest.raises(WorkbookError, match=r"'ambiant'. Choose from: 10, 20"):
        grader.grade(paths, "ambiant")


def test_the_command_and_the_bench_show_days_and_their_interval(book, tmp_path):
    photo = book.data.photos.query("day == 0")["path"].iloc[0]
    command = ["grade", photo, "--model", str(book.folder), "--csv", str(tmp_path / "days.csv")]
    assert "add --storage 10 or 20" in CliRunner().invoke(app, command).output
    output = CliRunner().invoke(app, [*command, "--storage", "10"]).output
    row = pd.read_csv(tmp_path / "days.csv").iloc[0]
    words = "{:g} ({:g} to {:g})".format(*row.filter(like="days_to_overripe"))
    assert words in output
    bench = open_bench(book, HeadComparison.load(book.folder))
    for storage in ("", "10"):
        bench.storage.value = storage
        bench.grade(photo, "photo")
        assert (words in bench.cards.children[0].children[0].value) == bool(storage)


@pytest.fixture
def log(book, tmp_path):
    """A label-free table of a fruit in the cold and one in the warm, beside their photos."""
    photos = book.data.photos[book.data.photos["series"].str.endswith(("/b2", "/b3"))]
    return pd.DataFrame(
        {
            "photo": [Path(shutil.copy(path, tmp_path)).name for path in photos["path"]],
            "fruit_id": "=" + photos["series"].str[-2:],
            "date": pd.Timestamp("2027-01-25") + pd.to_timedelta(photos["day"], "D"),
            "storage": photos["storage"].replace("10", ""),
        }
    ).sort_values("date", ignore_index=True)


def test_a_dated_table_gets_the_days_of_each_history(book, log, tmp_path):
    grader = Grader.load(book.folder)
    assert grader.days_predictor.history_models

    def graded(rows):
        rows.to_excel(tmp_path / "log.xlsx", index=False)
        table = grader.grade(tmp_path / "log.xlsx", storage=10)
        return table.set_axis(rows.index).sort_index()

    log["fruit_id"] = log["fruit_id"].str[1:]
    table = graded(log)
    assert table["storage"].tolist() == log["storage"].replace("", "10").tolist()
    assert table["date"][0] == "2027-01-25"
    cold = table.query("fruit_id == 'b2'").reset_index(drop=True)
    alone = grader.grade(cold["path"], storage=10)
    assert list(table) == [*alone, "fruit_id", "date"] and cold["score"].equals(alone["score"])
    differs = (cold.filter(like="days") != alone.filter(like="days")).any(axis=1)
    assert differs.any() and not differs[0]

    assert graded(log[:7][::-1]).equals(table[:7])
    (tmp_path / log["photo"][4]).write_text("cut short")
    broken = graded(log)
    assert broken["status"][4] == "unreadable" and broken["fruit_id"][4] == log["fruit_id"][4]
    assert broken.drop(4).filter(like="days").equals(graded(log.drop(4)).filter(like="days"))


def test_the_command_takes_a_dated_table_and_replaces_only_its_own(book, log, tmp_path):
    file, out = tmp_path / "log.csv", tmp_path / "days.csv"
    log.rename(columns={"fruit_id": "tag"}).to_csv(file, index=False, date_format="%d/%m/%Y")

    def grade(*options):
        return CliRunner().invoke(app, ["grade", str(file), f"--model={book.folder}", *options])

    assert "name it with --id-column" in grade().output
    for _ in range(2):
        result = grade("--id-column=tag", f"--csv={out}")
        assert result.exit_code == 0 and "25/01/2027" in result.output
    table = pd.read_csv(out)
    assert "add --storage 10 or 20" in result.output
    assert table["days_to_overripe"].notna().equals(table["fruit_id"] == "'=b3")
    assert "write over" in grade("--id-column=tag", f"--csv={file}").output
    assert "the one path given" in grade(str(tmp_path / log["photo"][0])).output


def test_days_that_miss_the_tolerance_are_not_saved(book, tmp_path):
    from ripeness_utils.grader.export import save_grader

    study = book.folder / "strict/crop.toml"
    study.parent.mkdir()
    text = (book.folder / "crop.toml").read_text("utf-8")
    study.write_text("days.tolerance = 0.001\n" + text, "utf-8")
    strict = open_workbook(**book.options.model_dump() | {"study": str(study)})
    save_grader(Ensemble(strict.results()), tmp_path, [])
    assert json.loads((tmp_path / "grader/grader.json").read_bytes())["dials"] == []
    assert "over the study's tolerance" in (tmp_path / "grader/model_card.md").read_text("utf-8")


def opened(folder):
    study = write_own_study(folder, ",".join(GRADES), folder.parent / "out", quick=False)
    return open_workbook(study=str(study), out=folder.parent / "out", prepare=False)


def test_storage_is_optional_and_a_day_that_is_no_day_is_named(tmp_path):
    crop = write_crop(tmp_path / "crop", 8, "file,grade,fruit_id,day,note")
    assert set(opened(crop).data.photos["storage"]) == {"usual"}
    table = (crop / "labels.csv").read_text("utf-8")
    (crop / "labels.csv").write_text(table.replace(",b3,2,", ",b3,Tuesday,"), "utf-8")
    book = opened(crop)
    assert "not Tuesday" in " ".join(book.notices) and not book.study.days


def test_a_storage_that_is_written_once_holds_for_the_whole_fruit(tmp_path):
    crop = write_crop(tmp_path / "crop", 8, "file,grade,fruit_id,day,storage")
    table = pd.read_csv(crop / "labels.csv")
    table.loc[table["day"] > 0, "storage"] = ""
    table.to_csv(crop / "labels.csv", index=False)
    assert set(opened(crop).data.photos["storage"]) == {"10", "20"}


def test_a_temperature_that_was_merely_noted_moves_no_fruit_and_tells_no_days(tmp_path):
    crop = write_crop(tmp_path / "crop", 8, "file,grade,fruit_id,day,note")
    before = opened(crop).data.manifest["split"]
    table = pd.read_csv(crop / "labels.csv")
    table.assign(temperature=20 + table.index / 10).to_csv(crop / "labels.csv", index=False)
    book = opened(crop)
    assert book.data.manifest["split"].equals(before)
    assert "one storage" in " ".join(book.notices) and not book.study.days


@pytest.mark.parametrize("like", [None, "avocado"])
def test_a_scale_that_ends_at_ripe_has_no_days_to_overripe(tmp_path, like):
    crop = write_crop(tmp_path / "crop", 8)
    table = (crop / "labels.csv").read_text("utf-8")
    (crop / "labels.csv").write_text(table.replace("overripe", "ripe"), "utf-8")
    study = write_own_study(crop, "green,turning,ripe", tmp_path / "out", quick=False, like=like)
    assert load_study(study).days.events == {"ripe": "ripe"}


def test_the_exercises(book, monkeypatch):
    try_this(
        "10_days",
        book,
        monkeypatch,
        "len(lateness) == ahead['series'].nunique() > 1 and lateness.notna().all()",
        "len(coverage) == 3 and coverage.between(0, 1).all()",
        heads="corn",
        seeds=1,
        overrides=TINY,
    )
