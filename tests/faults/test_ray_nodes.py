"""A whole worker node dies in the middle of each command, and does not come back."""

import json
import signal
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

import textclf
from benchmarks.workers import tf_configs
from tests.helpers import TINY, command, contents, demo_rows, words, write_jsonl, write_parts
from tests.processes import ended, model_of, saved_step, started, wait_until

pytestmark = pytest.mark.cluster
# The search goes on until its first four trials have ended, so that the clock decides nothing.
FOUR_TRIALS = """
from textclf.cli import launch
from textclf.jobs.search import _Search
def spare(self):
    return 0 if sum(t.state.is_finished() for t in self._study.trials[:4]) == 4 else 600
_Search._spare_seconds = spare
launch("search")
"""


def busy_node(cluster, title):
    """Return the index of a node on which a process works under this title, or None."""
    for index, node in enumerate(cluster.nodes):
        for child in node.children(recursive=True):
            try:
                if title in " ".join(child.cmdline()):
                    return index
            except psutil.Error:
                pass
    return None


def losing_a_node(cluster, name, keys, title, is_under_way):
    """Run a command, and kill a node that works for it. Return what the command said."""
    program = ["-c", FOUR_TRIALS] if name == "search" else ["-m", f"textclf.{name}"]
    with started(*program, *keys) as process:
        wait_until(is_under_way, process)
        found = []
        wait_until(
            lambda: found.append(busy_node(cluster, title)) or found[-1] is not None, process
        )
        cluster.kill_node(found[-1])
        return ended(process)


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    rows = [{"text": row["text"], "labels": row["labels"]} for row in demo_rows(60_000)]
    return write_parts(tmp_path_factory.mktemp("corpus") / "parts", rows, 30)


def test_while_sharding(ray_cluster, on_ray, parts):
    keys = [f"data.path={parts}", "shard.dir=shards", on_ray]
    losing_a_node(
        ray_cluster, "shard", keys, "ray::_call", lambda: any(Path().glob("shards/*/*.tokens"))
    )
    command("shard", keys[0], "shard.dir=alone")
    assert contents(Path("shards")) == contents(Path("alone"))


def test_while_predicting(ray_cluster, on_ray, parts, trained):
    keys = [f"run={trained.run}", f"input={parts}"]

    def has_begun():
        return any(path.stat().st_size for path in Path().glob(".out.jsonl.*"))

    losing_a_node(
        ray_cluster, "predict", [*keys, "output=out.jsonl", on_ray], "MapWorker", has_begun
    )
    command("predict", *keys, "output=alone.jsonl")
    assert Path("out.jsonl").read_bytes() == Path("alone.jsonl").read_bytes()
    assert (
        len({json.loads(line)["id"] for line in Path("out.jsonl").read_bytes().splitlines()})
        == 60_000
    )


def test_while_training_and_after_a_stop(ray_cluster, on_ray):
    write_jsonl(Path("a.jsonl"), demo_rows(4000))
    settings = TINY | {"model": "lstm", "train.epochs": 4, "train.checkpoint_minutes": 0}
    keys = ["data.path=a.jsonl", *words(settings)]
    with started("-m", "textclf.train", *keys, "run=run", on_ray) as process:
        wait_until(lambda: saved_step("run") > 10, process)
        process.send_signal(signal.SIGTERM)
        assert "To carry on" in ended(process, 143)
    stopped_at = saved_step("run")
    said = losing_a_node(
        ray_cluster,
        "train",
        [*keys, "run=run", on_ray],
        "RayTrainWorker",
        lambda: saved_step("run") > stopped_at + 20,
    )
    assert "Ray has started all of them again" in said
    assert said.count("Resuming at step") == 2
    with ExitStack() as stack:
        line = ["-m", "textclf.train", *keys, "run=by_hand", "threads=1"]
        for worker in [stack.enter_context(started(*line, env=env)) for env in tf_configs(2)]:
            ended(worker)
    assert model_of("run") == model_of("by_hand")


def test_while_training_folds(ray_cluster, on_ray):
    keys = words(
        TINY | {"model": "lstm", "demo.documents": 600, "train.epochs": 2, "split.folds": 5}
    )
    said = losing_a_node(
        ray_cluster,
        "train",
        [*keys, "run=run", on_ray],
        "ray::_call",
        lambda: any(Path().glob("run/tensorboard/fold-*")),
    )
    assert "4 further folds, 2 at a time" in said
    command("train", *keys, "run=alone")
    assert model_of("run") == model_of("alone")


def test_while_searching(ray_cluster, on_ray):
    keys = ["demo.documents=600", "demo.words=5", "split.folds=1", *words(TINY), "train.epochs=2"]
    said = losing_a_node(
        ray_cluster,
        "search",
        [*keys, "run=run", on_ray],
        "ray::_call",
        lambda: any(Path().glob("run/search/workers/*")),
    )
    assert "2 trials at a time" in said
    fates = {line.split(",")[0]: line for line in said.splitlines() if line.startswith("Trial ")}
    assert all(
        "micro_f1" in fates[trial] or "pruned" in fates[trial] for trial in ("Trial 2", "Trial 3")
    )
    best = max(
        float(line.split("micro_f1 ")[1][:6]) for line in fates.values() if "micro_f1" in line
    )
    assert json.loads(Path("run/metrics.json").read_text())["valid"]["micro_f1"] == pytest.approx(
        best, abs=1e-4
    )
    assert textclf.load("run").labels
    assert sorted(path.name for path in Path("run/search").iterdir()) == [
        "journal.log",
        "search.json",
    ]
