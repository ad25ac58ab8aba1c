"""The detector's scenes, targets and decoding, each apart from any trained network."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from torch import nn
from torch.nn import functional as F
from torchvision.ops import box_iou, nms

from ripeness_utils.evaluation.calibration import Calibration
from ripeness_utils.grader.detection_test import f1, matches
from ripeness_utils.grader.graph import plausible_grades
from ripeness_utils.locate.boxes import iou
from ripeness_utils.locate.crops import cut, mipmap, square_windows, tight_windows
from ripeness_utils.locate.decoding import SAME, Detections, detect, distinct
from ripeness_utils.locate.detector import Cells
from ripeness_utils.locate.detector_data import cell_targets, instance_boxes
from ripeness_utils.locate.finder import MOST_FRUIT, resized_frame
from ripeness_utils.locate.locator import weigh
from ripeness_utils.locate.orientation import Orientation
from ripeness_utils.locate.staging import CutOut, Scene, Stager
from ripeness_utils.metrics import median
from ripeness_utils.network import to_images

SIDE, BANANA, TOMATO = 256, 1, 2
RED = (220, 0, 0)


def scene_of(*fruit):
    scene = Scene.of(Image.new("RGB", (SIDE, SIDE), (90, 120, 140)))
    for kind, box in fruit:
        scene.kinds.append(kind)
        edges = [edge * SIDE for edge in box]
        ImageDraw.Draw(scene.image).ellipse(edges, RED)
        ImageDraw.Draw(scene.instances).ellipse(edges, len(scene.kinds))
    return scene


class Perfect(nn.Module):
    """A detector that has learnt one scene's targets."""

    size = SIDE

    def __init__(self, scene):
        super().__init__()
        self.targets = [torch.tensor(each)[None] for each in cell_targets(scene)]

    def forward(self, images):
        kinds, boxes, heat, _ = self.targets
        return Cells(20.0 * F.one_hot(kinds, 3), boxes, heat.logit(1e-4))


def image_of(picture):
    return to_images(torch.tensor(np.array(picture))[None])


def decoded(scene):
    seen = detect(Perfect(scene), image_of(scene.image), torch.tensor([True, False]))
    order = seen.boxes[:, 0].argsort()
    return seen._make(each[order] for each in seen)


@pytest.mark.parametrize(
    "boxes",
    [
        [(0.7, 0.1, 0.76, 0.16)],
        [(-0.2, 0.6, 0.3, 1.2)],
        [(0, 0, 1, 1)],
        [(0.1, 0.3, 0.4, 0.6), (0.35, 0.3, 0.65, 0.6), (0.6, 0.35, 0.9, 0.65)],
    ],
)
def test_small_cut_off_huge_and_touching_tomatoes_each_get_a_box_and_a_mask(boxes):
    scene = scene_of(*((TOMATO, box) for box in boxes))
    seen = decoded(scene)
    assert seen.boxes.numpy() == pytest.approx(np.clip(boxes, 0, 1), abs=0.04)
    assert seen.fruits.tolist() == [TOMATO - 1] * len(boxes)
    cells = np.array(scene.instances)[2::4, 2::4]
    for number, mask in enumerate(seen.masks, start=1):
        assert ((mask > 0.5).numpy() == (cells == number)).all()


def test_bananas_that_touch_are_one_but_not_with_a_tomato_or_a_distant_banana():
    bunch = [(BANANA, (0.05, 0.1 + k / 10, 0.5, 0.25 + k / 10)) for k in range(3)]
    seen = decoded(scene_of(*bunch, (TOMATO, (0.3, 0.3, 0.45, 0.45)), (BANANA, (0.6, 0.8, 1, 0.9))))
    assert seen.fruits.tolist() == [0, 1, 0]
    assert seen.boxes[0].tolist() == pytest.approx((0.05, 0.1, 0.5, 0.45), abs=0.03)


