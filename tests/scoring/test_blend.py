import json
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, logit
from scipy.stats import bootstrap
from sklearn.calibration import calibration_curve
from sklearn.metrics import f1_score, log_loss, precision_score

from textclf.config import Goal, ThresholdConfig
from textclf.corpus.relabelling import Relabelling
from textclf.scoring.blending import Blender, _sample
from textclf.scoring.comparison import forecast, lead, tally
from textclf.scoring.policy import Policy
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import Scores
from textclf.scoring.thresholds import NEVER, tune_thresholds
from textclf.training.calibration import Calibration

NETWORK, BASELINE = "network", "baseline"


def stored(logits):
    return {name: Scores.dense(matrix) for name, matrix in logits.items()}


def world(seed, documents=4000):
    """Two overconfident members that each see half of the evidence. The last label is noise."""
    rng = np.random.default_rng(seed)
    halves = rng.normal(0, 2, (2, documents, 8)) * [2, 2, 1.5, 1.5, 0.4, 0.5, 0.6, 0]
    truth = rng.random((documents, 8)) < expit(halves.sum(0) - np.linspace(0, 6, 8).clip(max=5))
    logits = (3 * halves - 4).astype(np.float32)
    return {NETWORK: logits[0], BASELINE: logits[1]}, truth


def blender(logits, truth, support, data_hungry=()):
    return Blender(stored(logits), sparse.csr_array(truth * 1), support, data_hungry)


def fitted(logits, truth):
    """Return a blend as a function from arrays to an array."""
    blend = blender(logits, truth, truth.sum(0)).blend(list(logits))
    return lambda others: blend(stored(others)).values


def tuned(scores, truth, **keys):
    ranking = Ranking.of(Scores.dense(scores), sparse.csr_array(truth * 1))
    return tune_thresholds(ranking, ThresholdConfig(**keys))


@pytest.mark.parametrize("cells", [10**7, 20_000])
def test_the_blend_is_calibrated_and_beats_its_members_on_new_documents(cells, monkeypatch):
    monkeypatch.setattr("textclf.scoring.blending._MOST_CELLS", cells)
    (logits, truth), (unseen, answers) = world(0), world(1)
    scores = fitted(logits, truth)(unseen).ravel()
    np.testing.assert_allclose(*calibration_curve(answers.ravel(), scores), atol=0.05)
    for name in logits:
        alone = fitted({name: logits[name]}, truth)(unseen).ravel()
        assert log_loss(answers.ravel(), scores) < 0.85 * log_loss(answers.ravel(), alone)


def test_each_goal_wins_at_its_own_score_on_new_documents():
    (logits, truth), (unseen, answers) = world(0), world(1)
    blend = fitted(logits, truth)
    micro, macro, sure = (
        tuned(blend(logits), truth, goal=goal) for goal in ("micro_f1", "macro_f1", "precision")
    )
    scores = blend(unseen)

    def f1(thresholds, average):
        return f1_score(answers, scores >= thresholds, average=average, zero_division=0)

    assert f1(micro, "micro") > f1(macro, "micro")
    assert f1(macro, "macro") > f1(micro, "macro")
    assert sure[-1] == NEVER
    reached = precision_score(answers[:, :4], (scores >= sure)[:, :4], average=None)
    np.testing.assert_allclose(reached, 0.9, atol=0.04)


@pytest.mark.parametrize("goal", ["micro_f1", "macro_f1"])
def test_few_documents_get_one_threshold(goal):
    logits, truth = world(0, documents=150)
    blend = fitted(logits, truth)
    assert len(set(tuned(blend(logits), truth, goal=goal)) - {NEVER}) == 1


def test_one_threshold_does_not_let_a_poor_label_hide_behind_a_good_one():
    truth, scores = np.zeros((150, 2), bool), np.full((150, 2), 0.05, np.float32)
    truth[:100, 0] = truth[:2, 1] = True
    scores[:100, 0] = scores[:10, 1] = 0.9
    assert tuned(scores, truth, goal="precision").tolist() == [pytest.approx(0.475), NEVER]


def test_the_sample_of_cells_stays_bounded_with_many_labels(monkeypatch):
    monkeypatch.setattr("textclf.scoring.blending._MOST_CELLS", 5000)
    members = stored({BASELINE: np.full((300, 1000), -4, np.float32)})
    counts = _sample(members, sparse.eye_array(300, 1000).tocsr(), np.zeros(1000)).counts
    assert len(counts) < 5000
    assert counts.sum() == pytest.approx(300_000, rel=0.1)


