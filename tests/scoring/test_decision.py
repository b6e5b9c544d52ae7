from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import f1_score, precision_score, recall_score

from textclf.config import make_config
from textclf.corpus.relabelling import Relabelling
from textclf.errors import TextclfError
from textclf.scoring.decision import FREE, DecisionRule, LabelStructure, doubt
from textclf.scoring.label_rules import LabelRule, read_label_rules
from textclf.scoring.metrics import Outcome
from textclf.scoring.policy import Policy
from textclf.scoring.ranking import Ranking
from textclf.scoring.review import Review, ScoreSample
from textclf.scoring.scores import Scores

LABELS = ["a", "b", "c", "=d"]
RNG = np.random.default_rng(0)
SCORES = Scores.dense(RNG.beta(0.3, 0.8, (3000, 4)))
TRUTH = RNG.random((3000, 4)) < SCORES.values


def rule_for(**keys):
    config = make_config({f"threshold.{key}": value for key, value in keys.items()})
    policy = Policy.of(config.threshold, LABELS, Relabelling())
    ranking = Ranking.of(SCORES, sparse.csr_array(TRUTH * 1))
    return policy.constrain(policy.goal_rule(ranking, FREE), ranking, LABELS)


def listed(ranked):
    return ranked.split(ranked.labels.tolist())


def rules_file(tmp_path, content, encoding="utf-8"):
    (path := tmp_path / "rules.csv").write_text(content, encoding)
    return path


@given(st.integers(0, 1000), st.integers(0, 6), st.integers(0, 6))
def test_bounds_add_the_best_and_drop_the_weakest(seed, least, extra):
    scores = np.random.default_rng(seed).random((20, 6), np.float32)
    most = max(least + extra, 1)
    rule = DecisionRule(np.full(6, 0.5), min_labels=least, max_labels=most)
    for row, chosen in zip(scores, listed(rule.choose(Scores.dense(scores))), strict=True):
        count = min(max((row >= 0.5).sum(), least), most)
        assert chosen == np.argsort(-row)[:count].tolist()


def test_single_labels_get_what_is_asked_and_the_others_stay(tmp_path):
    path = rules_file(tmp_path, "label,precision,recall,threshold\na,0.9,,\nb,,0.95,\nc,,,0.123\n")
    rule, plain = rule_for(rules=str(path)), rule_for()
    chosen = rule.chosen(SCORES).toarray()
    assert 0.9 <= precision_score(TRUTH[:, 0], chosen[:, 0]) < 0.93  # with the margin for chance
    assert 0.95 <= recall_score(TRUTH[:, 1], chosen[:, 1]) < 0.96
    assert rule.thresholds[2:].tolist() == [0.123, plain.thresholds[3]]


def test_bounds_spare_the_labels_that_have_a_promise(tmp_path):
    path = rules_file(tmp_path, "label,precision,recall\na,0.9,\nb,,0.95\n")
    chosen = rule_for(rules=str(path), min_labels=1, max_labels=1).chosen(SCORES).toarray()
    assert (chosen.sum(axis=1) == 1).all()
    assert recall_score(TRUTH[:, 1], chosen[:, 1]) >= 0.95
    assert precision_score(TRUTH[:, 0], chosen[:, 0]) >= 0.88


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("label,precision\n=d,0.9\n", "utf-8"),
        ("Rules for March\n\nlabel,precision,recall\n=d,0.9\n", "utf-8"),
        ("sep=;\nlabel;precision\n=d;0.9\n", "utf-8"),
        ("Label ; Recall;Precision \r\n'=d ;;0,9\r\n;;\r\na;;\r\n", "utf-8-sig"),
        ("Category,precision,recall\n=D.,0.9,NA\n", "utf-8"),
        ('[{"label": "=d", "precision": 0.9}, {"label": "a"}]', "utf-8"),
        ("precision\tlabel\tnote\n90%\t=d\tlegal asked\n", "utf-16"),
    ],
)
def test_rules_are_read_as_people_save_them(content, encoding, tmp_path):
    found = read_label_rules(rules_file(tmp_path, content, encoding), LABELS)
    assert found == {"=d": LabelRule(kind="precision", value=0.9)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("label,precision\naa,0.9\n", "rules.csv:2.*Did you mean 'a'"),
        ("label,precision\na,0,9\n", "3 cells instead of 2"),
        ("label,precision\na,90\n", "0.9 or 90%"),
        ("label,precision\na,high\n", "not from 0 to 1"),
        ("label,precision\na,1\n", "0.99 or less"),
        ("label,precision,recall\na,0.9,0.5\n", "Keep one figure"),
        ("label,precision\na,0.9\na,0.8\n", "rules.csv:3.*a rule already"),
        ("label,precison\na,0.9\n", "'precison' is not a kind"),
        ("a,0.9\n", "no column 'label'"),
        ("label,precision\n", "no rule|no documents|empty"),
    ],
)
def test_a_bad_rule_is_named(content, message, tmp_path):
    with pytest.raises(TextclfError, match=message):
        read_label_rules(rules_file(tmp_path, content), LABELS)


