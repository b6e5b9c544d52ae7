"""Beside the baseline, the network reads only the opening of a long text."""

from pathlib import Path

import numpy as np
import pytest

import textclf
from tests.helpers import TINY, demo_rows, keys_for, train_with, write_jsonl
from textclf.config import make_config
from textclf.jobs.export import export
from textclf.members.base import CorpusSize
from textclf.text.texts import Texts

LARGE = CorpusSize(185_000, 36_000_000, 149)


@pytest.mark.parametrize(
    ("size", "arguments", "expected"),
    [
        (LARGE, [], 32),
        (LARGE, ["model.max_tokens=500"], 500),
        (LARGE, ["model.baseline=false"], None),
        (LARGE, ["model=lstm"], None),
        (LARGE, ["model=cudnn_lstm"], None),
        (CorpusSize(40_000, 600_000, 28), [], None),
    ],
)
def test_only_a_recipe_with_a_baseline_cuts_long_texts(size, arguments, expected):
    assert keys_for(size, *arguments)["model.max_tokens"] == expected


@pytest.mark.parametrize("in_memory", [True, False])
@pytest.mark.parametrize("keep", ["head", "tail"])
def test_training_and_prediction_read_the_same_excerpt(keep, in_memory):
    def padded(text, filler):
        return f"{text} {filler}" if keep == "head" else f"{filler} {text}"

    rows = [row | {"text": padded(row["text"], "and so on " * 20)} for row in demo_rows(600)]
    keys = TINY | {"data.path": str(write_jsonl(Path("a.jsonl"), rows)), "run": "run"}
    keys |= {"model.max_tokens": 12, "tokenizer.keep": keep, "train.in_memory": in_memory}
    keys |= {"model.pooling": "mean_max", "train.learning_rate": 0.05, "train.epochs": 6}
    _, metrics = train_with(keys | {"model.baseline": False})
    epoch = metrics["epochs"][-1]
    assert epoch["tokens_per_second"] / epoch["documents_per_second"] == pytest.approx(12, 0.01)
    assert metrics["valid"]["micro_f1"] > 0.6
    export(make_config({"run": "run", "output": "export"}))
    model, text = textclf.load("export"), rows[0]["text"]
    first, second = model.predict_proba([text, padded(text, "refund password")])
    np.testing.assert_array_equal(first, second)
    assert not model.model.count_cut(Texts.of([text])).total()
