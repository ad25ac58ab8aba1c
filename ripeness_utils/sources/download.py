"""Fetching a source's files. The destination appears whole or not at all."""

import os
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import requests
from tqdm import tqdm

from ..errors import Settings, WorkbookError

PATIENCE = 20  # seconds of silence after which a host counts as out of reach


class Unavailable(WorkbookError):
    """A source that cannot be had. The study goes on without it."""


class GitFiles(Settings):
    """The files that match `patterns` below `path`, at one commit of a repository."""

    repository: str
    commit: str
    path: str = ""
    patterns: list[str] = ["*"]  # noqa: RUF012 (pydantic copies it)

    def fetch(self, destination: Path) -> None:
        clone = destination.with_name(f"{destination.name}.git")
        clone.mkdir()
        _git(clone, "init", "--quiet")
        _git(clone, "remote", "add", "--", "origin", self.repository)
        _git(clone, "ls-remote", "origin", "HEAD", timeout=PATIENCE)

        # These repositories run to gigabytes: take the list of files first, then only ours.
        fetch = ("fetch", "--filter=blob:none", "--no-tags")
        _git(clone, *fetch, "--depth=1", "--", "origin", self.commit)
        tree = f"FETCH_HEAD:{self.path}"
        entries = [
            line.split("\t", 1) for line in _git(clone, "ls-tree", "-rz", tree).split("\0")[:-1]
        ]
        wanted = {
            name: entry.split()[2]
            for entry, name in entries
            if any(fnmatchcase(name, pattern) for pattern in self.patterns)
        }
        if not wanted:
            raise Unavailable(f"{self.repository} has no files like {', '.join(self.patterns)}")
        _git(clone, "read-tree", tree)
        _git(clone, *fetch, "--progress", "--stdin", "origin", feed="\n".join(wanted.values()))
        prefix = f"--prefix={destination.as_posix()}/"
        _git(clone, "checkout-index", prefix, "-z", "--stdin", feed="\0".join(wanted))


def _git(clone: Path, *arguments: str, feed: str = "", timeout: int | None = None) -> str:
    options = {
        "http.lowSpeedLimit": 1,
        "http.lowSpeedTime": 3 * PATIENCE,
        "fetch.negotiationAlgorithm": "noop",  # having a commit is not having its files
        "core.symlinks": "false",
        "core.autocrlf": "false",
        "gc.auto": 0,
    }
    try:
        done = subprocess.run(
            [
                "git",
                *(f for key, value in options.items() for f in ("-c", f"{key}={value}")),
                *arguments,
            ],
            cwd=clone,
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
            input=feed.encode(),
            stdout=subprocess.PIPE,
            stderr=None if "--progress" in arguments else subprocess.PIPE,
            timeout=timeout,
        )
    except FileNotFoundError:
        raise Unavailable("downloading it needs git, which is not installed") from None
    except subprocess.TimeoutExpired:
        raise Unavailable(f"its repository did not answer in {timeout} s") from None
    if done.returncode:
        said = (done.stderr or b"the transfer broke off").decode(errors="replace").strip()
        raise Unavailable(f"git could not download it ({said.splitlines()[0]})")
    return done.stdout.decode()


class WebFiles(Settings):
    """Files at `<url>/<file>`, saved under the same relative paths."""

    url: str
    files: list[str]

    def fetch(self, destination: Path) -> None:
        for name in self.files:
            if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
                raise Unavailable(f"{name} lies outside the source's folder")
            url = f"{self.url.rstrip('/')}/{name}"
            try:
                _save(url, destination / name)
            except requests.HTTPError as error:
                raise Unavailable(f"{url} answered {error.response.status_code}") from None
            except requests.RequestException as error:
                raise Unavailable(f"{url} could not be fetched ({type(error).__name__})") from None


def _save(url: str, file: Path) -> None:
    with requests.get(url, stream=True, timeout=PATIENCE) as response:
        response.raise_for_status()
        if "html" in response.headers.get("Content-Type", ""):
            raise Unavailable(f"{url} answered with a web page, as a network's login screen does")
        file.parent.mkdir(parents=True, exist_ok=True)
        size = int(response.headers.get("Content-Length", 0)) or None
        bar = tqdm(desc=file.name, total=size, unit="B", unit_scale=True, file=sys.stderr)
        with file.open("wb") as saved, bar:
            for chunk in response.iter_content(1 << 18):
                bar.update(saved.write(chunk))