@pytest.mark.parametrize("keys", [{"min_labels": 5}, {"min_labels": 2, "max_labels": 1}])
def test_bounds_that_cannot_hold_are_refused(keys):
    with pytest.raises(TextclfError, match=r"threshold\.min_labels"):
        rule_for(**keys)


def test_the_review_curve_equals_scikit_learns_and_rises():
    rule = rule_for()
    chosen = rule.chosen(SCORES)
    curve = Review(Outcome.of(SCORES, chosen, sparse.csr_array(TRUTH * 1), rule)).curve()
    order, chosen = np.argsort(-doubt(SCORES, chosen), kind="stable"), chosen.toarray()
    for point in curve[::6]:
        sent, kept = np.split(order, [int(point["share"] * len(order))])
        assert point["micro_f1"] == pytest.approx(
            f1_score(TRUTH[kept], chosen[kept], average="micro")
        )
        corrected = chosen.copy()
        corrected[sent] = TRUTH[sent]
        expected = f1_score(TRUTH, corrected, average="micro")
        assert point["micro_f1_corrected"] == pytest.approx(expected)
    assert curve[6]["micro_f1"] > curve[0]["micro_f1"] + 0.03


def test_documents_that_tie_as_the_least_sure_are_all_flagged():
    values = Scores.dense(np.array([[0.5, 0.4]] * 3 + [[0.99, 0.0]] * 7))
    rule = DecisionRule(np.full(2, 0.5))
    sample = ScoreSample.of(values)
    for share, count in [(0.01, 3), (0.3, 3), (1, 10)]:
        flagging = replace(rule, review_above=sample.doubt_of_least_sure(share, rule))
        assert flagging.flagged(values).tolist() == [True] * count + [False] * (10 - count)


def test_a_parents_rule_is_asked_of_the_labels_below_it():
    config = make_config({"threshold.label": "a", "threshold.value": 0.9}).threshold
    policy = Policy.of(config, ["a/b", "a/c", "d"], Relabelling(separator="/"))
    assert policy.rules == dict.fromkeys(["a/b", "a/c"], LabelRule(kind="threshold", value=0.9))


def test_a_learnt_parents_rule_holds_its_children_back():
    structure = LabelStructure.of(["a", "a/b"], Relabelling(separator="/").with_parents(), False)
    scores = Scores.dense(np.array([[0.95, 0.8], [0.4, 0.8]]))
    plain = DecisionRule(np.array([0.9, 0.5]), structure)
    assert plain.chosen(scores).toarray().tolist() == [[1, 1], [1, 1]]
    assert listed(replace(plain, last_added=(0,)).choose(scores)) == [[0, 1], []]


@pytest.mark.parametrize("threshold", [0.1, 0.99])
def test_a_single_label_model_takes_the_next_best_where_a_rule_bars_one(threshold):
    rule = DecisionRule(np.array([threshold, 0.8]), LabelStructure(is_single=True), last_added=(0,))
    scores = Scores.dense(np.array([[0.9 * threshold, 0.05], [1, 0.05]]))
    assert listed(rule.choose(scores)) == [[1], [0]]


def test_a_further_limit_never_raises_the_rules_own():
    rule = DecisionRule(np.zeros(4), max_labels=2, keeps_thresholds=True)
    assert [len(listed(rule.for_request(k).choose(SCORES[:1]))[0]) for k in (1, 3, None)] == [
        1,
        2,
        2,
    ]
