"""Multan's bursts, the AI CUP layouts, and outlines."""

import json

import pandas as pd
import pytest
from conftest import save_noise
from PIL import Image

from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.data.sources.base import Places
from ripeness_utils.data.sources.outlined import Outlined
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runner.own_study import write_own_study
from ripeness_utils.study import BUILT_IN, load_study


def test_a_burst_is_one_mango_and_so_is_one_that_was_shot_under_two_grades(tmp_path):
    shots = [
        "Class_I/153126",
        "Class_I/153130",
        "Class_I/100000",
        "Class_II/160731",
        "Class_II/160735",
        "Class_II/100003",
    ]
    for seed, shot in enumerate(shots):
        save_noise(tmp_path / "m" / f"{shot.replace('/', '/IMG_20210703_')}.jpg", seed)
    source = load_study(BUILT_IN["mango"]).sources["mango_multan"]
    specimens = source.read("m", [], Places(tmp_path, tmp_path, tmp_path)).specimens
    groups = {s.name[-6:]: s.group for s in specimens}
    assert len({groups[time] for time in ("153126", "153130", "160731", "160735")}) == 1
    assert len(set(groups.values())) == 3


def test_a_burst_beside_a_test_photo_is_not_trained_on():
    times = {"00": "train", "04": "train", "16": "test", "20": "test", "40": "train", "50": "val"}
    paths = [f"IMG_20210703_1000{second}.jpg" for second in times]
    source = load_study(BUILT_IN["mango"]).sources["mango_multan"]
    assert source.too_close(pd.DataFrame({"path": paths, "split": times.values()})) == [0, 1]


def contest(folder, prefix="C1-P1_", header="image_id,label", more=""):
    for part, count in (("Train", 42), ("Dev", 6)):
        for k in range(count):  # both folders use the same names
            save_noise(folder / f"{prefix}{part}/{k:05}.jpg", [count, k], size=40)
        lines = [header, *(f"{k:05}.jpg,{'ABC'[k % 3]}{more}" for k in range(count))]
        (folder / f"{part.lower()}.csv").write_bytes("\r\n".join(lines).encode())


def opened(folder, like=None):
    study = write_own_study(folder, None, folder.parent / "out", quick=False, like=like)
    return open_workbook(study=str(study), out=folder.parent / "out", prepare=False)


@pytest.mark.parametrize("like", [None, "mango"])
def test_round_1_is_split_as_in_the_paper(tmp_path, like):
    contest(tmp_path / "cup/C1-P1_Train Dev_fixed")
    book = opened(tmp_path / "cup", like)
    assert book.study.grades == ["A", "B", "C"] and list(book.study.sources) == ["photos"]
    assert book.study.recipe.rotation == (180 if like else 20)
    assert not book.study.recipe.surface  # these photos have no plain background
    assert book.data.manifest["split"].value_counts().to_dict() == {
        "train": 36,
        "val": 6,
        "test": 6,
    }
    assert book.data.split("test")["path"].str.contains("C1-P1_Dev").all()


def test_the_papers_grid_pastes_nothing_on_photos_with_grounds_of_their_own(tmp_path):
    contest(tmp_path / "cup")
    runs = opened(tmp_path / "cup", "mango-paper").runs
    assert not any(run.recipe.clutter for run in runs)
    assert {"vgg16", "vgg16-box", "albu34"} < (cells := {run.variant for run in runs})
    assert "vgg16-clutter" not in cells


def test_round_2_boxes_may_start_outside_the_photo(tmp_path):
    contest(tmp_path / "cup", "", "image_id,grade,pos_x,pos_y,width,height", ",-4,10,24,20")
    photos = opened(tmp_path / "cup").data.photos
    assert len(photos) == 48 and set(photos["box"]) == {"0.0000 0.2500 0.5000 0.7500"}
    table = tmp_path / "cup/train.csv"
    table.write_text(table.read_text().replace("00003.jpg,A,-4", "00003.jpg,A,90"))
    assert "outside the photo: Train/00003.jpg" in " ".join(opened(tmp_path / "cup").notices)
    with (tmp_path / "cup/dev.csv").open("a") as table:
        table.write("\r\n00001.jpg,A,3,,4,5")
    with pytest.raises(WorkbookError, match=r"dev\.csv lacks a box's four numbers on line 8"):
        opened(tmp_path / "cup")


@pytest.mark.parametrize(
    ("name", "header", "encoding"),
    [("Sample_Label.csv", "", "utf-8-sig"), ("Sample_SurveyLabel.csv", "Pics,Level\n", "utf-8")],
)
def test_the_sample_pack(tmp_path, name, header, encoding):
    for k in range(30):
        save_noise(tmp_path / f"pack/sample_image/D-Plant2_{k}.jpg", k)
    rows = "".join(f"D-Plant2_{k}.jpg,等級{'ABC'[k % 3]}\n" for k in range(30))
    (tmp_path / "pack" / name).write_text(header + rows, encoding)
    book = opened(tmp_path / "pack")
    assert book.data.photos["grade"].value_counts().to_dict() == dict.fromkeys("ABC", 10)
    assert "give grade A away" in " ".join(book.notices)


@pytest.mark.parametrize("version", ["export", "project", "1", "coco"])
def test_every_way_of_saving_a_polygon_gives_the_same_outline(tmp_path, version):
    (tmp_path / "drawn").mkdir()
    Image.new("RGB", (200, 100)).save(tmp_path / "drawn/a.jpg")
    shape = {"name": "polygon", "all_points_x": [20, 120, 60], "all_points_y": [10, 10, 90]}
    region = {"shape_attributes": shape, "region_attributes": {}}
    export = {"a.jpg1": {"filename": "a.jpg", "regions": [region]}}
    box = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [20, 10, 100, 80]}
    content = {
        "export": export,
        "project": {"_via_settings": {}, "_via_img_metadata": export},
        "1": {"a.jpg1": {"filename": "a.jpg", "regions": {"0": region}}},
        "coco": {
            "images": [{"id": 1, "file_name": "a.jpg", "width": 200, "height": 100}],
            "categories": [{"id": 1, "name": "mango"}],
            "annotations": [box | {"segmentation": [[20, 10, 120, 10, 60, 90]]}],
        },
    }
    (tmp_path / "drawn/outlines.json").write_text(json.dumps(content[version]))
    [fruit] = Outlined(folder="drawn").read("", [], Places(*[tmp_path] * 3)).specimens
    assert (fruit.outline, fruit.reason) == ("0.100 0.100 0.600 0.100 0.300 0.900", "")
    assert fruit.box == "0.1000 0.1000 0.6000 0.9000"
