"""`ripeness run --photos`: a user's own folder or table, on the user's own scale."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import GRADES, ROOT, finish, save_noise, start
from PIL import Image

from ripeness_utils import Grader
from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.data.sources.drawn import draw
from ripeness_utils.data.sources.labels import grade_of
from ripeness_utils.demo.collection import Collection
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runner.own_study import write_own_study
from ripeness_utils.study import load_study

SCALE = ["green", "pink", "red"]


@pytest.fixture
def photos(tmp_path):
    return tmp_path / "my crop"


def fill(folder, *places, count=8):
    for k, place in enumerate(places):
        for number in range(count):
            save_noise(folder / place.format(n=number), [k, number])


def opened(given, grades="green,pink,red"):
    out = given.parent / "out"
    study = write_own_study(given, grades, out, quick=False)
    return open_workbook(study=str(study), out=out, overrides={"image_size": 32}, prepare=False)


def refusal(*arguments):
    with pytest.raises(WorkbookError) as error:
        opened(*arguments)
    return str(error.value)


@pytest.mark.parametrize(
    ("label", "grade"),
    [
        *[("1_turning", "Turning"), ("02 - RIPE", "Ripe"), ("Over-ripe", "Overripe")],
        *[("over ripe ", "Overripe"), ("unripe", ""), ("a+", "A+"), ("A-", ""), ("3.0", "3")],
        *[("1", ""), ("0-3", "")],
    ],
)
def test_labels_match_their_grade_and_no_other(label, grade):
    assert grade_of(label, ["Turning", "Ripe", "Overripe", "A+", "A", "3"]) == grade


@pytest.mark.parametrize(
    "layout", ["{g}/{{n}}.png", "Tomato/{g}/{{n}}.PNG", "train/tomato/{g}/{{n}}.png"]
)
def test_folders_are_read_with_or_without_levels_above(photos, layout):
    fill(photos, *(layout.format(g=g) for g in ["1_green", "PINK", "Red"]))
    (photos / "Thumbs.db").touch()
    save_noise(photos / "__MACOSX/red/._1.png", 0)
    book = opened(photos)
    assert book.folder == photos.parent / "out/my crop" and len(book.data.manifest) == 24
    counts = pd.crosstab(book.data.photos["grade"], book.data.photos["split"])
    assert counts.loc[SCALE, ["train", "val", "test"]].to_numpy().tolist() == [[6, 1, 1]] * 3
    assert book.data.fruits == ["tomato" if "omato" in layout else "fruit"]


def test_the_users_own_splits_are_kept_and_a_missing_one_is_drawn(photos):
    fill(photos, *(f"{split}/{g}/{{n}}.png" for split in ("Training_set", "test") for g in SCALE))
    rows = opened(photos).data.photos
    assert rows["name"].str.startswith("test").equals(rows["split"] == "test")
    assert (rows["split"] == "val").sum() == 3


def test_the_order_comes_from_numbers_or_the_user_and_never_from_the_alphabet(photos):
    fill(photos, "9_red/{n}.png", "10_brown/{n}.png", "2 green/{n}.png")
    assert opened(photos, None).study.grades == ["green", "red", "brown"]
    (photos / "9_red").rename(photos / "red")
    assert all(words in refusal(photos, None) for words in ["--grades", "10_brown", "red"])
    assert opened(photos, "red, green,brown").study.grades == ["red", "green", "brown"]


def test_all_that_is_amiss_is_named_at_once(photos):
    fill(photos, "green/{n}.png", "mushy/{n}.png")
    fill(photos, "pink/{n}.jpg", count=3)
    message = refusal(photos)
    for words in ["“mushy” is none", "mushy/0.png", "“red” has no photos", "“pink” has too few"]:
        assert words in message


@pytest.fixture
def rows(photos):
    fill(photos, *(f"images/é{g}{{n}}.JPG" for g in SCALE))
    return [[f"images/é{g}{n}.JPG", g, f"t{n}"] for g in SCALE for n in range(8)]


def write(photos, rows, mark=",", top="", end="\n", encoding="utf-8", header="file,grade,fruit_id"):
    lines = [mark.join(row) for row in [header.split(","), *rows]]
    (photos / "labels.csv").write_bytes((top + end.join(lines) + end).encode(encoding))


def facts(book):
    return book.data.manifest[["name", "grade", "group", "split"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "way",
    [
        {"mark": ";", "end": "\r\n", "encoding": "utf-8-sig"},
        {"mark": "\t", "encoding": "utf-16"},
        {"header": "Image ID,Label,tomato_id,acid"},
        {"encoding": "cp1252", "end": "\r"},
        {"top": "Harvest 2026; by grade, sorted\n\n,,\n", "end": "\n,,\n"},
        {"header": " File Name ,GRADE,Fruit", "mark": ", "},
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(photos, rows, way):
    write(photos, rows)
    clean = opened(photos)
    assert clean.data.photos.groupby("group")["split"].nunique().tolist() == [1] * 8
    write(photos, rows[::-1], **way)
    assert facts(opened(photos)) == facts(clean)


def test_a_workbook_with_bare_names_and_numbered_grades(photos, rows):
    write(photos, rows)
    clean = opened(photos).data.manifest
    table = [[Path(file).stem.upper(), SCALE.index(g) + 1.0, id_] for file, g, id_ in rows]
    pd.DataFrame(table, columns=["Photo", "Stage", "Fruit id"]).to_excel(
        photos / "a.xlsx", startrow=2
    )
    assert "several label tables" in refusal(photos)
    book = opened(photos / "a.xlsx", None)
    assert (
        book.data.manifest["grade"].map(lambda g: SCALE[int(g) - 1]).tolist()
        == clean["grade"].tolist()
    )


def test_a_tables_faults_are_named_by_line(photos, rows):
    save_noise(photos / "more/égreen0.JPG", 99)
    wrong = [["gone.jpg", "red", ""], ["égreen0.jpg", "red", ""], [rows[1][0], "red", ""]]
    write(photos, [[rows[0][0], "mouldy", ""], *rows[1:], *wrong])
    message = refusal(photos)
    for words in ["missing: gone.jpg (line 26)", "several photos", "two things", "“mouldy”"]:
        assert words in message
    write(photos, [[file, "x", "y"] for file, *_ in rows], header="a,b,c")
    assert all(words in refusal(photos) for words in ["“b” (x)", "--label-column"])


def test_no_photo_is_dropped_silently(photos, rows):
    save_noise(photos / "images/unlisted.png", 99)
    (photos / rows[0][0]).write_text("broken")
    write(photos, [*rows[:-1], [rows[-1][0], "", ""]])
    notices = " ".join(opened(photos).notices)
    assert all(name in notices for name in ["unlisted.png", rows[0][0], rows[-1][0]])


def test_a_table_takes_a_missing_split_from_the_folders(photos):
    fill(photos, *(f"{split}/{g}{{n}}.png" for split in ("train", "test") for g in SCALE))
    write(photos, [[f"{f.parent.name}/{f.name}", f.stem[:-1]] for f in photos.glob("*/*")])
    rows = opened(photos).data.photos
    assert rows["name"].str.startswith("test").equals(rows["split"] == "test")


def test_a_quote_that_never_ends_is_refused(photos, rows):
    write(photos, [rows[0], [*rows[1], '"big one'], *rows[2:]])
    assert "Line 3 of labels.csv opens a quote" in refusal(photos)


def test_an_empty_or_unreadable_grade_is_missed(photos):
    fill(photos, "0_days/{n}.png", "6_days/{n}.png")
    (photos / "3_days").mkdir()
    assert "“3_days” has no photos" in refusal(photos, None)
    for number in range(8):
        (photos / f"3_days/{number}.jpg").write_text(f"broken {number}")
    assert all(words in refusal(photos, None) for words in ["photos of “3_days”", "3_days/0.jpg"])


def test_a_level_of_single_fruit_keeps_each_in_one_split(photos):
    fill(photos, *(f"tomato_{k}/{g}/{{n}}.png" for k in "ABCDEF" for g in SCALE), count=2)
    rows = opened(photos).data.photos
    assert rows.groupby(rows["name"].str[:8])["split"].nunique().tolist() == [1] * 6


def test_the_graders_own_table_is_not_taken_for_labels(photos):
    fill(photos, *(f"{g}/{{n}}.png" for g in SCALE))
    (photos / "grades.csv").write_text("path,status,grade,plausible\ngreen/0.png,graded,red,red")
    assert opened(photos).data.photos["grade"].value_counts().tolist() == [8] * 3


@pytest.mark.parametrize(("name", "groups"), [("1{m}0{s}", 12), ("100{n}", 24)])
def test_bursts_are_one_fruit_unless_that_leaves_too_few(photos, name, groups):
    for k, grade in enumerate(SCALE):
        for n in range(8):
            time = name.format(m=n // 2, s=n % 2, n=n)
            save_noise(photos / f"{grade}/IMG_20270104_1{k}{time}.png", [k, n])
    book = opened(photos)
    assert book.data.photos["group"].nunique() == groups
    assert any("finer ones" in notice for notice in book.notices) == (groups == 24)


@pytest.mark.parametrize("table", [False, True])
def test_the_bench_adds_to_the_study_on_show_whatever_its_grades(photos, project, table):
    grades = ",".join(GRADES)
    fill(photos, *(f"{g}/{{n}}.png" for g in GRADES))
    if table:
        rows = [f"{g}/{n}.png,{g},{g}{n}" for g in GRADES for n in range(8)]
        (photos / "labels.csv").write_text("\n".join(["file,grade,fruit_id", *rows]))
    book = opened(photos, grades)
    collection = Collection.of(book.study, project)
    new = collection.add(save_noise(project / "new.png", 99), "fruit", "Ripe")
    again = collection.add(book.data.split("test")["path"].iloc[0], "fruit", "Unripe")
    assert not list(project.glob("data/self_collected/*"))
    used = opened(photos, grades).data.photos.set_index("path")
    assert len(used) == 34 and used.loc[str(new), "grade"] == "Ripe"
    twice = used.loc[[str(again), book.data.split("test")["path"].iloc[0]]]
    assert twice["split"].nunique() == 1  # or it would be trained on and tested on


def test_a_study_that_takes_no_photos_in_collects_none(tmp_path):
    (tmp_path / "mine.toml").write_text('based_on = "ripeness"\nsources.self_collected = false')
    assert Collection.of(load_study(tmp_path / "mine.toml"), tmp_path) is None


def test_results_never_land_among_the_photos(photos):
    fill(photos, *(f"{g}/{{n}}.png" for g in SCALE))
    with pytest.raises(WorkbookError, match="Change --out"):
        write_own_study(photos, "green,red", photos.parent, quick=False)


def test_from_a_folder_to_a_report_that_finds_a_wrong_label_and_a_grader(photos, tmp_path):
    for number in range(90):
        (folder := photos / ["1_green <b>", "2_pink", "3_red"][number % 3]).mkdir(
            parents=True, exist_ok=True
        )
        draw("tomato", 0.1 + 0.3 * (number % 3), (0, number), 0).save(folder / f"{number}.png")
    shutil.move(photos / "1_green <b>/0.png", photos / "3_red/misfiled.png")
    changes = ["backbone=test_resnet", "pretrained=false", "image_size=32", "learning_rate=2e-3"]
    arguments = ["--photos", ".", "--heads", "corn", "--seeds", "1", "--out", "reports"]
    arguments += [word for change in changes for word in ("--set", change)]
    status, output = finish(start(ROOT / "run_all.py", *arguments, cwd=photos))
    assert status == 0 and "Scale: green <b> < pink < red" in output, output
    report = (photos / "reports/my crop/report.html").read_text("utf-8")
    assert "<b>" not in report
    report = report.replace("<wbr/>", "")
    assert "3_red/misfiled.png" in report.split("from the label: ")[1].split("</tr>")[1]
    Image.fromarray(np.zeros((40, 40, 3), np.uint8)).save(tmp_path / "blank.png")
    table = Grader.load(photos / "reports/my crop").grade(
        [photos / "2_pink", tmp_path / "blank.png"]
    )
    assert table["status"].tolist() == ["graded"] * 30 + ["no_fruit"]
    assert (table["grade"] == "pink").mean() > 0.7
