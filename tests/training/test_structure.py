"""Exactly one label, and hierarchies, from training to every prediction."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import textclf
from tests.helpers import (
    command,
    demo_rows,
    documents_of,
    read_csv,
    train_with,
    write_jsonl,
)
from textclf.config import make_config
from textclf.jobs.compare import compare
from textclf.jobs.evaluate import evaluate
from textclf.jobs.export import export
from textclf.runs.run import Run

VAGUE = ["", "hello", "zzz qqq"]
WORDS = [one + other for one in "bcdfghk" for other in ("an", "el", "it", "op", "us")]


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


def test_a_hierarchy_costs_the_given_labels_nothing_and_its_parents_come_on_top():
    rows = [r | {"labels": [f"{len(n) % 2}/{n}" for n in r["labels"]]} for r in demo_rows(600)]
    write_jsonl(Path("a.jsonl"), rows)
    keys = {"data.path": "a.jsonl", "model.members": ["baseline"], "split.test": 0.2}
    _, flat = train_with(keys | {"run": "flat"})
    _, deep = train_with(keys | {"run": "deep", "labels.hierarchy": "/"})
    assert deep["test"].pop("levels")[1]["micro_f1"] == flat["test"]["micro_f1"]
    assert deep["test"] == flat["test"]
    assert not compare(make_config({}), "flat", "deep").notes
    texts, model = [row["text"] for row in rows[:50]] + VAGUE, textclf.load("deep")
    best = textclf.load("flat").predict(texts, top_k=1)
    assert model.predict(texts, top_k=1) == [[child, child[0]] for [child] in best]
    assert all("/" in own[1] for own in textclf.load("deep", min_labels=2).predict(VAGUE))
    scores, below = model.predict_proba(texts), np.char.startswith(model.labels, "0/")
    np.testing.assert_array_equal(scores[:, model.labels.index("0")], scores[:, below].max(axis=1))
    command("predict", "run=deep", "input=a.jsonl", "output=p.csv")
    assert float(read_csv("p.csv")[0]["score:0"]) == pytest.approx(scores[0, 0], abs=1e-4)
    theirs = evaluate(make_config({"predictions": "p.csv", "run": "deep"})).parts["test"]
    assert theirs.standings.main["micro_f1"] == flat["test"]["micro_f1"]
    shards = Run(Path("deep")).shards()
    totals = sum(y.sum(axis=0) for _, y in textclf.dataset(shards.folder).as_numpy_iterator())
    given = documents_of(shards, "train")
    assert totals[0] == sum(any(name[0] == "0" for name in d.labels) for d in given)


def test_a_count_beside_a_threshold_is_a_limit_in_the_command_and_in_python():
    rows = demo_rows(300)
    keys = {"data.path": str(write_jsonl(Path("a.jsonl"), rows)), "model.members": ["baseline"]}
    train_with(keys | {"run": "run"})
    said = command("predict", "run=run", "input=a.jsonl", "top_k=2", "threshold.value=0.5").stdout
    ours = textclf.load("run", threshold=0.5).predict([row["text"] for row in rows], top_k=2)
    assert ours == [json.loads(line)["labels"] for line in said.splitlines()]
    assert {*map(len, ours)} == {0, 1, 2}


@pytest.mark.parametrize("is_tree", [False, True])
def test_documents_with_250_labels_are_scored_on_all_of_them(is_tree):
    rng = np.random.default_rng(0)
    topics = [[f"l{250 * topic + n}" for n in range(250)] for topic in range(4)]
    rows = [
        {"text": f"topic{'abcd'[n % 4]} " + " ".join(rng.choice(WORDS, 5)), "labels": topics[n % 4]}
        for n in range(240)
    ]
    keys = {"data.path": str(write_jsonl(Path("a.jsonl"), rows)), "model.members": ["baseline"]}
    folder, metrics = train_with(keys | {"train.linear_tree": is_tree, "split.test": 0.2})
    assert min(metrics[part]["micro_recall"] for part in ("valid", "test")) > 0.95
    assert len(textclf.load(folder).predict([rows[0]["text"]])[0]) == 250
