"""Graders of format 2 give the table that they gave when it was released.

No weights are kept here, so they are drawn from a seed. The expected table is the one that the
release itself gave for these weights and photos.
"""

import json
import zlib

import numpy as np
import pandas as pd
import torch
from conftest import ROOT
from safetensors.torch import save_file

from ripeness_utils import Grader
from ripeness_utils.common.cache import file_digest
from ripeness_utils.data.sources.drawn import draw
from ripeness_utils.grader.spec import Spec, read_spec
from ripeness_utils.locate.segmenter import Segmenter
from ripeness_utils.parts import build_network

SAMPLE = ROOT / "tests/samples/grader-format-2.json"  # the default grader's


def seeded(name, like):
    values = np.random.default_rng(zlib.crc32(name.encode())).normal(size=like.shape)
    if like.ndim > 1:
        return torch.tensor(values * (2 / like[0].numel()) ** 0.5).float()
    return torch.tensor(values / 10 + name.endswith(("weight", "var"))).to(like.dtype)


def write_grader_and_photos(folder):
    saved = json.loads(SAMPLE.read_bytes()) | {"members": 1, "dials": []}
    saved["network"] |= {"backbone": "test_resnet", "image_size": 32}
    saved["locator"] |= {"backbone": "test_resnet", "image_size": 64}
    spec = Spec(**saved)
    weights = Segmenter(spec.locator.recipe(), 2).state_dict(prefix="locator.")
    weights |= build_network(spec.network.recipe(), spec.head, 4).state_dict(prefix="members.0.")
    weights = {name: seeded(name, like) for name, like in weights.items()}
    weights["locator.head.kind.1.bias"][0] -= 2.7  # so that some photos are refused, and some not
    save_file(weights, folder / "weights.safetensors")
    saved["checksum"] = file_digest(folder / "weights.safetensors")
    (folder / "grader.json").write_text(json.dumps(saved))
    for k in range(12):
        photo = draw(["banana", "tomato"][k % 2], k / 12, (0, k), 0)
        photo.resize((320, 240)).save(folder / f"{k:02}.png")


def test_the_released_spec_opens_whole():
    released = json.loads(SAMPLE.read_bytes())
    spec = read_spec(SAMPLE)
    assert spec.model_dump(mode="json", exclude_unset=True) == released
    assert not spec.network.surface


def test_it_gives_the_released_table(tmp_path, monkeypatch):
    write_grader_and_photos(tmp_path)
    monkeypatch.chdir(tmp_path)
    table = Grader.load(".").grade(sorted(file.name for file in tmp_path.glob("*.png")))
    released = pd.read_csv(SAMPLE.with_suffix(".csv"))
    assert set(released["status"]) == {"graded", "no_fruit"}
    pd.testing.assert_frame_equal(table, released, check_dtype=False, atol=2e-3)
