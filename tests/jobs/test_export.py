import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
from markdown_it import MarkdownIt

import textclf
from tests.helpers import ROOT, command
from tests.members.lstm.test_network import LONGEST, MODEL, batch, weights
from textclf.config import make_config
from textclf.jobs.export import export as exporting
from textclf.members.lstm.onnx_graph import build_graph
from textclf.members.lstm.tensorflow.network import Network
from textclf.members.lstm.tensorflow.runtime import Runtime


def export(**keys):
    exporting(make_config({k.replace("__", "."): v for k, v in keys.items()}))


@pytest.mark.parametrize("pooling", ["last", "mean_max", "attention"])
@pytest.mark.parametrize("bidirectional", [False, True])
def test_the_graph_is_one_fused_lstm_and_equals_keras(pooling, bidirectional):
    model = replace(MODEL, pooling=pooling, bidirectional=bidirectional)
    graph, (ids, lengths, *_) = build_graph(model, weights(model)), batch()
    onnx.checker.check_model(graph, full_check=True)
    ops = [node.op_type for node in onnx.load_from_string(graph).graph.node]
    assert (ops.count("LSTM"), ops.count("Loop")) == (1, 0)
    [logits] = onnxruntime.InferenceSession(graph).run(None, {"ids": ids, "lengths": lengths})
    network = Network(model, weights(model), Runtime(kernel="keras"), LONGEST)
    np.testing.assert_allclose(logits, network.logits(ids, lengths), atol=1e-5)


@pytest.mark.parametrize("kind", ["export", "run"])
def test_a_run_and_an_export_predict_without_tensorflow_or_pandas(kind, shipped):
    program = (
        "import sys, textclf; print(textclf.load(sys.argv[1]).predict(sys.argv[2:]), *sys.modules)"
    )
    text = shipped.rows[1]["text"]
    printed = subprocess.check_output(
        [sys.executable, "-c", program, getattr(shipped, kind), text], text=True
    )
    assert printed.startswith(str(textclf.load(shipped.run).predict([text])))
    assert not {"tensorflow", "keras", "hydra", "pandas", "sklearn"} & set(printed.split())


def test_a_saved_model_and_a_goal_and_a_second_export(shipped, tmp_path):
    export(run=str(shipped.run), output="out", export__saved_model=True, threshold__goal="macro_f1")
    goal = textclf.load(shipped.run, goal="macro_f1").thresholds
    assert list(textclf.load("out").thresholds) == list(goal)
    assert list(textclf.load(shipped.export, goal="macro_f1").thresholds) == list(goal)
    feed = {"ids": np.array([[5, 6, 7], [8, 0, 0]], "int32"), "lengths": np.array([3, 1], "int32")}
    saved = tf.saved_model.load("out/saved_model")
    logits = saved.signatures["serving_default"](**feed)["logits"]
    np.testing.assert_allclose(
        logits, onnxruntime.InferenceSession("out/model.onnx").run(None, feed)[0], atol=1e-4
    )
    export(run=str(shipped.run), output="out")
    assert not (tmp_path / "out/saved_model").exists()
    (tmp_path / "out/notes.txt").write_text("mine")
    with pytest.raises(textclf.TextclfError, match="will not be overwritten"):
        export(run=str(shipped.run), output="out")


def test_an_export_that_differs_is_not_written(shipped, tmp_path, monkeypatch):
    def skewed(model, arrays):
        return build_graph(model, arrays | {"output_bias": arrays["output_bias"] + 0.1})

    monkeypatch.setattr("textclf.members.lstm.onnx_graph.build_graph", skewed)
    with pytest.raises(textclf.TextclfError, match="differs from the trained model"):
        export(run=str(shipped.run), output="out")
    assert not list(tmp_path.iterdir())


def test_damage_pickles_and_newer_formats_are_refused(shipped, tmp_path):
    def copy(name):
        return shutil.copytree(shipped.export, tmp_path / name)

    graph = copy("cut") / "model.onnx"
    graph.write_bytes(graph.read_bytes()[:-1])
    unhashed = shutil.copytree(ROOT / "tests/stored/v1/export", tmp_path / "pickled")
    np.savez(unhashed / "linear.npz", idf=np.array([print], object))
    (copy("newer") / "export.json").write_text(json.dumps({"format_version": 99}))
    for name, message in {"cut": "has changed", "pickled": "pickle", "newer": "Upgrade"}.items():
        with pytest.raises(textclf.TextclfError, match=message):
            textclf.load(name)


@pytest.mark.parametrize("name", ["export", "serve"])
def test_several_runs_are_listed_and_never_guessed(name, shipped):
    for run in ("a", "b"):
        shutil.copytree(shipped.run, f"outputs/{run}")
    listing = command(name, ok=False).stderr
    for run in ("a", "b"):
        assert f"run=outputs/{run}  tickets.jsonl  micro F1 0." in listing


def test_the_model_card_has_the_data_scores_and_limits_but_no_text_path_or_markup(shipped):
    card = (shipped.export / "README.md").read_text()
    valid = json.loads((shipped.run / "metrics.json").read_text())["valid"]
    assert f"| micro F1 | {valid['micro_f1']:.3f} |" in card
    assert f"have a micro F1 of {valid['micro_f1']:.3f}" in card
    for part in ("tickets.jsonl", "| documents | 1,500 |", "## Limits", "not the classifier"):
        assert part in card
    page = MarkdownIt("commonmark", {"html": True}).enable("table").render(card)
    assert "<td>&lt;script&gt;alert(1)&lt;/script&gt;</td>" in page
    assert str(shipped.run.parent) not in card
    assert "onerror" not in card


def test_the_card_of_an_earlier_releases_run_says_that_a_new_rule_is_not_scored():
    export(run=str(ROOT / "tests/stored/v1/run"), output="out", threshold__value=0.999)
    card = Path("out/README.md").read_text()
    assert "the scores above do not hold" in card
    assert "from 0.999 to 0.999" in card
