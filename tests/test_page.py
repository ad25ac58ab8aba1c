"""The grader as a web page. test_grader and test_days try it with boxes, and with days."""

import hashlib
import io
import json
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch
from conftest import ROOT, save_noise, write_tiny_study
from grader_page import assert_same, choose, open_page, saved, wait
from PIL import ExifTags, Image, ImageCms
from playwright.sync_api import expect
from scipy import ndimage
from typer.testing import CliRunner

from ripeness_utils import Grader
from ripeness_utils.cli import app
from ripeness_utils.data.sources.download import Unavailable
from ripeness_utils.data.sources.drawn import draw
from ripeness_utils.evaluation.ensemble import Ensemble
from ripeness_utils.grader.export import save_grader
from ripeness_utils.locate.removers import Remover
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runs.compiled import Program, compile_module
from ripeness_utils.runs.training import train
from ripeness_utils.web import runtime
from ripeness_utils.web.edges_graph import EdgesGraph, regions
from ripeness_utils.web.page import update_page
from ripeness_utils.web.quantise import quantised

MARKUP = "</script><img src=x onerror=alert(1)>"
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    file = write_tiny_study(folder := tmp_path_factory.mktemp("page"))
    file.write_text(f"limitations = {json.dumps([f'No figs. {MARKUP}'])}\n{file.read_text()}")
    book = open_workbook(study=str(file), out=folder, heads="ce", prepare=False)
    train(book.runs[0])
    save_grader(Ensemble(book.results()), book.folder, [f"Drawings only. {MARKUP}"])
    update_page(book.folder)
    return book.folder


@pytest.fixture
def page(study):
    with open_page(study / "grader.html") as page:
        yield page


