"""The estimator's `y` is read as a file's labels are."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import textclf
from tests.helpers import demo_rows
from textclf.api.targets import read_targets

LISTS = [["a", "b"], ["a"], ["c", "a", "b"], ["b"], ["c"]] * 3
CELLS = pd.Series(["|".join(own) for own in LISTS])
FLAGS = [{name: float(name in own) for name in "abc"} for own in LISTS]


@pytest.mark.parametrize(
    "y",
    [
        CELLS,
        FLAGS,
        pd.DataFrame(FLAGS).replace({0: None, 1: "x"}),
        pd.DataFrame(FLAGS).replace(0, float("nan")),
        CELLS.str.split("|", expand=True),
        CELLS.str.split("|", expand=True).values.tolist(),
        CELLS.str.split("|", expand=True).fillna("NA").to_numpy(),
        CELLS.astype("string").str.split("|", expand=True),
        pd.DataFrame({"labels": LISTS}),
        pl.DataFrame({"labels": LISTS}).lazy(),
        pl.Series(LISTS),
        pa.table({"labels": LISTS}),
        [["A", "b"], *LISTS[1:]],
    ],
)
def test_every_form_gives_the_same_labels(y):
    targets = read_targets(y)
    assert targets.names == ["a", "b", "c"]
    assert list(map(set, targets.rows)) == list(map(set, LISTS))


def test_classes_whose_names_have_spaces_or_commas_stay_whole():
    classes = ["hate speech", "hate", "speech", "Health, Education"] * 5
    assert read_targets(classes).names == sorted({*classes})


@pytest.mark.parametrize("y", [["a", None, "b"], ["a", " ", "b"], [{"a": 0.4}, {"a": 1}]])
def test_what_is_no_label_is_named(y):
    with pytest.raises(textclf.TextclfError, match=r"y\[[01]\]"):
        read_targets(y)


@pytest.mark.parametrize("is_flat", [False, True])
def test_a_label_that_only_has_a_description_is_a_class(is_flat, tmp_path):
    rows = [row for row in demo_rows(150) if row["labels"]]
    (tmp_path / "d.csv").write_text("billing,an invoice is wrong\ngarden,roses and their thorns\n")
    y = [row["labels"][0] if is_flat else row["labels"] for row in rows]
    model = textclf.TextClassifier("linear", settings={"labels.descriptions": "d.csv"})
    model.fit(pl.DataFrame({"text": [row["text"] for row in rows]}).lazy(), y)
    scores = model.predict_proba(pa.table({"text": ["roses and thorns"]}))
    assert model.classes_[scores.argmax()] == "garden"
    assert "garden" in model.predict(pa.array(["roses and thorns"]))[0]
