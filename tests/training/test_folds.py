import json
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.metrics import f1_score

import textclf
from tests.helpers import (
    TINY,
    demo_rows,
    documents_of,
    part_of,
    shard,
    train_with,
    words,
    write_jsonl,
)
from textclf.cli.composing import compose
from textclf.config import make_config
from textclf.datasets import building
from textclf.datasets.split import NOT_TEST
from textclf.errors import ConfigError, DataError
from textclf.jobs.evaluate import evaluate
from textclf.jobs.export import export
from textclf.jobs.train import train
from textclf.members.linear import LinearTrainer
from textclf.members.lstm import fitting
from textclf.members.lstm.member import LSTMMember
from textclf.runs.run import Run
from textclf.training.folds import fold_numbers


def noise(count):
    """Each text has words of its own, so only a model that has seen it can know its label."""
    labels = np.random.default_rng(0).choice(list("abcd"), count)
    return [{"text": f"w{n}x w{n}y", "labels": [label]} for n, label in enumerate(labels.tolist())]


def trained(*keys, run="run"):
    return train_with(compose(["data.path=a.jsonl", f"run={run}", *keys]))[1]


@pytest.mark.parametrize(("key", "scored"), [("split.folds=4", 300), ("train.refit=true", 60)])
def test_scores_are_held_out_and_the_model_then_learns_everything(key, scored, tmp_path, capsys):
    rows = noise(300)
    write_jsonl(tmp_path / "a.jsonl", rows)
    metrics = trained("model=linear", key)
    assert metrics["valid"]["documents"] == scored
    assert metrics["valid"]["precision_at_1"] < 0.45
    member = textclf.load("run").model.members["baseline"]
    best = member.logits([row["text"] for row in rows]).values.argmax(axis=1)
    assert ["abcd"[label] for label in best] == [row["labels"][0] for row in rows]
    shards = Run(Path("run")).shards().folder
    evaluate(make_config({"run": "run", "shard.dir": str(shards), "output": "again"}))
    again = json.loads(Path("again/metrics.json").read_text())
    assert (again["documents"], again["micro_f1"]) == (scored, metrics["valid"]["micro_f1"])
    export(make_config({"run": "run", "output": "export"}))
    for keys in [
        {"run": "run", "data.path": "a.jsonl"},
        {"run": "export", "shard.dir": str(shards)},
    ]:
        with pytest.raises(DataError, match="was trained on every document"):
            evaluate(make_config(keys))


def test_folds_are_even_and_stratified_and_keep_identical_texts_together(tmp_path):
    rows = demo_rows(400)
    shards = shard(write_jsonl(tmp_path / "a.jsonl", rows + rows[:50]), split__test=0.1)
    documents = part_of(shards, *NOT_TEST)
    numbers = fold_numbers(documents, 5)
    assert ((numbers == 1) == part_of(shards, "valid").has(documents)).all()
    assert np.ptp(np.bincount(numbers)[2:]) <= 2
    texts = [document.text for document in documents_of(shards, *NOT_TEST)]
    assert len(set(zip(texts, numbers, strict=True))) == len(set(texts)) < len(texts)
    for count in (2, 3, 10):
        sizes = np.bincount(fold_numbers(documents, count))[1:]
        assert (len(sizes), np.ptp(sizes) <= 2) == (count, True)
    truth = documents.truth
    assert np.ptp([truth[numbers == n].sum(axis=0) for n in range(2, 6)], axis=0).max() <= 3


def test_a_network_that_adds_nothing_is_trained_once_and_never_run(tmp_path, monkeypatch, capsys):
    rows = demo_rows(450)
    write_jsonl(tmp_path / "a.jsonl", rows[:300])
    write_jsonl(tmp_path / "b.jsonl", rows[300:])
    metrics = trained("data.test_path=b.jsonl", "train.epochs=1", *words(TINY))
    assert capsys.readouterr().err.count("Epoch 1:") == 1
    assert (metrics["folds"], metrics["dropped_members"]) == (5, ["network"])
    assert metrics["network"]["valid"]["documents"] == 60
    assert metrics["test"]["micro_f1"] == metrics["baseline"]["test"]["micro_f1"] > 0.8
    assert "so it was dropped" in Path("run/report.html").read_text()
    export(make_config({"run": "run", "output": "export"}))
    assert not {"model.onnx", "tokenizer.json", "network.npz"} & {
        path.name for path in Path("export").rglob("*")
    }
    continuing = "train.start_from=run", "train.epochs=1", "split.folds=1"
    trained(*continuing, "data.path=b.jsonl", "train.keep_documents=false", run="next")
    assert "keep their weights" in capsys.readouterr().err
    trained(*continuing, run="joined")  # Those weights have learnt what is held out here.
    said = capsys.readouterr().err
    assert "With the documents of run" in said and "keep their weights" not in said
    monkeypatch.delattr(LSTMMember, "load")
    for folder in ("run", "export"):
        classifier = textclf.load(folder)
        scores = classifier.predict_proba([row["text"] for row in rows[300:]])
        truth = [[name in row["labels"] for name in classifier.labels] for row in rows[300:]]
        found = f1_score(truth, scores >= classifier.thresholds, average="micro")
        assert found == pytest.approx(metrics["test"]["micro_f1"])