def test_a_pile_is_counted_up_to_the_limit_and_an_empty_frame_gives_one_weak_guess():
    grid = [np.array([x, y, x + 0.9, y + 0.9]) / 8 for x in range(8) for y in range(8)]
    assert len(decoded(scene_of(*((TOMATO, box) for box in grid))).boxes) == MOST_FRUIT
    assert decoded(scene_of()).scores.tolist() == pytest.approx([0], abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_overlap_and_suppression_agree_with_torchvision(seed):
    corners = torch.rand(14, 2, generator=torch.Generator().manual_seed(seed)) * 0.5
    boxes = torch.cat([corners, corners + 0.3], dim=1)
    torch.testing.assert_close(iou(boxes[:, None], boxes), box_iou(boxes, boxes))
    kept = distinct(boxes, torch.arange(14)).nonzero()[:, 0]
    assert kept.tolist() == nms(boxes, -torch.arange(14.0), SAME).tolist()


@pytest.mark.parametrize("size", [(576, 432), (432, 864)])
def test_crops_match_pillows_and_a_square_one_keeps_the_shape(size):
    picture = Image.effect_mandelbrot((64, 64), (-2, -1, 1, 1), 20).convert("RGB").resize(size)
    image, box = image_of(picture), torch.tensor([[0.3, 0.4, 0.6, 0.7]])
    [window] = tight_windows(box, image)
    theirs = picture.resize((96, 96), Image.BILINEAR, (window * torch.tensor(size * 2)).tolist())
    [ours] = cut(
        mipmap(image, F.interpolate(image, scale_factor=2 / 3)),
        torch.ones(1, 8, 8),
        window[None],
        96,
    )
    assert np.abs(ours[..., :3].numpy() - np.array(theirs, int)).mean() < 1.5
    start, end = (square_windows(box, image) * torch.tensor(size * 2)).view(2, 2)
    assert (end - start).diff().abs() < 0.01


@pytest.mark.parametrize(
    ("size", "resized"),
    [((4000, 3000), (576, 432)), ((1, 1), (480, 480)), ((9000, 3), (960, 240))],
)
def test_a_frame_keeps_its_shape_within_limits(size, resized):
    assert resized_frame(Image.new("RGB", size), 256).shape == (*resized[::-1], 3)


@pytest.mark.parametrize("seed", range(5))
def test_a_staged_pile_marks_just_the_fruit_that_can_be_seen(seed):
    disc, scene = Image.new("RGBA", (80, 80), (*RED, 0)), scene_of()
    ImageDraw.Draw(disc).ellipse((0, 0, 79, 79), RED)
    Stager(np.random.default_rng(seed)).pile(scene, [CutOut(disc, TOMATO, False)] * 5, 50, (0.8, 1))
    pixels, marked = np.array(scene.image, int), np.array(scene.instances) > 0
    red = pixels[..., 0] > pixels[..., 2] + 40
    assert (red & marked).sum() / (red | marked).sum() > 0.96
    boxes = torch.tensor(instance_boxes(scene))
    assert len(boxes) == 5 and ((iou(boxes[:, None], boxes) > 0).sum(dim=1) > 1).all()
    view = scene.view(128, 0.7, np.random.default_rng(seed))
    pixels = np.array(view.image, int)
    assert ((pixels[..., 0] > pixels[..., 2] + 40) == (np.array(view.instances) > 0)).mean() > 0.98


def test_small_fruit_count_neither_way_and_a_second_box_on_one_fruit_is_false():
    true = np.array([[0, 0, 0.3, 0.3], [0.5, 0.5, 0.9, 0.9], [0.4, 0, 0.44, 0.04]])
    found = np.array([true[0], true[0] + 0.01, true[2], [0.9, 0, 0.95, 0.05]])
    counts = matches(found, true, np.array([True, True, False]), least=0.1)
    assert counts == {"hits": 1, "missed": 1, "false": 1} and f1(pd.DataFrame([counts])) == 0.5


@given(st.integers(0, 999), st.integers(2, 7), st.floats(0, 0.3))
def test_the_graph_names_the_plausible_grades_that_were_calibrated(seed, grades, threshold):
    probabilities = np.random.default_rng(seed).dirichlet([0.4] * grades, 20)
    ours = plausible_grades(*map(torch.tensor, (probabilities, median(probabilities))), threshold)
    theirs = Calibration(temperature=1, threshold=threshold).plausible(probabilities)
    assert (ours.numpy() == theirs).all()


@pytest.mark.parametrize("shape", [(48, 96), (96, 48), (48, 48)])
def test_all_mirror_images_and_turns_have_one_standard_orientation(shape):
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 200, (*shape, 3), np.uint8))
    photo.paste("white", (4, 10, 20, 16))
    standards = []
    for each in [photo, *map(photo.transpose, Image.Transpose)]:
        orientation = Orientation.of(frame := torch.tensor(np.array(each)))
        standards.append(standard := orientation.applied(frame))
        restored = orientation.restored(white_box(standard.numpy()))
        torch.testing.assert_close(restored, white_box(np.array(each)))
    assert all(torch.equal(each, standards[0]) for each in standards)


def white_box(pixels):
    mask = Image.fromarray(pixels[..., 0] == 255)
    return torch.tensor([mask.getbbox()]) / torch.tensor(mask.size * 2)


@pytest.mark.parametrize(
    ("neighbour", "opinion", "is_found"), [(1, 0.1, True), (0, 0.1, False), (1, 0.005, False)]
)
def test_a_doubtful_fruit_passes_only_beside_a_clear_one_of_its_kind(neighbour, opinion, is_found):
    scores, purity = torch.full([2], 0.9), torch.full([2], 0.9999)
    seen = Detections(None, scores, torch.tensor([neighbour, 1]), purity, None)
    opinions = torch.tensor([[0, 0, 1 - neighbour, neighbour], [0, 1 - opinion, 0, opinion]])
    _, evidence = weigh(seen, opinions, torch.tensor(0.5), torch.tensor(-1))
    assert (evidence > 0).tolist() == [True, is_found]
