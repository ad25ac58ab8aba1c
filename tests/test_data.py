import io
import shutil
from itertools import count

import pandas as pd
import pytest
from conftest import GRADES, save_noise
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.data.sources.base import Source
from ripeness_utils.data.splits import draw_splits
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.study import BUILT_IN, load_study

COURSE = load_study(BUILT_IN["course"])
FOLDERS = {
    "Tomato not Ripened 1": "Unripe",
    "Tomato 7": "Turning",
    "Tomato 10": "Turning",
    "Tomato 1": "Ripe",
    "Banana 3": "Overripe",
    "Tomato Yellow 1": "",
    "Tomato 99": "",
    "Apple 1": None,
}


@pytest.fixture
def course(project):
    """Opens the course study on a small stand-in for Fruits-360."""
    seeds = count()
    for part, frames in (("Training", 60), ("Test", 9)):
        for folder in FOLDERS:
            for frame in range(frames):
                save_noise(
                    project / f"data/raw/fruits360/{part}/{folder}/{frame:02}.jpg", next(seeds)
                )
    return lambda **options: open_workbook(**{"study": "course", "prepare": False} | options)


def write_captions(project, part, captions):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    images = []
    for number in range(len(captions)):
        file = io.BytesIO()
        Image.new("RGB", (20, 30), (10 * number, 40 * len(part), 0)).save(file, "JPEG", exif=exif)
        images.append({"bytes": file.getvalue(), "path": None})
    folder = project / "data/raw/banana_captions/data"
    folder.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"image": images, "text": captions}).to_parquet(
        folder / f"{part}-00000-of-00001.parquet"
    )


def test_turntable_folders_become_grades_and_splits(course):
    manifest = course().data.manifest
    assert dict(zip(manifest["label"], manifest["grade"], strict=True)) == {
        folder.replace("not Ripened 1", "11"): grade
        for folder, grade in FOLDERS.items()
        if grade is not None
    }
    splits = manifest.groupby("label")["split"].value_counts()
    assert splits["Tomato 1"].to_dict() == {"train": 17, "val": 3, "seen": 3}
    assert splits["Tomato 10"].to_dict() == {"unseen": 23}
    assert splits["Tomato Yellow 1"].to_dict() == splits["Tomato 99"].to_dict() == {"excluded": 23}
    assert manifest.query("label == 'Tomato 1' and split == 'seen'")["name"].str[-2:].tolist() == [
        "00",
        "03",
        "06",
    ]
    assert manifest.query("label == 'Tomato Yellow 1'")["reason"].str.contains("cultivar").all()


def test_what_is_missing_is_named_and_the_rest_goes_on(course):
    notices = " ".join(course(prepare=True).notices)
    for words in ["Banana 2", "Banana 4", "banana_captions is absent", "“real” is absent"]:
        assert words in notices


def test_splits_do_not_depend_on_seed_head_or_where_the_data_lies(course, project, tmp_path):
    first = course(seeds=1, heads="ce").data
    shutil.move(project / "data/raw", tmp_path / "moved")
    second = course(seeds=2, heads="coral", data_dir=tmp_path / "moved").data
    assert first.manifest.drop(columns="path").equals(second.manifest.drop(columns="path"))


@pytest.mark.parametrize(
    ("caption", "grade"),
    [
        ("Overripe banana", "Overripe"),
        ("a ripe banana with a rotten end", "Overripe"),
        ("two decomposing bananas", "Overripe"),
        ("banana gone black", "Overripe"),
        ("ripe banana with a black tip", "Ripe"),
        ("firm and ripe, with a green stem", "Ripe"),
        ("an unripe bunch", "Turning"),
        ("a banana beside a carrot and a striped cloth", ""),
    ],
)
def test_caption_rules(caption, grade):
    assert COURSE.sources["banana_captions"].grade_of(caption) == grade


def test_captioned_photos_are_unpacked_graded_and_counted(course, project):
    write_captions(project, "train", ["ripe banana"] * 20 + ["=a banana"])
    write_captions(project, "test", ["rotten banana", "unripe banana"])
    book = course()
    rows = book.data.manifest.query("source == 'banana_captions'")
    assert rows["split"].value_counts().to_dict() == {
        "train": 17,
        "val": 3,
        "real": 2,
        "excluded": 1,
    }
    assert rows.query("split == 'real'")["grade"].tolist() == ["Overripe", "Turning"]
    assert "1 of 23 captions name no stage, where 12 of 240 were expected" in " ".join(book.notices)
    with Image.open(rows["path"].iloc[0]) as unpacked:
        assert not unpacked.getexif()
    book.data.write_manifest(book.folder)
    assert "'=a banana" in pd.read_csv(book.folder / "manifest.csv")["label"].tolist()


