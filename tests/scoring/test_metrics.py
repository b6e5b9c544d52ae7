import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics as reference

from textclf.config import ThresholdConfig
from textclf.scoring.decision import DecisionRule
from textclf.scoring.metrics import Outcome, measure
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import tune_thresholds

pytestmark = pytest.mark.filterwarnings("ignore:No positive class")


def scored(matrix, truth):
    """Tune and measure in blocks of a few rows."""
    scores, truth = Scores.dense(matrix), sparse.csr_array(truth)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("textclf.scoring.scores.BLOCK_CELLS", 50)
        rule = DecisionRule(tune_thresholds(Ranking.of(scores, truth), ThresholdConfig()))
        return measure(Outcome.of(scores, rule.chosen(scores), truth, rule)), rule.thresholds


@given(st.integers(0, 10_000), st.sampled_from([1, 6]))
def test_metrics_equal_scikit_learns_with_ties_and_empty_labels(seed, decimals):
    rng = np.random.default_rng(seed)
    truth = (rng.random((40, 7)) < [0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0]) * 1
    matrix = (0.7 * rng.random(truth.shape) + 0.3 * truth).round(decimals).astype(np.float32)
    ours, thresholds = scored(matrix, truth)
    said = matrix >= thresholds
    for average in ("micro", "macro"):
        f1 = reference.f1_score(truth, said, average=average, zero_division=0)
        precision = reference.average_precision_score(truth, matrix, average=average)
        assert ours[f"{average}_f1"] == pytest.approx(f1)
        assert ours[f"{average}_average_precision"] == pytest.approx(precision)
    assert ours["exact_match"] == pytest.approx(reference.accuracy_score(truth, said))
    assert ours["micro_recall"] == pytest.approx(
        reference.recall_score(truth, said, average="micro")
    )
    p, r, _ = reference.precision_recall_curve(truth.ravel(), matrix.ravel())
    assert ours["micro_f1"] == pytest.approx((2 * p * r / np.maximum(p + r, 1e-9)).max())


def test_ranking_scores_equal_scikit_learns():
    rng = np.random.default_rng(0)
    truth = (rng.random((60, 40)) < rng.random((60, 1)) ** 3) * 1
    matrix = (0.8 * rng.random(truth.shape) + 0.2 * truth).astype(np.float32)
    ours, _ = scored(matrix, truth)
    for k in (5, 20):
        assert ours[f"ndcg_at_{k}"] == pytest.approx(reference.ndcg_score(truth, matrix, k=k))
    top = matrix >= np.sort(matrix)[:, [-20]]
    recall = reference.recall_score(truth, top, average="samples", zero_division=0)
    assert ours["recall_at_20"] == pytest.approx(recall)


def test_precision_at_k_and_a_threshold_halfway_between_the_classes():
    matrix = np.array([[0.9, 0.8, 0.1], [0.1, 0.2, 0.9], [0.2, 0.1, 0.1], [0.9, 0, 0]], np.float32)
    ours, thresholds = scored(matrix, (matrix > 0.5) * 1)
    assert [ours[f"precision_at_{k}"] for k in (1, 3, 5)] == pytest.approx([3 / 4, 4 / 12, 4 / 20])
    assert thresholds == pytest.approx(0.5)


def test_no_true_label_at_all_scores_zero():
    ours, _ = scored(np.full((5, 2), 0.1, np.float32), np.zeros((5, 2), int))
    assert (ours["micro_f1"], ours["micro_average_precision"], ours["exact_match"]) == (0, 0, 1)
