"""A model loads only if its files belong together, and never gives a raw error."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest

import textclf
from tests.helpers import (
    ROOT,
    TINY,
    rows_for_both_members,
    train_with,
    words,
    write_jsonl,
)
from textclf.cli.composing import compose
from textclf.config import make_config
from textclf.jobs.export import export

FIRST_RELEASE = ROOT / "tests/stored/v1"


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    """Another training of the same recipe, with its export."""
    home = tmp_path_factory.mktemp("other")
    write_jsonl(home / "a.jsonl", rows_for_both_members(1500, seed=5))
    keys = TINY | {"data.path": "a.jsonl", "train.epochs": 5, "train.learning_rate": 0.03}
    with chdir(home):
        _, metrics = train_with(compose([*words(keys), "split.folds=1", "run=run"]))
    assert metrics["dropped_members"] == []
    export(make_config({"run": str(home / "run"), "output": str(home / "export")}))
    return home


@pytest.mark.parametrize("kind", ["run", "export"])
def test_any_one_file_of_another_training_is_refused(kind, shipped, other):
    ours = getattr(shipped, kind)
    patterns = ["model/*", "validation/*", "*.npz", "*.onnx", "model.json", "tokenizer.json"]
    names = [path.relative_to(ours) for pattern in patterns for path in ours.glob(pattern)]
    assert len(names) == {"run": 11, "export": 12}[kind]
    for number, name in enumerate(names):
        mixed = shutil.copytree(ours, f"mixed-{number}")
        shutil.copy(other / kind / name, Path(mixed, name))
        with pytest.raises(textclf.TextclfError, match=r"has changed.*from one training"):
            textclf.load(mixed)


def test_a_change_that_keeps_the_size_is_refused_too(shipped):
    path = Path(shutil.copytree(shipped.run, "run"), "model/tokenizer.json")
    path.write_text(path.read_text().replace('"the"', '"teh"'))
    with pytest.raises(textclf.TextclfError, match=r"tokenizer\.json has changed since"):
        textclf.load("run")


@pytest.mark.parametrize("name", ["tokenizer.json", "weights.npz"])
def test_without_hashes_a_file_of_another_size_is_named(name, other):
    shutil.copytree(FIRST_RELEASE / "run", "run")
    shutil.copy(other / "run/model" / name, "run/model")
    with pytest.raises(textclf.TextclfError, match="does not fit together"):
        textclf.load("run")


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"layers": 2}, "has the key layers.*Upgrade"), ({"labels": "many"}, "labels")],
)
def test_an_unknown_key_or_an_impossible_value_is_named(changes, message, shipped):
    path = Path(shutil.copytree(shipped.export, "export"), "model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(textclf.TextclfError, match=rf"model\.json .*{message}"):
        textclf.load("export")


def test_onnx_runtime_is_imported_with_its_telemetry_off(shipped):
    program = """
import os, sys, textclf
def spy(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(spy)
textclf.load(sys.argv[1])
"""
    env = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    env["NUMBA_DISABLE_JIT"] = "1"  # or the native kernel would run the network
    printed = subprocess.check_output([sys.executable, "-c", program, shipped.export], env=env)
    assert printed.split() == [b"1"]
