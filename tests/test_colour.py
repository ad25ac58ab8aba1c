"""The peel's colour, the rule that grades by it, and fruit that are painted for training."""

import io
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps
from skimage.color import rgb2lab

from ripeness_utils.data.audit import lab_hues
from ripeness_utils.data.sources.drawn import draw
from ripeness_utils.evaluation.colour_rule import ColourRule, hue_of
from ripeness_utils.evaluation.fusion import fused
from ripeness_utils.grader.graph import is_toned
from ripeness_utils.locate.painting import browned, decayed, recoloured
from ripeness_utils.locate.peel import peel_colour, to_lab, white_balance

RULE = ColourRule(thresholds={"tomato": [100, 47]}, weight=0.5)
FRUITS = ["pear", "tomato"]


def crop_of(colour, ground=(200, 200, 200)):
    crop = Image.new("RGBA", (112, 112), (*ground, 0))
    ImageDraw.Draw(crop).ellipse((30, 30, 90, 90), (*colour, 255))
    return np.array(crop)


def hue(crop, gains=1.0):
    return hue_of(*peel_colour(torch.tensor(crop)[None], gains)[0, 1:].tolist())


def test_lab_is_scikit_images():
    rgb = np.random.default_rng(0).random((500, 3), np.float32) ** 2
    assert to_lab(torch.tensor(rgb)).numpy() == pytest.approx(rgb2lab(rgb), abs=0.02)


def test_the_peel_is_measured_without_its_background_or_its_calyx():
    crop = crop_of((200, 40, 30), ground=(0, 0, 255))
    crop[50:70, 50:70, :3] = 20, 90, 20
    [ours] = peel_colour(torch.tensor(crop)[None]).numpy()
    assert ours == pytest.approx(rgb2lab(np.uint8([200, 40, 30])), abs=0.05)


@pytest.mark.parametrize("light", [(1.06, 1, 0.82), (0.92, 1, 1.15)])
def test_white_balance_takes_most_of_the_lights_colour_out_of_the_hue(light):
    plain = crop_of((210, 185, 70))
    tinted = (plain * [*light, 1]).astype(np.uint8)
    gains = white_balance(torch.tensor(tinted[..., :3]))
    assert abs(hue(tinted, gains) - hue(plain)) < abs(hue(tinted) - hue(plain)) / 2


def test_a_vivid_cloth_is_not_taken_for_the_light():
    frame = crop_of((210, 185, 70), ground=(200, 30, 40))[..., :3]
    assert white_balance(torch.tensor(frame)).tolist() == pytest.approx([1, 1, 1], abs=0.01)


def labelled(fruit, *labels):
    generator = np.random.default_rng(0)
    return pd.DataFrame(
        {"fruit": fruit, "source": "a", "low": low, "high": high, "hue": hue}
        for low, high, hues in labels
        for hue in generator.uniform(*hues, 50)
    )


def test_thresholds_fall_between_the_labels_and_a_fruit_whose_hue_says_nothing_gets_none():
    tomatoes = labelled(
        "tomato",
        (0, 0, (104, 120)),
        (1, 2, (35, 96)),
        (1, 1, (52, 96)),
        (2, 2, (30, 44)),
        (3, 3, (30, 99)),
    )
    pears = labelled("pear", *((k, k, (90, 110)) for k in range(3)))
    rule = ColourRule.fit(pd.concat([tomatoes, pears], ignore_index=True), last=2, weight=0.5)
    assert rule.thresholds == {"tomato": pytest.approx([100, 48], abs=3)}


def test_a_range_is_settled_within_itself_unless_it_allows_damage():
    rows = [("tomato", 1, 2, 60), ("tomato", 1, 2, 40), ("tomato", 1, 2, 120), ("tomato", 2, 3, 40)]
    photos = pd.DataFrame([*rows, ("pear", 1, 2, 40)], columns=["fruit", "low", "high", "hue"])
    ends = RULE.settled(photos)[["low", "high"]].to_numpy().tolist()
    assert ends == [[1, 1], [2, 2], [1, 1], [2, 3], [1, 2]]


@given(st.integers(0, 999), st.floats(-60, 170))
def test_colour_shares_out_only_what_the_networks_call_sound(seed, degrees):
    seen = torch.tensor(np.random.default_rng(seed).dirichlet([0.5] * 4, 2))
    peel = 40 * torch.tensor([[1, np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]] * 2)
    pear, tomato = fused(seen, peel, torch.arange(2), RULE, FRUITS)
    assert torch.allclose(pear, seen[0]) and torch.isclose(tomato[3], seen[1, 3])
    assert (tomato >= 0).all() and tomato.sum() == pytest.approx(1)
    if min(abs(degrees - 100), abs(degrees - 47)) > 1:
        [grade] = RULE.grades(pd.DataFrame({"fruit": ["tomato"], "hue": [degrees]}))
        assert (tomato - seen[1] / 2)[:3].argmax() == grade


def test_a_brown_hue_raises_the_odds_of_damage_but_a_black_peels_does_not():
    labels = (0, 0, (110, 120)), (1, 1, (98, 104)), (2, 2, (82, 92)), (3, 3, (55, 74))
    rule = ColourRule.fit(labelled("banana", *labels), 2, 0.5, browning=["banana"])
    assert rule.brown == {"banana": pytest.approx(78, abs=2)}
    peels = torch.tensor([[30.0, 12, 25], [70, 2, 55], [10, -2, 3]])  # brown, yellow and black
    seen = torch.tensor([[0.0, 0, 0.6, 0.4]] * 3)
    brown, yellow, black = fused(seen, peels, torch.zeros(3).long(), rule, ["banana"])[:, 3]
    assert brown > 0.9 and yellow < 0.1 and black == pytest.approx(0.4)


@pytest.mark.parametrize("new_hue", [40, 70, 115])
def test_a_recoloured_fruit_has_the_hue_that_it_is_labelled_by(new_hue):
    crop = crop_of((200, 110, 60))
    painted = recoloured(crop, hue(crop), new_hue, np.random.default_rng(0))
    assert lab_hues(painted[60, 60, :3] / 255) == pytest.approx(new_hue, abs=2)


@pytest.mark.parametrize("seed", range(4))
def test_damage_stays_on_the_fruit_and_browns_the_share_that_is_asked(seed):
    crop, generator = crop_of((220, 190, 60)), np.random.default_rng(seed)
    peel, brown, rotten = crop[..., 3] > 0, browned(crop, 0.7, generator), decayed(crop, generator)
    assert (brown[peel, 0] < 140).mean() == pytest.approx(0.7, abs=0.08)
    assert (brown[~peel] == crop[~peel]).all() and (rotten[~peel] == crop[~peel]).all()
    assert (rotten[peel] != crop[peel]).any(axis=1).mean() > 0.1


def test_most_sepia_is_told_from_colour_and_no_brown_fruit_is_taken_for_it():
    cases = product(["banana", "tomato"], [0.05, 0.6, 0.95], range(8))
    photos = [draw(fruit, ripeness, (0, number), 1) for fruit, ripeness, number in cases]
    assert not is_toned(torch.tensor(np.array(photos))).any()
    assert is_toned(torch.tensor(np.array(list(map(in_sepia, photos))))).float().mean() > 0.9


def in_sepia(photo):
    sepia = ImageOps.colorize(photo.convert("L"), "#20100a", "#fff0d0", "#a07040")
    sepia.save(file := io.BytesIO(), "JPEG", quality=85)
    return Image.open(file)
