"""Nothing about a model depends on its test part."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import textclf
from tests.helpers import TINY, demo_rows, read_csv, write_jsonl
from tests.processes import model_of
from textclf.cli.composing import recipe_keys
from textclf.config import make_config
from textclf.jobs.evaluate import evaluate
from textclf.jobs.train import train

ROWS = list({row["text"]: row for row in demo_rows(1300)}.values())[:1200]
TEST = [
    row | {"labels": [*row["labels"], ["aardvark", "zebra"][number % 2]]} if number < 30 else row
    for number, row in enumerate(ROWS[1100:])
]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The same corpus trained without a test part, and with one that has labels of its own."""
    home = tmp_path_factory.mktemp("test_part")
    keys = recipe_keys() | TINY | {"train.epochs": 2}
    keys["data.path"] = str(write_jsonl(home / "a.jsonl", ROWS[:1100]))
    train(make_config(keys | {"run": str(home / "without")}))
    keys["data.test_path"] = str(write_jsonl(home / "test.jsonl", TEST))
    train(make_config(keys | {"run": str(home / "with"), "shard.dir": str(home / "shards")}))
    return home


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def test_the_model_and_its_validation_scores_are_the_same_without_it(runs):
    assert model_of(runs / "with") == model_of(runs / "without")
    assert metrics(runs / "with")["valid"] == metrics(runs / "without")["valid"]


def test_its_own_labels_count_as_misses_and_the_run_says_so(runs):
    predicted = textclf.load(runs / "with").predict(row["text"] for row in TEST)
    binarizer = MultiLabelBinarizer()
    truth = binarizer.fit_transform(row["labels"] for row in TEST)
    chosen, test = binarizer.transform(predicted), metrics(runs / "with")["test"]
    for average in ("micro", "macro"):
        assert test[f"{average}_f1"] == pytest.approx(f1_score(truth, chosen, average=average))
    assert test["exact_match"] == pytest.approx(accuracy_score(truth, chosen))
    assert test["unknown_labels"] == {"aardvark": 15, "zebra": 15}
    assert "count as misses: aardvark, zebra" in (runs / "with/report.html").read_text()
    [row] = [row for row in read_csv(runs / "with/labels.csv") if row["label"] == "zebra"]
    assert (row["support"], row["recall"], row["threshold"]) == ("15", "0.0", "")


def test_evaluate_gives_the_runs_test_scores(runs):
    keys = {"run": str(runs / "without"), "data.path": str(runs / "test.jsonl"), "output": "out"}
    evaluate(make_config(keys))
    for name in ("micro_f1", "macro_f1", "micro_average_precision", "precision_at_3"):
        assert metrics("out")[name] == pytest.approx(metrics(runs / "with")["test"][name])


def test_the_public_dataset_keeps_a_column_for_each_label_of_the_manifest(runs):
    targets = np.concatenate([y for _, y in textclf.dataset(runs / "shards", "test")])
    counts = json.loads((runs / "shards/manifest.json").read_text())["splits"]["test"]["labels"]
    assert targets.sum(0).tolist() == [counts[name] for name in sorted(counts)]


def test_a_report_on_the_validation_part_knows_of_the_test_part(runs, tmp_path):
    for name, sentence in {"with": "also has a test part", "without": "There is no test"}.items():
        predictions = write_jsonl(tmp_path / "a.jsonl", ROWS[:1100])
        evaluate(
            make_config({"run": str(runs / name), "predictions": str(predictions), "output": name})
        )
        assert sentence in Path(name, "report.html").read_text()
