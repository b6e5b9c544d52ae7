"""What a few percent of blank labels are taken to mean."""

from pathlib import Path

import pytest

from tests.helpers import demo_rows, shard, train_with
from textclf.config import make_config
from textclf.errors import DataError
from textclf.jobs.evaluate import evaluate
from textclf.system.sheets import write_table

ROWS = demo_rows(1000)
LABELLED = [row for row in ROWS if row["labels"]]


def sheet(rows, is_blank=lambda n: False, none="", name="a.csv"):
    cells = ("" if is_blank(n) else "|".join(row["labels"]) or none for n, row in enumerate(rows))
    write_table(
        Path(name), ["text", "labels"], [*zip((r["text"] for r in rows), cells, strict=True)]
    )
    return name


@pytest.mark.parametrize(
    ("rows", "is_blank"),
    [
        (LABELLED[:900], lambda n: n % 100 < 36 and n % 2),
        (LABELLED[:900], lambda n: n >= 738),
        (LABELLED[:100], lambda n: n >= 82),
    ],
)
def test_rows_that_are_not_labelled_yet_are_set_aside(rows, is_blank):
    manifest = shard(sheet(rows, is_blank)).manifest
    assert manifest.summary.unlabelled == 0.18 * len(rows)
    assert "taken as not labelled yet" in " ".join(manifest.notes)


def test_blanks_are_unlabelled_where_other_rows_say_that_they_have_no_label():
    summary = shard(sheet(ROWS, lambda n: n % 20 == 0, none="[]")).manifest.summary
    assert summary.unlabelled == 50 and summary.documents_without_labels > 30


def test_texts_that_are_about_no_label_stay_as_examples():
    manifest = shard(sheet(ROWS)).manifest
    assert manifest.summary.documents_without_labels == len(ROWS) - len(LABELLED) > 30
    assert "taken as examples of having no label" in " ".join(manifest.notes)


def test_too_few_to_tell_are_asked_about():
    path = sheet(LABELLED[:60], lambda n: n % 8 == 0)
    with pytest.raises(DataError, match=r"8 of 60.*data\.blank_labels=unlabelled"):
        shard(path)
    assert shard(path, data__blank_labels="negative").manifest.summary.unlabelled == 0


def test_evaluate_scores_no_row_that_is_not_labelled_yet():
    train_with({"data.path": sheet(LABELLED[:300]), "model.members": ["baseline"], "run": "run"})
    path = sheet(LABELLED[400:900], lambda n: n >= 450, name="b.csv")
    scores = evaluate(make_config({"run": "run", "input": path})).parts[path].standings.main
    assert scores["documents"] <= 450 and scores["micro_precision"] > 0.92
