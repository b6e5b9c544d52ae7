import json
import random
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from benchmarks.workers import tf_configs
from tests.helpers import ROOT, TINY, demo_rows, part_of, shard, words, write_jsonl
from tests.members.lstm.replica import trained
from tests.processes import ended, model_of, saved_step, started, wait_until
from textclf.errors import ConfigError
from textclf.members.lstm.tensorflow.pipeline import Pipeline
from textclf.members.lstm.tensorflow.replicas import Replicas
from textclf.system import cluster


def slurm():
    job = {"SLURM_JOB_ID": str(random.SystemRandom().randrange(750)), "SLURM_STEP_NUM_TASKS": "2"}
    job |= {"SLURM_STEP_NODELIST": "localhost", "SLURM_STEP_TASKS_PER_NODE": "2"}
    return [job | {"SLURM_PROCID": str(rank)} for rank in range(2)]


@pytest.mark.parametrize(
    ("environments", "copies", "kernel"),
    [
        pytest.param(lambda: [{}], 3, "keras", marks=pytest.mark.slow),
        pytest.param(slurm, 2, "keras", marks=pytest.mark.slow),
        (slurm, 2, "native"),
    ],
)
def test_the_same_global_batches_give_the_weights_of_one_device(
    environments, copies, kernel, tmp_path
):
    with ExitStack() as stack:
        own = [env | {"PYTHONPATH": str(ROOT)} for env in environments()]
        line = ["-m", "tests.members.lstm.replica", "out", kernel]
        for process in [stack.enter_context(started(*line, env=env)) for env in own]:
            ended(process)
    trainer, steps = trained(Replicas(), kernel)
    found = [np.load(path) for path in tmp_path.glob("out-*.npz")]
    assert len(found) == copies
    for copy in found:
        np.testing.assert_allclose(copy["steps"], steps, rtol=1e-5)
        for name, value in trainer.weights().items():
            np.testing.assert_allclose(copy[name], value, atol=2e-6, err_msg=name)
            np.testing.assert_array_equal(copy[name], found[0][name])


@pytest.mark.parametrize(("files", "workers"), [(4, 2), (5, 3), (1, 9)])
def test_workers_read_disjoint_documents_that_make_up_the_whole(files, workers, tmp_path):
    shards = shard(write_jsonl(tmp_path / "a.jsonl", demo_rows(600)), shard__count=files)
    pipelines = [Pipeline(shards, "train", 16, True, True, n, workers) for n in range(workers)]
    shares = [[batch.rows.numpy() for batch in own.epoch(1, 1)] for own in pipelines]
    assert sorted(row for own in shares for rows in own for row in rows) == list(
        part_of(shards, "train").rows
    )
    assert {own.steps for own in pipelines} == {max(map(len, shares))}


def job(stack, run):
    """Only the chief is told of the corpus and the run, and the other works in an empty folder."""
    keys = TINY | {"model": "lstm", "shard.count": 3, "threads": 1}
    keys |= {"train.epochs": 3, "train.checkpoint_minutes": 0}
    chief, other = tf_configs(2)
    line = ["-m", "textclf.train"]
    return [
        stack.enter_context(
            started(*line, "data.path=a.jsonl", f"run={run}", *words(keys), env=chief)
        ),
        stack.enter_context(started(*line, "run=other", "threads=1", env=other)),
    ]


def finish(run):
    with ExitStack() as stack:
        return [ended(worker) for worker in job(stack, run)]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home := tmp_path_factory.mktemp("job"))
        write_jsonl(home / "a.jsonl", demo_rows(2000))
        finish("whole")
    return home / "whole"


@pytest.mark.slow
def test_uneven_shares_count_each_document_once_and_only_the_chief_writes(whole):
    metrics = json.loads((whole / "metrics.json").read_text())
    assert (metrics["workers"], [e["documents"] for e in metrics["epochs"]]) == (2, [1600] * 3)
    assert {path.name for path in whole.parent.iterdir()} == {"a.jsonl", "data", "whole"}
    assert len(list(whole.glob("tensorboard/*"))) == 2  # one file for the epochs, one for the end


@pytest.mark.parametrize(
    ("victim", "number"),
    [(1, 9), *(pytest.param(*case, marks=pytest.mark.faults) for case in [(0, 9), (1, 15)])],
)
@pytest.mark.slow
def test_a_job_that_loses_a_worker_stops_and_resumes(victim, number, whole):
    Path("a.jsonl").write_bytes((whole.parent / "a.jsonl").read_bytes())
    with ExitStack() as stack:
        workers = job(stack, "run")
        wait_until(lambda: saved_step("run") > 20, workers[0])
        workers[victim].send_signal(number)
        said = ended(workers[1 - victim], 1 if number == 9 else 143)
    assert ("Lost touch with another worker" if number == 9 else "To carry on") in said
    assert "Resuming at step" in finish("run")[0]
    assert model_of("run") == model_of(whole)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("{oops", "Expecting"),
        ('{"cluster": {"worker": ["a:1", "b:1"]}}', "lacks 'task'"),
        ('{"cluster": {"worker": ["a", "b"]}}', "HOST:PORT"),
        ('{"cluster": {"worker": ["a:1"], "ps": ["b:1"]}}', "no use for ps"),
    ],
)
def test_a_bad_tf_config_is_named(value, message, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", value)
    with pytest.raises(ConfigError, match=message):
        cluster.launcher()
