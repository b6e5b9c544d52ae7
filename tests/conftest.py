import json
import os
import shutil
from contextlib import chdir
from types import SimpleNamespace

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from tests.helpers import (
    HOSTILE,
    TINY,
    command,
    demo_rows,
    rows_for_both_members,
    words,
    write_jsonl,
)
from textclf.cli.terminal import Terminal
from textclf.system import log

pytest_plugins = ["tests.clusters"]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Some tests import ONNX Runtime themselves.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _outside_the_checkout(tmp_path_factory):
    """Wider fixtures run here. In the checkout, their shards would become the user's latest."""
    with chdir(tmp_path_factory.mktemp("outside")):
        yield


@pytest.fixture(autouse=True, scope="session")
def _reporting_as_the_commands_do():
    log.set_default(Terminal())


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """One run of the real command, which tests read and never change."""
    home = tmp_path_factory.mktemp("trained")
    write_jsonl(home / "tickets.jsonl", demo_rows(1500))
    keys = TINY | {"split.test": 0.1, "train.learning_rate": 0.03, "train.epochs": 4}
    done = command("train", "data.path=tickets.jsonl", "model=cudnn_lstm", *words(keys), cwd=home)
    [run] = (home / "outputs").iterdir()
    [shards] = (home / "data/shards").glob("tickets-*")
    metrics = json.loads((run / "metrics.json").read_text())
    return SimpleNamespace(home=home, run=run, shards=shards, metrics=metrics, done=done)


@pytest.fixture(scope="session")
def shipped(tmp_path_factory):
    """A blend and its export, from a corpus whose labels and texts look like code."""
    home = tmp_path_factory.mktemp("shipped")
    rows = rows_for_both_members(1500)
    for number, row in enumerate(rows):
        row["text"] = ["=1+1 ", "<img src=x onerror=alert(1)> ", "[red] "][number % 3] + row["text"]
        row["labels"] = [HOSTILE.get(name, name) for name in row["labels"]]
        if number % 40 == 0:
            row["labels"] = []
    write_jsonl(home / "tickets.jsonl", rows)
    keys = TINY | {"train.learning_rate": 0.03, "train.epochs": 5, "split.folds": 1, "run": "run"}
    command("train", "data.path=tickets.jsonl", *words(keys), cwd=home)
    assert json.loads((home / "run/metrics.json").read_text())["dropped_members"] == []
    command("export", "run=run", "output=export", cwd=home)
    [shards] = (home / "data/shards").glob("tickets-*")
    return SimpleNamespace(run=home / "run", export=home / "export", shards=shards, rows=rows)


@pytest.fixture
def page():
    """A tab in a real browser. A dialog or an error in a script fails the test."""
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not program:
        pytest.skip("chromium is not on PATH, and CHROMIUM does not name it")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        tab = browser.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield tab
        browser.close()
    assert not faults
