import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT, command, demo_rows, write_jsonl
from textclf.cli.composing import compose, recipes
from textclf.config import KEYS
from textclf.errors import ConfigError
from textclf.members import trainers


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("model.unist=3", "Did you mean model.units"),
        ("+model.unist=3", "model.unist"),
        ("epochs=3", "Did you mean train.epochs"),
        ("train.epochs=0", "train.epochs=0"),
        ("train.epochs=true", "train.epochs=True"),
        ("train.learning_rate=nan", "train.learning_rate"),
        ("train.epochs=1,2", "Add -m"),
        ("split.test=0.8", "split.valid and split.test"),
        ("device=tpu", "device=tpu"),
        ("model.kernel=portable", "model.kernel=portable"),
        ("model=bert", "Choose from: .*lstm"),
        ("tickets.csv", "data.path=tickets.csv"),
    ],
)
def test_mistakes_fail_by_name(word, message):
    with pytest.raises(ConfigError, match=message):
        compose([word])


@pytest.mark.parametrize("path", ["a b (1)/[x]=y,z.csv", "données/日本.csv", "2024.10", "${x}"])
def test_paths_need_no_quoting(path):
    assert compose([f"data.path={path}"]).data.path == path


def test_the_command_line_beats_the_file_which_beats_the_recipe(tmp_path):
    (tmp_path / "config.yaml").write_text(
        "model: unrolled_lstm\nseed: 1\ntokenizer: {max_tokens: 7}"
    )
    config = compose(["seed=2"], "config.yaml")
    assert (config.model.kernel, config.tokenizer.max_tokens, config.seed) == ("unrolled", 7, 2)


@pytest.mark.parametrize("name", recipes())
def test_every_recipe_composes(name):
    assert compose([f"model={name}"]).model.name == name


def test_folds_without_a_refit_are_refused():
    with pytest.raises(ConfigError, match="always ends in a refit"):
        compose(["split.folds=3", "train.refit=false"])


def test_a_threshold_by_hand_excludes_a_goal():
    with pytest.raises(ConfigError, match="nothing to tune"):
        compose(["threshold.value=0.5", "threshold.precision=0.8"])


def test_keys_may_stand_on_both_sides_of_a_flag():
    printed = command("train", "seed=5", "--cfg", "job", "model.units=9").stdout
    assert "seed: 5" in printed
    assert "units: 9" in printed


def test_every_key_is_in_the_manual():
    manual = (ROOT / "docs/commands.md").read_text()
    assert [key for key in KEYS if f"`{key}`" not in manual] == []


@pytest.mark.parametrize(
    ("arguments", "status", "answer"),
    [
        (["train", "--help"], 0, "train.epochs="),
        (["train", "seed=x"], 1, "Error: seed=x"),
        (["shard", "data.path=a.jsonl"], 0, "Shards: data/shards/a-"),
    ],
)
def test_help_mistakes_and_sharding_do_not_load_tensorflow(arguments, status, answer, tmp_path):
    write_jsonl(tmp_path / "a.jsonl", demo_rows(20))
    command_line = [sys.executable, "-X", "importtime", "-m", "textclf", *arguments]
    done = subprocess.run(command_line, capture_output=True, text=True)
    assert (done.returncode, answer in done.stdout + done.stderr) == (status, True)
    assert "textclf.config" in done.stderr
    assert "tensorflow" not in done.stderr


def test_values_may_refer_to_each_other_and_to_the_recipe():
    config = compose(
        ["model=pretrained", "model.units=${model.embedding_size}", "seed=${threads}", "threads=2"]
    )
    assert (config.model.units, config.seed) == (384, 2)


def test_a_recipe_of_ones_own_is_read_as_hydra_reads_yaml(tmp_path, monkeypatch):
    conf = shutil.copytree(ROOT / "conf", tmp_path / "conf")
    recipe = "defaults: [auto]\nmodel: {units: '${model.embedding_size}'}\ntrain: {warmup: 1e-3}"
    (conf / "model/mine.yaml").write_text(f"# @package _global_\n{recipe}")
    monkeypatch.setattr("textclf.cli.composing.CONF", conf)
    config = compose(["model=mine", "model.embedding_size=24"])
    assert (config.model.units, config.train.warmup, config.train.adapt) == (24, 0.001, True)


def test_members_are_a_list_to_which_baseline_adds():
    def members(word):
        return [*trainers(compose([word]).flat())]

    assert members("model.members=[baseline,network]") == ["baseline", "network"]
    assert members("model.baseline=false") == ["network"]