def test_a_training_photo_of_a_test_fruit_is_left_out(course, project, tmp_path):
    (folder := project / "data/raw/banana_captions").mkdir()
    for part, names in (("train", ["a.png", "b.png"]), ("test", ["a.bmp"])):
        files = [save_noise(tmp_path / name, ord(name[0]), 48) for name in names]
        if part == "test":
            Image.open(files[0]).rotate(90).save(files[0])
        images = [{"bytes": file.read_bytes()} for file in files]
        pd.DataFrame({"image": images, "text": "ripe"}).to_parquet(folder / f"{part}.parquet")
    rows = course().data.manifest.query("source == 'banana_captions'")
    assert rows["split"].tolist() == ["excluded", "train", "real"]


def test_a_broken_parquet_file_makes_its_source_absent(course, project):
    write_captions(project, "test", ["ripe"])
    (project / "data/raw/banana_captions/data/train.parquet").write_text("half")
    assert any("train.parquet" in notice and "absent" in notice for notice in course().notices)


def test_self_collected_photos_split_70_15_15(course, project):
    for number in range(20):
        save_noise(project / f"data/self_collected/banana/RIPE/{number}.png", number)
    rows = course().data.photos.query("source == 'self_collected'")
    assert rows["split"].value_counts().to_dict() == {"train": 14, "val": 3, "real": 3}
    assert set(rows["grade"]) == {"Ripe"}


def test_no_own_file_is_dropped_silently(tiny, tmp_path):
    own = tmp_path / "own/banana"
    for name, seed in [
        ("Ripe/a", 1),
        ("Ripe/copy", 1),
        ("Ripe/torn", 2),
        ("Unripe/torn", 2),
        ("Mushy/b", 3),
    ]:
        save_noise(own / f"{name}.png", seed)
    (own / "Ripe/broken.jpg").write_text("not a photo")
    book = tiny()
    rows = book.data.manifest.query("source == 'own'")
    assert rows.query("split != 'excluded'")["name"].tolist() == ["banana/Ripe/a.png"]
    assert (rows["reason"] != "").sum() == 5
    for name in ["copy.png", "Ripe/torn.png", "Unripe/torn.png", "Mushy", "broken.jpg"]:
        assert name in " ".join(book.notices)


def test_pixels_follow_their_photos_through_edits_and_a_damaged_cache(tiny, tmp_path):
    photo = save_noise(tmp_path / "own/banana/Ripe/a.png", 0)
    (tmp_path / "own/a stray.txt").write_text("stands first, and is left out")
    folder = tiny().folder
    Image.new("RGB", (8, 8), (1, 2, 3)).save(photo)
    for _ in range(2):
        data = tiny().data
        assert (data.pixels(data.photos.query("source == 'own'")) == (1, 2, 3)).all()
        [cache] = folder.glob("cache/pixels*.npy")
        cache.write_bytes(cache.read_bytes()[:-100])


def test_drawn_fruit_stay_in_one_split(tiny):
    photos = tiny().data.photos
    assert photos.groupby("group")["split"].nunique().max() == 1
    assert (pd.crosstab(photos["split"], photos["grade"]) > 0).all(axis=None)


@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from(GRADES)), min_size=1, max_size=120))
def test_a_fruit_never_straddles_splits(photos):
    rows = pd.DataFrame(photos, columns=["group", "grade"]).astype(str)
    splits = draw_splits(rows, Source(test_share=0.15))
    assert splits.groupby(rows["group"]).nunique().max() == 1
    assert "train" in set(splits) <= {"train", "val", "test"}


def test_quick_keeps_the_splits_and_thins_them(project):
    full, quick = (open_workbook(study="sketchbook", quick=q, prepare=False) for q in (False, True))
    assert quick.folder == project / "reports/sketchbook-quick"
    assert quick.data.photos.value_counts(["split", "grade"]).max() == 50
    assert quick.data.photos["split"].equals(full.data.photos["split"][quick.data.photos.index])
    assert "quick run" in " ".join(quick.notices)


def test_only_an_unnamed_study_falls_back_to_drawings(project):
    with pytest.raises(WorkbookError, match="fruits360 is absent"):
        open_workbook(study="course")
    book = open_workbook()
    assert [folder.name for folder in (project / "reports").iterdir()] == ["sketchbook"]
    assert "no real source could be had" in book.notices[0]
    assert book.study.drawn


def test_a_linked_folder_is_read_and_a_missing_one_is_named(tiny, tmp_path):
    save_noise(tmp_path / "elsewhere/Ripe/a.png", 0)
    (tmp_path / "own/banana").symlink_to(tmp_path / "elsewhere")
    assert "banana/Ripe/a.png" in set(tiny().data.photos["name"])
    shutil.rmtree(tmp_path / "own")
    assert "own is absent: there is no folder called own." in tiny().notices
