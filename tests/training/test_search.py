import json
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import optuna
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import textclf
from tests.helpers import TINY, command, demo_rows, train_with, words, write_jsonl
from textclf.cli.composing import compose
from textclf.datasets.dataset import Dataset
from textclf.errors import ConfigError, StorageError
from textclf.jobs import search as searching
from textclf.members.base import Between
from textclf.members.epochs import loop
from textclf.members.linear import LinearTrainer
from textclf.system import process
from textclf.training.search.study import Study

KEYS = ["data.path=a.jsonl", "split.test=0.2", "split.folds=1"]


@pytest.fixture(autouse=True)
def _corpus(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", demo_rows(300, words=5))


@pytest.fixture
def trials(monkeypatch):
    """Have a search end after a number of trials, so that no test depends on the clock."""

    def allow(count):
        def spare(self):
            trials = self._study.trials
            return 600 if sum(trial.state.is_finished() for trial in trials) < count else 0

        monkeypatch.setattr(searching._Search, "_spare_seconds", spare)

    return allow


def search(*keys):
    return searching.search(compose([*KEYS, "run=run", *keys]))


def test_the_winner_is_an_ordinary_run_that_its_command_trains_again():
    done = command("search", *KEYS, "model=linear", "search.minutes=0.15", "run=run")
    again = shlex.split(done.stdout.splitlines()[-1])
    assert again[2] == "textclf.train"
    subprocess.run([sys.executable, *again[1:], "run=again"], check=True, capture_output=True)
    found, repeated = (json.loads(Path(r, "metrics.json").read_text()) for r in ("run", "again"))
    assert (found["valid"], found["test"]) == (repeated["valid"], repeated["test"])
    assert textclf.load("run").predict(["I want a refund"]) == [["refund"]]
    assert "holds a run already" in command("search", *KEYS, "run=run", ok=False).stderr


def test_trials_reuse_members_leave_the_test_part_and_never_lose(trials, monkeypatch):
    keys = ["train.epochs=2", *words(TINY)]
    default = train_with(compose([*KEYS, "run=default", *keys]))[1]["valid"]["micro_f1"]
    events = []

    def watch(owner, name, describe):
        original = getattr(owner, name)

        def watched(*arguments, **keywords):
            events.append(describe(*arguments))
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, name, watched)

    watch(LinearTrainer, "fit", lambda *_: "baseline")
    watch(loop, "_run_epoch", lambda learner, batches, progress, *_: progress.step)
    for reading in ("pieces", "read_texts", "batches"):
        watch(Dataset, reading, lambda self: "test" if len(self.part("test")) else None)
    watch(searching, "train", lambda *_: "finish")
    trials(7)
    found = search(*keys)
    assert found.best_score >= found.default_score == default
    assert found.run.metrics().parts["valid"].main["micro_f1"] == found.best_score
    assert events.index("finish") < events.index("test")
    assert 4 <= events.count("baseline") + events.count(0) <= 1 + 7
    assert not {"train.epochs", "model.units"} & found.keys.keys()
    for number in range(1, 8):
        logged = EventAccumulator(f"run/tensorboard/trial-{number}").Reload()
        assert logged.PluginTagToContent("hparams")
    assert list(Path("run/checkpoints").iterdir())
    assert not Path("run/search/members").exists()


def test_it_survives_a_failed_trial_and_carries_on_after_a_stop(trials, monkeypatch, capsys):
    fit, fates = LinearTrainer.fit, [None, MemoryError, process.TimeIsUp, KeyboardInterrupt, None]

    def unlucky(*arguments):
        if fates and (fate := fates.pop(0)):
            raise fate
        return fit(*arguments)

    monkeypatch.setattr(LinearTrainer, "fit", unlucky)
    trials(5)
    with pytest.raises(KeyboardInterrupt):
        search("model=linear")
    with pytest.raises(ConfigError, match=r"cannot carry on.*seed=777, not 1"):
        search("model=linear", "seed=1", "split.seed=777")
    assert search("model=linear").trials == 5
    said = capsys.readouterr().err
    assert all(text in said for text in ("failed (MemoryError)", "out of time", "Carrying on"))
    assert not fates
    with pytest.raises(StorageError, match="holds a run"):
        search("model=linear")


def test_a_time_limit_ends_a_block_that_would_never_end():
    with pytest.raises(process.TimeIsUp), process.time_limit(0.01):
        while True:
            pass


@pytest.mark.parametrize(("score", "is_pruned"), [(0.1, True), (0.9, False)])
def test_a_trial_that_falls_behind_is_pruned(score, is_pruned, tmp_path):
    spaces = {"network": {"model.dropout": Between(0, 0.5)}}
    settings = SimpleNamespace(keys=compose(["model=lstm"]).flat(), typed=["model.members"])
    study = Study(tmp_path / "journal", settings, spaces)
    default = study.ask()
    pruner = study.pruner(default)
    pruner.watch({"epoch": 1, "valid": {"micro_f1": 0.5}})
    study.tell(default, 0.6, pruner, kept=["network"])
    try:
        study.pruner(study.ask()).watch({"epoch": 1, "valid": {"micro_f1": score}})
    except optuna.TrialPruned:
        assert is_pruned
    else:
        assert not is_pruned
