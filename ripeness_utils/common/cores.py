"""Giving torch only as many threads as other programs leave cores for.

torch's threads wait for each other after every operation, and spin as they wait. So if one of them
has to share its core, all of them nearly stop. Making them sleep instead (OMP_WAIT_POLICY=passive)
can halve the speed on a quiet machine.
"""

import os
import time
from typing import NamedTuple

import psutil
import torch

WINDOW = 1.5  # seconds over which the load is averaged
TAKEN = 0.4  # of a core's time; a busy program gets about half of one that it shares with us


class _Usage(NamedTuple):
    at: float
    cores: int
    by_others: float  # CPU seconds so far


def _usage() -> _Usage:
    cores = psutil.cpu_times(percpu=True)
    if hasattr(os, "sched_getaffinity"):  # on a cluster, only some of the cores are ours
        ours = os.sched_getaffinity(0)
        cores = [core for number, core in enumerate(cores) if number in ours] or cores
    busy = sum(core.user + core.system + getattr(core, "nice", 0) for core in cores)
    return _Usage(time.monotonic(), len(cores), busy - time.process_time())


class FreeCores:
    def __init__(self) -> None:
        self.most = self.threads = torch.get_num_threads()
        self.last = _usage()

    def __call__(self) -> None:
        """Call it before each batch. It leaves alone a number that the user has set."""
        if "OMP_NUM_THREADS" in os.environ:
            return
        if time.monotonic() - self.last.at >= WINDOW:
            before, self.last = self.last, _usage()
            load = (self.last.by_others - before.by_others) / (self.last.at - before.at)
            free = self.last.cores - int(max(load, 0) + 1 - TAKEN)
            self.threads = max(1, min(free, self.most))
        if torch.get_num_threads() != self.threads:
            torch.set_num_threads(self.threads)


use_free_cores = FreeCores()