def test_a_network_goes_through_every_fold_and_a_stop_repeats_none(tmp_path, monkeypatch, capsys):
    write_jsonl(tmp_path / "a.jsonl", demo_rows(300))
    keys = ["model=lstm", "split.folds=3", "train.epochs=2", *words(TINY)]
    assert trained(*keys, run="whole")["valid"]["documents"] == 300
    capsys.readouterr()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("textclf.training.training.refit", lambda *_: 1 / 0)
        trained(*keys)
    assert "Fold 3 of 3" in capsys.readouterr().err
    with pytest.raises(ConfigError, match=r"split\.folds=3, not 4"):
        trained(*keys, "split.folds=4")
    trained(*keys)
    assert "Fold" not in capsys.readouterr().err
    whole, resumed = (textclf.load(run).predict_proba(["A refund"]) for run in ("whole", "run"))
    np.testing.assert_array_equal(whole, resumed)
    assert not list(Path("run/checkpoints").glob("*/"))


def test_later_folds_keep_the_cost_that_the_first_chose(tmp_path, monkeypatch):
    write_jsonl(tmp_path / "a.jsonl", demo_rows(300))
    costs, fit = [], LinearTrainer.fit

    def watched(self, *arguments):
        costs.append(self.cost)
        return fit(self, *arguments)

    monkeypatch.setattr(LinearTrainer, "fit", watched)
    trained("model=linear", "split.folds=3")
    assert costs[0] is None
    assert costs[1] == costs[2] == costs[3] > 0


def test_a_linear_run_with_folds_writes_its_shards_once(tmp_path, monkeypatch):
    write_jsonl(tmp_path / "a.jsonl", demo_rows(300))
    written, write = [], building.write_shards
    monkeypatch.setattr(building, "write_shards", lambda *a: (written.append(a), write(*a))[1])
    assert trained("model=linear", "split.folds=3")["folds"] == 3
    assert len(written) == 1


@pytest.mark.parametrize(
    ("documents", "keys", "chosen"),
    [
        (100, [], 5),
        (2100, [], None),
        (12, [], None),
        (100, ["split.by=order"], None),
        (100, ["data.valid_path=b.jsonl"], None),
        (100, ["split.valid=0.3"], None),
        (100, ["split.folds=1"], None),
        (100, ["train.refit=false"], None),
    ],
)
def test_an_adapting_recipe_takes_folds_only_where_they_suit(documents, keys, chosen, tmp_path):
    write_jsonl(tmp_path / "a.jsonl", demo_rows(documents))
    write_jsonl(tmp_path / "b.jsonl", demo_rows(documents, seed=2))
    assert trained("model=linear", "train.adapt=true", *keys)["folds"] == chosen


def test_folds_do_not_mix_what_the_split_keeps_apart(tmp_path):
    shard(write_jsonl(tmp_path / "a.jsonl", demo_rows(50)), split__by="order", shard__dir="s")
    with pytest.raises(ConfigError, match=r"train\.refit=true"):
        train(compose(["model=linear", "shard.dir=s", "split.folds=5"]))
    with pytest.raises(ConfigError, match=r"train\.refit=true"):
        compose(["split.by=order", "split.folds=5"])


def test_a_continued_run_holds_out_nothing_learnt_and_refits_from_its_parent_after_a_stop(
    tmp_path, monkeypatch, capsys
):
    write_jsonl(tmp_path / "a.jsonl", demo_rows(200))
    keys = ["model=lstm", "train.epochs=1", *words(TINY)]
    trained(*keys, run="parent")
    keys += ["train.start_from=parent"]
    assert trained(*keys, "train.adapt=true", run="adapted")["folds"] is None
    capsys.readouterr()
    trained(*keys, "split.folds=2", run="folded")
    said = capsys.readouterr().err
    assert "weights of parent are left out" in said and "keep their weights" not in said
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("textclf.training.training.refit", lambda *_: 1 / 0)
        trained(*keys, "train.refit=true")
    capsys.readouterr()
    trained(*keys, "train.refit=true")
    assert "keep their weights" in capsys.readouterr().err.partition("Fitting again")[2]


def test_each_fit_of_the_network_starts_from_the_vectors_of_the_only_shards(tmp_path, monkeypatch):
    (tmp_path / "v.txt").write_text("my 1 0\nthe -1 3\n")
    write_jsonl(tmp_path / "a.jsonl", demo_rows(99))
    monkeypatch.setattr(building, "write_shards", written := Mock(wraps=building.write_shards))
    monkeypatch.setattr(fitting, "initial_weights", starts := Mock(wraps=fitting.initial_weights))
    trained("model=lstm", *words(TINY), "tokenizer.pretrained=v.txt", "split.folds=5")
    assert (written.call_count, starts.call_count) == (1, 1 + 4 + 1)
    for call in starts.call_args_list:
        np.testing.assert_array_equal(call.args[-1], Run(Path("run")).shards().vectors())
