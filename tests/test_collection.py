"""Collecting photos, and what the next run makes of them."""

import numpy as np
import pandas as pd
import pytest
from conftest import GRADES, save_noise
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.data.sources.base import Source
from ripeness_utils.data.splits import draw_splits
from ripeness_utils.demo.collection import Collection


@pytest.fixture
def collection(tiny, tmp_path):
    return Collection.of(tiny().study, tmp_path)


def shot(folder, seed, size=(400, 300), name="shot.jpg", **options):
    coarse = np.random.default_rng(seed).integers(0, 256, (12, 16, 3), dtype=np.uint8)
    Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC).save(folder / name, **options)
    return folder / name


def splits(tiny):
    return tiny().data.manifest.query("source == 'own'").set_index("name")["split"]


def test_a_photo_lands_upright_and_without_its_position(collection, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    file = collection.add(shot(tmp_path, 0, exif=exif), " Banana ", "Ripe")
    assert file.parent == tmp_path / "own/banana/Ripe"
    with Image.open(file) as saved:
        assert saved.size == (300, 400) and not saved.getexif()


def test_a_duplicate_is_noticed_at_any_size_and_grade_but_a_second_shot_is_not(
    collection, tmp_path
):
    (folder := tmp_path / "own/tomato/ripe").mkdir(parents=True)
    shot(folder, 0, (3200, 2400), "put here by hand.jpg")
    with pytest.raises(WorkbookError, match="tomato/ripe/put here by hand"):
        collection.add(shot(tmp_path, 0, (800, 600), "a.png"), "banana", "Unripe")
    Image.open(tmp_path / "a.png").crop((15, 0, 800, 600)).save(tmp_path / "moved.png")
    collection.add(tmp_path / "moved.png", "tomato", "Ripe")
    assert collection.counts() == {("tomato", "Ripe"): 2}


@pytest.mark.parametrize("fruit", ["", "..", "../x", "a/b", "/tmp"])
def test_a_fruits_name_cannot_lead_out_of_the_collection(collection, tmp_path, fruit):
    with pytest.raises(WorkbookError, match="Name the fruit"):
        collection.add(shot(tmp_path, 0), fruit, "Ripe")


def test_one_fruit_stays_together_across_grades_and_sittings(collection, tiny, tmp_path):
    with pytest.raises(WorkbookError, match="No photo has been added"):
        collection.add(shot(tmp_path, 0), "banana", "Ripe", same_fruit=True)
    for seed, grade in enumerate(["Unripe", "Unripe", "Ripe"]):
        sitting = Collection(collection.folder, GRADES)
        sitting.add(shot(tmp_path, seed), "banana", grade, same_fruit=seed > 0)
    with pytest.raises(WorkbookError, match="of a banana, not a tomato"):
        collection.add(shot(tmp_path, 3), "tomato", "Ripe", same_fruit=True)
    collection.add(shot(tmp_path, 3), "banana", "Ripe")
    photos = tiny().data.photos.query("source == 'own'")
    assert photos["group"].value_counts().tolist() == [3, 1] and photos["identified"].all()


def test_adding_photos_moves_none_and_keeps_70_15_15(tiny, tmp_path):
    before = splits(tiny)
    for start, end in [(0, 3), (3, 4), (4, 11), (11, 20)]:
        for seed in range(start, end):
            save_noise(tmp_path / f"own/banana/Ripe/{seed}.png", seed)
        now = splits(tiny)
        assert now[before.index].tolist() == before.tolist()
        before = now
    assert now.value_counts().to_dict() == {"train": 14, "val": 3, "test": 3}


def test_a_photo_that_would_join_two_splits_is_left_out_by_name(tiny, tmp_path):
    for seed in range(8):
        (folder := tmp_path / f"own/banana/Ripe/{seed}").mkdir(parents=True)
        shot(folder, seed, (300, 300))
    before = splits(tiny)
    trained, tested = (tmp_path / "own" / before[before == s].index[0] for s in ("train", "test"))
    Image.open(tested).rotate(90).save(tmp_path / "own/banana/Ripe/turned.png")
    assert splits(tiny)["banana/Ripe/turned.png"] == "test"
    Image.open(trained).rotate(90).save(tmp_path / "own/banana/Ripe/a.png")
    (tmp_path / "own/banana/Ripe/new").mkdir()
    for number, photo in enumerate([trained, tested]):
        Image.open(photo).rotate(180).save(tmp_path / f"own/banana/Ripe/new/{number}.png")
    now = splits(tiny)
    assert now[before.index].tolist() == before.tolist()
    assert now["banana/Ripe/new/0.png"] == "excluded" and "new/0.png" in " ".join(tiny().notices)
    assert tiny().data.photos.groupby("group")["split"].nunique().max() == 1


@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from(GRADES)), min_size=2), st.integers(1))
def test_settled_photos_keep_their_split_and_their_fruit_follows(photos, cut):
    rows, source = (
        pd.DataFrame(photos, columns=["group", "grade"]).astype(str),
        Source(test_share=0.15),
    )
    settled = draw_splits(rows[: 1 + cut % len(rows)], source)
    now = draw_splits(rows, source, settled)
    assert now[settled.index].tolist() == settled.tolist()
    assert now.groupby(rows["group"]).nunique().max() == 1
