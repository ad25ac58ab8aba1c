"""Each quicker way gives what the plain way gives."""

import os

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from ripeness_utils.augment import sharp_grid
from ripeness_utils.common.cache import cached_array, file_digest
from ripeness_utils.common.threads import chunks
from ripeness_utils.heads import HEADS
from ripeness_utils.locate import scene_cache as replay
from ripeness_utils.parts import build_network
from ripeness_utils.recipe import Recipe
from ripeness_utils.runs.compiled import Compiled, compile_network, fastest_predictor

TINY = Recipe(backbone="test_resnet", pretrained=False, image_size=32)


def noise(count, side):
    return np.random.default_rng(5).integers(0, 256, (count, side, side, 3), np.uint8)


def test_the_grid_is_affine_grid_moved_towards_the_nearest_pixel():
    warp = torch.randn(4, 2, 3, generator=torch.Generator().manual_seed(0))
    plain = F.affine_grid(warp, [4, 1, 9, 9], align_corners=False)
    nearest = (((plain + 1) * 10).floor() + 0.5) / 10 - 1
    torch.testing.assert_close(sharp_grid(warp, 9, 20), (plain + 2 * nearest) / 3)


@pytest.mark.parametrize("head", HEADS)
def test_every_head_compiles_and_answers_alike(head):
    network = build_network(TINY.model_copy(update={"mirrored": True, "days_loss": 1}), head, 5)
    compiled = Compiled(compile_network(network), 32)
    for ours, theirs in zip(compiled.infer(noise(7, 32)), network.infer(noise(7, 32)), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize(
    "probabilities",
    [
        lambda logits: logits.softmax(1) + torch.compiler.is_exporting(),  # other answers
        lambda logits: logits.lgamma().softmax(1),  # not in ONNX
    ],
)
def test_a_head_that_would_compile_wrongly_stays_in_torch_and_says_so(probabilities, capsys):
    network = build_network(TINY, "ce", 3)
    network.head.probabilities = probabilities
    assert fastest_predictor(network, "cpu", lambda: compile_network(network)) is network
    assert "The export to ONNX failed" in capsys.readouterr().err


@pytest.mark.parametrize(("room", "stagings"), [(2**20, 2), (3 * 48, 3), (0, 4)])
def test_a_replayed_epoch_is_the_same_whether_or_not_it_had_room(monkeypatch, room, stagings):
    monkeypatch.setattr(replay, "ROOM", room)
    staged = []

    def draw(generator):
        staged.append(generator.initial_seed())
        yield from (
            (torch.rand(1, 3, 4, 4, generator=generator), torch.tensor([k])) for k in range(3)
        )

    def run():
        epoch = replay.replayed(draw, f"owner {room}")
        return [list(epoch(torch.Generator().manual_seed(seed))) for seed in (1, 2)]

    torch.testing.assert_close(run(), run(), atol=0, rtol=0)
    assert len(staged) == stagings


def test_an_epoch_that_was_cut_short_is_not_replayed():
    def draw(generator):
        yield from ((torch.zeros(1), torch.tensor([k])) for k in range(3))

    next(replay.replayed(draw, "cut short")(torch.Generator()))
    assert len(list(replay.replayed(draw, "cut short")(torch.Generator()))) == 3


def test_an_array_written_in_parts_reads_back_whole_even_after_damage(tmp_path):
    array, file = noise(10, 4)[:, ::-1], tmp_path / "array.npy"
    for _ in range(2):
        assert (np.array(cached_array(file, lambda: chunks(array, 3), 10)) == array).all()
        file.write_bytes(file.read_bytes()[:-1])


def test_a_remembered_digest_sees_a_file_replaced_under_its_old_date(tmp_path):
    file, other = tmp_path / "a", tmp_path / "b"
    file.write_text("one"), other.write_text("two")
    before, status = file_digest(file), file.stat()
    os.utime(other, ns=(status.st_atime_ns, status.st_mtime_ns))
    other.replace(file)
    assert file_digest(file) != before
