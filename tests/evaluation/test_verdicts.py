"""A score says what it seems to."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import bootstrap

import textclf
from tests.helpers import command, demo_rows, part_of, shifted, train_with, write_jsonl
from textclf.config import make_config
from textclf.errors import DataError
from textclf.evaluation.suggestion_files import Suggestion, write_suggestions
from textclf.jobs.evaluate import evaluate
from textclf.jobs.suggest import suggest
from textclf.runs.run import Run

ROWS = demo_rows(1000, words=30)
LINEAR = {"model.members": ["baseline"]}


def file(name, rows):
    return str(write_jsonl(Path(name), rows))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("verdicts")
    path = str(write_jsonl(home / "a.jsonl", ROWS[:500]))
    return str(train_with(LINEAR | {"data.path": path, "run": str(home / "run")})[0])


def scores(run, **keys):
    keys = {key.replace("__", "."): value for key, value in keys.items()}
    [part] = evaluate(make_config({"run": run} | keys)).parts.values()
    return part.standings.main


def test_the_interval_is_scipys_bootstrap_of_those_documents(run):
    rows = [*ROWS[500:900], *shifted(ROWS[900:], "")]
    chosen = textclf.load(run).predict([row["text"] for row in rows])
    pairs = [({*own}, {*row["labels"]}) for own, row in zip(chosen, rows, strict=True)]
    counts = np.array([(2 * len(own & true), len(own) + len(true)) for own, true in pairs]).T
    theirs = bootstrap(counts, lambda a, b: a.sum() / b.sum(), paired=True, rng=0, n_resamples=2000)
    ours = scores(run, input=file("b.jsonl", rows))["micro_f1_interval"]
    assert [*ours.values()] == pytest.approx(theirs.confidence_interval, abs=0.007)


def test_a_test_part_far_below_validation_is_the_verdict():
    keys = [f"data.path={file('a.jsonl', ROWS[:500])}", "model=linear", "run=run"]
    test = [row | {"labels": ["login", "refund"][: n % 5]} for n, row in enumerate(ROWS[500:])]
    said = command("train", *keys, f"data.test_path={file('b.jsonl', test)}").stdout
    found = json.loads(Path("run/metrics.json").read_text())["test"]
    low, high = found["micro_f1_interval"].values()
    assert low < found["micro_f1"] < high < 0.5
    for text in (said, Path("run/report.html").read_text()):
        assert "worse than always guessing" in text and "far below the validation part" in text
        assert f"{low:.3f} to {high:.3f}" in text and "expect a micro F1" not in text


def test_the_keys_of_a_training_score_its_test_part(run):
    paths = {
        "data__path": file("a.jsonl", ROWS[:800]),
        "data__test_path": file("b.jsonl", ROWS[800:]),
    }
    assert scores(run, **paths)["documents"] == 200


def test_rows_that_were_chosen_for_being_hard_are_in_no_score(run):
    hard = [Suggestion(row["id"], row["text"], [], "unsure of login") for row in ROWS[900:]]
    with Path("next.jsonl").open("wb") as sheet:
        write_suggestions(sheet, Path("next.jsonl"), hard)
    checked = [
        json.loads(line) | {"checked": True} for line in Path("next.jsonl").read_text().splitlines()
    ]
    typical = file("b.jsonl", ROWS[500:900])
    both = scores(run, data__path=[typical, file("next.jsonl", checked)])
    assert both == scores(run, data__path=typical)
    with pytest.raises(DataError, match="for being hard"):
        scores(run, data__path="next.jsonl")


def test_repeated_ids_pair_no_prediction_with_the_wrong_row(run):
    rows = [row | {"id": str(100 + n % 7)} for n, row in enumerate(ROWS[500:600])]
    for texts_missing in (0, 3):
        path = file("b.jsonl", [r | {"text": ""} for r in rows[:texts_missing]] + rows)
        command("predict", f"run={run}", f"input={path}", "output=p.csv")
        if texts_missing:
            with pytest.raises(DataError, match="Several rows have the id"):
                scores(None, input=path, predictions="p.csv")
        else:
            theirs = scores(None, input=path, predictions="p.csv")
            assert theirs["micro_f1"] == scores(run, input=path)["micro_f1"]


def test_only_likely_errors_are_listed_with_the_runs_own_scores():
    rng, words = np.random.default_rng(0), [a + b for a in "bcdfghkl" for b in ("an", "ix", "ul")]
    rows = [
        {"id": str(n), "text": f"{topic} {' '.join(rng.choice(words, 6))}", "labels": [topic]}
        for n, topic in enumerate(["garden", "harbour", "kitchen"] * 200)
    ]
    for row in rows[:90:3]:
        row["labels"] = ["kitchen"]
    keys = {"model.baseline": True, "model.units": 16, "model.embedding_size": 16}
    keys |= {"train.epochs": 3, "train.in_memory": True, "train.learning_rate": 0.03}
    folder, _ = train_with(keys | {"data.path": file("a.jsonl", rows)})
    listed = suggest(make_config({"suggest.errors": True, "output": "errors.csv"})).rows
    assert {row.id for row in listed} == {row["id"] for row in rows[:90:3]}
    model, held_out = textclf.load(folder), part_of(Run(folder).shards(), "valid").ids()
    seen = [row for row in listed if row.id in held_out and row.reason.startswith("garden")]
    assert seen
    for row in seen:
        assert row.reason.endswith(f"{model.predict_proba([row.text])[0, 0]:.2f}")
