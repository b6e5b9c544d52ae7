"""A document has one id in every command."""

import csv
import json
from pathlib import Path

import pytest

from tests.helpers import command, demo_rows, documents_of, read_csv, train_with
from textclf.config import make_config
from textclf.errors import DataError
from textclf.evaluation.predictions import id_aliases
from textclf.jobs.evaluate import evaluate
from textclf.jobs.predict import predict
from textclf.jobs.train import train

ROWS = demo_rows(600)
LINEAR = {"model.members": ["baseline"], "run": "run", "shard.dir": "shards"}


def write_csv(name, rows, blank=3):
    """Write rows with a reference in a column of an unusual name, and one row without text."""
    Path(name).parent.mkdir(exist_ok=True)
    cells = [[row["text"], "|".join(row["labels"]), row["id"]] for row in rows]
    if blank:
        cells.insert(blank, ["", "billing", "blank"])
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([["text", "labels", "case"], *cells])
    return name


def predicted_ids(path):
    predict(make_config({"run": "run", "input": path, "output": "predicted.csv"}))
    return [row["id"] for row in read_csv("predicted.csv")]


def scores(**keys):
    evaluate(make_config({"predictions": "predicted.csv", "output": "scores", **keys}))
    return json.loads(Path("scores/metrics.json").read_text())


@pytest.mark.parametrize("names", [("a.csv", "b.csv"), ("train/data.csv", "test/data.csv")])
def test_a_blank_text_and_a_ready_made_part_shift_nothing(names):
    corpus, test = write_csv(names[0], ROWS[:500]), write_csv(names[1], ROWS[500:])
    _, metrics = train_with(LINEAR | {"data.path": corpus, "data.test_path": test})
    ids = predicted_ids(test)
    assert ids == [f"{test}:{row}" for row in range(2, 103)]
    assert [d.id for d in documents_of(Path("shards"), "test")] == ids[:3] + ids[4:]
    for keys in ({"run": "run"}, {"input": test}):
        assert scores(**keys)["micro_f1"] == pytest.approx(metrics["test"]["micro_f1"])


def test_the_report_names_the_row_that_a_spreadsheet_shows():
    train(make_config(LINEAR | {"data.path": write_csv("a.csv", ROWS)}))
    sheet, errors = [None, None, *read_csv("a.csv")], read_csv("run/label_errors.csv")
    assert errors
    for error in errors:
        assert sheet[int(error["id"].removeprefix("a.csv:"))]["text"] == error["text"]


def test_predict_remembers_the_id_column_and_so_does_an_export():
    train(make_config(LINEAR | {"data.path": write_csv("a.csv", ROWS), "data.id_column": "case"}))
    assert predicted_ids(write_csv("b.csv", ROWS[:9], 0)) == [row["id"] for row in ROWS[:9]]
    command("export", "run=run", "output=export")
    line = command("predict", "run=export", stdin='{"case": "x7", "text": "Hello"}').stdout
    assert json.loads(line)["id"] == "x7"


def test_counted_ids_are_matched_only_where_no_row_can_be_missing():
    lines = [f"{number},{'|'.join(row['labels'])}\n" for number, row in enumerate(ROWS[:20], 1)]
    Path("predicted.csv").write_text("".join(["id,labels\n", *reversed(lines)]))
    assert scores(input=write_csv("a.csv", ROWS[:20], 0))["micro_f1"] == 1
    with pytest.raises(DataError, match=r"such as id 'a.csv:2'; its own first id is '20'"):
        scores(input=write_csv("a.csv", ROWS[:19]))


def test_counted_ids_of_old_shards_match_new_predictions_and_users_ids_nothing_else():
    assert id_aliases(["1", "2"], ["a.csv:2", "a.csv:3"]) == {"1": "a.csv:2", "2": "a.csv:3"}
    assert id_aliases(["x", "y"], ["1", "2"]) == id_aliases(["1", "2"], ["x", "y"]) == {}
    assert id_aliases(["a.csv:2"], ["b.csv:2"]) == {"a.csv:2": "a.csv:2"}


def test_row_numbers_of_a_file_that_was_sorted_since_are_refused():
    write_csv("truth.csv", ROWS, blank=0)

    def write_predictions(rows):
        lines = [f"{number},{'|'.join(row['labels'])}\n" for number, row in enumerate(rows, 1)]
        Path("predicted.csv").write_text("".join(["id,labels\n", *lines]))

    write_predictions(ROWS)
    assert scores(input="truth.csv")["micro_f1"] == 1
    write_predictions(sorted(ROWS, key=lambda row: row["text"]))
    with pytest.raises(DataError, match="Was one of them sorted"):
        scores(input="truth.csv")
