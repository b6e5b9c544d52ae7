"""Hydra's usual ways: launchers, sweepers, its folders and ${now:…}."""

import json
import time
from pathlib import Path

import pytest

from tests.helpers import command, demo_rows, read_csv, write_jsonl
from textclf.cli.composing import compose
from textclf.errors import ConfigError

KEYS = ["data.path=a.jsonl", "model=linear", "split.folds=1"]
# Tries both ends of an interval, and notes what each run returned.
SWEEPER = """
import json
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper

class Ends(Sweeper):
    def setup(self, **arguments):
        self.launcher = Plugins.instance().instantiate_launcher(**arguments)

    def sweep(self, arguments):
        [override] = OverridesParser.create().parse_overrides(arguments)
        ends = override.value().start, override.value().end
        jobs = self.launcher.launch([[f"{override.key_or_group}={end}"] for end in ends], 0)
        json.dump([job.return_value for job in jobs], open("returned.json", "w"))

ConfigStore.instance().store("ends", {"_target_": "hydra_plugins.ends.Ends"}, group="hydra/sweeper")
"""


@pytest.fixture(autouse=True)
def _corpus(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", demo_rows(200, words=5))


def stored(run, name):
    return json.loads(Path(run, name).read_text())


@pytest.mark.slow
@pytest.mark.parametrize(
    "launcher",
    [["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], ["hydra/launcher=submitit_local"]],
)
def test_a_launcher_runs_a_sweep_side_by_side(launcher):
    done = command("train", "-m", *KEYS, "seed=1,2", *launcher, "hydra.sweep.dir=out/${now:%Y}")
    home = Path("out", time.strftime("%Y"))
    first, second = (stored(home / number, "config.json") for number in "12")
    assert (first["config"]["seed"], second["config"]["seed"]) == (1, 2)
    assert first["shards"]["fingerprint"] == second["shards"]["fingerprint"]
    assert "seed=2" in done.stdout
    assert len(read_csv(home / "comparison.csv")) == 2
    assert (home / ".submitit").is_dir() == ("submitit" in launcher[0])


@pytest.mark.slow
def test_a_file_may_hold_the_whole_sweep():
    Path("sweep.yaml").write_text("""
defaults: [{model: linear}, {override hydra/launcher: joblib}, _self_]
data: {path: a.jsonl}
split: {folds: 1}
hydra:
  mode: MULTIRUN
  launcher: {n_jobs: 1}
  sweep: {dir: "${model.name}", subdir: "cost ${train.linear_cost}"}
  sweeper: {params: {train.linear_cost: "0.5,2.0"}}
""")
    command("train", "--config", "sweep.yaml")
    for cost in (0.5, 2.0):
        assert (
            stored(f"linear/cost {cost}", "config.json")["config"]["train"]["linear_cost"] == cost
        )


@pytest.mark.slow
def test_a_sweeper_plugin_gets_each_runs_score(tmp_path):
    (plugins := tmp_path / "plugins/hydra_plugins").mkdir(parents=True)
    (plugins / "ends.py").write_text(SWEEPER)
    keys = [*KEYS, "train.linear_cost=interval(0.001,1)", "hydra/sweeper=ends", "run=out"]
    command("train", "-m", *keys, env={"PYTHONPATH": str(plugins.parent)})
    scores = [stored(f"out/{number}", "metrics.json")["valid"]["micro_f1"] for number in (1, 2)]
    assert stored(".", "returned.json") == scores


def test_a_missing_launcher_is_named():
    said = command("train", "-m", *KEYS, "seed=1,2", "hydra/launcher=rq", ok=False).stderr
    assert "hydra/launcher/rq" in said
    assert "pip install" in said


def test_the_time_may_stand_in_a_file_and_in_a_path():
    Path("keys.yaml").write_text("run: out/${now:%Y}")
    config = compose(["output=${now:%Y}.csv"], "keys.yaml")
    assert (config.run, config.output) == (time.strftime("out/%Y"), time.strftime("%Y.csv"))


def test_hydras_run_folder_is_the_run_that_train_writes():
    word = "hydra.run.dir=out/${now:%Y}/${seed}"
    assert time.strftime("run: out/%Y/777") in command("train", word, "--cfg", "job").stdout
    assert "run: null" in command("predict", word, "--cfg", "job").stdout


def test_a_file_that_can_be_read_only_once_counts():
    assert (
        "\nseed: 5"
        in command("train", "--config", "/dev/stdin", "--cfg", "job", stdin="seed: 5").stdout
    )


def test_a_default_that_is_no_recipe_is_refused():
    Path("keys.yaml").write_text("defaults: [{dataset: big}]")
    with pytest.raises(ConfigError, match="cannot take"):
        compose([], "keys.yaml")
