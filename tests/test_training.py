import colorsys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from conftest import save_noise
from torchvision import transforms as T
from torchvision.transforms import functional as TF

from ripeness_utils.augment import augment, draw_changes, epoch_batches
from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.evaluation.insight import saliency
from ripeness_utils.network import to_images
from ripeness_utils.parts import build_network
from ripeness_utils.recipe import Recipe
from ripeness_utils.runs.job import HISTORY_FILE, WEIGHTS_FILE
from ripeness_utils.runs.training import train
from ripeness_utils.study import BUILT_IN, load_study
from ripeness_utils.train import kept_epoch


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


class Killed(Exception):
    pass


def kill_at(share):
    def progress(done, text):
        if done >= share:
            raise Killed

    return progress


def steps_taken(run):
    shares = []
    train(run, progress=lambda done, text: shares.append(done))
    return [done for done in shares if done < 1]


def test_the_course_recipe_is_the_default_one():
    assert load_study(BUILT_IN["course"]).recipe == Recipe()


def test_brightness_and_contrast_match_torchvision():
    pixels = torch.randint(256, (1, 16, 16, 3), generator=seeded(), dtype=torch.uint8)
    ours = augment(pixels, torch.eye(2, 3)[None], torch.tensor([1.2]), torch.tensor([0.8]))
    theirs = TF.adjust_contrast(TF.adjust_brightness(to_images(pixels), 1.2), 0.8)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


def test_augmentation_never_shifts_hue():
    orange = (180, 110, 40)
    pixels = torch.tensor(orange, dtype=torch.uint8).repeat(100, 16, 16, 1)
    centres = augment(pixels, *draw_changes(100, Recipe(rotation=0), seeded()))[:, :, 8, 8]
    hues = [colorsys.rgb_to_hsv(*colour)[0] for colour in centres.tolist()]
    assert hues == pytest.approx([colorsys.rgb_to_hsv(*orange)[0]] * 100, abs=2e-3)
    assert centres[:, 0].std() > 0.05


def test_augmented_photos_are_about_as_sharp_as_torchvisions():
    def detail(images):
        return images[..., 28:84, 28:84].diff(n=2).abs().mean().item()

    photos = torch.randint(256, (64, 3, 100, 100), generator=seeded(), dtype=torch.uint8)
    pixels = TF.resize(photos, [112, 112]).permute(0, 2, 3, 1)
    changes = draw_changes(64, Recipe(brightness=0, contrast=0), seeded())
    torch.manual_seed(0)
    plain = T.Compose([T.RandomResizedCrop(112, scale=(0.6, 1)), T.RandomRotation(20)])
    theirs = torch.stack([plain(photo) for photo in photos]) / 255
    assert detail(augment(pixels, *changes)) == pytest.approx(detail(theirs), rel=0.15)


def test_crops_flips_and_turns_span_the_recipe():
    warp, brightness, contrast = draw_changes(4000, Recipe(), seeded())
    area, angle = warp[:, :, :2].det(), (warp[:, 0, 1] / warp[:, 0, 0]).atan().rad2deg()
    for values, limits in [
        (area.abs(), (0.6, 1)),
        (angle, (-20, 20)),
        (brightness, (0.75, 1.25)),
        (contrast, (0.75, 1.25)),
    ]:
        assert (values.min().item(), values.max().item()) == pytest.approx(limits, rel=0.01)
    assert (warp[:, :, :2].diagonal(dim1=1, dim2=2) < 0).float().mean(0).tolist() == pytest.approx(
        [0.5, 0.5], abs=0.03
    )
    assert (warp[:, :, :2].norm(dim=2) + warp[:, :, 2].abs()).max() <= 1 + 1e-6  # inside the frame


def test_rare_grades_are_drawn_as_often_as_common_ones():
    y = torch.tensor([0] * 1900 + [1] * 60 + [3] * 40)
    batches = epoch_batches(torch.zeros(2000, 2, 2, 3, dtype=torch.uint8), y, Recipe(), seeded())
    drawn = y[torch.cat([rows for _, rows in batches])]
    assert (drawn.bincount() / len(drawn)).tolist() == pytest.approx(
        [1 / 3, 1 / 3, 0, 1 / 3], abs=0.04
    )


def test_heads_of_one_seed_see_the_same_batches(tiny):
    seen = []
    for run in tiny(seeds="1,2", heads="ce,coral").runs[:3]:
        seen.append(sums := [])
        with torch.nn.modules.module.register_module_forward_pre_hook(partial(note_input, sums)):
            train(run)
    assert seen[0] == seen[1] != seen[2]
    assert len(set(seen[0])) == len(seen[0]) > 3


def note_input(sums, layer, inputs):
    if layer.training and getattr(layer, "in_channels", 0) == 3:
        sums.append(inputs[0].double().sum().item())


