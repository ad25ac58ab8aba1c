"""What depends on the machine: its GPU, its torch, and who else is using its cores."""

import time
import tomllib
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from conftest import ROOT, finish, start
from packaging.requirements import Requirement

from ripeness_utils.common import cores
from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.runner.checks import pick_device
from ripeness_utils.runs.training import train


@pytest.fixture
def cards(monkeypatch):
    def install(*capabilities, built_for=("sm_75", "sm_80", "sm_100", "sm_120")):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(built_for))
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)

    return install


@pytest.mark.parametrize(
    ("capabilities", "device"),
    [([(6, 1)], "cpu"), ([(7, 0)], "cpu"), ([(7, 5)], "cuda"), ([(6, 1), (8, 9)], "cuda:1")],
)
def test_a_card_without_kernels_is_not_picked(cards, capabilities, device):
    cards(*capabilities)
    assert pick_device(None) == device


def test_an_old_card_is_refused_by_name_unless_torch_was_built_for_it(cards):
    cards((6, 1))
    with pytest.raises(WorkbookError, match="too old"):
        pick_device("cuda")
    cards((6, 1), built_for=["sm_60", "sm_90"])
    assert pick_device(None) == "cuda"


@pytest.mark.parametrize(("platform", "allowed"), [("darwin", False), ("linux", True)])
def test_a_mac_never_gets_a_torch_with_wrong_gradients(platform, allowed):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    rules = [
        rule.specifier
        for rule in map(Requirement, project["dependencies"])
        if rule.name == "torch"
        and (not rule.marker or rule.marker.evaluate({"sys_platform": platform}))
    ]
    assert all("2.13.0" in rule for rule in rules) == allowed


@pytest.fixture
def machine(monkeypatch):
    """A stand-in with eight cores. Returns the threads that torch gets after a spell of load."""
    state = SimpleNamespace(now=0.0, others=0.0, threads=8)
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(cores, "time", SimpleNamespace(monotonic=lambda: state.now))
    monkeypatch.setattr(cores, "_usage", lambda: cores._Usage(state.now, 8, state.others))
    monkeypatch.setattr(torch, "get_num_threads", lambda: state.threads)
    monkeypatch.setattr(torch, "set_num_threads", partial(setattr, state, "threads"))
    use_free_cores = cores.FreeCores()

    def after(load, seconds=2):
        state.now, state.others = state.now + seconds, state.others + load * seconds
        use_free_cores()
        return state.threads

    return after


def test_threads_follow_the_free_cores_but_not_a_blip(machine):
    assert [machine(load) for load in (0.1, 0.5, 1.0, 3.0, 8.0, 0.0)] == [8, 7, 7, 5, 1, 8]
    assert [machine(1, seconds=0.3), machine(0)] == [8, 8]


def test_a_number_of_threads_that_the_user_set_stays(machine, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    assert machine(4) == 8


def test_training_gives_up_threads_beside_busy_programs(tiny, monkeypatch):
    def crowded():
        return cores._Usage(now := time.monotonic(), 2, 2 * now)

    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(cores, "WINDOW", 0)
    monkeypatch.setattr(cores, "_usage", crowded)
    monkeypatch.setattr(cores.use_free_cores, "threads", 2)
    monkeypatch.setattr(cores.use_free_cores, "last", crowded())
    usual, used = torch.get_num_threads(), []
    try:
        train(tiny().runs[0], progress=lambda *_: used.append(torch.get_num_threads()))
    finally:
        torch.set_num_threads(usual)
    assert set(used[1:]) == {1}


def test_another_process_counts_as_load():
    before = cores._usage()
    assert finish(start("-c", "import time\nwhile time.process_time() < 1: pass", cwd=ROOT))[0] == 0
    assert cores._usage().by_others - before.by_others > 0.8
