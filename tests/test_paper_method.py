"""The parts of the published mango method, each against an oracle."""

import numpy as np
import pytest
import timm
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from torch.nn import functional as F

from ripeness_utils.augment import draw_changes
from ripeness_utils.common.weights import MissingWeights
from ripeness_utils.locate import removers
from ripeness_utils.paper.backbones import pooled
from ripeness_utils.paper.checks import Check
from ripeness_utils.parts import build_network
from ripeness_utils.recipe import Recipe
from ripeness_utils.runs.training import train
from ripeness_utils.study import BUILT_IN, load_study
from ripeness_utils.train import is_over, learning_rate

PAPER = {name: part.recipe for name, part in load_study(BUILT_IN["mango-paper"]).variants().items()}
TINY = {"backbone": "test_resnet", "pretrained": False, "image_size": 32}


def test_the_cells_hold_the_papers_recipes():
    def settings(cell, keys):
        return tuple(getattr(PAPER[cell], key) for key in keys.split())

    common = "optimiser learning_rate batch_size schedule scaling pretrained weight_decay patience"
    for cell in ("alexnet", "vgg11", "vgg16", "resnet34"):
        assert settings(cell, common) == ("sgd", 1e-3, 32, "steps", "backbone", True, 0, 20)
        scratch = settings(f"{cell}-scratch", common)
        assert scratch == ("adamw", 1e-4, 32, "constant", "centred", False, 0, 20)
        assert settings(cell, "epoch_photos frozen mirrored warmup") == (None, 0, False, 0)
    for cell in ("ternaus11", "ternaus16", "albu34"):
        assert settings(cell, common) == ("adamw", 1e-4, 64, "plateau", "backbone", True, 0, 20)
        assert settings(cell, "reconstruction background") == (0.05, "mask_rcnn")


@given(st.lists(st.integers(0, 6), min_size=1, max_size=60))
def test_the_schedules_match_torchs(errors):
    for cell, make in {
        "vgg16": lambda o: torch.optim.lr_scheduler.StepLR(o, 15, 0.1),
        "albu34": lambda o: torch.optim.lr_scheduler.ReduceLROnPlateau(o, "min", 0.2, 7, eps=0),
    }.items():
        optimiser = torch.optim.SGD([torch.zeros(1)], PAPER[cell].learning_rate)
        schedule = make(optimiser)
        for error in errors:
            optimiser.step()
            schedule.step(*([error] if cell == "albu34" else []))
        assert learning_rate(PAPER[cell], 0.5, errors) == pytest.approx(
            optimiser.param_groups[0]["lr"]
        )


def test_a_tie_is_no_reason_to_go_on():
    assert [is_over(PAPER["vgg16"], [0.5] + [0.3] * n) for n in (20, 21)] == [False, True]


def test_training_stops_early_and_resumes_with_its_momentum(tiny, tmp_path):
    recipe = {"epochs": 50, "patience": 2, "watch": "accuracy", "optimiser": "sgd"}
    whole, broken = (tiny(overrides=recipe, out=tmp_path / out).runs[0] for out in "ab")
    train(whole)
    accuracy = whole.history()["val_accuracy"]
    assert len(accuracy) == accuracy.idxmax() + 3 < 50
    with pytest.raises(ZeroDivisionError):
        train(broken, progress=lambda done, text: 1 / (done < 0.03))
    train(broken)
    assert whole.history()["train_loss"].equals(broken.history()["train_loss"])


def test_the_zoom_goes_both_ways():
    warp, *_ = draw_changes(4000, PAPER["vgg16"], torch.Generator().manual_seed(0))
    zoom = warp[:, :, :2].det().abs().sqrt()
    assert (zoom.min().item(), zoom.max().item()) == pytest.approx((0.8, 1.25), rel=0.01)


def test_the_three_scalings(tiny):
    images = torch.rand(2, 3, 32, 32)
    centred = build_network(Recipe(**TINY, scaling="centred"), "ce", 3)
    torch.testing.assert_close(centred.scaled(images), (images * 255 - 127.5) / 255)
    run = tiny(overrides={"scaling": "dataset", "epochs": 1}).runs[0]
    train(run)
    pixels = torch.tensor(run.pixels(run.data.split("train"))).permute(0, 3, 1, 2) / 255
    spread, mean = torch.std_mean(run.network().scaled(pixels), dim=(0, 2, 3))
    assert [*spread, *mean] == pytest.approx([1, 1, 1, 0, 0, 0], abs=1e-3)


@pytest.mark.parametrize("side", [1, 2, 4, 6, 9])
def test_pooling_is_torchs(side):
    maps = torch.rand(2, 3, side, side)
    torch.testing.assert_close(pooled(maps, 6), F.adaptive_avg_pool2d(maps, 6))


def test_alexnet_is_torchvisions_with_he_uniform_weights():
    network = build_network(PAPER["alexnet-scratch"].model_copy(update={"image_size": 96}), "ce", 3)
    for name, values in network.named_parameters():
        limit = (6 / values[0].numel()) ** 0.5 if name.endswith("weight") else 0
        assert values.abs().max().item() == pytest.approx(limit, rel=0.01)
    theirs, images = torchvision.models.alexnet().eval(), torch.rand(2, 3, 96, 96)
    theirs.classifier[-1] = torch.nn.Identity()
    theirs.load_state_dict(network.backbone.state_dict())
    torch.testing.assert_close(
        network.eval().features(images), theirs(images - 0.5), atol=1e-4, rtol=0
    )