def test_the_interval_agrees_with_scipys_paired_bootstrap():
    logits, truth = world(0, documents=500)
    scores = [expit(logits[NETWORK] + logits[BASELINE]), expit(logits[NETWORK])]

    def gap(rows):
        true, (ours, theirs) = truth[rows].ravel(), (s[rows].ravel() >= 0.5 for s in scores)
        return f1_score(true, ours) - f1_score(true, theirs)

    found = lead(
        *(tally(sparse.csr_array((s >= 0.5) * 1), sparse.csr_array(truth)) for s in scores)
    )
    rows = np.arange(500)
    low, high = bootstrap(
        [rows], gap, n_resamples=400, method="percentile", rng=0
    ).confidence_interval
    assert found["micro_f1"] == pytest.approx(
        {"difference": gap(rows), "low": low, "high": high}, abs=0.005
    )


def test_on_few_documents_a_useless_member_gets_no_say():
    (logits, truth), (unseen, answers) = world(0, documents=100), world(1)
    for matrices in (logits, unseen):
        matrices[NETWORK] = np.random.default_rng(2).permutation(matrices[NETWORK])
    both, alone = (fitted(some, truth) for some in (logits, {BASELINE: logits[BASELINE]}))
    losses = [log_loss(answers.ravel(), blend(unseen).ravel()) for blend in (both, alone)]
    assert losses[0] < 1.05 * losses[1]


def test_a_data_hungry_member_has_no_say_in_a_rare_label():
    logits, truth = world(0)
    blend = blender(logits, truth, np.array([1] + [3000] * 7), [NETWORK]).blend(list(logits))
    other = logits | {NETWORK: logits[NETWORK][::-1]}
    change = abs(blend.log_odds(stored(other)).values - blend.log_odds(stored(logits)).values).mean(
        0
    )
    assert change[0] < 0.02
    assert change[1:4].min() > 1


def held_out(logits, truth, goal):
    summary = SimpleNamespace(is_single_label=False)
    manifest = SimpleNamespace(summary=summary, relabelling=Relabelling())
    shards = SimpleNamespace(
        manifest=manifest, described=(), label_counts=lambda part: truth.sum(0)
    )
    matrix = sparse.csr_array(truth * 1)
    documents = SimpleNamespace(
        shards=shards, truth=matrix, labels=list("abcdefgh"), kept_labels=150
    )
    return Calibration(documents, stored(logits), {}, Policy(goal=Goal(goal=goal)))


@pytest.mark.parametrize("goal", ["micro_f1", "macro_f1"])
def test_the_forecast_covers_new_documents_and_is_not_flattered(goal):
    is_covered, tuned_gaps, untuned_gaps = [], [], []
    for seed in range(0, 80, 2):
        (logits, truth), (unseen, answers) = world(seed, 60), world(seed + 1, 3060)
        blend = fitted(logits, truth)
        thresholds = tuned(blend(logits), truth, goal=goal)
        counts = held_out(logits, truth, goal)._untuned_tally(list(logits))
        low, high = forecast(counts)["micro_f1"]
        is_chosen = blend(unseen) >= thresholds
        is_covered.append(low <= f1_score(answers[:60], is_chosen[:60], average="micro") <= high)
        real = f1_score(answers, is_chosen, average="micro")
        tuned_gaps.append(f1_score(truth, blend(logits) >= thresholds, average="micro") - real)
        untuned_gaps.append(counts[:, 0].sum() / counts[:, 1].sum() - real)
    assert np.mean(is_covered) >= 0.9
    assert np.mean(tuned_gaps) > 0.015 > abs(np.mean(untuned_gaps))


def test_more_evidence_raises_a_sure_label_even_where_given_labels_are_noisy():
    rng = np.random.default_rng(0)
    logits = (rng.choice([-5, 5], (3000, 4)) + rng.normal(0, 1.5, (3000, 4))).astype(np.float32)
    truth = (logits > 0) & (rng.random(logits.shape) > np.where(logits > 6, 0.1, 0.02))
    rising = np.full((8, 4), -5, np.float32)
    rising[:, 0] = np.arange(1, 9)
    log_odds = logit(fitted({BASELINE: logits}, truth)({BASELINE: rising}))
    assert np.diff(log_odds[:, 0]).min() > 0.15


def test_a_run_with_both_members_keeps_its_linear_members_macro_f1(shipped):
    metrics = json.loads((shipped.run / "metrics.json").read_text())
    assert metrics["valid"]["macro_f1"] >= metrics["baseline"]["valid"]["macro_f1"]


@pytest.mark.parametrize(("hits", "expected"), [(0, (0, 0.03)), (2, (0.97, 1))])
def test_an_interval_has_a_width_where_every_document_fares_alike(hits, expected):
    """By the rule of three, what 100 documents never showed may yet happen to 3 in 100."""
    low, high = forecast(np.tile([hits, 2, hits // 2, 1], (100, 1)))["micro_f1"]
    assert 0 <= low <= expected[0] and expected[1] <= high <= 1
