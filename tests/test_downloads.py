import errno
import os
import stat
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from conftest import save_noise

from ripeness_utils.data.sources.base import Places, Source
from ripeness_utils.data.sources.download import Unavailable
from ripeness_utils.study import BUILT_IN, load_study

FILES = {
    "set/Training/Tomato 1/0.jpg": "red",
    "set/Training/Tomato 1/é.jpg": "redder",
    "set/Test/Tomato 1/1.jpg": "reddest",
    "set/Training/Apple 1/0.jpg": "not wanted",
    "README.md": "not wanted either",
}


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_text() for p in folder.rglob("*") if p.is_file()
    }


@pytest.fixture
def upstream(tmp_path):
    """A repository that has moved on since the pinned commit."""
    folder = tmp_path / "upstream"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init", "-q")
    git(folder, "config", "uploadpack.allowFilter", "true")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "pinned")
    pinned = git(folder, "rev-parse", "HEAD")
    (folder / "set/Training/Tomato 1/0.jpg").write_text("changed later")
    git(folder, "commit", "-qam", "later")
    return {
        "repository": folder.as_uri(),
        "commit": pinned,
        "path": "set",
        "patterns": ["*/Tomato*"],
    }


def lose(tmp_path, download, name):
    blob = git(tmp_path / "upstream", "rev-parse", f"{download['commit']}:{name}")
    (tmp_path / "upstream/.git/objects" / blob[:2] / blob[2:]).unlink()


def test_git_brings_the_pinned_files_with_progress(upstream, tmp_path, capfd):
    lose(tmp_path, upstream, "set/Training/Apple 1/0.jpg")  # asking for it would now fail
    Source(download=upstream).fetch(tmp_path / "data/fruit")
    wanted = {name.removeprefix("set/"): text for name, text in FILES.items() if "Tomato" in name}
    assert contents(tmp_path / "data/fruit") == wanted
    [bar] = capfd.readouterr().err.rstrip().split("\n")
    assert "Downloading fruit: 100%" in bar and "3/3" in bar  # three files crossed, not five
    assert list((tmp_path / "data").iterdir()) == [tmp_path / "data/fruit"]


def test_read_only_leftovers_are_removed_as_on_windows(upstream, tmp_path, monkeypatch):
    def unlink_as_on_windows(path, *, dir_fd=None, unlink=os.unlink):
        if not os.stat(path, dir_fd=dir_fd).st_mode & stat.S_IWUSR:
            raise PermissionError(errno.EACCES, "Access is denied", path)
        unlink(path, dir_fd=dir_fd)

    (pack := tmp_path / "data/.fruit.partial/fruit.git/a.pack").parent.mkdir(parents=True)
    pack.touch(0o444)
    monkeypatch.setattr(os, "unlink", unlink_as_on_windows)
    Source(download=upstream).fetch(tmp_path / "data/fruit")
    assert list((tmp_path / "data").iterdir()) == [tmp_path / "data/fruit"]


