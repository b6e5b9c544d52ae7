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
from textclf.members.onnx.graph import Foreign

pytestmark = pytest.mark.encoder

TEXTS = ["My parcel is late", "Refund " * 70, "a"]
# Writes a model as sentence-transformers does, with its vectors, ours in PyTorch, and its graph.
REFERENCE = """
import json, sys, numpy, torch, transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from textclf.members.encoder.pytorch import body
from textclf.members.encoder.transformer import Transformer
texts, kind, modes, pools_prompt = json.loads(sys.argv[1])
sizes = dict(hidden_size=32, num_hidden_layers=2, num_attention_heads=4, vocab_size=200)
sizes |= dict(intermediate_size=48, pad_token_id=0, local_attention=8, relative_attention=True)
config = transformers.AutoConfig.for_model(kind, initializer_range=0.15, **sizes)
torch.manual_seed(0)
transformers.AutoModelForMaskedLM.from_config(config).save_pretrained("plain")
special = dict(pad_token="[PAD]", cls_token="[CLS]", sep_token="[SEP]")
tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file="tiny/tokenizer.json", **special)
tokenizer.save_pretrained("plain")
pooling = modules.Pooling(32, pooling_mode=modes, include_prompt=pools_prompt)
steps = [modules.Transformer("plain", max_seq_length=40), pooling]
steps += [modules.Dense(32 * len(modes), 12), modules.Normalize()]
theirs = SentenceTransformer(modules=steps, prompts={"p": "my order: "}, default_prompt_name="p")
theirs.save("model", create_model_card=False)
ours = Transformer.find("model")
module, rows = body.load(ours), []
for text in texts:
    ids = torch.tensor(ours.cutter(None)(text).ids[None]).long()
    is_pooled = (torch.arange(ids.shape[1]) >= ours.first_pooled).float()[None]
    rows.append(body.vectors(ours, module(ids)[0], is_pooled)[0].detach().numpy())
numpy.save("vectors", [theirs.encode(texts), rows])
body.export(ours, module, "body.onnx")
"""
KEYS = ["data.path=a.jsonl", "model=encoder", "encoder.name=tiny", "train.epochs=3"]
ALONE = [*KEYS, "model.baseline=false", "train.learning_rate=0.003", "threads=1"]


@pytest.fixture(autouse=True)
def _files(tmp_path):
    write_encoder(tmp_path / "tiny")
    write_jsonl(tmp_path / "a.jsonl", demo_rows(600))


@pytest.mark.parametrize(
    ("kind", "modes", "pools_prompt"),
    [
        ("modernbert", ["cls", "mean", "lasttoken"], True),
        ("deberta-v2", ["max", "mean", "weightedmean"], False),
        ("roberta", ["mean_sqrt_len_tokens"], True),
        ("mpnet", ["mean"], True),
    ],
)
def test_vectors_agree_with_those_of_sentence_transformers(kind, modes, pools_prompt):
    case = json.dumps([TEXTS, kind, modes, pools_prompt])
    subprocess.run([sys.executable, "-c", REFERENCE, case], check=True)
    transformer, (expected, in_pytorch) = Transformer.find("model"), np.load("vectors.npy")
    np.testing.assert_allclose(in_pytorch, expected, atol=1e-4)
    for int8, tolerance in ((False, 1e-4), (True, 0.15)):
        graph = build_graph(transformer, Foreign.read(Path("body.onnx")), int8)
        Embedder(graph, transformer.cutter(None), kind, 1).save(Path("saved.onnx"))
        found = Embedder.load(Path("saved.onnx"), 1).vectors(TEXTS)
        np.testing.assert_allclose(found, expected, atol=tolerance)


def test_a_frozen_encoder_without_a_graph_is_exported_in_another_process():
    shutil.rmtree("tiny/onnx")
    keys = ["model=linear", "model.members=[sentences]", "encoder.name=tiny", "run=run"]
    assert "Exporting tiny with PyTorch" in command("train", "data.path=a.jsonl", *keys).stderr
    assert textclf.load("run").predict(["I want a refund"], top_k=1) == [["refund"]]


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
    assert os.fsencode(sys.prefix) not in Path("export/encoder.onnx").read_bytes()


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
