import numpy as np
import pytest
import torch

from ripeness_utils.heads import HEADS
from ripeness_utils.locate.mask_rcnn import MaskRcnn
from ripeness_utils.parts import build_network
from ripeness_utils.recipe import Recipe
from ripeness_utils.runs.compiled import _agree
from ripeness_utils.runs.training import train
from ripeness_utils.train import training_precision

TINY = Recipe(backbone="test_resnet", pretrained=False, image_size=32)


def cpu_with(monkeypatch, **abilities):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: abilities, raising=False)


@pytest.mark.parametrize(("card", "expected"), [((7, 5), torch.float16), ((8, 0), torch.bfloat16)])
def test_a_t4_is_not_given_bfloat16(monkeypatch, card, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: card)
    network = build_network(TINY, "ce", 3)
    assert training_precision(TINY, network, "cuda") == expected
    assert training_precision(TINY, network, "mps") == torch.float32


@pytest.mark.parametrize(
    ("native", "changes", "expected"),
    [
        (True, {}, torch.bfloat16),
        (False, {}, torch.float32),
        (True, {"half_precision": False}, torch.float32),
        (True, {"backbone": "test_efficientnet"}, torch.float32),
    ],
)
def test_a_cpu_uses_bfloat16_only_where_it_pays(monkeypatch, native, changes, expected):
    cpu_with(monkeypatch, avx512_bf16=native)
    recipe = TINY.model_copy(update={"backbone": "resnet18"} | changes)
    assert training_precision(recipe, build_network(recipe, "ce", 3), "cpu") == expected


@pytest.mark.parametrize("head", HEADS)
def test_the_head_keeps_full_precision(head):
    network, features = build_network(TINY, head, 4), torch.randn(5, 96)
    with torch.autocast("cpu", torch.bfloat16):
        logits = network.logits(features)
    torch.testing.assert_close(logits, network.head(features), atol=0, rtol=0)


def test_mask_rcnn_keeps_full_precision(monkeypatch):
    cpu_with(monkeypatch, avx512_bf16=True)
    recipe = TINY.model_copy(update={"backbone": "resnet18"})
    assert training_precision(recipe, MaskRcnn(recipe), "cpu") == torch.float32


def test_half_precision_trains_to_about_the_same_loss(tiny, monkeypatch):
    cpu_with(monkeypatch, avx512_bf16=True)
    losses = []
    for half in (True, False):
        changes = {"half_precision": half, "backbone": "resnet10t", "epochs": 1}
        train(run := tiny(overrides=changes).runs[0])
        assert run.record()["precision"] == ("torch.bfloat16" if half else "torch.float32")
        losses.append(run.history()["train_loss"].item())
    assert losses[0] != losses[1]
    assert losses[0] == pytest.approx(losses[1], rel=0.1)


@pytest.mark.parametrize(("gap", "agrees"), [(0.002, True), (0.05, False)])
def test_an_export_may_differ_by_rounding_but_no_more(gap, agrees):
    score = np.array([[0.01]], np.float32)
    assert _agree(score + gap, score) == agrees
