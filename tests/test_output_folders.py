"""A results folder knows whose it is, and which grid filled it."""

import shutil

import pytest
from conftest import save_noise

from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.runner.book import open_last_finished, open_workbook
from ripeness_utils.runner.own_study import write_own_study
from ripeness_utils.runs.training import train


@pytest.fixture
def run(tmp_path):
    """Opens a study and leaves its manifest, as a run does."""

    def opened(study=None, photos=None, **options):
        out, quick = tmp_path / "out", options.get("quick", False)
        study = study or write_own_study(photos, "green,red", out, quick=quick)
        book = open_workbook(study=str(study), out=out, prepare=False, **options)
        book.data.write_manifest(book.folder)
        return book

    return opened


def crop(folder, seed=0):
    for number in range(12):
        save_noise(folder / ["green", "red"][number % 2] / f"{number}.png", [seed, number])
    return folder


def refused(run, folder, *study, **options):
    before = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    with pytest.raises(WorkbookError, match=r"holds the results of .* Change --out"):
        run(*study, **options)
    return before == {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("photos_first", [True, False])
def test_photos_and_a_built_in_study_of_one_name_refuse_each_other(
    run, tmp_path, photos_first, recorded
):
    owners = [{"study": "sketchbook"}, {"photos": crop(tmp_path / "sketchbook")}]
    first, second = owners[::-1] if photos_first else owners
    folder = run(**first).folder
    if not recorded:  # as an earlier release left it
        (folder / "owner.json").unlink()
    assert refused(run, folder, **second)
    assert run(**first).folder == folder


def test_two_tables_in_one_folder_are_two_studies(run, tmp_path):
    photos = crop(tmp_path / "crop")
    rows = [f"{n}.png,{['green', 'red'][n % 2]}" for n in range(12)]
    (photos / "one.csv").write_text("\n".join(["file,grade", *rows]))
    folder = run(photos=photos).folder
    (photos / "two.csv").write_text("\n".join(["file,grade", "0.png,red", *rows[1:]]))
    assert refused(run, folder, photos=photos / "two.csv")
    assert run(photos=photos / "one.csv").folder == folder


def test_photos_that_are_unplugged_keep_their_folder_and_may_move(run, tmp_path):
    folder = run(photos=crop(tmp_path / "a/crop")).folder
    (tmp_path / "a").rename(tmp_path / "moved")
    assert refused(run, folder, photos=crop(tmp_path / "b/crop", seed=1))
    assert run(photos=tmp_path / "moved/crop").folder == folder
    save_noise(tmp_path / "moved/crop/red/more.png", 9)
    assert run(photos=tmp_path / "moved/crop").folder == folder


def test_another_drive_or_table_at_the_same_path_is_another_study(run, tmp_path):
    folder = run(photos=(photos := crop(tmp_path / "usb/crop"))).folder
    assert refused(run, folder, photos=crop(photos, seed=1))
    crop(photos)
    rows = [f"{n}.png,{['green', 'red'][n % 2]}" for n in range(12)]
    (photos / "one.csv").write_text("\n".join(["file,grade", *rows]))
    assert run(photos=photos / "one.csv").folder == folder  # it says what the folders said
    (photos / "one.csv").unlink()
    (photos / "two.csv").write_text("\n".join(["file,grade", "0.png,red", *rows[1:]]))
    assert refused(run, folder, photos=photos)


def test_a_study_file_may_be_edited_but_not_stand_in_for_a_namesake(run, tiny, tmp_path):
    folder, study = run(tmp_path / "tiny.toml").folder, tmp_path / "tiny.toml"
    (tmp_path / "other").mkdir()
    assert refused(run, folder, shutil.copy(study, tmp_path / "other"))
    study.write_text(study.read_text().replace("epochs = 3", "epochs = 4"))
    assert run(study).folder == folder


def test_a_users_own_manifest_is_not_overwritten(run, tmp_path):
    (folder := tmp_path / "out/sketchbook").mkdir(parents=True)
    (folder / "manifest.csv").write_text("crate,weight\n1,20\n")
    assert refused(run, folder, "sketchbook")


@pytest.mark.parametrize("lost", [["crop.toml"], ["crop.toml", "owner.json"]])
def test_a_deleted_study_file_comes_back(run, tmp_path, lost):
    folder = run(photos=crop(tmp_path / "crop")).folder
    (folder / "grader").mkdir()
    for name in lost:
        (folder / name).unlink()
    run(photos=tmp_path / "crop")
    assert all((folder / name).is_file() for name in lost)


def test_the_written_study_file_stands_for_its_photos(run, tmp_path):
    study = run(photos=crop(tmp_path / "crop")).options.study
    assert run(study, quick=True).folder == run(photos=tmp_path / "crop", quick=True).folder


def finished(book):
    for each in book.runs:
        train(each)
    book.write_metrics(book.results())
    return book.results_folder.relative_to(book.folder).as_posix()


def test_only_a_narrower_grid_goes_beside_results_that_still_hold(tiny, tmp_path):
    assert finished(tiny(heads="ce")) == "."
    assert finished(tiny()) == "."
    assert finished(tiny(heads="ce")) == "narrowed/heads-ce"
    assert finished(tiny(heads="ce", overrides={"epochs": 1})).startswith("narrowed/heads-ce_set-")
    (tiny().folder / "grid.json").unlink()  # as an earlier release left it
    assert finished(tiny(heads="ce")) == "narrowed/heads-ce"
    assert finished(tiny(seeds="1,2")) == "."
    assert finished(tiny(heads="ce,coral,corn", seeds=1)).startswith("narrowed/")
    study = tmp_path / "tiny.toml"
    study.write_text(study.read_text().replace("epochs = 3", "epochs = 1"))
    assert finished(tiny(heads="ce")) == "."


def test_runs_that_only_await_a_new_test_photo_are_still_the_fuller_ones(tiny):
    finished(book := tiny())
    (book.runs[0].folder / "predictions.json").unlink()  # trained, but no longer finished
    assert tiny().results_folder != book.folder
    assert finished(tiny()) == "."


def test_a_head_that_is_taken_out_of_the_study_leaves_its_results(tiny, tmp_path):
    finished(tiny())
    study = tmp_path / "tiny.toml"
    study.write_text(study.read_text().replace('["ce", "coral"]', '["ce"]'))
    assert finished(tiny()) == "."


def test_new_photos_of_any_split_wait_beside_the_last_finished_runs(tiny, tmp_path):
    finished(book := tiny(heads="ce"))
    for number in range(12):
        save_noise(tmp_path / f"own/banana/Ripe/{number}.png", number)
    assert {"train", "val", "test"} <= set(tiny().data.photos.query("source == 'own'")["split"])
    last = open_last_finished(**book.options.model_dump())
    assert last.results().metrics().equals(book.results().metrics())
    assert any(notice.startswith("12 new photos await") for notice in last.notices)
    finished(tiny(heads="ce"))
    assert not any("await" in n for n in open_last_finished(**book.options.model_dump()).notices)