def test_vgg_is_timms():
    network = build_network(PAPER["vgg11-scratch"].model_copy(update={"image_size": 64}), "ce", 3)
    images = torch.rand(2, 3, 64, 64)
    ours = network.eval().features(images)
    theirs = timm.create_model("vgg11", num_classes=0).eval()
    theirs.load_state_dict(network.backbone.state_dict())
    torch.testing.assert_close(ours, theirs(network.scaled(images)), atol=1e-4, rtol=1e-3)


def test_weights_that_cannot_be_had_are_named(monkeypatch):
    monkeypatch.setattr(timm, "create_model", lambda *a, **k: 1 / 0)
    with pytest.raises(MissingWeights, match=r"vgg11\.tv_in1k"):
        build_network(PAPER["vgg11"], "ce", 3, pretrained=True)


@pytest.mark.parametrize("cell", ["ternaus11", "albu34"])
def test_an_autoencoder_weighs_its_drawing_against_its_grade(cell):
    network = build_network(PAPER[cell].model_copy(update={"image_size": 64}), "ce", 3).eval()
    widths = [
        layer.weight.shape for layer in network.modules() if isinstance(layer, torch.nn.Linear)
    ]
    assert widths == [(1024, 512 * 2 * 2), (128, 1024), (3, 128)]
    pixels, y = (
        np.random.default_rng(0).integers(0, 256, (2, 64, 64, 3), np.uint8),
        torch.tensor([0, 2]),
    )
    images = torch.tensor(pixels).permute(0, 3, 1, 2) / 255
    drawing = (network.redraw(pixels) - images).square().mean()
    expected = 0.05 * drawing.item() + 0.95 * F.cross_entropy(network(images), y).item()
    assert network.loss(images, y, y).item() == pytest.approx(expected, rel=1e-4)


def test_mirrored_grading_is_blind_to_a_flip():
    pixels = np.random.default_rng(0).integers(0, 256, (1, 32, 32, 3), np.uint8)
    network = build_network(Recipe(**TINY, mirrored=True), "ce", 3)
    _, (plain, flipped) = network.predict(np.concatenate([pixels, pixels[:, ::-1]]))
    assert plain == pytest.approx(flipped, abs=1e-5) and plain.std() > 0


def mango_on(ground):
    frame = Image.fromarray(ground)
    ImageDraw.Draw(frame).ellipse((150, 30, 270, 130), fill=(170, 150, 30))
    return frame


def test_canny_finds_a_fruit_on_a_plain_ground_and_both_cuts_keep_it():
    frame = mango_on(np.full((200, 300, 3), 200, np.uint8))
    [mask] = removers.Remover("canny").masks([frame])
    assert removers.box_of(mask) == pytest.approx([0.5, 0.15, 0.9, 0.65], abs=0.02)
    box, splash, both = (
        removers.cut_out(frame, mask, 64, cut) for cut in ("box", "splash", "both")
    )
    assert [cut[0, 0, 0] for cut in (box, splash, both)] == [200, 255, 255]
    peel = [(cut[..., 2] < 100).mean() for cut in (box, splash, both)]
    assert peel == pytest.approx([np.pi / 4, np.pi / 4 * 0.2, np.pi / 4], rel=0.1)


@pytest.mark.parametrize("remover", ["none", "canny"])
def test_a_frame_with_nothing_to_find_stays_whole(remover):
    assert removers.Remover(remover).masks([Image.new("RGB", (50, 30), "grey")]).all()


@pytest.mark.parametrize(
    ("value", "interval", "side", "verdict"),
    [
        (np.nan, None, {"above": 0}, "not run"),
        (0.3, None, {"above": 0}, "undecided"),
        (0.1, (0, 0.2), {"above": 0}, "undecided"),
        (0.1, (0.01, 0.2), {"above": 0}, "confirmed"),
        (-0.1, (-0.2, -0.01), {"above": 0}, "contradicted"),
        (0, (-0.1, 0.1), {"below": 0.02}, "undecided"),
        (-0.1, (-0.2, 0.01), {"below": 0.02}, "confirmed"),
        (0.1, (0.03, 0.2), {"below": 0.02}, "contradicted"),
    ],
)
def test_a_verdict_needs_the_whole_interval(value, interval, side, verdict):
    assert Check("", "", value, interval, **side).verdict == verdict


def test_the_cut_down_grid_runs_five_cells_and_any_that_are_asked_for(tmp_path):
    small = load_study(BUILT_IN["mango-paper-small"])
    assert list(small.adjusted().cells) == small.default_cells and len(small.default_cells) == 5
    assert list(small.adjusted(cells="vgg16").cells) == ["vgg16"]
    (file := tmp_path / "mine.toml").write_text(
        'based_on = "mango-paper-small"\ncells = { albu18 = false, mine = { like = "vgg16-box" } }'
    )
    assert list(load_study(file).adjusted().cells) == [*small.default_cells[:4], "mine"]
