"""The estimates against known truths, on scores from a simulated model."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, logit
from sklearn.metrics import f1_score

from textclf.auditing.checks import CheckedSample, checked_micro_f1, checked_shares, rows_to_halve
from textclf.auditing.draw import Draw, progress, weights_of
from textclf.auditing.shares import ScoreSums, ShareEstimator
from textclf.auditing.slices import differs
from textclf.model.sampling import LowestLots
from textclf.text.columns import Strings

USUAL, MOVED = np.array([0.3, 0.1, 0.05, 0.02]), np.array([0.1, 0.3, 0.05, 0.08])
NONE = np.empty(0)


def documents(rng, shares, count, separation=2.5):
    """Return scores that are calibrated for the usual shares, and the truth."""
    truth = rng.random((count, len(shares))) < shares
    evidence = 2.5 * (rng.normal(size=truth.shape) + separation * truth - 1.25)
    return sparse.csr_array(expit(evidence + logit(USUAL))), sparse.csr_array(truth.astype(int))


def sums_of(scores):
    columns = scores, scores.power(2), scores > 0.5
    return ScoreSums(scores.shape[0], *(own.sum(axis=0) for own in columns))


def drawn(rng, scores, count):
    weights = weights_of(scores)
    lots = rng.random(len(weights)) / weights
    order = np.argsort(lots)
    return order[:count], Draw(None, lots[order], weights[order]).chances(count)


def holds(estimate, truth):
    return (estimate.low <= truth) & (truth <= estimate.high)


def test_a_changed_mix_is_estimated_far_better_than_by_counting():
    rng, ours, counting, held = np.random.default_rng(0), [], [], []
    for _ in range(25):
        estimator = ShareEstimator(*documents(rng, USUAL, 4000))
        scores, truth = documents(rng, MOVED, 2000)
        found, true = estimator(sums := sums_of(scores)), truth.mean(axis=0)
        ours.append(abs(found.estimate - true))
        counting.append(abs(sums.chosen / 2000 - true))
        held.append(holds(found, true))
        assert (found.high - found.low).max() < 0.15
    assert np.mean(ours) < 0.4 * np.mean(counting)
    assert np.mean(held) >= 0.9


@pytest.mark.parametrize("separation", [2.5, 0.5])
def test_checked_rows_hold_the_truth_even_if_the_model_has_gone_bad(separation):
    rng, held, scores_held = np.random.default_rng(1), [], []
    estimator = ShareEstimator(*documents(rng, USUAL, 4000))
    scores, truth = documents(rng, MOVED, 3000, separation)
    alone, chosen = estimator(sums := sums_of(scores)), (scores > 0.5).astype(int)
    true, true_f1 = truth.mean(axis=0), f1_score(truth, chosen, average="micro")
    assert holds(alone, true).all() == (separation == 2.5)
    estimates = []
    for _ in range(200):
        rows, chances = drawn(rng, scores, 200)
        found = checked_shares(CheckedSample(chances, scores[rows], truth[rows]), sums, alone)
        micro_f1 = checked_micro_f1(chances, chosen[rows], truth[rows], NONE)
        held.append(holds(found, true))
        scores_held.append(holds(micro_f1, true_f1))
        estimates.append([*found.estimate, micro_f1.estimate])
    assert 0.93 <= np.mean(held) < 1
    assert 0.91 <= np.mean(scores_held) < 1
    np.testing.assert_allclose(np.mean(estimates, axis=0), [*true, true_f1], atol=0.015)


def test_checking_every_row_gives_the_truth_itself():
    rng = np.random.default_rng(2)
    scores, truth = documents(rng, MOVED, 150)
    rows, chances = drawn(rng, scores, 150)
    alone = ShareEstimator(*documents(rng, USUAL, 500))(sums := sums_of(scores))
    found = checked_shares(CheckedSample(chances, scores[rows], truth[rows]), sums, alone)
    np.testing.assert_allclose(found, [truth.mean(axis=0)] * 3, atol=1e-9)
    chosen = (scores > 0.5).astype(int)
    micro_f1 = checked_micro_f1(chances, chosen[rows], truth[rows], NONE)
    np.testing.assert_allclose(micro_f1, [f1_score(truth, chosen, average="micro")] * 3)
    assert rows_to_halve(150, 150) == 0


def test_the_rows_that_are_asked_for_halve_the_interval():
    rng = np.random.default_rng(3)
    scores, truth = documents(rng, USUAL, 5000)
    chosen = (scores > 0.5).astype(int)

    def width(count):
        samples = (drawn(rng, scores, count) for _ in range(30))
        found = [checked_micro_f1(own, chosen[rows], truth[rows], NONE) for rows, own in samples]
        return np.mean([own.high - own.low for own in found])

    assert width(200 + rows_to_halve(200, 5000)) / width(200) == pytest.approx(0.5, abs=0.06)


def test_only_a_start_of_the_order_with_few_gaps_counts():
    is_checked = np.arange(200) < 100
    is_checked[[30, 60]], is_checked[[150, 199]] = False, True
    reached, checked, skipped = progress(is_checked)
    assert (reached, len(checked), skipped.tolist()) == (100, 98, [30, 60])
    assert progress(np.arange(200) % 2 == 1).reached == 0


def test_changes_between_months_are_named_and_chance_is_not():
    rng = np.random.default_rng(4)
    estimator = ShareEstimator(*documents(rng, USUAL, 3000))

    def month(shares, count):
        return (sums := sums_of(documents(rng, shares, count)[0])), estimator(sums)

    assert differs(month(USUAL, 1000), month(MOVED, 1000), 4).tolist() == [True, True, False, True]
    assert sum(differs(month(MOVED, 100), month(MOVED, 3000), 4).any() for _ in range(40)) <= 4


def test_a_stream_keeps_its_lowest_lots_and_little_more():
    lots, kept = np.random.default_rng(5).random(5000), LowestLots(20)
    for some in np.split(lots, 100):
        kept.add(some, Strings.of(map(str, some)))
        assert sum(map(len, kept._rows)) <= 2 * 20
    assert list(kept.kept()[1]) == list(map(str, np.sort(lots)[:20]))
