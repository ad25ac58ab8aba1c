"""Labels and photos as people really have them."""

import json
import zipfile
from datetime import date

import pandas as pd
import pytest
from conftest import save_noise
from openpyxl import Workbook

from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.data.sources.copies import originals
from ripeness_utils.data.sources.dates import day_numbers
from ripeness_utils.data.sources.entries import days_of, listing_of
from ripeness_utils.data.sources.layouts import files, read_layout
from ripeness_utils.data.sources.layouts.base import Hints
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runner.own_study import write_own_study

SCALE = ["green", "pink", "red"]
LABELS = SCALE * 8
NAMES = [f"IMG_{k}.jpg" for k in range(24)]
EXPECTED = dict(zip(NAMES, LABELS, strict=True))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "crop"


def fill(folder, names=NAMES):
    for seed, name in enumerate(names):
        save_noise(folder / name, seed)


def write(folder, columns, name="labels.csv", **options):
    pd.DataFrame(columns).to_csv(folder / name, index=False, **options)


def read(given, scale=SCALE, **hints):
    layout = read_layout(given, given.parent / "out/x", scale, Hints(**hints))
    return listing_of(layout, scale, days_of(layout, hints.get("dates")))


def grades(given, **options):
    return {each.name: each.grade for each in read(given, **options).specimens}


def refusal(given, **options):
    with pytest.raises(WorkbookError) as error:
        read(given, **options)
    return str(error.value)


@pytest.mark.parametrize(
    ("columns", "header"),
    [
        ({"Picture taken": NAMES, "Ripening stage": LABELS, "Brix": range(24)}, True),
        ({"class": "tomato", "choice": LABELS, "image": NAMES}, True),
        ({"Reifegrad": LABELS, "Datei": NAMES}, True),
        ({"a": NAMES, "b": LABELS}, False),
    ],
)
def test_columns_are_known_by_what_they_hold(folder, columns, header):
    fill(folder), write(folder, columns, header=header)
    assert grades(folder) == EXPECTED


def test_a_row_of_units_and_a_total_are_passed_over(folder):
    fill(folder)
    write(folder, {"file": ["", *NAMES, "Total"], "grade": ["", *LABELS, "24"], "mass": "g"})
    assert grades(folder) == EXPECTED and "Total (line 27)" in read(folder).notices[1]


def test_two_columns_of_grades_need_the_option_unless_they_agree(folder):
    fill(folder), write(folder, {"file": NAMES, "Ann": LABELS, "Ben": LABELS[::-1]})
    assert all(words in refusal(folder) for words in ["“Ann” and “Ben”", "--label-column"])
    assert grades(folder, label_column="ann") == EXPECTED
    assert "no column “Cat”. It has: file, Ann, Ben" in refusal(folder, label_column="Cat")
    write(folder, {"file": NAMES, "Ann": LABELS, "Ben": LABELS})
    assert grades(folder) == EXPECTED


