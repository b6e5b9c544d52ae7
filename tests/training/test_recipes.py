"""One contract for every recipe: what was scored is what a moved run predicts."""

import gzip
import json
import shutil
from itertools import islice
from pathlib import Path

import pytest
from sklearn.metrics import f1_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import textclf
from tests.helpers import (
    TINY,
    cases,
    command,
    demo_rows,
    keys_for,
    shared,
    train_with,
    words,
    write_encoder,
    write_jsonl,
)
from textclf.cli.composing import compose, recipes
from textclf.config import make_config
from textclf.jobs.export import export as exporting
from textclf.members.base import CorpusSize


@pytest.mark.parametrize("name", cases(recipes()))
def test_a_recipe_predicts_what_was_scored(name, tmp_path):
    rows = list({row["text"]: row for row in demo_rows(800)}.values())[:700]
    parts = {
        part: [row | {"text": f"{row['text']} {word}"} for row in rows[400:]]
        for part, word in (("valid", "qq"), ("test", "zz"))
    }
    write_jsonl(tmp_path / "a.jsonl", rows[:400])
    keys = TINY | {"data.path": "a.jsonl"}
    keys |= {
        f"data.{part}_path": write_jsonl(tmp_path / f"{part}.jsonl", parts[part]) for part in parts
    }
    keys |= {"model": name, "train.epochs": 2, "tokenizer.max_tokens": 12}
    write_encoder(tmp_path / "model")
    if name == "encoder":
        keys["encoder.name"] = "model"
    if compose(words(keys)).tokenizer.pretrained:
        keys["tokenizer.pretrained"] = "model"
    folder, metrics = train_with(compose(words(keys)))
    classifier = textclf.load(shutil.move(folder, "moved"))
    assert ("baseline" in metrics) == (name in ("auto", "pretrained", "linear", "tree", "encoder"))
    assert ("network" in metrics) == (name not in ("linear", "tree", "encoder"))
    assert ("sentences" in metrics) == (name == "pretrained")
    for part, own in parts.items():
        truth, said = (
            [[label in labels for label in classifier.labels] for labels in lists]
            for lists in ([r["labels"] for r in own], classifier.predict(r["text"] for r in own))
        )
        assert f1_score(truth, said, average="micro") == pytest.approx(metrics[part]["micro_f1"])
        for member in classifier.model.members:
            assert metrics[member][part]["documents"] == 300
    exporting(make_config({"run": "moved"}))
    texts = [row["text"] for row in rows[:100]]
    exported = textclf.load("moved/export").predict_proba(texts)
    assert exported == pytest.approx(classifier.predict_proba(texts), abs=1e-4)


def test_the_default_compares_its_members_and_changes_its_goal_without_training(tmp_path):
    rows = demo_rows(1200)
    rows[0]["labels"].append("once")
    write_jsonl(tmp_path / "a.jsonl", rows)
    done = command("train", "data.path=a.jsonl", "run=r", "train.epochs=2", *words(TINY))
    metrics = json.loads((tmp_path / "r/metrics.json").read_text())
    assert "model.dropout=" in done.stderr
    assert "micro F1 differs by" in (tmp_path / "r/report.html").read_text()
    gap = metrics["valid"]["micro_f1"] - metrics["baseline"]["valid"]["micro_f1"]
    assert metrics["baseline"]["valid"]["blend_lead"]["micro_f1"]["difference"] == pytest.approx(
        gap
    )
    assert metrics["valid"]["micro_f1"] > 0.9
    done = command("evaluate", "run=r", "threshold.precision=0.8")
    assert "without the rule" in done.stdout
    assert len(set(textclf.load("r").thresholds)) == 1
    assert len(set(textclf.load("r", goal="macro_f1").thresholds)) > 1


def test_choices_follow_the_corpus_and_leave_given_keys_alone():
    def chosen(documents, tokens, *keys):
        return keys_for(CorpusSize(documents, documents * tokens, 2, False), *keys)

    small, large = chosen(6000, 20), chosen(200_000, 200)
    assert small["train.epochs"] > large["train.epochs"]
    assert small["train.batch_size"] < large["train.batch_size"]
    assert small["model.dropout"] > large["model.dropout"]
    assert "network" in small["model.members"]
    assert chosen(3000, 20)["model.members"] == []
    for asking in ("model.members=[network]", "train.epochs=77", "model.units=32"):
        assert chosen(3000, 20, asking)["model.members"] == ["network"]
    assert chosen(3000, 20, "train.epochs=77")["train.epochs"] == 77


@pytest.mark.parametrize("recipe", ["model=lstm", "model=cudnn_lstm"])
def test_the_reference_network_keeps_its_shape_and_gets_enough_steps(recipe):
    def changed(documents, *keys):
        chosen = keys_for(CorpusSize(documents, 150 * documents, 90), recipe, *keys)
        plain = compose([recipe, *keys]).flat()
        return {key: value for key, value in chosen.items() if value != plain[key]}

    assert changed(185_485) == {}
    assert changed(4000) == {"train.batch_size": 32, "train.epochs": 20, "train.patience": 6}
    assert changed(4000, "train.epochs=3", "train.batch_size=128").keys() == {"train.patience"}


@pytest.mark.slow
def test_the_reference_network_learns_5000_stories_and_the_verdict_names_a_better_pooling():
    with gzip.open(shared("corpora/reuters/train.jsonl.gz"), "rt") as file:
        Path("stories.jsonl").write_text("".join(islice(file, 5000)))
    said = command("train", "model=cudnn_lstm", "data.path=stories.jsonl", "run=r").stdout
    assert json.loads(Path("r/metrics.json").read_text())["valid"]["micro_f1"] > 0.68
    assert "train.adapt=true" in said


@pytest.mark.slow
def test_a_first_run_without_data_goes_through_tf_data_to_tensorboard():
    command("train", "run=r")
    assert not json.loads(Path("r/config.json").read_text())["config"]["train"]["in_memory"]
    events = EventAccumulator("r/tensorboard").Reload()
    assert {"epoch/train_seconds", "valid/micro_f1"} <= {*events.Tags()["scalars"]}
