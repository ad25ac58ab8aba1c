"""What a GPU is asked to do for each batch, counted on torch's meta device, which needs none."""

import sys
from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ripeness_utils.locate import decoding, detector_data, feeding
from ripeness_utils.locate.detector_data import WORTH_WORKERS, DetectorData
from ripeness_utils.locate.finder import MOST_FRUIT, resized_frame
from ripeness_utils.locate.locator_run import LocatorRun
from ripeness_utils.locate.many_frames import BATCH, InBatches, one_by_one
from ripeness_utils.locate.verifier import Verifier
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runs.training import train
from ripeness_utils.train import TrainingData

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
epoch_photos = 512
batch_size = 16

[locator]
backbone = "test_resnet"
pretrained = false
image_size = 64
epochs = 1
epoch_photos = 160
batch_size = 4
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


def test_the_colour_rule_is_fitted_once_until_the_code_is_read_again(book):
    run = book.runs[0]
    rule, located = run.inputs.colour_rule(), run.inputs.located()
    assert run.inputs.colour_rule() is rule and run.inputs.located() is located
    run.reread_code()
    assert run.inputs.colour_rule() is not rule and run.inputs.located() is not located


def test_the_detectors_batches_never_wait_for_the_device(book):
    scenes = DetectorData.of(book.data, "train", book.locator.detector.recipe)
    counts = per_step(TrainingData(4, partial(scenes.batches, 4, device="meta"), None))
    assert counts["waits"] == 0 and counts["copies"] <= 12


def test_the_verifier_sends_one_order_for_a_whole_epoch(book, monkeypatch):
    monkeypatch.setattr(LocatorRun, "_fastest", lambda _, module, *__: one_by_one(module))
    monkeypatch.setattr(Verifier, "infer", lambda _, crops: [np.zeros((len(crops), 2))])
    counts = per_step(data := book.locator.training_data("meta"))
    assert counts["waits"] == 0 and counts["copies"] == 1 / data.steps


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")
def test_the_detectors_batches_do_not_depend_on_the_number_of_workers(book, monkeypatch):
    scenes = DetectorData.of(book.data, "train", book.locator.detector.recipe)

    def batches(workers):
        monkeypatch.setattr(detector_data, "worker_count", lambda *_: workers)
        return list(scenes.batches(WORTH_WORKERS, torch.Generator().manual_seed(0), "cpu"))

    before = torch.get_rng_state()
    torch.testing.assert_close(batches(1), batches(2), atol=0, rtol=0)
    assert torch.equal(torch.get_rng_state(), before)


def test_no_workers_are_started_for_a_cpu_or_without_shared_memory():
    assert feeding.worker_count("cpu", 1) == feeding.worker_count("cuda", 2**60) == 0


def inputs_of(frame):
    return {"frame": frame, "fruit": np.array(-1)}


def test_frames_in_batches_get_the_answers_that_they_get_alone(book, monkeypatch):
    scenes = DetectorData.of(book.data, "train", book.locator.detector.recipe)
    images = [scenes.scene(np.random.default_rng(seed)).image for seed in range(6)]
    frames = [
        resized_frame(image.resize(size), 64) for image in images for size in [(9, 9), (40, 90)]
    ]
    locator = book.locator.locator()
    # With smaller boxes and a lower bar, even this weak detector proposes several things.
    locator.proposer.detector.head.bias.data[-5:-1] -= 2
    monkeypatch.setattr(decoding, "SURE", 0.02)
    alone = list(one_by_one(locator)(inputs_of, frames))
    assert len({len(found) for found, *_ in alone}) > 1

    together = InBatches(locator, MOST_FRUIT, "cpu")(inputs_of, frames)
    for (*own, is_produce), (*padded, also_produce) in zip(alone, together, strict=True):
        count = len(own[0])
        assert is_produce == also_produce and not padded[0][count:].any()
        for ours, theirs in zip(padded[:4], own, strict=False):
            np.testing.assert_allclose(ours[:count], theirs, atol=1e-3)
        np.testing.assert_allclose(padded[4][:count].astype(int), own[4], atol=1)


def test_a_batch_of_frames_waits_only_for_its_outputs(book):
    locator = InBatches(book.locator.locator(), MOST_FRUIT, "meta")
    with Traffic() as traffic:
        [outputs, *_] = locator(inputs_of, [np.zeros((96, 96, 3), np.uint8)] * BATCH)
    assert traffic.counts["waits"] <= len(outputs) + 1
