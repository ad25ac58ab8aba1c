"""What a GPU is asked to do for each batch, counted on torch's meta device, which needs none."""

import sys
from collections import Counter

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ripeness_utils.locate import detector_data, feeding
from ripeness_utils.locate.detector_data import DetectorData
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runs.training import train

STUDY = """
title = "Drawn fruit, found first"
grades = ["Unripe", "Turning", "Ripe", "Overripe"]
heads = ["ce", "coral"]
seeds = [1]
colour.until = "Ripe"
test_sets = { test = "drawn fruit" }
sources.drawings = { kind = "drawn", fruit_per_grade = 4, views = 1, ground = "plain" }

[recipe]
backbone = "test_resnet"
pretrained = false
image_size = 32
epoch_photos = 1024

[locator]
backbone = "test_resnet"
pretrained = false
image_size = 64
epochs = 1
epoch_photos = 320
batch_size = 8
"""


class Traffic(TorchDispatchMode):
    """Counts operations, copies to the device, and waits for it. A shape or a branch that hangs
    on the device's data raises an error, since the meta device has none."""

    def __init__(self):
        super().__init__()
        self.counts = Counter(operations=0, copies=0, waits=0)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [each for each in tree_leaves(args) if isinstance(each, torch.Tensor)]
        on_device = any(each.is_meta for each in tensors)
        self.counts["operations"] += not operation.is_view
        if operation is torch.ops.aten._to_copy.default and (target := kwargs.get("device")):
            if on_device and target.type == "cpu":
                self.counts["waits"] += 1
                return torch.ones_like(args[0], device="cpu")
            if not on_device and target.type == "meta":
                self.counts.update(copies=1, waits=not kwargs.get("non_blocking"))
        elif on_device and any(each.is_cpu and each.ndim for each in tensors):
            self.counts.update(copies=1, waits=1)  # as by an index that was left on the CPU
        return operation(*args, **kwargs)


def per_step(data):
    with Traffic() as traffic:
        for batch in data.batches(torch.Generator().manual_seed(0)):
            assert all(each.is_meta for each in batch)
    return {name: count / data.steps for name, count in traffic.counts.items()}


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    folder = tmp_path_factory.mktemp("feeding")
    (file := folder / "found.toml").write_text(STUDY)
    book = open_workbook(study=str(file), out=folder / "out", device="cpu", prepare=False)
    train(book.locator)
    return book


def test_scenes_are_composed_in_bulk_and_once_for_all_heads_of_a_seed(book):
    first, second = (per_step(run.training_data("meta")) for run in book.runs)
    assert first["waits"] < 0.1 and first["copies"] < 6 and first["operations"] < 120
    assert second == {"waits": 0, "copies": 0, "operations": 3}


def test_the_detectors_batches_never_wait_for_the_device(book):
    counts = per_step(book.locator.detector.training_data("meta"))
    assert counts["waits"] == 0 and counts["copies"] <= 12


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")
def test_the_detectors_batches_do_not_depend_on_the_number_of_workers(book, monkeypatch):
    scenes = DetectorData.of(book.data, "train", book.locator.detector.recipe)

    def batches(workers):
        monkeypatch.setattr(detector_data, "worker_count", lambda *_: workers)
        return list(scenes.batches(40, torch.Generator().manual_seed(0), "cpu"))

    before = torch.get_rng_state()
    torch.testing.assert_close(batches(1), batches(3), atol=0, rtol=0)
    assert torch.equal(torch.get_rng_state(), before)


def test_no_workers_are_started_for_a_cpu_or_without_shared_memory():
    assert feeding.worker_count("cpu", 1) == feeding.worker_count("cuda", 2**60) == 0
