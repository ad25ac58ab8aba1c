"""Timing a command or a call."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import psutil


class Timed(NamedTuple):
    seconds: float
    gigabytes: float | None = None
    output: str = ""


def python(*arguments: object) -> Timed:
    """With the peak memory of all its processes together."""
    with tempfile.TemporaryFile("w+") as log:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(map(_own_bytes, [process, *process.children(True)])))
            with suppress(psutil.TimeoutExpired):  # looking too often would slow it down
                process.wait(0.3 if time.perf_counter() - started < 10 else 1)
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise subprocess.SubprocessError(output)
    return Timed(seconds, peak / 1e9, output)


def ripeness(*arguments: object) -> Timed:
    return python("-c", "from ripeness_utils.cli import app; app()", *arguments)


def call(work: Callable[[], object]) -> Timed:
    started = time.perf_counter()
    work()
    return Timed(time.perf_counter() - started)


def median(work: Callable[[Any], object], inputs: Iterable[Any]) -> Timed:
    return Timed(statistics.median(call(lambda each=each: work(each)).seconds for each in inputs))


def _own_bytes(process: psutil.Process) -> int:
    """Less the files that it has mapped, which Linux drops when memory is short."""
    memory = process.memory_info()
    return memory.rss - getattr(memory, "shared", 0)
