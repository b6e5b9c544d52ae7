import numpy as np
import pytest
from scipy import sparse
from sklearn.calibration import calibration_curve

from textclf.scoring.decision import DecisionRule
from textclf.scoring.metrics import Outcome
from textclf.scoring.mistakes import _first_of_each, find_mistakes
from textclf.scoring.scores import Scores


@pytest.fixture
def reviewed(monkeypatch):
    monkeypatch.setattr("textclf.scoring.scores.BLOCK_CELLS", 50)

    def run(matrix, truth):
        scores, rule = Scores.dense(matrix), DecisionRule(np.full(matrix.shape[1], 0.5))
        truth = sparse.csr_array(truth * 1)
        return find_mistakes(Outcome.of(scores, rule.chosen(scores), truth, rule))

    return run


def test_calibration_confusions_and_mistakes_equal_plain_counts(reviewed):
    rng = np.random.default_rng(0)
    matrix = rng.random((200, 4), np.float32)
    truth = rng.random(matrix.shape) < matrix
    found = reviewed(matrix, truth)
    true, mean = calibration_curve(truth.ravel(), matrix.ravel(), n_bins=10)
    assert [entry.true for entry in found.calibration] == pytest.approx(true)
    assert [entry.score for entry in found.calibration] == pytest.approx(mean)
    lost, gained = truth & (matrix < 0.5), ~truth & (matrix >= 0.5)
    counts = lost.T * 1 @ gained
    assert [n for _, _, n in found.confusions] == sorted(counts[counts > 0], reverse=True)
    assert all(counts[missed, chosen] == n for missed, chosen, n in found.confusions)
    for label, scores in enumerate(matrix.T):
        wrong = [case.score for case in found.wrong if case.label == label]
        assert wrong == sorted(scores[gained[:, label]], reverse=True)[:50]
        missed = [case.score for case in found.missed if case.label == label]
        assert missed == sorted(scores[lost[:, label]])[:50]
    assert all(lost[case.row, case.label] for case in found.missed)
    assert found.counts.hits.tolist() == (truth & ~lost).sum(axis=0).tolist()
    assert found.counts.chosen.tolist() == (matrix >= 0.5).sum(axis=0).tolist()
    for case in found.wrong:
        assert case.chosen == np.flatnonzero(matrix[case.row] >= 0.5).tolist()


def test_where_room_is_short_every_label_keeps_its_surest_mistakes(reviewed, monkeypatch):
    monkeypatch.setattr("textclf.scoring.mistakes._MOST_MISTAKES", 7)
    monkeypatch.setattr("textclf.scoring.mistakes._HEAD_START", 0)
    matrix = np.random.default_rng(0).random((200, 3), np.float32) / 2
    truth = np.arange(200)[:, None] < [200, 100, 1]
    found = reviewed(matrix, truth).missed
    for label, kept in enumerate([3, 3, 1]):
        lowest = sorted(matrix[truth[:, label], label])[:kept]
        assert [case.score for case in found if case.label == label] == lowest


def test_a_label_that_is_never_learnt_is_not_taken_for_an_error(reviewed):
    truth = np.zeros((100, 2), bool)
    truth[:50, 0] = truth[90:, 1] = True
    matrix = np.where(truth, [0.95, 0.001], 0.02).astype(np.float32)
    truth[3, 0], truth[70, 0] = False, True
    first, second, *rest = reviewed(matrix, truth).suspects
    assert [(c.row, c.is_given) for c in (first, second)] == [(3, False), (70, True)]
    assert all(case.weight < 0.01 for case in rest)


def test_each_of_thousands_of_labels_gets_a_case_and_the_foremost_several():
    labels = np.concatenate([np.arange(3000), np.full(40, 7)])
    kept = labels[_first_of_each(labels, np.linspace(0, 1, len(labels)), np.array([7]))]
    assert {*kept} == {*labels}
    assert (len(kept), (kept == 7).sum()) == (3010, 11)


def test_mistakes_keep_their_labels_in_whatever_order_a_document_lists_them():
    scores = Scores.dense(np.array([[0.1, 0.9, 0.2, 0.8, 0.3]]))
    truth = sparse.csr_array(([1, 1, 1], [4, 0, 2], [0, 3]), (1, 5))
    rule = DecisionRule(np.full(5, 0.5))
    found = find_mistakes(Outcome.of(scores, rule.chosen(scores), truth, rule))
    for cases, labels in ((found.missed, [0, 2, 4]), (found.wrong, [1, 3]), (found.suspects, [1])):
        assert [(c.label, c.score) for c in cases] == [(n, scores.values[0, n]) for n in labels]
