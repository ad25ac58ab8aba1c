"""grader.html in Chromium, with the network off: its size, its speed, and whether it agrees with
`ripeness grade`.

After a study: python benchmarks/page.py [STUDY'S FOLDER]
"""

import io
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import clock
import pandas as pd
from inputs import display_p3, phone_photos, portrait_with_profile
from PIL import ImageCms
from playwright.sync_api import Page, sync_playwright

from ripeness_utils import Grader
from ripeness_utils.data.photos import open_photo
from ripeness_utils.runs.compiled import Program
from ripeness_utils.web.page import write_page
from ripeness_utils.web.quantise import quantised

PHOTOS = 200
COMPARED = ["status", "count", "grade"]


def sample(study: Path, folder: Path) -> list[Path]:
    """As many of each source, graded or not. Every fourth is saved as an iPhone would save it."""
    rows = pd.concat(map(pd.read_csv, filter(Path.is_file, _tables(study))))
    rows = rows.query("split != 'excluded'").drop_duplicates("path").sample(frac=1, random_state=0)
    paths = rows["path"].iloc[rows.groupby("source").cumcount().argsort(kind="stable")[:PHOTOS]]
    to_p3 = ImageCms.createProfile("sRGB"), io.BytesIO(display_p3())
    conversion, files = ImageCms.buildTransform(*to_p3, "RGB", "RGB"), []
    for number, path in enumerate(sorted(map(Path, paths))):
        if number % 4:
            files.append(shutil.copy(path, folder / f"{number:03}{path.suffix}"))
        else:
            files.append(folder / f"{number:03}.jpg")
            sideways = conversion.apply(open_photo(path, 4000)).rotate(90, expand=True)
            sideways.save(files[-1], quality=92, **portrait_with_profile())
    return files


def _tables(study: Path) -> list[Path]:
    return [study / "manifest.csv", study / "others.csv"]


def grade(page: Page, files: list[Path]) -> None:
    page.set_input_files("#photos", files)
    page.wait_for_function("() => !document.querySelector('#save').disabled", timeout=0)


def saved_table(page: Page) -> pd.DataFrame:
    with page.expect_download() as download:
        page.click("#save")
    return pd.read_csv(download.value.path())


def agreement(first: pd.DataFrame, second: pd.DataFrame) -> str:
    first, second = (each[COMPARED].astype(object).fillna("") for each in (first, second))
    same = first == second
    return f"{same.all(axis=1).mean():.1%} in all of {same.mean().round(3).to_dict()}"


def main(study: Path, scratch: Path) -> None:
    file, grader = write_page(study, scratch), Grader.load(study)
    print(f"Size: {file.stat().st_size / 1e6:.1f} MB")
    files = sample(study, scratch)
    expected = grader.grade(files)
    rounded = Program(quantised((study / "grader/grader.onnx").read_bytes()))
    in_8_bits = replace(grader, model=replace(grader.model, graph=rounded)).grade(files)
    moved = (in_8_bits["score"] - expected["score"]).abs().mean()
    print(f"8 bits alone: {agreement(in_8_bits, expected)}; the score moves by {moved:.3f}")

    rows = pd.read_csv(study / "manifest.csv", keep_default_na=False)
    large = phone_photos(rows, 20, scratch / "large", **portrait_with_profile())
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, started = browser.new_page(offline=True), time.perf_counter()
        page.goto(file.as_uri())
        page.wait_for_function("() => document.querySelector('#status').innerText === 'Ready.'")
        print(f"Ready in {time.perf_counter() - started:.1f} s")
        grade(page, files)
        print(f"The page: {agreement(saved_table(page), expected)}")
        page.click("#clear")
        print(f"A 12 MP photo: {clock.median(lambda one: grade(page, [one]), large).seconds:.2f} s")
        print(f"Each of 20: {clock.call(lambda: grade(page, large)).seconds / 20:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(next(iter(sys.argv[1:]), "reports/ripeness")), Path(folder))
