"""Exactly one label, and hierarchies, from training to every prediction."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import textclf
from tests.helpers import command, demo_rows, write_jsonl
from textclf.config import make_config
from textclf.corpus.relabelling import Relabelling
from textclf.jobs.export import export
from textclf.scoring.decision import DecisionRule, LabelStructure
from textclf.scoring.scores import Scores

VAGUE = ["", "hello", "zzz qqq"]


def run_on(rows, *keys):
    write_jsonl(Path("a.jsonl"), rows[:400])
    write_jsonl(Path("b.jsonl"), rows[400:])
    files = "data.path=a.jsonl", "data.test_path=b.jsonl", "split.folds=1"
    done = command("train", *files, "model=linear", "run=run", *keys)
    return done.stdout, json.loads(Path("run/metrics.json").read_text())["test"]


def test_documents_with_one_label_each_get_exactly_one():
    rows = [row | {"labels": row["labels"][:1]} for row in demo_rows(700) if row["labels"]]
    said, scores = run_on(rows)
    classifier = textclf.load("run")
    chosen = classifier.predict([row["text"] for row in rows[400:]] + VAGUE)
    assert {len(labels) for labels in chosen} == {1}
    truth = [row["labels"][0] for row in rows[400:]]
    assert scores["accuracy"] == pytest.approx(accuracy_score(truth, [c for [c] in chosen[:-3]]))
    page = Path("run/report.html").read_text()
    assert "accuracy" in said and "accuracy" in page and "exactly one label" in page
    assert len(classifier.predict(["hello"], top_k=2)[0]) == 2
    assert textclf.load("run", threshold=0.999).predict(VAGUE) == [[], [], []]
    export(make_config({"run": "run", "output": "strict", "threshold.value": 0.999}))
    assert [*map(len, textclf.load("strict", goal="micro_f1").predict(VAGUE))] == [1, 1, 1]


def test_a_map_and_a_hierarchy_hold_in_an_export_without_their_files():
    rows = demo_rows(600)
    names = sorted({name for row in rows for name in row["labels"]})
    paths = {name: f"{'xy'[n % 2]}/{name}" for n, name in enumerate(names)}
    Path("map.csv").write_text("".join(f"{old},{new}\n" for old, new in paths.items()))
    _, scores = run_on(rows, "labels.map=map.csv", "labels.hierarchy=/", "threshold.goal=macro_f1")
    Path("map.csv").unlink()
    command("export", "run=run", "output=shipped")
    command("evaluate", "run=shipped", "data.path=b.jsonl", "output=scored")
    again = json.loads(Path("scored/metrics.json").read_text())
    assert (again["micro_f1"], again["levels"]) == (scores["micro_f1"], scores["levels"])
    chosen = textclf.load("shipped").predict([row["text"] for row in rows[400:]])
    assert all(name[0] in labels for labels in chosen for name in labels)
    tops = MultiLabelBinarizer(classes=["x", "y"])
    truth = tops.fit_transform({paths[name][0] for name in row["labels"]} for row in rows[400:])
    found = tops.transform({*labels} & {"x", "y"} for labels in chosen)
    assert scores["levels"][0]["macro_f1"] == pytest.approx(f1_score(truth, found, average="macro"))
    assert 'id="levels"' in Path("scored/report.html").read_text()


def test_a_chosen_child_brings_parents_that_score_too_low():
    structure = LabelStructure.of(["a", "a/b", "a/b/c", "d"], Relabelling(separator="/"), False)
    rule, scores = (
        DecisionRule(np.full(4, 0.5), structure),
        Scores.dense(np.array([[0.2, 0.1, 0.9, 0.6]])),
    )
    assert rule.choose(scores) == [[2, 3, 0, 1]]
    assert rule.overruled(top_k=2).choose(scores) == [[0, 1]]
