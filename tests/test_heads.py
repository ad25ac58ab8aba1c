import numpy as np
import pytest
import torch
from coral_pytorch.dataset import corn_label_from_logits, levels_from_labelbatch, proba_to_label
from coral_pytorch.losses import coral_loss, corn_loss
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

from ripeness_utils import metrics
from ripeness_utils.heads import HEADS, Coral, Corn, CrossEntropy

grade_counts, seeds = st.integers(2, 10), st.integers(0, 10_000)


def scrambled(head_type, grades, seed):
    """Logits of a head with wild parameters, as if training had pushed it anywhere."""
    torch.manual_seed(seed)
    head = head_type(5, grades).double().requires_grad_(False)
    for parameter in head.parameters():
        parameter.normal_(std=1.5)
    return head(torch.randn(16, 5).double()), torch.randint(grades, (16,))


@given(grade_counts, seeds)
def test_coral_loss_and_grade_match_coral_pytorch(grades, seed):
    logits, y = scrambled(Coral, grades, seed)
    levels = levels_from_labelbatch(y, grades, dtype=torch.float64)
    assert Coral.loss(logits, y).item() == pytest.approx(coral_loss(logits, levels).item())
    decoded = metrics.DECODERS[Coral.decoder](Coral.probabilities(logits).numpy())
    assert decoded.tolist() == proba_to_label(logits.sigmoid()).tolist()


@given(grade_counts, seeds, st.integers(0, 9))
def test_corn_loss_and_grade_match_coral_pytorch(grades, seed, highest):
    logits, y = scrambled(Corn, grades, seed)
    y = y.clamp(max=highest)  # the later questions may then have nobody to ask
    assert Corn.loss(logits, y).item() == pytest.approx(corn_loss(logits, y, grades).item())
    decoded = metrics.DECODERS[Corn.decoder](Corn.probabilities(logits).numpy())
    assert decoded.tolist() == corn_label_from_logits(logits).tolist()


@given(grade_counts, seeds)
def test_cross_entropy_is_the_log_loss_of_its_probabilities(grades, seed):
    logits, y = scrambled(CrossEntropy, grades, seed)
    probabilities = CrossEntropy.probabilities(logits / 4).numpy()
    expected = log_loss(y, probabilities, labels=range(grades))
    assert CrossEntropy.loss(logits / 4, y).item() == pytest.approx(expected)
    assert (
        metrics.DECODERS[CrossEntropy.decoder](probabilities).tolist() == logits.argmax(1).tolist()
    )


@pytest.mark.parametrize("head", HEADS)
@given(grade_counts, seeds)
def test_every_head_gives_a_distribution_over_the_grades(head, grades, seed):
    probabilities = HEADS[head].probabilities(scrambled(HEADS[head], grades, seed)[0]).numpy()
    assert probabilities.shape == (16, grades)
    assert probabilities.min() >= 0
    assert probabilities.sum(axis=1) == pytest.approx(1)


@given(grade_counts)
def test_a_new_coral_head_can_favour_every_grade(grades):
    logits = torch.linspace(-30, 30, 600)[:, None] + Coral(1, grades).biases().detach()
    assert Coral.probabilities(logits).max(dim=0).values.min() > 0.7


def test_mode_median_and_score_read_one_table_differently():
    probabilities = np.array([[0.4, 0.05, 0.25, 0.3]])
    assert (metrics.mode(probabilities)[0], metrics.median(probabilities)[0]) == (0, 2)
    assert metrics.score(probabilities)[0] == pytest.approx(1.45)


def ranges(grades, y):
    return y, torch.maximum(y, torch.randint(grades, y.shape))


@given(grade_counts, seeds)
def test_cross_entropy_of_a_range_is_that_of_its_summed_probability(grades, seed):
    logits, y = scrambled(CrossEntropy, grades, seed)
    low, high = ranges(grades, y)
    rows = zip(CrossEntropy.probabilities(logits).numpy(), low, high, strict=True)
    expected = np.mean([-np.log(row[a : b + 1].sum()) for row, a, b in rows])
    assert CrossEntropy.loss(logits, low, high).item() == pytest.approx(expected)


@given(grade_counts, seeds)
def test_corn_of_a_range_is_the_likelihood_of_that_range(grades, seed):
    logits, y = scrambled(Corn, grades, seed)
    low, high = ranges(grades, y)
    rows = zip(Corn.probabilities(logits / 3).numpy(), low, high, strict=True)
    expected = sum(-np.log(row[a : b + 1].sum()) for row, a, b in rows)
    questions = (low.sum() + (high < grades - 1).sum()).clamp(min=1).item()
    assert Corn.loss(logits / 3, low, high).item() == pytest.approx(expected / questions, abs=1e-9)


@pytest.mark.parametrize("head", HEADS)
def test_no_head_prefers_a_grade_within_a_range(head):
    sure_of = 20 * (torch.eye(4) if head == "ce" else 2 * torch.ones(4, 3).tril(-1) - 1)
    losses = [HEADS[head].loss(row[None], torch.tensor([1]), torch.tensor([2])) for row in sure_of]
    assert [loss.item() < 1e-3 for loss in losses] == [False, True, True, False]
