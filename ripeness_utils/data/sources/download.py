"""Fetching a source's files. The destination appears whole or not at all."""

import errno
import os
import re
import subprocess
import sys
from collections.abc import Callable
from fnmatch import fnmatchcase, translate
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

import requests
from pydantic import field_validator
from tqdm import tqdm

from ...common.errors import Settings, WorkbookError, refuse_unknown

PATIENCE = 20  # seconds of silence after which a host counts as out of reach
FILE_LISTS = {file.stem: file for file in sorted(Path(__file__).with_name("lists").glob("*.txt"))}
FETCH = ("fetch", "--filter=blob:none", "--no-tags")
GIT_OPTIONS = {
    "http.lowSpeedLimit": 1,
    "http.lowSpeedTime": 3 * PATIENCE,
    "fetch.negotiationAlgorithm": "noop",  # having a commit is not having its files
    "core.symlinks": "false",
    "core.autocrlf": "false",
    "core.longpaths": "true",
    "gc.auto": 0,
    "maintenance.auto": "false",
}

type Wanted = Callable[[PurePosixPath], bool]


class Unavailable(WorkbookError):
    """A source that cannot be had. The study goes on without it."""


class GitFiles(Settings):
    """The files that match `patterns` below `path`, at one commit of a repository."""

    repository: str
    commit: str
    path: str = ""
    patterns: list[str] = ["*"]  # noqa: RUF012 (pydantic copies it)
    file_list: str | None = None  # of those files, only the ones in this one of FILE_LISTS

    @field_validator("file_list")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        refuse_unknown("file_list", [name] if name else [], FILE_LISTS)
        return name

    def matches(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.patterns)

    def lists(self, name: str) -> bool:
        return not self.file_list or bool(_listed(self.file_list).match(name))

    def fetch(self, destination: Path, wanted: Wanted) -> None:
        clone = destination.with_name(f"{destination.name}.git")
        clone.mkdir()
        _git(clone, "init", "--quiet")
        _git(clone, "remote", "add", "--", "origin", self.repository)
        _git(clone, "ls-remote", "origin", "HEAD", timeout=PATIENCE)

        with _progress_bar(destination, unit="file") as bar:
            # These repositories run to gigabytes: take the list of files first, then only ours.
            _git(clone, *FETCH, "--depth=1", "--", "origin", self.commit)
            tree = f"FETCH_HEAD:{self.path}"
            listing = _git(clone, "ls-tree", "-rz", tree).split("\0")[:-1]
            blobs = {
                name: entry.split()[2]
                for entry, name in (line.split("\t", 1) for line in listing)
                if self.matches(name) and self.lists(name) and wanted(PurePosixPath(name))
            }
            if not blobs:
                like = ", ".join(self.patterns)
                raise Unavailable(f"{self.repository} has no files like {like} that are used")
            _git(clone, "read-tree", tree)
            _fetch_blobs(clone, set(blobs.values()), bar)
            prefix = f"--prefix={destination.as_posix()}/"
            _git(clone, "checkout-index", prefix, "-z", "--stdin", feed="\0".join(blobs))


@cache
def _listed(file_list: str) -> re.Pattern[str]:
    """Each line is a pattern for files' names."""
    lines = FILE_LISTS[file_list].read_text(encoding="utf-8").splitlines()
    return re.compile("|".join(translate(line) for line in lines if not line.startswith("#")))


def _progress_bar(destination: Path, **units: Any) -> tqdm:
    return tqdm(desc=f"Downloading {destination.name}", mininterval=1, file=sys.stderr, **units)


def _git(clone: Path, *arguments: str, feed: str = "", timeout: int | None = None) -> str:
    with _start_git(clone, *arguments) as git:
        try:
            output, said = git.communicate(feed, timeout)
        except subprocess.TimeoutExpired:
            git.kill()
            raise Unavailable(f"its repository did not answer in {timeout} s") from None
    if git.returncode:
        raise _failure(said.splitlines())
    return output


def _fetch_blobs(clone: Path, blobs: set[str], bar: tqdm) -> None:
    bar.reset(total=len(blobs))
    said = []
    with _start_git(
        clone, *FETCH, "--no-write-fetch-head", "--progress", "--stdin", "origin"
    ) as git:
        assert git.stdin and git.stderr
        with git.stdin:  # as bytes: in text, Windows would add carriage returns, which git refuses
            git.stdin.buffer.write("\n".join(blobs).encode())  # type: ignore[attr-defined]
        for line in git.stderr:
            if received := re.match(r"Receiving objects: .*\((\d+)/", line):
                bar.update(int(received[1]) - bar.n)
            elif line.startswith(("fatal", "error")):
                said.append(line.strip())
    if git.returncode:
        raise _failure(said)
    bar.update(len(blobs) - bar.n)


def _start_git(clone: Path, *arguments: str) -> subprocess.Popen[str]:
    options = [word for key, value in GIT_OPTIONS.items() for word in ("-c", f"{key}={value}")]
    try:
        return subprocess.Popen(
            ["git", *options, *arguments],
            cwd=clone,
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"},  # we read its messages
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
    except FileNotFoundError:
        raise Unavailable("downloading it needs git, which is not installed") from None


def _failure(said: list[str]) -> Exception:
    if any((full := os.strerror(errno.ENOSPC)) in line for line in said):
        return OSError(errno.ENOSPC, full)
    return Unavailable(f"git could not download it ({next(iter(said), 'the transfer broke off')})")


class WebFiles(Settings):
    """Files at `<url>/<file>`, saved under the same relative paths."""

    url: str
    files: list[str]

    def fetch(self, destination: Path, wanted: Wanted) -> None:
        with _progress_bar(destination, unit="B", unit_scale=True) as bar:
            for name in self.files:
                if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
                    raise Unavailable(f"{name} lies outside the source's folder")
                if wanted(PurePosixPath(name)):
                    _save(f"{self.url.rstrip('/')}/{name}", destination / name, bar)


def _save(url: str, file: Path, bar: tqdm) -> None:
    try:
        with requests.get(url, stream=True, timeout=PATIENCE) as response:
            response.raise_for_status()
            if "html" in response.headers.get("Content-Type", ""):
                raise Unavailable(
                    f"{url} answered with a web page, as a network's login screen does"
                )
            file.parent.mkdir(parents=True, exist_ok=True)
            bar.total = bar.n + int(response.headers.get("Content-Length", 0))
            with file.open("wb") as saved:
                for chunk in response.iter_content(1 << 18):
                    bar.update(saved.write(chunk))
    except requests.HTTPError as error:
        raise Unavailable(f"{url} answered {error.response.status_code}") from None
    except requests.RequestException as error:
        raise Unavailable(f"{url} could not be fetched ({type(error).__name__})") from None
