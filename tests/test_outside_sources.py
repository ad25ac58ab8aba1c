"""Other people's sets: label folders, COCO boxes, and telling which photos belong together."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import save_noise
from PIL import Image, ImageOps

from ripeness_utils.data.lookalikes import SIZE, lookalike_groups
from ripeness_utils.evaluation import summaries as findings
from ripeness_utils.evaluation.comparison import compare_heads
from ripeness_utils.runs.training import train

SOURCES = """
[sources.shelf]
kind = "folders"
fruit = "banana"
labels = { A = "Unripe", B = "Ripe", C = "Overripe" }
test_only = true

[sources.vine]
kind = "coco"
fruit = "tomato"
labels = { green = "Unripe", red = "Ripe" }
test_only = true
"""


def scene(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (14, 14, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((SIZE, SIZE), Image.Resampling.BICUBIC)


def test_turned_mirrored_and_noised_copies_are_grouped_and_nothing_else():
    originals = [scene(seed) for seed in range(30)]
    noise = np.random.default_rng(0).normal(0, 10, (SIZE, SIZE, 3))
    copies = [
        originals[0].rotate(37, Image.Resampling.BILINEAR),
        ImageOps.mirror(originals[1]).rotate(200, Image.Resampling.BILINEAR),
        (0.6 * np.asarray(originals[2]) + noise).clip(0, 255).astype(np.uint8),
    ]
    blanks = [np.full((SIZE, SIZE, 3), shade, np.uint8) for shade in (0, 200)]
    groups = lookalike_groups(np.stack(originals + copies + blanks), np.arange(35), 0.9)
    assert groups[30:33] == groups[:3]
    assert len(set(groups)) == 32


def test_a_lookalike_joins_the_whole_fruit_in_its_split(tiny, tmp_path):
    (folder := tmp_path / "own/banana/Ripe/monday").mkdir(parents=True)
    scene(0).save(folder / "front.png")
    scene(1).save(folder / "back.png")
    scene(1).rotate(90).save(folder.parent / "sent again.jpg")
    scene(2).save(folder.parent / "another.png")
    for size in (32, 48):
        photos = tiny(overrides={"image_size": size}).data.photos.query("source == 'own'")
        assert photos["group"].value_counts().tolist() == [3, 1]


@pytest.fixture
def outside(tiny, tmp_path):
    with (tmp_path / "tiny.toml").open("a") as study:
        study.write(SOURCES)
    for seed, name in enumerate(["train/A/1", "test/A/1", "test/B/1", "test/Z/1"]):
        save_noise(tmp_path / f"data/shelf/{name}.png", seed)
    photo = Image.new("RGB", (100, 50), (0, 200, 0))  # half the size that was annotated
    photo.paste((200, 0, 0), (50, 0, 100, 50))
    (tmp_path / "data/vine").mkdir()
    photo.save(tmp_path / "data/vine/truss.png")
    boxes = [
        (1, [-5, 10, 80, 80]),
        (2, [120, 10, 90, 60]),
        (2, [120, 10, 70, 47]),
        (2, [200, 0, 50, 50]),
    ]
    coco = {
        "images": [{"id": 7, "file_name": "truss.jpg", "width": 200, "height": 100}],
        "categories": [{"id": 1, "name": "green"}, {"id": 2, "name": "red"}],
        "annotations": [
            {"id": n, "image_id": 7, "category_id": c, "bbox": b} for n, (c, b) in enumerate(boxes)
        ],
    }
    (tmp_path / "data/vine/boxes.json").write_text(json.dumps(coco))
    return lambda: tiny(data_dir=tmp_path / "data")


def test_label_folders_are_tested_on_whatever_their_own_split(outside):
    book = outside()
    rows = book.data.manifest.query("source == 'shelf'")
    assert sorted(zip(rows["grade"], rows["split"], strict=True)) == [
        ("", "excluded"),
        ("Ripe", "test"),
        ("Unripe", "test"),
        ("Unripe", "test"),
    ]
    assert "shelf: this copy lacks C." in book.notices


def test_each_large_enough_box_becomes_a_crop(outside):
    data = outside().data
    crops = data.photos.query("source == 'vine'")
    assert crops["grade"].tolist() == ["Unripe", "Ripe"] and crops["group"].nunique() == 1
    assert data.pixels(crops).mean(axis=(1, 2)).tolist() == [[0, 200, 0], [200, 0, 0]]
    assert data.manifest["reason"].str.contains("under 48 pixels").sum() == 1


def test_boxes_are_never_cut_from_a_namesake(outside, tmp_path):
    vine = (tmp_path / "data/vine").rename(tmp_path / "train")
    save_noise(tmp_path / "data/vine/val/truss.png", 0)
    vine.rename(tmp_path / "data/vine/train")
    assert outside().data.photos.query("source == 'vine'")["path"].str.contains("train.truss").all()
    assert "vine" in set(outside().data.photos["source"])
    (tmp_path / "data/vine/train/boxes.json").rename(tmp_path / "data/vine/boxes.json")
    assert any("2 photos are called truss.jpg" in notice for notice in outside().notices)


def test_any_photo_in_a_label_folder_is_used(outside, tmp_path):
    save_noise(tmp_path / "data/shelf/C/odd.gif", 9)
    assert "C/odd" in set(outside().data.photos["name"])


def test_broken_annotations_make_their_source_absent(outside, tmp_path):
    (tmp_path / "data/vine/boxes.json").write_text("{")
    assert any(notice.startswith("vine is absent: boxes.json") for notice in outside().notices)


def test_new_test_photos_cost_no_training_and_reach_the_headline(outside, tmp_path):
    run = outside().runs[0]
    train(run)
    save_noise(tmp_path / "data/shelf/C/1.png", 9)
    [again, _] = outside().runs
    assert again.trained and not again.finished
    train(again)
    calls = pd.read_csv(again.folder / "predictions.csv").query("source != 'drawings'")
    results = outside().results()
    headline = findings.answer(results, compare_heads(results))[0]
    assert len(calls) == 6
    assert f"{(calls['grade'] == calls['predicted']).mean():.1%} when they do not" in headline
