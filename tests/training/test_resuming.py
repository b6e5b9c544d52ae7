import json
import shlex
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.helpers import TINY, command, demo_rows, shifted, train_with, words, write_jsonl
from tests.processes import ended, model_of, saved_step, started
from textclf.config import make_config
from textclf.errors import ConfigError, StorageError
from textclf.jobs.train import train
from textclf.members.checkpoints import Checkpoints, Progress
from textclf.members.epochs.learner import Learner
from textclf.runs.run import Run
from textclf.system.storage import read_arrays

STEPS = 15  # in an epoch


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Validation labels are shifted by a row, so an early epoch is best and patience runs out."""
    home, rows = tmp_path_factory.mktemp("resuming"), demo_rows(32 * STEPS)
    return TINY | {
        "data.path": str(write_jsonl(home / "train.jsonl", rows)),
        "data.valid_path": str(write_jsonl(home / "valid.jsonl", shifted(rows[:210], "qq"))),
        "shard.dir": str(home / "shards"),
        "model.word_dropout": 0.1,
        "model.baseline": True,
        "train.epochs": 12,
        "train.patience": 2,
        "train.learning_rate": 0.05,
        "train.checkpoint_minutes": 0,
        "run": "run",
    }


@pytest.fixture(scope="module")
def whole(keys, tmp_path_factory):
    return train_with(keys | {"run": str(tmp_path_factory.mktemp("whole"))})


def crash(keys, step):
    real = Learner._start

    def failing(self, *arguments):
        if self.step == step:
            raise InterruptedError
        return real(self, *arguments)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(Learner, "_start", failing)
        train(make_config(keys))


@pytest.fixture(scope="module")
def unfinished(keys, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unfinished")
    crash(keys | {"run": str(folder)}, STEPS + 5)
    return folder


def curves(run):
    events = EventAccumulator(str(Path(run, "tensorboard"))).Reload()
    tags = ("step/loss", "step/learning_rate", "epoch/loss", "valid/micro_f1")
    return {tag: [(e.step, e.value) for e in events.Scalars(tag)] for tag in tags}


def test_a_run_stopped_twice_and_damaged_once_ends_the_same(keys, whole, unfinished, capsys):
    shutil.copytree(unfinished, "run")
    newest = Run(Path("run")).checkpoints.paths()[0]  # whose step was logged, and must be again
    raw = bytearray(newest.read_bytes())
    raw[len(raw) // 2] ^= 1
    newest.write_bytes(raw)
    epochs = len(whole[1]["epochs"])
    assert whole[1]["best_epoch"] < epochs < 12
    crash(keys, epochs * STEPS - 3)
    said = capsys.readouterr().err
    assert f"{newest} is damaged" in said
    assert f"Resuming at step {STEPS + 4}," in said
    assert "Trained the linear" not in said
    _, metrics = train_with(keys)
    assert model_of("run") == model_of(whole[0])
    assert curves("run") == curves(whole[0])
    for key in ("loss", "documents", "valid"):
        assert [e[key] for e in metrics["epochs"]] == [e[key] for e in whole[1]["epochs"]]


def test_any_flipped_byte_in_a_checkpoint_is_noticed_or_harmless(tmp_path):
    store, arrays = Checkpoints(tmp_path), {"a": np.arange(12.0).reshape(3, 4)}
    store.save(progress := Progress([0, 3], {}, step=7), arrays)
    [path] = store.paths()
    raw = path.read_bytes()
    noticed = 0
    for place in range(len(raw)):
        path.write_bytes(raw[:place] + bytes([raw[place] ^ 1]) + raw[place + 1 :])
        if store.newest() and (found := store.load()):
            assert (found[0], found[1]["a"].tolist()) == (progress, arrays["a"].tolist())
        else:
            noticed += 1
    assert len(raw) / 2 < noticed < len(raw)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train.learning_rate": 0.01}, "train.learning_rate=0.05, not 0.01"),
        ({"model.units": 8}, "model.units=16, not 8"),
        ({"tokenizer.max_tokens": 9}, "tokenizer.max_tokens=2000, not 9"),
        ({"threshold.goal": "macro_f1"}, "threshold.goal=micro_f1, not macro_f1"),
        ({"seed": 1}, "seed=777, not 1"),
        ({"train.epochs": 11}, "train.epochs=12"),
        ({"data.path": "train.jsonl"}, "data.path="),
    ],
)
def test_changes_are_refused_by_name_and_harm_nothing(change, message, keys, unfinished, tmp_path):
    write_jsonl(tmp_path / "train.jsonl", demo_rows(300))
    shutil.copytree(unfinished, "run")
    before = Path(keys["shard.dir"], "manifest.json").read_bytes()
    with pytest.raises(ConfigError, match=message):
        train(make_config(keys | change))
    assert saved_step("run") == STEPS + 5
    assert Path(keys["shard.dir"], "manifest.json").read_bytes() == before
    assert Path("run/config.json").read_bytes() == (unfinished / "config.json").read_bytes()


def test_more_epochs_add_a_stretch_whenever_they_are_asked_for(keys):
    keys = keys | {"train.epochs": 2, "train.patience": 9, "model.baseline": False}
    more = {"train.epochs": 4}
    _, first = train_with(keys)
    with pytest.raises(StorageError, match=r"extend it, type train\.epochs=3"):
        train(make_config(keys))
    before = model_of("run")
    crash(keys | more, 3 * STEPS + 1)
    assert model_of("run") == before
    assert json.loads(Path("run/metrics.json").read_text())["epochs"] == first["epochs"]
    _, metrics = train_with(keys | more)
    assert metrics["epochs"][:2] == first["epochs"]
    rates = dict(curves("run")["step/learning_rate"])
    assert rates[20] < rates[40] > rates[60] == 0
    crash(keys | {"run": "early"}, 5)
    train(make_config(keys | more | {"run": "early"}))
    last = [read_arrays(Run(Path(run)).checkpoints.paths()[0]) for run in ("run", "early")]
    np.testing.assert_array_equal(last[0]["embedding"], last[1]["embedding"])


def test_a_finished_run_without_a_whole_checkpoint_is_left_alone(keys, whole):
    shutil.copytree(whole[0], "run")
    for path in Run(Path("run")).checkpoints.paths():
        path.write_bytes(b"")
    with pytest.raises(StorageError, match=r"no checkpoint.*train\.start_from=run"):
        train(make_config(keys | {"train.epochs": 13}))
    assert (model_of("run"), curves("run")) == (model_of(whole[0]), curves(whole[0]))


def test_a_continued_run_resumes_without_its_parent(keys, whole):
    shutil.copytree(whole[0], "parent")
    keys = keys | {"train.start_from": "parent", "shard.dir": "own", "train.epochs": 1}
    crash(keys | {"model.baseline": False}, 5)
    shutil.rmtree("parent")
    assert train_with(keys | {"model.baseline": False})[1]["epochs"][0]["documents"] == 480


def test_an_unfinished_twin_is_pointed_out(keys, unfinished, capsys):
    shutil.copytree(unfinished, "outputs/twin")
    crash(keys | {"run": None}, 0)
    assert "run=outputs/twin" in capsys.readouterr().err.partition("Training")[0]
    crash(keys | {"run": None, "model.units": 8, "model.baseline": False}, 0)
    assert "twin" not in capsys.readouterr().err


@pytest.mark.slow
def test_signals_save_and_print_the_command_that_resumes(tmp_path):
    write_jsonl(tmp_path / "my tickets.jsonl", demo_rows(4000))
    keys = ["data.path=my tickets.jsonl", "model=lstm", *words(TINY)]
    command("train", *keys, "run=whole")
    line = ["-m", "textclf.train", *keys]
    for number, epoch in [(signal.SIGINT, 1), (signal.SIGTERM, 2)]:
        with started(*line) as process:
            for said in process.stderr:
                if said.startswith(f"Epoch {epoch}:"):
                    break
            process.send_signal(number)
            line = shlex.split(ended(process, 128 + number).splitlines()[-1])[1:]
        run = line[-1].removeprefix("run=")
        assert saved_step(run) > 100 * epoch
    with started(*line) as process:
        ended(process)
    assert model_of(run) == model_of("whole")
