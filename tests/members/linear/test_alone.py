"""model=linear goes through every command where TensorFlow cannot be imported."""

import json
from pathlib import Path

import pytest

import textclf
from tests.helpers import call, command, demo_rows, serving, train_with, write_jsonl
from textclf.cli.composing import compose
from textclf.config import make_config
from textclf.jobs.export import export


@pytest.fixture
def bare(tmp_path):
    """An environment in which importing a neural network's library is a crash."""
    (folder := tmp_path / "blocked").mkdir()
    for name in ("tensorflow", "keras", "onnx", "onnxruntime"):
        (folder / f"{name}.py").write_text(f"raise RuntimeError('{name} was imported')")
    return {"PYTHONPATH": str(folder)}


def test_every_command(bare, shipped, tmp_path):
    write_jsonl(tmp_path / "a.jsonl", shipped.rows)
    done = command("train", "data.path=a.jsonl", "model=linear", "run=run", env=bare)
    metrics = json.loads(Path("run/metrics.json").read_text())
    beside_a_network = json.loads((shipped.run / "metrics.json").read_text())["baseline"]["valid"]
    del beside_a_network["blend_lead"]
    assert metrics["valid"] == metrics["baseline"]["valid"] == beside_a_network
    assert "network" not in metrics
    assert "epoch" not in done.stdout + Path("run/report.html").read_text().lower()
    command("export", "run=run", "output=export", "threshold.goal=macro_f1", env=bare)
    assert len(set(textclf.load("export").thresholds)) > 1
    command("evaluate", "run=export", "data.path=a.jsonl", "output=scores", env=bare)
    command("evaluate", "run=run", "threshold.goal=macro_f1", "output=own", env=bare)
    scores, own = (json.loads(Path(n, "metrics.json").read_text()) for n in ("scores", "own"))
    assert scores["micro_f1"] == own["micro_f1"] > 2 * own["guessing_micro_f1"]
    text, labels = shipped.rows[1]["text"], shipped.rows[1]["labels"]
    line = command("predict", "run=run", "explain=true", stdin=text, env=bare).stdout
    assert sorted(json.loads(line)["explanations"]) == sorted(labels)
    with serving("export", env=bare) as url:
        [served] = call(url + "predict", {"texts": [text]})[1]["predictions"]
        assert call(url + "health")[1]["runtime"] == "numpy"
    assert sorted(served["labels"]) == sorted(labels)


def test_what_needs_epochs_is_refused_or_pointed_out(bare, tmp_path):
    write_jsonl(tmp_path / "a.jsonl", demo_rows(200))
    keys = ["data.path=a.jsonl", "model=linear"]
    command("train", *keys, "run=first", env=bare)
    assert (
        "no checkpoint" in command("train", *keys, "run=first", "train.epochs=9", ok=False).stderr
    )
    assert "Nothing of first carries" in command("train", *keys, "train.start_from=first").stderr
    two_tasks = {"SLURM_STEP_NUM_TASKS": "2"}
    assert "in one process" in command("train", *keys, env=two_tasks, ok=False).stderr


def test_nothing_is_said_of_tokens_that_it_does_not_read(tmp_path, capsys):
    write_jsonl(tmp_path / "a.jsonl", demo_rows(100))
    train_with(compose(["model=linear", "data.path=a.jsonl", "tokenizer.max_tokens=3", "run=r"]))
    export(make_config({"run": "r"}))
    assert "are cut" not in capsys.readouterr().err
    assert "3 tokens" not in (tmp_path / "r/export/README.md").read_text()
    assert "tokenizer.max_tokens" not in (tmp_path / "r/report.html").read_text()
