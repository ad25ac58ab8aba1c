"""Using a grader.html in Chromium, with the network off."""

import io
import shutil
from contextlib import contextmanager

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from ripeness_utils.common.spreadsheets import csv_bytes
from ripeness_utils.web.runtime import CACHE

expect.set_options(timeout=120_000)


@contextmanager
def open_page(file, **screen):
    if not (shutil.which("chromium") and CACHE.is_dir()):
        pytest.skip("needs chromium on the PATH, and a network for ONNX Runtime Web")
    requests, errors = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True, **screen)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        page.goto(file.as_uri())
        expect(page.get_by_role("status")).to_have_text("Ready.")
        yield page
    assert [url for url in requests if not url.startswith(("blob:", "data:"))] == [file.as_uri()]
    assert not errors


def choose(page, files):
    page.set_input_files("#photos", list(files))
    wait(page)


def wait(page):
    expect(page.get_by_role("status")).to_contain_text("graded.")


def saved(page, button="Save CSV"):
    with page.expect_download() as download:
        page.get_by_role("button", name=button, exact=True).click()
    return pd.read_csv(download.value.path())


def assert_same(on_page, in_python):
    """Each column, to within what 8-bit weights and rounding allow."""
    expected = pd.read_csv(io.BytesIO(csv_bytes(in_python)))
    ours, theirs = (table.drop(columns=["path", "box"]) for table in (on_page, expected))
    peel = list(ours.filter(like="peel_"))
    pd.testing.assert_frame_equal(ours[peel], theirs[peel], check_dtype=False, atol=1)
    ours, theirs = ours.drop(columns=peel), theirs.drop(columns=peel)
    pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, atol=0.03)
    edges = [[*map(float, " ".join(t["box"].dropna()).split())] for t in (on_page, expected)]
    assert edges[0] == pytest.approx(edges[1], abs=0.01)
