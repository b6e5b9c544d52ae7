"""Data frames, one class a text, and scikit-learn's own tools."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

import textclf
from tests.helpers import TINY, command, demo_rows, write_encoder, write_jsonl
from textclf import TextClassifier
from textclf.config import make_config
from textclf.jobs.evaluate import evaluate

ROWS = demo_rows(1200)
TEXTS = [row["text"] for row in ROWS]
IS_REFUND = np.array([("refund" in row["labels"]) != (n % 9 == 0) for n, row in enumerate(ROWS)])
CLASSES = np.where(IS_REFUND, "refund", "usual")


@pytest.mark.parametrize(
    "y", [CLASSES, IS_REFUND, 10 - 8 * IS_REFUND, pd.Series(CLASSES), pl.Series(CLASSES)]
)
def test_a_flat_y_is_ordinary_classification(y):
    model = TextClassifier("linear").fit(TEXTS, y)
    assert is_classifier(model)
    np.testing.assert_array_equal(model.classes_, np.unique(list(y)))
    scores, predicted = model.predict_proba(TEXTS), model.predict(TEXTS)
    np.testing.assert_allclose(scores.sum(axis=1), 1, atol=1e-12)
    np.testing.assert_array_equal(predicted, model.classes_[scores.argmax(axis=1)])
    assert model.score(TEXTS, y) == pytest.approx(np.mean(predicted == np.asarray(y)))


def test_scikit_learns_scorers_and_wrappers_work():
    model = TextClassifier("linear", threads=1)
    assert cross_val_score(model, TEXTS, CLASSES, scoring="roc_auc", cv=2).min() > 0.7
    piped = make_pipeline(FunctionTransformer(lambda frame: frame["note"]), model)
    frame = pd.DataFrame({"note": TEXTS})
    assert cross_val_score(piped, frame, CLASSES, scoring="f1_macro", cv=2).min() > 0.7
    for wrapper in (CalibratedClassifierCV(model, cv=2), TunedThresholdClassifierCV(model, cv=2)):
        assert np.mean(wrapper.fit(TEXTS, CLASSES).predict(TEXTS) == CLASSES) > 0.8


def test_a_search_is_a_classifier_and_still_takes_label_lists():
    texts, y = TEXTS[:400], CLASSES[:400]
    search = GridSearchCV(TextClassifier("linear", threads=1), {"seed": [1]}, cv=2)
    assert cross_val_score(search, texts, y, scoring="roc_auc", cv=2).min() > 0.7
    votes = VotingClassifier([("search", search)], voting="soft")
    for wrapper in (CalibratedClassifierCV(search, cv=2), votes):
        assert np.mean(wrapper.fit(texts, y).predict(texts) == y) > 0.8
    assert search.fit(texts, [row["labels"] for row in ROWS[:400]]).best_score_ > 0.7


def test_a_lazy_frame_and_a_table_of_one_column_serve_as_x_and_y():
    lists = {"labels": [row["labels"] for row in ROWS[:300]]}
    expected = TextClassifier("linear").fit(TEXTS[:300], lists["labels"]).predict(TEXTS[:20])
    for table in (pl.LazyFrame, pa.table, pd.DataFrame):
        model = TextClassifier("linear").fit(table({"body": TEXTS[:300]}), table(lists))
        assert model.predict(table({"body": TEXTS[:20]})) == expected


@pytest.mark.parametrize(
    "check",
    [
        *("estimator_cloneable", "estimator_repr", "estimator_tags_renamed", "valid_tag_types"),
        *("no_attributes_set_in_init", "parameters_default_constructible", "mixin_order"),
        *("get_params_invariance", "set_params", "do_not_raise_errors_in_init_or_set_params"),
        "estimators_unfitted",
    ],
)
def test_the_estimator_checks_that_need_no_numbers_as_input(check):
    assert getattr(estimator_checks, f"check_{check}")("TextClassifier", TextClassifier()) is None


@pytest.mark.parametrize("y", [None, [0.5, 1.0], ["a", None], ["a", "a"], ["a", 1], [["a"], "b"]])
def test_a_y_that_is_no_classes_is_a_value_error(y):
    with pytest.raises(ValueError, match=r"\by\b") as raised:
        TextClassifier().fit(["one", "two"], y)
    assert isinstance(raised.value, textclf.TextclfError)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_gives_the_text_and_the_feature_columns(library):
    frame = library.DataFrame(
        {"subject": ["Hello"] * 1200, "body": TEXTS, "desk": CLASSES, "n": range(1200)}
    )
    settings = {"data.text_column": ["subject", "body"], "data.feature_columns": ["desk"]}
    with pytest.warns(UserWarning, match="'desk' alone"):
        model = TextClassifier("linear", settings=settings).fit(frame, frame["desk"])
    model.save("run")
    assert [own for [own] in textclf.load("run", threads=1).predict(frame)] == CLASSES.tolist()
    with pytest.raises(textclf.TextclfError, match=r"texts\[1\]"):
        model.predict(
            library.DataFrame({"subject": ["a", "b"], "body": ["c", None], "desk": ["", ""]})
        )


@pytest.mark.parametrize("recipe", ["auto", "tree", "lstm", "pretrained"])
def test_every_recipe_is_pickled_and_cloned(recipe):
    write_encoder(Path("tiny"))
    settings = {"split.folds": 1} | (TINY if recipe in ("lstm", "pretrained") else {})
    settings |= {"tokenizer.pretrained": "tiny"} if recipe == "pretrained" else {}
    model = TextClassifier(recipe, epochs=1, threads=1, settings=settings).fit(TEXTS, CLASSES)
    model.save("run")
    assert clone(model).get_params() == model.get_params()
    for fitted in (model, textclf.load("run")):
        expected = fitted.predict_proba(TEXTS[:20])
        for again in (pickle.loads(pickle.dumps(fitted)), copy.deepcopy(fitted)):
            np.testing.assert_allclose(again.predict_proba(TEXTS[:20]), expected, atol=1e-6)


def test_two_classes_get_roc_auc_a_verdict_and_a_rule_for_the_one_that_matters():
    rows = [
        {"text": text, "labels": [name]} for text, name in zip(TEXTS, CLASSES.tolist(), strict=True)
    ]
    write_jsonl(Path("a.jsonl"), rows[:400])
    write_jsonl(Path("b.jsonl"), rows[400:])
    said = command("train", "data.path=a.jsonl", "data.test_path=b.jsonl", "run=run").stdout
    assert "ROC AUC" in said and "average precision of refund" in said and "always guessing" in said
    assert len(list(filter(None, said.splitlines()))) <= 15

    found = evaluate(make_config({"run": "run"})).parts["test"].standings.main
    scores, truth = textclf.load("run").predict_proba(TEXTS[400:])[:, 0], IS_REFUND[400:]
    assert found["roc_auc"] == pytest.approx(roc_auc_score(truth, scores))
    assert found["average_precision"] == pytest.approx(average_precision_score(truth, scores))
    assert found["guessing_micro_f1"] == pytest.approx(f1_score(truth, 0 * truth, average="micro"))
    for threshold in (0.1, 0.9):
        chosen = textclf.load("run", label="refund", threshold=threshold).predict(TEXTS[400:])
        assert chosen == [["refund" if score >= threshold else "usual"] for score in scores]
    precise = textclf.load("run", label="refund", precision=0.95)
    assert precise.thresholds[0] > 0.5 and all(precise.predict(TEXTS))
