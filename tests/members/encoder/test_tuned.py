"""These need PyTorch, which is only ever imported in processes of their own."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import textclf
from tests.helpers import command, demo_rows, write_encoder, write_jsonl
from tests.processes import PATIENCE, ended, saved_step, started, wait_until
from textclf.members.encoder.embedder import Embedder
from textclf.members.encoder.graph import build_graph
from textclf.members.encoder.transformer import Transformer

pytestmark = pytest.mark.encoder

KINDS = ["bert", "distilbert", "mpnet", "roberta", "xlm-roberta", "camembert"]
TEXTS = ["My parcel is late", "refund " * 70]
REFERENCE = """
import json, shutil, sys, numpy, tokenizers, torch, transformers
tokenizer = tokenizers.Tokenizer.from_file("tiny/tokenizer.json")
for kind in sys.argv[2:]:
    sizes = dict(hidden_size=32, num_hidden_layers=2, num_attention_heads=4, vocab_size=200)
    config = transformers.AutoConfig.for_model(kind, initializer_range=0.15, **sizes)
    torch.manual_seed(0)
    model = transformers.AutoModelForMaskedLM.from_config(config).eval()
    for name, weight in model.named_parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    model.save_pretrained(kind, max_shard_size="300KB")
    shutil.copy("tiny/tokenizer.json", kind)
    ids = [torch.tensor([tokenizer.encode(text).ids]) for text in json.loads(sys.argv[1])]
    numpy.save(kind, [model.base_model(row)[0][0].mean(0).detach().numpy() for row in ids])
"""
KEYS = ["data.path=a.jsonl", "model=encoder", "encoder.name=tiny", "train.epochs=3"]
ALONE = [*KEYS, "model.baseline=false", "train.learning_rate=0.003", "threads=1"]


@pytest.fixture(autouse=True)
def _files(tmp_path):
    write_encoder(tmp_path / "tiny")
    write_jsonl(tmp_path / "a.jsonl", demo_rows(600))


def test_the_graph_computes_what_transformers_does():
    subprocess.run([sys.executable, "-c", REFERENCE, json.dumps(TEXTS), *KINDS], check=True)
    for kind in KINDS:
        transformer, expected = Transformer.find(kind), np.load(f"{kind}.npy")
        for int8, tolerance in ((False, 1e-4), (True, 0.15)):
            graph = build_graph(transformer, transformer.weights(), int8)
            found = Embedder(graph, transformer.cutter(400), kind, 1).vectors(TEXTS)
            np.testing.assert_allclose(found, expected, atol=tolerance, err_msg=kind)


def test_a_stopped_run_resumes_to_the_same_model_and_ships_without_pytorch():
    said = command("train", *ALONE, "run=whole").stderr
    assert "Expect about" in said
    assert "documents are cut" in said
    metrics = json.loads(Path("whole/metrics.json").read_text())
    assert metrics["valid"]["micro_f1"] > 0.8
    assert metrics["valid"]["micro_f1"] > metrics["epochs"][-1]["valid"]["micro_f1"] - 0.02
    assert list(Path("whole/tensorboard").glob("events.*"))
    keys = [*ALONE, "run=run", "train.checkpoint_minutes=0"]
    with started("-m", "textclf.train", *keys) as process:
        wait_until(lambda: saved_step("run") > 3, process)
        process.terminate()
        assert "To carry on" in ended(process, 143)
    assert "Resuming at step" in command("train", *ALONE, "run=run").stderr
    for name in ("encoder.onnx", "encoder.json"):
        assert Path("run/model", name).read_bytes() == Path("whole/model", name).read_bytes()
    shutil.rmtree("tiny")
    command("export", "run=run", "output=export")
    classifier = textclf.load("export")
    assert classifier.explain("My refund.")["refund"][0]["word"] == "refund"
    assert "torch" not in sys.modules


def test_the_training_process_does_not_outlive_a_killed_command():
    with started(
        "-m", "textclf.train", *ALONE, "train.epochs=999", "train.patience=999", "run=run"
    ) as process:
        wait_until(lambda: saved_step("run"), process)
        assert psutil.Process(process.pid).children()
        os.kill(process.pid, signal.SIGKILL)
        process.communicate(timeout=PATIENCE)  # returns once no process holds the pipe


def test_an_error_in_the_training_process_is_a_plain_message():
    said = command("train", *KEYS, "train.learning_rate=1e30", ok=False).stderr
    assert "Error: The loss became" in said