def test_the_best_epoch_is_kept_and_the_later_one_on_a_tie():
    history = [{"epoch": k + 1, "val_mae": mae} for k, mae in enumerate([0.3, 0.1, 0.1, 0.2])]
    assert kept_epoch(Recipe(), history, "val_mae") == 3


def test_all_heads_learn_and_the_saved_model_is_the_kept_one(tiny):
    book = tiny(study="sketchbook", heads="ce,coral,corn", seeds=1, overrides={"epochs": 12})
    for run in book.runs:
        train(run)
    results = book.results()
    assert results.metrics()["mae"].max() < 0.5  # always guessing a middle grade gives 1
    for run in book.runs:
        assert results.validation.loc[(run.head, 1), "mae"] == pytest.approx(
            run.history()["val_mae"].min()
        )
    best = results.validation.round(9).sort_values(["mae", "rps"]).index[0][0]  # MAEs often tie
    assert results.metrics().query("chosen")["head"].tolist() == [best]


@pytest.mark.parametrize(("share", "resumes_at"), [(0.2, 0), (0.5, 1 / 3), (0.8, 2 / 3), (1, None)])
def test_a_killed_run_resumes_to_the_same_result(tiny, tmp_path, share, resumes_at):
    [whole], [broken] = (tiny(heads="coral", out=tmp_path / out).runs for out in "ab")
    train(whole)
    with pytest.raises(Killed):
        train(broken, progress=kill_at(share))
    assert not broken.finished
    assert next(iter(steps_taken(broken)), None) == resumes_at
    assert np.array_equal(whole.probabilities(), broken.probabilities())
    assert whole.history()["train_loss"].equals(broken.history()["train_loss"])


def test_a_damaged_checkpoint_starts_the_run_afresh(tiny):
    run = tiny().runs[0]
    with pytest.raises(Killed):
        train(run, progress=kill_at(0.5))
    checkpoint = run.folder / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-50])
    assert steps_taken(run)[0] == 0
    assert run.finished


@pytest.mark.parametrize(
    ("name", "retrained"),
    [("weights.safetensors", True), ("run.json", True), ("predictions.csv", False)],
)
def test_a_finished_run_is_skipped_until_a_file_is_damaged(tiny, name, retrained):
    run = tiny().runs[0]
    train(run)
    assert not steps_taken(run)
    whole = (run.folder / name).read_bytes()
    (run.folder / name).write_bytes(whole[:-20])
    assert not run.finished
    assert bool(steps_taken(run)) == retrained
    assert run.finished


def test_old_runs_never_count_for_a_new_recipe_grid_or_photo(tiny, tmp_path):
    for run in tiny().runs:
        train(run)
    assert tiny(heads="coral").results().heads == ["coral"]
    changed = [tiny(overrides={"rotation": 5}), tiny(seeds=2)]
    save_noise(tmp_path / "own/banana/Ripe/new.png", 0)
    for book in [*changed, tiny()]:
        with pytest.raises(WorkbookError, match="Run 02_training first"):
            book.results()


def test_two_callers_train_a_run_once(tiny):
    with ThreadPoolExecutor(2) as pool:
        steps = list(pool.map(steps_taken, [tiny().runs[0], tiny().runs[0]]))
    assert sorted(map(bool, steps)) == [False, True]


def test_divergence_is_an_error_not_a_result(tiny):
    run = tiny(overrides={"learning_rate": 1e30}).runs[0]
    with pytest.raises(WorkbookError, match="diverged"):
        train(run)
    assert not run.finished


@pytest.mark.parametrize("head", ["ce", "coral"])
def test_saliency_matches_finite_differences(head):
    torch.manual_seed(0)
    network = build_network(Recipe(backbone="test_resnet", image_size=32), head, 4)
    network.backbone = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 32 * 32, 96))
    pixels = np.random.default_rng(0).integers(50, 200, (1, 32, 32, 3), dtype=np.uint8)
    probabilities = network.predict(pixels)[0][0]
    grade = probabilities.argmax() if head == "ce" else np.searchsorted(probabilities.cumsum(), 0.5)
    nudges = np.zeros((3, 32, 32, 3), np.uint8)
    nudges[range(3), 5, 9, range(3)] = 20
    slopes = (network.predict(pixels + nudges)[0] - network.predict(pixels - nudges)[0])[
        :, grade
    ] / (40 / 255)
    assert saliency(network, pixels, "grade")[0, 5, 9] == pytest.approx(
        np.linalg.norm(slopes), rel=0.02
    )


def test_weights_can_be_read_by_whoever_can_read_the_other_files(tiny):
    train(run := tiny().runs[0])
    weights, history = ((run.folder / name).stat().st_mode for name in (WEIGHTS_FILE, HISTORY_FILE))
    assert weights == history