@pytest.mark.parametrize(
    ("title", "values", "is_fruit"),
    [
        ("class_id", [0, 1, 2] * 8, False),
        ("annotator_id", [1, 2, 3, 4] * 6, False),
        ("annotation_id", range(24), False),
        ("whatever_id", [0, 1, 2, 3] * 6, False),
        ("pickle_id", [k // 2 for k in range(24)], True),
        ("tomato_id", range(24), True),
        ("plant_id", [k // 3 for k in range(24)], True),
    ],
)
def test_only_an_id_that_groups_fruit_is_taken_for_one(folder, title, values, is_fruit):
    fill(folder), write(folder, {"file": NAMES, "label": LABELS, title: values})
    listing = read(folder)
    assert {each.identified for each in listing.specimens} == {is_fruit}
    assert (
        f"“{title}” {'as the physical fruit' if is_fruit else 'as none of these'}"
        in listing.notices[0]
    )
    chosen = read(folder, id_column="none" if is_fruit else title)
    assert {each.identified for each in chosen.specimens} == {not is_fruit}


@pytest.mark.parametrize(
    ("stored", "written"),
    [
        ("images/IMG_{}.jpg", "/data/upload/1/0a1b2c3d-IMG_{}.jpg"),
        ("my photo ({}).jpg", "/data/upload/7/ffffffff-my_photo_{}.jpg"),
        ("day 1/IMG {}.jpg", "/data/local-files/?d=crop/day%201/IMG%20{}.jpg"),
        ("IMG_{}.jpg", "https://example.org/a/IMG_{}.jpg?signature=a/b"),
        ("images/IMG_{}.jpg", r"C:\Users\me\Desktop\img_{}.HEIC"),
        ("{:03}.jpg", "{}"),
        ("b{}/front.jpg", "b{}/front.jpg"),
    ],
)
def test_names_are_matched_as_other_programs_write_them(folder, stored, written):
    fill(folder, names := list(map(stored.format, range(24))))
    write(folder, {"image": map(written.format, range(24)), "choice": LABELS})
    assert grades(folder) == dict(zip(names, LABELS, strict=True))


def test_a_missing_photo_is_not_taken_from_another_folder(folder):
    fill(folder, ["a/1.jpg", "b/2.jpg"])
    write(folder, {"file": ["a/1.jpg", "a/2.jpg"], "grade": SCALE[:2]})
    assert "missing: a/2.jpg (line 3)" in refusal(folder)


@pytest.mark.parametrize("name", ["day2/IMG_1.jpg", "20270104-IMG_1.jpg"])
def test_a_name_that_is_merely_alike_is_missing(folder, name):
    fill(folder, ["day1/IMG_0.jpg", "day1/IMG_1.jpg"])
    write(folder, {"file": ["day1/IMG_0.jpg", name], "grade": SCALE[:2]})
    assert f"missing: {name}" in refusal(folder)


def test_row_numbers_are_not_taken_for_numbered_photos(folder):
    fill(folder, names := [f"{k}.jpg" for k in range(24)])
    write(folder, {"No": range(24), "Bild": [*names[:0:-1], "gone.jpg"], "grade": LABELS})
    assert "missing: gone.jpg" in refusal(folder)
    write(folder, {"No": range(24), "Bild": range(23, -1, -1), "grade": LABELS})
    assert "“No” and “Bild” could be the same column" in refusal(folder)


def test_a_column_that_is_headed_grade_is_not_overruled(folder):
    fill(folder), write(folder, {"file": NAMES, "grade": list("GPR") * 8, "predicted": LABELS})
    assert "“G” is none of the grades" in refusal(folder)
    write(folder, {"file": NAMES, "grade": LABELS, "Rep": [1, 2, 3, 4] * 6})
    layout = read_layout(folder, folder.parent / "out/x", [], Hints())
    assert [entry.label for entry in layout.entries] == LABELS


def test_a_sheet_of_measurements_joins_the_folders_and_other_tables_do_no_harm(folder):
    fill(folder, [f"{SCALE.index(grade)}_{grade}/{name}" for name, grade in EXPECTED.items()])
    write(folder, {"file": [*NAMES[1:], "gone.jpg"], "tray": [1, 2] * 12, "fruit_id": range(24)})
    (folder / "logger.csv").write_text("1,2\n" * 200_000)
    layout = read_layout(folder, folder.parent / "out/x", [], Hints())
    [entry] = (each for each in layout.entries if each.path.name == "IMG_2.jpg")
    assert (entry.label, entry.fruit_id, entry.further["tray"]) == ("2_red", "1", "2")
    assert not layout.problems and "logger.csv is too large" in layout.notices[0]


def test_a_workbook_with_notes_above_merged_ids_and_a_second_sheet(folder):
    fill(folder)
    sheet = (workbook := Workbook()).active
    for row in [["Name", "Somebody"], ["Foto", "Reife", "fruit_id"], ["", "", "no."]]:
        sheet.append(row)
    for k, row in enumerate(EXPECTED.items()):
        sheet.append([*row, f"t{k // 3}"])
    sheet.merge_cells("C4:C6")
    other = workbook.create_sheet("Brix")
    for row in [["file", "Treatment"], *zip(NAMES, "ab" * 12, strict=True)]:
        other.append(row)
    workbook.save(folder / "labels.xlsx")
    assert grades(folder) == EXPECTED
    assert [each.group for each in read(folder).specimens[:4]] == ["fruit/t0"] * 3 + ["fruit/t1"]


def test_each_batch_of_boxes_has_its_own_classes(folder):
    for batch, classes in {"b0": "red\ngreen", "b1": "green\nred"}.items():
        fill(folder, [f"{batch}/a.jpg"])
        (folder / batch / "a.txt").write_text("0 .5 .5 .2 .2")
        (folder / batch / "classes.txt").write_text(classes)
    assert grades(folder) == {"b0/a.jpg": "red", "b1/a.jpg": "green"}


def test_numbered_grades_are_not_taken_for_the_numbered_photos(folder):
    fill(folder, [f"{k}.jpg" for k in range(1, 25)])
    write(folder, {"Stufe": [1, 2, 3] * 8, "Nr": range(1, 25)})
    layout = read_layout(folder, folder.parent / "out/x", [], Hints())
    assert [(e.path.stem, e.label) for e in layout.entries[3:5]] == [("4", "1"), ("5", "2")]


def test_roboflows_one_hot_tables_give_grades_and_splits(folder):
    for split, part in {"train": slice(18), "valid": slice(18, 24)}.items():
        fill(folder / split, NAMES[part])
        flags = pd.get_dummies(LABELS[part], dtype=int).add_prefix(" ").to_dict("list")
        write(folder / split, {"filename": NAMES[part], " Unlabeled": 0} | flags, "_classes.csv")
    specimens = read(folder).specimens
    assert {each.path.name: each.grade for each in specimens} == EXPECTED
    assert [each.split for each in specimens] == [""] * 18 + ["val"] * 6


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("classes.txt", "red\r\ngreen\r\n"),
        ("data.yaml", "nc: 2\nnames: ['red', 'green']"),
        ("data.yaml", "names:\n  0: red\n  1: green"),
    ],
)
def test_each_yolo_box_or_polygon_is_a_fruit(folder, name, classes):
    fill(folder, ["images/test/a.jpg", "images/test/empty.jpg"])
    (labels := folder / "labels/test").mkdir(parents=True)
    (labels / "a.txt").write_text("1 0.25 0.5 0.3 0.2\n0 0.6 0.1 0.9 0.1 0.8 0.7\n")
    (folder / name).write_text(classes)
    first, second, empty = read(folder).specimens
    assert (first.grade, first.box, first.split) == ("green", "0.1000 0.4000 0.4000 0.6000", "test")
    assert (second.grade, second.box) == ("red", "0.6000 0.1000 0.9000 0.7000")
    assert first.group == second.group and first.name != second.name and empty.reason
    (labels / "a.txt").write_text("1 0.5 0.5 0.2 0.2\n7 0.5 0.5 0.2 0.2")
    assert "no box of a known class: a.txt" in refusal(folder)


@pytest.mark.parametrize("given", ["", "result.json"])
def test_a_coco_box_is_a_fruit(folder, given):
    fill(folder, ["images/a.jpg"])
    content = {
        "images": [{"id": 5, "file_name": "images/a.jpg", "width": 200, "height": 100}],
        "categories": [{"id": 0, "name": "fruit"}, {"id": 1, "name": "Pink"}],
        "annotations": [{"image_id": 5, "category_id": 1, "bbox": [20, 20, 100, 50]}],
    }
    (folder / "result.json").write_text(json.dumps(content))
    [fruit] = read(folder / given).specimens
    assert (fruit.grade, fruit.box) == ("pink", "0.1000 0.2000 0.6000 0.7000")


def test_a_zip_file_is_a_study_within_a_limit(folder, tmp_path, monkeypatch):
    fill(folder), write(folder, {"file": NAMES, "grade": LABELS})
    with zipfile.ZipFile(archive := tmp_path / "my photos.zip", "w") as packed:
        for file in folder.iterdir():
            packed.write(file, f"crop/{file.name}")
        packed.writestr("__MACOSX/crop/._IMG_0.jpg", "x")
    study = write_own_study(archive, ",".join(SCALE), tmp_path / "out", quick=False)
    book = open_workbook(study=str(study), out=tmp_path / "out", prepare=False)
    assert book.folder.name == "my photos"
    assert dict(book.data.photos[["name", "grade"]].to_numpy()) == EXPECTED
    monkeypatch.setattr(files, "MOST_FILES", 10)
    assert "Unpack it" in refusal(archive)
    archive.write_text("no zip")
    assert "Cannot unpack my photos.zip" in refusal(archive)


@pytest.mark.parametrize(
    "copies",
    [
        ["train/red/X_jpg.rf.0123abcd4567.jpg", "valid/red/X_jpg.rf.89ef01234567.jpg"],
        ["IMG_1.jpg", "IMG_1-edited.jpg", "IMG_1 - Copy (2).jpg", "IMG_1 (1).jpg", "img_1.HEIC"],
        [
            "IMG_1.jpg",
            "IMG_1 (copy).jpg",
            "IMG_1 - コピー.jpg",
            "rotated_by_15_IMG_1.jpg",
            "IMG_1.jpg.jpg",
        ],
        ["train/red/IMG_1.jpg", "test/red/IMG_1-edited.jpg"],
        ["IMG_0001.JPG", "IMG_E0001.JPG", "IMG_0001~2.jpg", "IMG_0001_flip_rot90.jpg"],
    ],
)
def test_copies_share_their_originals_name(copies):
    assert len(set(originals(copies))) == 1


def test_photos_that_are_merely_numbered_are_no_copies():
    names = ["a (1).jpg", "a (2).jpg", "rot_1.jpg", "rot_2.jpg", "b_crop_1.jpg", "b_crop_2.jpg"]
    names += ["train/red/1.jpg", "test/red/1.jpg", "b1/front.jpg", "b2/front.jpg", "rot1.jpg"]
    assert len(set(originals(names))) == len(names)


@pytest.mark.parametrize(
    "photos", [3, 8]
)  # with 3, the groups are too few, and finer ones are used
def test_copies_never_cross_a_split(folder, tmp_path, photos):
    names = [f"{g}/{k}_jpg.rf.{c:032x}.jpg" for g in SCALE for k in range(8) for c in range(3)]
    fill(
        folder,
        [n.replace("/", f"/IMG_20270104_10{k // 3 % photos}000_") for k, n in enumerate(names)],
    )
    study = write_own_study(folder, ",".join(SCALE), tmp_path / "out", quick=False)
    rows = open_workbook(study=str(study), out=tmp_path / "out", prepare=False).data.photos
    assert rows.groupby(rows["name"].str.partition(".rf.")[0])["split"].nunique().max() == 1
    assert rows["split"].nunique() == 3


def test_sidecars_and_thumbnails_are_skipped_but_not_a_raw_file(folder):
    fill(folder, ["red/a.jpg", "green/thumb_1.jpg"])
    fill(folder / "red", ["@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg", "thumbs/a.jpg", "a_thumb.jpg"])
    for name in ("a.jpg.json", "a.xmp", "a.AAE", "a.MOV", "a.jpg.xyz", "b.CR2"):
        (folder / "red" / name).write_text("{}")
    assert set(grades(folder)) == {"red/a.jpg", "green/thumb_1.jpg", "red/b.CR2"}


@pytest.mark.parametrize(
    ("texts", "way", "gaps"),
    [
        (["2027/1/3", "2027-01-05 10:00:00", "2027.2.1"], None, [0, 2, 29]),
        (["20/01/2027", "02/02/2027"], None, [0, 13]),
        (["01/20/2027", "02/03/27 9:30 AM"], None, [0, 14]),
        (["10.01.2027", "14.01.2027"], None, [0, 4]),
        (["Mon 01/03/2027", "Wed 03/03/2027"], "dmy", [0, 2]),
        (["27/01/29", "27/01/31", "27/02/02"], None, [0, 2, 4]),
        (["28.09", "30.09", "2.1"], "dmy", [0, 2, 4]),
        (["3 Jan 2027", "February 1, 2027"], None, [0, 29]),
        (["01.03.2027", "01.05.2027"], "mdy", [0, 2]),
        (["01.03.2027", "01.05.2027"], "dmy", [0, 61]),
        (["29.01", "31.01", "02.02"], "dmy", [0, 2, 4]),
        (["30.12.", "2.1."], "dmy", [0, 3]),
        (["1.5", "Day 4", "7"], None, [0, 2.5, 5.5]),
        (["1.25", "2.25"], "numbers", [0, 1]),
    ],
)
def test_days_are_read_as_a_column(texts, way, gaps):
    days = list(day_numbers(texts, way).values())
    assert [day - days[0] for day in days] == gaps
    assert texts[0] != "20/01/2027" or days[0] == date(2027, 1, 20).toordinal()


@pytest.mark.parametrize(
    "days", [["01.03.2027", "01.05.2027", "01.07.2027"], ["29.01", "31.01", "02.02"]]
)
def test_days_with_two_readings_need_the_option(folder, days):
    fill(folder)
    write(
        folder,
        {"file": NAMES, "grade": LABELS, "fruit_id": sorted([*range(8)] * 3), "date": days * 8},
    )
    assert "--dates dmy" in refusal(folder) and days[0] in refusal(folder)
    first, second, *_ = read(folder, dates="mdy" if "2027" in days[0] else "dmy").specimens
    assert second.day - first.day == 2


@pytest.mark.parametrize(
    ("encoding", "scale"),
    [
        ("shift_jis", ["未熟", "適熟", "過熟"]),
        ("cp1251", ["зелёный", "спелый", "перезрелый"]),
        ("cp1250", ["nezralé", "zralé", "přezrálé"]),
        ("cp1252", ["vert", "mûr", "très mûr"]),
    ],
)
def test_a_code_page_is_confirmed_by_the_grades_or_asked_for(folder, encoding, scale):
    fill(folder), write(folder, {"file": NAMES, "grade": scale * 8}, encoding=encoding)
    assert list(grades(folder, scale=scale).values()) == scale * 8
    numbered = [f"{k}_{grade}" for k, grade in enumerate(scale)] * 8
    write(folder, {"file": NAMES, "grade": numbered}, encoding=encoding)
    with pytest.raises(WorkbookError, match=r"is not UTF-8.*--encoding"):
        read_layout(folder, folder.parent / "out/x", [], Hints())
    layout = read_layout(folder, folder.parent / "out/x", [], Hints(encoding=encoding))
    assert [entry.label for entry in layout.entries] == numbered


def test_a_table_past_the_limit_is_refused(folder):
    fill(folder, ["a.jpg"])
    (folder / "labels.csv").write_text("file,grade\n" + "a.jpg,red\n" * 1_000_000)
    assert "100,000 rows" in refusal(folder)
