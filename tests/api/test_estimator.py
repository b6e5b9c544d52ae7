import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score, get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils import estimator_checks

import textclf
from tests.helpers import demo_rows
from textclf.cli.composing import compose, recipe_keys, recipes
from textclf.config import make_config

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = demo_rows(700)
TEXTS = [row["text"] for row in ROWS]
LISTS = [[f" {name}, etc" for name in row["labels"]] for row in ROWS]
MATRIX = np.pad(MultiLabelBinarizer().fit_transform(LISTS), [(0, 0), (1, 0)])


def tiny(**changes):
    sizes = {"units": 16, "embedding_size": 16, "epochs": 1, "batch_size": 32}
    return textclf.TextClassifier(**sizes | changes)


@pytest.mark.parametrize("name", recipes())
def test_a_recipe_is_the_same_as_on_the_command_line(name):
    assert make_config({}, recipe_keys(name)).flat() == compose([f"model={name}"]).flat()


def test_lists_in_lists_out_and_it_pickles_clones_and_saves(tmp_path, capsys):
    model = tiny().fit(pd.Series(["", *TEXTS[1:500]]), pd.Series(LISTS[:500]))
    said = model.predict(TEXTS[500:])
    assert capsys.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
    binarizer = MultiLabelBinarizer().fit(LISTS)
    assert list(model.classes_) == list(binarizer.classes_)
    f1 = f1_score(binarizer.transform(LISTS[500:]), binarizer.transform(said), average="micro")
    assert model.score(TEXTS[500:], LISTS[500:]) == pytest.approx(f1)
    assert f1 > 0.8
    again = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(again.predict_proba(TEXTS[:9]), model.predict_proba(TEXTS[:9]))
    model.save("run")
    assert textclf.load("run").predict(TEXTS[500:]) == said
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        clone(model).predict(["a"])


def test_a_pickle_names_the_public_class():
    assert b"textclf.api" not in pickle.dumps(tiny())


def linear():
    return textclf.TextClassifier("linear", settings={"split.folds": 1})


def test_cross_validation_on_columns_of_names_with_blanks():
    names = pd.DataFrame(LISTS).add_prefix("label ")
    assert names.isna().any(axis=None)
    assert cross_val_score(linear(), TEXTS, names, cv=2, error_score="raise").min() > 0.7


@pytest.mark.parametrize("is_fitted", [False, True])
def test_model_selection_on_label_lists(is_fitted):
    model = linear().fit(TEXTS, LISTS) if is_fitted else linear()
    assert cross_val_score(model, TEXTS, LISTS, cv=2, error_score="raise").min() > 0.7
    search = GridSearchCV(model, {"goal": ["macro_f1"]}, cv=2, error_score="raise")
    assert search.fit(TEXTS, LISTS).score(TEXTS, LISTS) > 0.7
    said = cross_val_predict(model, TEXTS, LISTS, cv=2)
    assert np.mean([sorted(found) == given for found, given in zip(said, LISTS, strict=True)]) > 0.7


def test_a_data_frames_columns_are_matched_by_name():
    table = pd.DataFrame(MATRIX, columns=list("abcdefg"))
    model = linear().fit(TEXTS, table)
    assert model.score(TEXTS, table.iloc[:, ::-1]) == model.score(TEXTS, MATRIX) > 0.9


def test_two_labels_are_two_targets():
    two = MATRIX[:, 1:3]
    model = linear().fit(TEXTS, two)
    area = roc_auc_score(two, model.predict_proba(TEXTS))
    assert get_scorer("roc_auc")(model, TEXTS, two) == pytest.approx(area)
    scores = cross_val_predict(model, TEXTS, two, cv=2, method="predict_proba")
    assert roc_auc_score(two, scores) > 0.9
    lists = [["yes" if row[0] else "no"] for row in two]
    said = cross_val_predict(linear().fit(TEXTS, lists), TEXTS, lists, cv=2)
    assert np.mean([found == given for found, given in zip(said, lists, strict=True)]) > 0.9


@pytest.mark.parametrize(
    "name",
    [  # All of scikit-learn's checks that feed the estimator no table of numbers.
        "estimator_cloneable",
        "estimator_tags_renamed",
        "valid_tag_types",
        "estimator_repr",
        "no_attributes_set_in_init",
        "do_not_raise_errors_in_init_or_set_params",
        "estimators_unfitted",
        "mixin_order",
        "parameters_default_constructible",
        "get_params_invariance",
        "set_params",
    ],
)
def test_scikit_learns_own_checks(name):
    getattr(estimator_checks, f"check_{name}")("TextClassifier", textclf.TextClassifier())


def test_what_its_other_checks_ask_holds_for_texts():
    model = linear()
    parameters = clone(model).get_params()
    assert model.fit(np.array(TEXTS), MATRIX) is model
    assert model.get_params() == parameters
    assert all(name in parameters or "_" in (name[0], name[-1]) for name in vars(model))
    state, scores = dict(vars(model)), model.predict_proba(TEXTS)
    assert all(value is state[name] for name, value in vars(model).items())
    np.testing.assert_allclose(model.predict_proba(TEXTS[9::-1]), scores[9::-1], atol=1e-6)
    np.testing.assert_array_equal(model.fit(TEXTS, MATRIX).predict_proba(TEXTS), scores)


def test_grid_search_on_a_matrix_with_an_empty_column():
    grid = {"learning_rate": np.array([1e-6, 0.05])}
    scoring = {"f1": "f1_micro", "area": "average_precision"}
    folds = [(np.arange(500), np.arange(500, 700))]
    search = GridSearchCV(
        tiny(model="lstm", epochs=6),
        grid,
        scoring=scoring,
        refit="f1",
        cv=folds,
        error_score="raise",
    ).fit(TEXTS, MATRIX)
    assert search.best_params_ == {"learning_rate": 0.05}
    assert list(search.cv_results_["rank_test_area"]) == [2, 1]
    assert f1_score(MATRIX, search.predict(TEXTS), average="micro") > 0.7
    assert not search.predict_proba(TEXTS[:5])[:, 0].any()


@pytest.mark.parametrize(
    ("changes", "texts", "y", "message"),
    [
        ({}, ["a", "b"], [["x"], "y"], "not a list of labels"),
        ({}, ["a", "b"], [["x"]], "2 texts and y 1 rows"),
        ({}, ["a", None], [["x"], []], r"texts\[1\]"),
        ({}, ["a", "b"], [[], []], "nothing to learn"),
        ({}, pd.DataFrame({"p": ["a"], "q": ["b"]}), [["x"]], "without the column"),
        ({}, ["a", "b"], np.array([[0, 2], [1, 0]]), "other than 0 and 1"),
        ({"epochs": 0}, ["a"], [["x"]], "train.epochs=0"),
        ({"settings": {"run": "here"}}, ["a"], [["x"]], "is for files"),
    ],
)
def test_bad_input_is_named(changes, texts, y, message):
    with pytest.raises(textclf.TextclfError, match=message):
        tiny(**changes).fit(texts, y)
