"""While a run is extended, it loads as the old model or the new."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import TINY, demo_rows, write_jsonl
from tests.processes import model_of
from textclf.config import make_config
from textclf.jobs.train import train
from textclf.members.base import Hardware
from textclf.runs import run as run_module
from textclf.runs.run import Run


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """A run after one epoch, and the same run extended to two."""
    home = tmp_path_factory.mktemp("versions")
    keys = TINY | {"data.path": str(write_jsonl(home / "a.jsonl", demo_rows(300)))}
    keys |= {"model.baseline": True, "shard.dir": str(home / "shards"), "train.epochs": 2}
    keys["train.learning_rate"] = 0.03
    train(make_config(keys | {"run": str(home / "old"), "train.epochs": 1}))
    train(make_config(keys | {"run": str(shutil.copytree(home / "old", home / "new"))}))
    return home, keys | {"run": "run"}


def identity(folder):
    model = Run(Path(folder)).load_bundle(Hardware())
    return model.file_hashes, model.ranking.scores.tobytes()


def publish(source):
    with Run(Path("run")).publishing() as result:
        shutil.copytree(source, result.folder, dirs_exist_ok=True)


def test_a_load_between_any_two_moves_gives_one_or_the_other(versions, monkeypatch):
    home, _ = versions
    shutil.copytree(home / "old", "run")
    seen, move = [], Path.replace

    def move_and_load(path, target):
        move(path, target)
        assert Run(Path("run")).is_finished
        seen.append(identity("run"))

    monkeypatch.setattr(Path, "replace", move_and_load)
    publish(home / "new")
    assert set(seen) == {identity(home / "old")}
    assert identity("run") == identity(home / "new") != identity(home / "old")
    assert not list(Path("run").glob(".*"))


def test_a_load_that_a_whole_extension_overtakes_starts_again(versions, monkeypatch):
    home, _ = versions
    shutil.copytree(home / "old", "run")
    load = run_module.load_bundle

    def overtaken(*arguments):
        monkeypatch.setattr(run_module, "load_bundle", load)
        stale = load(*arguments)
        publish(home / "new")
        return stale

    monkeypatch.setattr(run_module, "load_bundle", overtaken)
    assert identity("run") == identity(home / "new")


@pytest.mark.parametrize("last", ["weights.npz", "config.json"])
def test_a_crash_among_the_moves_keeps_the_old_model_and_a_rerun_ends_it(last, versions):
    home, keys = versions
    shutil.copytree(home / "old", "run")
    move = Path.replace

    def move_and_crash(path, target):
        move(path, target)
        if target.name == last and ".result.partial" not in target.parts:
            raise InterruptedError

    with pytest.MonkeyPatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(Path, "replace", move_and_crash)
        train(make_config(keys))
    assert identity("run") == identity(home / "old")
    train(make_config(keys))
    assert model_of("run") == model_of(home / "new")
    assert identity("run")[1] == identity(home / "new")[1]