def ripeness(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def save_photos(folder):
    """As people have them: large, sideways, with a colour profile, transparent, grey, no fruit."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")
    sideways = Image.Exif()
    sideways[ExifTags.Base.Orientation] = 6
    photo = draw("tomato", 0.65, (5, 0), 0)
    photo.save(folder / "0.png")
    draw("banana", 0.05, (5, 1), 0).resize((4000, 3000)).save(folder / "1.jpg")
    photo.resize((1500, 1400)).save(folder / "2.jpg", exif=sideways, progressive=True)
    photo.save(folder / "3.jpg", icc_profile=swapped, quality=95)
    (clear := photo.convert("RGBA")).paste((0, 0, 0, 0), (0, 0, 96, 20))
    clear.save(folder / "4.png")
    photo.convert("L").save(folder / "5.png")
    Image.new("RGB", (50, 40), "white").save(folder / "6.webp")
    save_noise(folder / "7.png", 0)
    return sorted(folder.iterdir())


def test_it_gives_the_table_that_python_gives(page, study, tmp_path):
    choose(page, files := save_photos(tmp_path))
    table = Grader.load(study).grade(files)
    assert {"graded", "no_colour", "no_fruit"} <= set(table["status"])
    assert table["score"][3] != pytest.approx(table["score"][0], abs=0.1)  # so the profile matters
    assert_same(saved(page), table)
    expect(page.locator(".card").nth(5)).to_contain_text("The photo has no colour")

    page.get_by_label("Fruit").select_option("Tomato")
    wait(page)
    assert_same(saved(page), Grader.load(study).grade(files, fruit="tomato"))


def test_a_file_that_cannot_be_read_says_why_and_stops_no_other(page, tmp_path):
    whole = save_photos(tmp_path)[1]
    (tmp_path / "cut.jpg").write_bytes(whole.read_bytes()[:50_000])
    (tmp_path / "motion.jpg").write_bytes(whole.read_bytes() + b"a video follows")
    (tmp_path / "empty.jpg").touch()
    files = [tmp_path / f"{name}.jpg" for name in ("cut", "empty", "motion")]
    (tmp_path / "cut.png").write_bytes((tmp_path / "0.png").read_bytes()[:-500])
    choose(page, [ROOT / "tests/samples/sideways.heic", tmp_path / "cut.png", *files])
    table = saved(page)
    assert table["status"].tolist() == ["unreadable"] * 4 + ["graded"]
    causes = ["HEIC", "cut short", "cut short", "as a photo"]
    for reason, words in zip(table["reason"], causes, strict=False):
        assert words in reason


def test_naming_the_fruit_leaves_earlier_photos_as_they_are(page, tmp_path):
    for file in save_photos(tmp_path)[:2]:
        choose(page, [file])
    page.get_by_label("Fruit").select_option("Banana")
    wait(page)
    assert saved(page)["fruit"].fillna("").tolist() == ["", "banana"]


def test_users_words_stay_text(page, tmp_path):
    name = '=1+1,"mûre" <b>.png'
    draw("tomato", 0.65, (5, 0), 0).save(tmp_path / name)
    choose(page, [tmp_path / name])
    assert saved(page)["path"].item() == f"'{name}"
    assert page.locator(".name").inner_text() == name
    assert MARKUP in page.locator(".notice").inner_text()
    expect(page.get_by_text(f"No figs. {MARKUP}")).to_be_visible()
    assert page.locator("b, img[src=x]").count() == 0


@pytest.mark.parametrize("event", ["drop", "paste"])
def test_a_photo_can_be_dropped_or_pasted(page, event):
    draw("tomato", 0.65, (5, 0), 0).save(png := io.BytesIO(), "PNG")
    script = """([type, bytes]) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], "image.png"));
        const Kind = type === "drop" ? DragEvent : ClipboardEvent;
        const details = { dataTransfer: data, clipboardData: data, bubbles: true };
        document.body.dispatchEvent(new Kind(type, details));
    }"""
    page.evaluate(script, [event, list(png.getvalue())])
    expect(page.get_by_role("status")).to_have_text("1 of 1 photo graded.")


def test_it_works_by_keyboard(page, tmp_path):
    with page.expect_file_chooser() as chooser:
        for key in ("Tab", "Enter"):
            page.keyboard.press(key)
    chooser.value.set_files(save_photos(tmp_path)[0])
    wait(page)
    with page.expect_download():
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".card")).to_have_count(0)


def test_it_fits_a_phone(study, tmp_path):
    with open_page(study / "grader.html", **PHONE) as page:
        choose(page, [shutil.copy(save_photos(tmp_path)[1], tmp_path / f"{'long' * 30}.jpg")])
        expect(page.get_by_role("button", name="Take a photo")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_command_writes_it_where_it_is_told(study, tmp_path):
    if not runtime.CACHE.is_dir():
        pytest.skip("needs a network for ONNX Runtime Web")
    moved = shutil.copytree(study / "grader", tmp_path / "moved")
    assert ripeness("page", "--model", moved, "--out", tmp_path / "site").exit_code == 0
    assert (tmp_path / "site/grader.html").read_bytes() == (study / "grader.html").read_bytes()
    (moved / "grader.onnx").write_bytes(b"damaged")
    assert "grader.onnx is missing or damaged" in ripeness("page", "--model", moved).output


def test_with_no_runtime_it_says_so_and_leaves_no_old_page(study, tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "CACHE", tmp_path / "cache")
    moved = shutil.copytree(study / "grader", tmp_path / "moved")
    (moved / "grader.html").write_text("of an earlier grader")
    [notice] = update_page(moved)
    assert "could not be fetched" in notice and "ripeness page" in notice
    assert not (moved / "grader.html").exists() and not runtime.CACHE.exists()


def test_a_cache_folder_that_cannot_be_made_stops_no_study(study, tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "CACHE", study / "grader/grader.json/cache")
    [notice] = update_page(shutil.copytree(study / "grader", tmp_path / "moved"))
    assert "cache folder" in notice


def test_the_runtime_is_checked_and_fetched_once(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("code")
    with tarfile.open(archive := tmp_path / runtime.ARCHIVE, "w:gz") as contents:
        for name in (runtime.SCRIPT, runtime.WASM):
            contents.add(tmp_path / "file", f"package/dist/{name}")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(runtime, "URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(runtime, "CACHE", tmp_path / "cache")
        with pytest.raises(Unavailable, match="checksum"):
            runtime.runtime()
        monkeypatch.setattr(runtime, "SHA256", hashlib.sha256(archive.read_bytes()).hexdigest())
        first = runtime.runtime()
        server.shutdown()
    assert runtime.runtime() == first


def test_eight_bits_keep_small_channels_beside_large_ones():
    class Layer(torch.nn.Conv2d):
        def forward(self, x):
            return (super().forward(x),)

    torch.manual_seed(0)
    layer, sample = Layer(256, 200, 1, bias=False), {"x": torch.randn(1, 256, 8, 8).numpy()}
    layer.weight.data *= torch.logspace(-4, 2, 200)[:, None, None, None]
    graph = compile_module(layer, [sample], {})
    [exact], [rounded] = (Program(each).run(**sample) for each in (graph, quantised(graph)))
    assert len(quantised(graph)) < 0.3 * len(graph)
    assert ((rounded - exact).std(axis=(2, 3)) / exact.std(axis=(2, 3))).max() < 0.01


@pytest.mark.parametrize("cut", ["box", "splash", "both"])
def test_the_edges_graph_cuts_as_scikit_image_and_pillow_do(cut):
    frames = [draw(f, k / 6, (3, k), k) for k in range(6) for f in ("banana", "tomato")]
    for frame in [*frames, Image.new("RGB", (96, 96), "red")]:
        frame = frame.resize((300, 200))
        [ours] = EdgesGraph(48, cut)(torch.tensor(np.array(frame)))
        [theirs] = Remover("canny", cut=cut).find([frame], 48).pixels
        assert np.abs(ours.numpy().astype(int) - theirs).mean() < 0.5


@pytest.mark.parametrize("diagonal", [False, True])
def test_regions_are_scipys(diagonal):
    for seed in range(10):  # at these densities, regions wind through the whole picture
        mask = np.random.default_rng(seed).random((128, 128)) < (0.42 if diagonal else 0.6)
        theirs, count = ndimage.label(mask, np.ones((3, 3)) if diagonal else None)
        ours = regions(torch.tensor(mask), diagonal=diagonal).numpy()
        assert len({*ours[mask]}) == len({*zip(ours[mask], theirs[mask], strict=True)}) == count