def published(tmp_path, source, names):
    """A built-in study's source, from a stand-in for its repository."""
    folder = tmp_path / "published"
    for name in names:
        (file := folder / source.download.path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(name)
    for command in ("init -q", "config uploadpack.allowFilter true", "add .", "commit -qm all"):
        git(folder, *command.split())
    here = {"repository": folder.as_uri(), "commit": git(folder, "rev-parse", "HEAD")}
    return source.model_copy(update={"download": source.download.model_copy(update=here)})


@pytest.mark.parametrize(
    ("study", "name", "used", "unused"),
    [
        (
            "ripeness",
            "tomato_enalis",
            ["train/Unripe/u (135).jpg", "val/Ripe/r (426).jpg"],
            ["train/Unripe/u (136).jpg", "val/Ripe/r (425).jpg", "val/Damaged/d (1).jpg"],
        ),
        *(
            (study, "not_fruit", ["n01440764_tench.JPEG"], ["n03461385_grocery_store.JPEG"])
            for study in ("ripeness", "mango-paper")
        ),
        ("ripeness", "tomato_ramzdhani", ["matang/Matang1.jpg"], ["matang/Matang0.jpg"]),
        (
            "ripeness",
            "tomato_concrete",
            [
                f"tomates-10/test/{part}/0009_jpg.rf.8348b65de346e432312f85b102b7e0f4.{ending}"
                for part, ending in (("images", "jpg"), ("labels", "txt"))
            ],
            ["tomates-10/test/images/other.jpg"],
        ),
        ("avocado", "avocado_hass", ["T10_d01_004_a_1.jpg"], ["T10_d01_005_a_1.jpg"]),
    ],
)
def test_only_what_a_study_uses_is_downloaded(tmp_path, study, name, used, unused):
    study = load_study(BUILT_IN[study])
    published(tmp_path, (study.sources | study.others)[name], used + unused).fetch(tmp_path / name)
    assert sorted(contents(tmp_path / name)) == used


def test_a_part_of_a_set_is_downloaded_apart_from_the_whole_that_another_study_takes(tmp_path):
    names = [f"train/A_raw/{k}.png" for k in range(40)]
    part = published(tmp_path, load_study(BUILT_IN["ripeness"]).sources["banana_espol"], names)
    counts = []
    for source in (part, part.model_copy(update={"every": 1}), part):
        source.fetch(tmp_path / "data/espol")
        counts.append(len(source.read("espol", [], Places(*[tmp_path / "data"] * 3)).specimens))
    assert counts[0] == counts[2] == len(contents(tmp_path / "data/espol-1-in-4")) < 20
    assert counts[1] == 40


def test_an_earlier_download_loses_the_shop_but_not_a_users_own_photos(tmp_path):
    for name in ("n01440764_tench.JPEG", "n03461385_grocery_store.JPEG", "my cat.jpg"):
        save_noise(tmp_path / "not_fruit" / name, 0)
    source = load_study(BUILT_IN["ripeness"]).others["not_fruit"]
    listing = source.read("not_fruit", [], Places(tmp_path, tmp_path, tmp_path))
    assert [each.name for each in listing.specimens] == ["my cat", "n01440764_tench"]


@pytest.mark.parametrize(
    "fault",
    [
        {"commit": "0" * 40},
        {"path": "nowhere"},
        {"patterns": ["Pear*"]},
        {"repository": "file:///absent"},
    ],
)
def test_a_failed_git_download_leaves_no_folder(upstream, tmp_path, fault):
    with pytest.raises(Unavailable):
        Source(download=upstream | fault).fetch(tmp_path / "data/fruit")
    assert not any(path.is_dir() for path in (tmp_path / "data").iterdir())


def test_a_git_transfer_that_breaks_off_leaves_no_folder(upstream, tmp_path):
    lose(tmp_path, upstream, "set/Test/Tomato 1/1.jpg")
    with pytest.raises(Unavailable):
        Source(download=upstream).fetch(tmp_path / "data/fruit")
    assert not (tmp_path / "data/fruit").exists()


def test_what_a_killed_download_left_is_not_used(upstream, tmp_path):
    (tmp_path / "data/.fruit.partial/fruit").mkdir(parents=True)
    (tmp_path / "data/.fruit.partial/fruit/half.jpg").write_text("re")
    Source(download=upstream).fetch(tmp_path / "data/fruit")
    assert len(contents(tmp_path / "data/fruit")) == 3


def test_a_folder_that_is_there_is_left_as_it_is(upstream, tmp_path):
    (tmp_path / "data/fruit").mkdir(parents=True)
    Source(download=upstream).fetch(tmp_path / "data/fruit")
    assert list((tmp_path / "data").rglob("*")) == [tmp_path / "data/fruit"]


class Host(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404 if "gone" in self.path else 200)
        self.send_header("Content-Length", "99" if "cut" in self.path else "5")
        self.send_header("Content-Type", "text/html" if "login" in self.path else "image/jpeg")
        self.end_headers()
        self.wfile.write(b"whole")

    def log_message(self, *_):
        pass


@pytest.fixture
def url():
    with HTTPServer(("127.0.0.1", 0), Host) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_web_files_arrive_with_progress(url, tmp_path, capfd):
    Source(download={"url": url, "files": ["data/a", "b"]}).fetch(tmp_path / "set")
    assert contents(tmp_path / "set") == {"data/a": "whole", "b": "whole"}
    [bar] = capfd.readouterr().err.rstrip().split("\n")
    assert "Downloading set: 100%" in bar


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone", "404"), ("cut", "could not be fetched"), ("login", "web page"), ("../up", "outside")],
)
def test_one_bad_web_file_leaves_no_folder(url, tmp_path, name, cause):
    with pytest.raises(Unavailable, match=cause):
        Source(download={"url": url, "files": ["good", name]}).fetch(tmp_path / "set")
    assert not (tmp_path / "set").exists()
