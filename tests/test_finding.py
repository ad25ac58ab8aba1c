"""Staging scenes, and the geometry of finding a fruit, each apart from any trained network."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from torch.nn import functional as F

from ripeness_utils.locate.assets import drawing_weights
from ripeness_utils.locate.masks import free_masks
from ripeness_utils.locate.scenes import SceneAssets, compose_scenes
from ripeness_utils.locate.search import search
from ripeness_utils.network import to_images
from ripeness_utils.recipe import Recipe

RED = (220, 0, 0)


def redness(images):
    return images[:, :1] - images[:, 1:].amax(dim=1, keepdim=True)


class RedThings:
    """Stands in for a perfect locator: whatever is red is fruit, but only from close up."""

    size = 128

    def infer(self, pixels):
        masks = F.avg_pool2d((redness(to_images(torch.tensor(pixels))) > 0.4).float(), 4)[:, 0]
        seen = torch.where(masks.mean(dim=(1, 2)) > 0.05, 5.0, -5.0)
        return [((masks - 0.5) * 20).sigmoid().numpy(), torch.stack([-seen, seen], dim=1).numpy()]


def photo(size, *boxes):
    frame = Image.new("RGB", size, (90, 120, 140))
    for box in boxes:
        ImageDraw.Draw(frame).ellipse(np.multiply(box, size * 2).tolist(), RED)
    return frame


@pytest.mark.parametrize("size", [(640, 480), (480, 900)])
@pytest.mark.parametrize(
    "box", [(0.7, 0.1, 0.84, 0.24), (0.2, 0.3, 0.8, 0.7), (-0.2, 0.6, 0.3, 1.2), (0, 0, 1, 1)]
)
def test_a_fruit_is_boxed_and_fills_its_crop_when_small_or_cut_off(size, box):
    found = search(RedThings(), [photo(size, box)], 64)
    assert found.boxes[0] == pytest.approx(np.clip(box, 0, 1), abs=0.03)
    assert not found.refused()[0]
    red, masked = found.crops[0, ..., 0] > 160, found.crops[0, ..., 3] > 127
    assert red.mean() > 0.4 and (red == masked).mean() > 0.93


def test_a_bunch_gets_one_box_and_a_distant_speck_is_ignored():
    bunch = [(0.1, 0.3, 0.3, 0.6), (0.32, 0.3, 0.5, 0.6)]
    found = search(RedThings(), [photo((640, 480), *bunch, (0.9, 0.9, 0.94, 0.94))], 64)
    assert found.boxes[0] == pytest.approx((0.1, 0.3, 0.5, 0.6), abs=0.03)


@pytest.mark.parametrize("size", [(640, 480), (1, 1), (2000, 3)])
def test_an_empty_frame_is_refused_and_leaves_its_batch_alone(size):
    fruit = photo((640, 480), (0.2, 0.3, 0.5, 0.7))
    together, alone = (
        search(RedThings(), [photo(size), fruit], 64),
        search(RedThings(), [fruit], 64),
    )
    assert together.refused().tolist() == [True, False]
    assert (together.crops[1] == alone.crops[0]).all()


def test_without_cropping_the_whole_frame_is_graded():
    frame = photo((640, 480), (0.7, 0.1, 0.84, 0.24))
    whole = np.asarray(frame.resize((64, 64), Image.Resampling.BILINEAR), int)
    assert np.abs(search(RedThings(), [frame], 64, crop=False).crops[0, ..., :3] - whole).mean() < 1


def scenes(seed, **changes):
    fruit = np.array(photo((96, 96), (0.2, 0.3, 0.7, 0.8)))
    photos = torch.tensor(np.dstack([fruit, (fruit[..., 0] > 160) * np.uint8(255)])[None])
    assets = SceneAssets(
        photos, torch.tensor([0.7]), torch.full((1, 96, 96, 3), 128, dtype=torch.uint8)
    )
    recipe = Recipe(image_size=64, rotation=180, **changes)
    return compose_scenes(
        assets, torch.zeros(64, dtype=int), recipe, torch.Generator().manual_seed(seed)
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_scenes_mask_marks_just_the_fruit_that_can_be_seen(seed):
    images, masks = scenes(seed, smallest=0.2, bunches=0.5, hands=0.5, leaves=0.5, tint=0)
    red, masked = images[:, :1] > 2.6 * images[:, 1:].amax(dim=1, keepdim=True), masks > 0.5
    assert (red & masked).sum() / (red | masked).sum() > 0.93
    areas = masks.mean(dim=(1, 2, 3))
    assert areas.min() < 0.06 and areas.max() > 0.6


def test_scenes_hang_on_their_seed_alone():
    first = scenes(0)[0]
    torch.manual_seed(99)
    assert torch.equal(first, scenes(0)[0]) and not torch.equal(first, scenes(1)[0])


@pytest.mark.parametrize(("ground", "colour"), [("white", "white"), ("plain", (150, 160, 175))])
def test_a_plain_ground_gives_the_mask_away(ground, colour):
    frame, truth = Image.new("RGB", (128, 128), colour), Image.new("1", (128, 128))
    ImageDraw.Draw(frame).ellipse((20, 30, 100, 90), RED)
    ImageDraw.Draw(frame).ellipse((50, 50, 60, 60), "white")  # a highlight is still fruit
    ImageDraw.Draw(truth).ellipse((20, 30, 100, 90), 1)
    [mask] = free_masks(pd.DataFrame({"outline": [""], "ground": ground}), np.array(frame)[None])
    assert (mask & truth).sum() / (mask | truth).sum() > 0.9


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("xyz")), min_size=1, max_size=20))
def test_fruits_share_the_draws_equally_and_so_do_the_grades_of_each(photos):
    rows = pd.DataFrame(photos, columns=["fruit", "grade"])
    weights = rows.assign(weight=drawing_weights(rows, ["fruit", "grade"]))
    for _, fruit in weights.groupby("fruit"):
        share = 1 / rows["fruit"].nunique() / fruit["grade"].nunique()
        assert fruit.groupby("grade")["weight"].sum().to_numpy() == pytest.approx(share)


def test_a_lone_photo_of_another_fruit_is_not_learnt_by_heart():
    rows = pd.DataFrame({"fruit": ["banana"] * 2000 + ["bananas"]})
    assert drawing_weights(rows, ["fruit"])[-1] < 0.02
