"""The demo notebook in a real JupyterLab, in a real browser."""

import base64
import os
import re
import shutil
import time
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import psutil
import pytest
from conftest import finish, save_fruit, start
from PIL import ExifTags, Image
from playwright.sync_api import expect, sync_playwright

from ripeness_utils.runner.project import notebook_file
from ripeness_utils.runs.training import train

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")

# A file that is dropped or pasted, as the browser would hand it over.
HAND_OVER = """(zone, [how, name, content]) => {
    const data = new DataTransfer();
    data.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], name));
    const options = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
    zone.dispatchEvent(new (how == "drop" ? DragEvent : ClipboardEvent)(how, options));
}"""


@pytest.fixture
def page(tiny, tmp_path):
    for run in tiny().runs:
        train(run)
    notebook = nbformat.read(notebook_file("05_demo"), 4)
    [parameters] = (c for c in notebook.cells if "parameters" in c.metadata.get("tags", []))
    parameters.source += '\nstudy, out = "tiny.toml", "out"'
    nbformat.write(notebook, tmp_path / "demo.ipynb")
    homes = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("CONFIG", "DATA", "RUNTIME")}
    options = ["--no-browser", "--allow-root", "--expose-app-in-browser", "--ip=127.0.0.1"]
    options += ["--port=0", "--log-level=ERROR", "--LabApp.extension_manager=readonly"]
    server = start("-m", "jupyterlab", *options, cwd=tmp_path, **homes)
    try:
        while not (records := [f for f in tmp_path.glob("RUNTIME/jp*.json") if f.stat().st_size]):
            assert server.poll() is None, finish(server)
            time.sleep(0.2)
        record = pd.read_json(records[0], typ="series")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1400, "height": 3200})
            page.set_default_timeout(120_000)
            page.goto(f"{record['url']}lab/tree/demo.ipynb?token={record['token']}")
            page.get_by_text(re.compile(r"\| Idle")).wait_for()
            page.evaluate("() => { jupyterapp.commands.execute('notebook:run-all-cells') }")
            page.get_by_role("button", name="Choose photos").wait_for()
            yield page
    finally:
        for process in [*psutil.Process(server.pid).children(recursive=True), server]:
            process.kill()


def test_choose_drop_paste_collect_and_download(page, tmp_path):
    exif, generator = Image.Exif(), np.random.default_rng(0)
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    fruit = np.array(Image.open(save_fruit(tmp_path / "fruit.png", 0)).resize((4000, 3000)), int)
    grain = (fruit + generator.integers(-45, 45, fruit.shape)).clip(0, 255).astype(np.uint8)
    phone, tiff = tmp_path / "phone.jpg", tmp_path / "<i>scan.tif"
    Image.fromarray(grain).save(phone, quality=100, subsampling=0, exif=exif)
    Image.fromarray(grain[::2, ::2].repeat(2, axis=0)).save(tiff)  # no browser shrinks this one
    assert phone.stat().st_size > 20e6 and tiff.stat().st_size > 11e6

    def graded(count):
        return page.get_by_text(f"Download the results ({count})")

    for count, files in ((2, [tiff, phone]), (3, [phone])):
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Choose photos").click()
        chooser.value.set_files(files)
        graded(count).wait_for()

    page.get_by_role("button", name="Show saliency").first.click()
    page.get_by_text("Bright pixels").wait_for()
    page.get_by_label("Fruit", exact=True).fill("tomato")
    page.locator(".widget-toggle-buttons").get_by_role("button", name="Turning").click()
    page.get_by_role("button", name="Save", exact=True).dblclick(delay=60)
    page.get_by_text("Saved as tomato/Turning/").wait_for()
    page.wait_for_timeout(1000)  # for an answer to the second click
    expect(page.get_by_text("Saved as tomato/Turning/")).to_be_visible()
    [file] = tmp_path.glob("own/tomato/Turning/*")
    with Image.open(file) as saved:
        assert saved.size == (1536, 2048) and not saved.getexif()
        assert np.asarray(saved).mean(axis=(0, 1)) == pytest.approx(grain.mean(axis=(0, 1)), abs=3)

    zone = page.get_by_text("or drop them here")
    small = base64.b64encode(save_fruit(tmp_path / "small.png", 0).read_bytes()).decode()
    for count, how in ((4, "drop"), (5, "paste")):
        zone.hover()
        zone.evaluate(HAND_OVER, [how, f"{how}.png", small])
        graded(count).wait_for()
    expect(page.locator("figcaption", has_text="<i>scan.tif")).to_have_count(1)
    if picture := os.environ.get("RIPENESS_SCREENSHOT"):
        page.screenshot(path=Path(picture))

    with page.expect_download() as download:
        graded(5).click()
    table = pd.read_csv(download.value.path())
    assert table["path"].tolist() == [tiff.name, phone.name, phone.name, "drop.png", "paste.png"]
    assert set(table["status"]) == {"graded"}
