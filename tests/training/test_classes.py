"""Exclusive classes, signs that carry the label, and a precision on a small corpus."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import textclf
from tests.helpers import TINY, demo_rows, shared, train_with, words, write_jsonl
from textclf.cli.composing import compose


def trained(rows, *keys):
    return train_with(
        compose([f"data.path={write_jsonl(Path('a.jsonl'), rows)}", "run=run", *keys])
    )[1]


@pytest.mark.parametrize("recipe", ["linear", "lstm"])
def test_exclusive_classes_share_a_score_of_one_and_a_labels_own_threshold_holds(recipe):
    rows = demo_rows(900)
    trained([row for row in rows if len(row["labels"]) == 1], f"model={recipe}", *words(TINY))
    texts, model = [*(row["text"] for row in rows), "", "zzz"], textclf.load("run")
    scores = model.predict_proba(texts)
    np.testing.assert_allclose(scores.sum(axis=1), 1, atol=1e-5)
    own = scores[:, model.labels.index("refund")]
    for threshold in np.quantile(own, [0.5, 0.97]).round(6):
        Path("rules.csv").write_text(f"label,threshold\nrefund,{threshold:f}\n")
        chosen = textclf.load("run", rules="rules.csv").predict(texts)
        assert [labels == ["refund"] for labels in chosen] == (own >= threshold).tolist()


def test_a_precision_does_not_switch_off_good_labels_with_few_examples():
    rng = random.Random(0)

    def row():
        topics = rng.sample(range(25), rng.choice([1, 2]))
        tokens = [f"cue{n}{rng.choice('ab')}" for n in topics] + [
            f"w{rng.randrange(99)}" for _ in range(6)
        ]
        return {"text": " ".join(tokens), "labels": [str(n) for n in topics if rng.random() > 0.03]}

    test = write_jsonl(Path("test.jsonl"), [row() for _ in range(2000)])
    keys = "model=linear", f"data.test_path={test}", "threshold.precision=0.9"
    scores = trained([row() for _ in range(400)], *keys)["test"]
    assert scores["micro_precision"] >= 0.9 and scores["micro_f1"] > 0.85


@pytest.mark.parametrize("recipe", ["linear", "auto"])
def test_signs_and_spellings_carry_the_label(recipe):
    rows = map(json.loads, shared("signs/train.jsonl").read_text().splitlines())
    scores = trained(list(rows), f"model={recipe}", f"data.test_path={shared('signs/test.jsonl')}")
    assert scores["test"]["micro_f1"] >= 0.95
