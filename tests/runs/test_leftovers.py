"""Nothing private leaves in an export, and nothing stale or needless stays in a run."""

import json
import re
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest

import textclf
from tests.helpers import TINY, contents, demo_rows, train_with, write_jsonl
from tests.stored.test_released import HERE, unpack
from textclf.config import make_config
from textclf.errors import ConfigError, StorageError
from textclf.jobs.export import export
from textclf.system.locks import locked

LINEAR = {"model.members": ["baseline"], "run": "run"}
NETWORK = TINY | {"train.epochs": 1, "train.in_memory": True, "run": "run"}


def corpus(count=200):
    return {"data.path": str(write_jsonl(Path("a.jsonl"), demo_rows(count)))}


def exported(run="run", output="export"):
    return export(make_config({"run": run, "output": output})).folder


@pytest.mark.parametrize("keys", [{}, {"tokenizer.min_count": 1}])
def test_an_export_names_no_rare_word_and_no_long_number(keys):
    rows, secrets = demo_rows(300), [f"hunter{'abcdefgh'[n]}zq" for n in range(8)]
    for number, row in enumerate(rows[:32]):
        row["text"] += f" {secrets[number % 8]}" * 6 + " card 4111111111111111"
    train_with(NETWORK | keys | {"data.path": str(write_jsonl(Path("a.jsonl"), rows))})
    everything = b"".join(contents(exported()).values())
    assert not re.search(rb"hunter.zq|4111111111111111", everything) and b"invoice" in everything
    texts = [row["text"] for row in rows[:32]]
    ours, theirs = (textclf.load(folder).predict_proba(texts) for folder in ("run", "export"))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_a_run_that_does_not_know_its_rare_words_exports_none_by_name():
    expected = unpack(HERE / "fd152fd.tar.xz")
    vocabulary = json.loads((exported("runs/lstm", "new") / "tokenizer.json").read_text())[
        "vocabulary"
    ]
    assert all(token.startswith("<") for token in vocabulary)
    scores = textclf.load("new").predict_proba(expected["texts"])
    np.testing.assert_allclose(scores, expected["runs/lstm"]["scores"], atol=1e-5)


@pytest.mark.parametrize(
    ("key", "content"),
    [
        ("labels.descriptions", "billing,An invoice is wrong\n"),
        ("labels.map", "billing,money\n"),
        ("labels.hierarchy", "billing,money\n"),
        ("threshold.rules", "label,threshold\nbilling,0.7\n"),
    ],
)
def test_nothing_is_more_readable_than_a_side_file(key, content):
    Path("side.csv").write_text(content)
    Path("side.csv").chmod(0o600)
    train_with(LINEAR | corpus() | {key: "side.csv"})
    files = [path for folder in (Path("run"), exported()) for path in folder.rglob("*")]
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in files)


def test_a_run_carries_on_by_its_side_files_contents_and_not_by_their_paths():
    Path("d.csv").write_text("billing,An invoice is wrong\n")
    keys = NETWORK | corpus() | {"model.baseline": True, "labels.descriptions": "d.csv"}
    train_with(keys)
    shutil.copy("d.csv", "moved.csv")
    Path("d.csv").write_text("billing,A charge is wrong\n")
    with pytest.raises(ConfigError, match=r"other contents in labels\.descriptions=d\.csv"):
        train_with(keys | {"train.epochs": 2})
    _, metrics = train_with(keys | {"train.epochs": 2, "labels.descriptions": "moved.csv"})
    assert len(metrics["epochs"]) == 2


def test_a_finished_run_keeps_one_small_checkpoint_from_which_it_extends_exactly():
    rng, letters = np.random.default_rng(0), list("abcdefghij")
    with Path("vectors.txt").open("w") as file:
        for word in ["invoice", *("".join(rng.choice(letters, 8)) for _ in range(20_000))]:
            print(word, *rng.normal(size=16).round(2), file=file)
    keys = NETWORK | corpus() | {"tokenizer.pretrained": "vectors.txt", "model.baseline": True}
    train_with(keys | {"train.epochs": 2})
    [checkpoint] = Path("run/checkpoints").iterdir()
    assert checkpoint.stat().st_size < 20_000 * 16 * 4 / 4
    train_with(keys | {"train.epochs": 3})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("textclf.members.epochs.changed_rows._MOST_CHANGED", 0)
        for epochs in (2, 3):
            train_with(keys | {"train.epochs": epochs, "run": "whole"})
    assert contents(Path("run/model")) == contents(Path("whole/model"))


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("{")])
def test_a_damaged_export_can_be_exported_over_unless_something_was_added(damage):
    train_with(LINEAR | corpus())
    damage(exported() / "export.json")
    assert textclf.load(exported()).labels
    damage(Path("export/export.json"))
    Path("export/notes.txt").write_text("mine")
    with pytest.raises(StorageError, match="will not be overwritten"):
        exported()


def test_what_a_killed_export_left_is_cleared_and_a_running_ones_work_is_not():
    train_with(LINEAR | corpus())
    for name in ("1.partial", "1.old", "2.partial"):
        shutil.copytree(exported(output="other"), f".export.{name}")
    with locked(Path(".export.2.partial")):
        exported()
    assert list(Path().glob(".export*")) == [Path(".export.2.partial")]
