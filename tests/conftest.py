import json
from types import SimpleNamespace

import pytest
from hypothesis import settings

from tests.helpers import TINY, command, demo_rows, words, write_jsonl

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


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
