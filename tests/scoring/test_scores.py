"""Sparse scores give what the same scores give as a full array, with 0 for the labels left out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics as reference

from textclf.config import Goal
from textclf.corpus.relabelling import Relabelling
from textclf.scoring.blend import align_logits
from textclf.scoring.blending import Blender
from textclf.scoring.decision import DecisionRule, LabelStructure, doubt
from textclf.scoring.metrics import Outcome, measure
from textclf.scoring.mistakes import find_mistakes
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import tune_thresholds

pytestmark = pytest.mark.filterwarnings("ignore:No positive class")
seeds = st.integers(0, 10_000)


def world(seed, labels=30, kept=6):
    """Return sparse scores, the same as a full array, and the truth."""
    rng = np.random.default_rng(seed)
    truth = rng.random((40, labels)) < 3 / labels
    full = (0.8 * rng.random(truth.shape) + 0.2 * truth).astype(np.float32)
    best = Scores.dense(full).best(kept)
    full[full < np.sort(full)[:, [-kept]]] = 0
    return best, full, sparse.csr_array(truth * 1)


@given(seeds)
def test_the_best_labels_are_kept(seed):
    best, full, _ = world(seed)
    np.testing.assert_array_equal(best.toarray(), full)
    np.testing.assert_array_equal(Scores.concatenate([best[:7], best[7:]]).toarray(), full)
    np.testing.assert_array_equal(best.at(*np.indices(full.shape)), full)


@given(seeds, st.sampled_from(["micro_f1", "macro_f1", "precision"]))
def test_thresholds_and_metrics_are_those_of_the_full_array(seed, goal):
    best, full, truth = world(seed)
    found = []
    for scores in (best, Scores.dense(full)):
        rule = DecisionRule(tune_thresholds(Ranking.of(scores, truth), Goal(goal=goal)).clip(1e-6))
        outcome = Outcome.of(scores, rule.chosen(scores), truth, rule)
        found.append((measure(outcome), doubt(scores, outcome.chosen), find_mistakes(outcome)))
    (metrics, doubts, mistakes), (expected, expected_doubts, expected_mistakes) = found
    assert metrics == pytest.approx(expected)
    np.testing.assert_allclose(doubts, expected_doubts, atol=1e-6)
    assert mistakes.suspects == expected_mistakes.suspects
    np.testing.assert_allclose(mistakes.calibration, expected_mistakes.calibration)
    for average in ("micro", "macro"):
        precision = reference.average_precision_score(truth.toarray(), full, average=average)
        assert metrics[f"{average}_average_precision"] == pytest.approx(precision)


@given(seeds, st.sampled_from([None, 2]))
def test_a_parent_without_a_slot_still_comes_with_its_child(seed, most):
    best, full, _ = world(seed, labels=600)
    names = [f"{number:03}" for number in range(600)]
    parents = {name: [names[number % 10]] for number, name in enumerate(names) if number >= 10}
    structure = LabelStructure.of(names, Relabelling(parents=parents).with_parents(), False)
    rule = DecisionRule(np.full(600, 0.795), structure, max_labels=most)
    chosen = rule.chosen(best).toarray()
    np.testing.assert_array_equal(chosen, rule.chosen(Scores.dense(full)).toarray())
    rows, labels = chosen.nonzero()
    assert chosen[rows, labels % 10].all()


def test_members_that_keep_different_labels_are_blended_on_the_best_of_all():
    ours = Scores(np.float32([[3, -1]]), np.array([[2, 700]]), 1000)
    theirs = Scores(np.float32([[-2, 4]]), np.array([[2, 5]]), 1000)
    both = align_logits({"ours": ours, "theirs": theirs}, 150)
    found = {name: own.at(0, np.array([2, 5, 700])).tolist() for name, own in both.items()}
    assert found == {"ours": [3, -1, -1], "theirs": [-2, 4, -2]}


def test_sparse_scores_are_stored_and_read_whole(tmp_path):
    best, full, _ = world(0, labels=600)
    best.save(tmp_path / "a.npy")
    np.testing.assert_array_equal(Scores.load(tmp_path / "a.npy", 600, 150).toarray(), full)


def test_nothing_needs_a_cell_for_each_document_and_label():
    """As a full array, these scores would take 80 GB."""
    documents, labels, rng = 20_000, 1_000_000, np.random.default_rng(0)
    slots = np.arange(10) * 100_000 + rng.integers(0, 100_000, (documents, 10))
    logits = Scores(rng.normal(-2, 3, slots.shape).astype(np.float32), slots, labels)
    truth = logits.matrix(rng.random(slots.shape) < logits.sigmoid().values)
    scores = Blender({"a": logits}, truth, truth.sum(axis=0)).blend(["a"])({"a": logits})
    rule = DecisionRule(tune_thresholds(Ranking.of(scores, truth), Goal()))
    assert measure(Outcome.of(scores, rule.chosen(scores), truth, rule))["micro_f1"] > 0.7
