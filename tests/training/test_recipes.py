"""One contract for every recipe: what was scored is what a moved run predicts."""

import json
import shutil

import pytest
from sklearn.metrics import f1_score

import textclf
from tests.helpers import (
    TINY,
    cases,
    command,
    demo_rows,
    keys_for,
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
    assert chosen(3000, 20, "model=lstm") == compose(["model=lstm"]).flat()
