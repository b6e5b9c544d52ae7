"""Commands on a head with two worker nodes, against the same on one machine."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.loopback import free_port
from tests.helpers import TINY, command, contents, demo_rows, words, write_jsonl, write_parts
from tests.processes import ended, model_of, started
from textclf.system.folders import files_in, transfer
from textclf.system.storage import snapshot

needs_cluster = pytest.mark.cluster
# A thread that uses Ray while the driver disconnects ends the process at once, but only sometimes.
# So this prints every thread that could, which leaves nothing to chance.
WITH_THREADS_TOLD = """
import contextlib, sys, threading, traceback
from textclf.cli import launch
from textclf.system.ray import session as module

@contextlib.contextmanager
def session(config, real=module.session):
    with real(config) as cluster:
        try:
            yield cluster
        finally:
            for thread, frame in sys._current_frames().items():
                files = [call.filename for call in traceback.extract_stack(frame)]
                users = [file for file in files if "/ray/" in file and "/_private/" not in file]
                if users and thread != threading.get_ident():
                    print("A thread still uses Ray:", users, file=sys.stderr)

module.session = session
launch(sys.argv.pop(1))
"""


@pytest.fixture
def parts(tmp_path):
    """Files without ids, among whose rows are blank, empty, repeated and broken ones."""
    rows = [{"text": row["text"], "labels": row["labels"]} for row in demo_rows(900)]
    rows[400]["text"], rows[700] = "", rows[3]
    for row in rows[10::100]:
        row["labels"] = None
    folder = write_parts(tmp_path / "parts", rows, 5)
    with (folder / "0003.jsonl").open("a") as file:
        file.write("{broken\n")
    return folder


def what_it_said(done):
    """Leave out where and how fast it worked."""
    varying = "Working on", "Wrote", "Labelling  "
    return [line for line in done.stderr.splitlines() if not line.startswith(varying)]


def failing_on_ray(name, *keys):
    """Return what a command says that fails, and that leaves no thread working with Ray."""
    with started("-c", WITH_THREADS_TOLD, name, *keys) as process:
        said = ended(process, 1)
    assert "A thread still uses Ray" not in said, said
    return said


@pytest.mark.parametrize("name", ["shard", "train", "predict"])
def test_without_the_key_nothing_imports_ray(name, trained):
    write_jsonl(Path("a.jsonl"), demo_rows(50))
    keys = {"shard": [], "train": ["model=linear"], "predict": [f"run={trained.run}"]}[name]
    line = [sys.executable, "-X", "importtime", "-m", "textclf", name, "data.path=a.jsonl", *keys]
    said = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in said.splitlines()}
    assert "textclf.system.ray" in modules
    assert "ray" not in modules


@needs_cluster
@pytest.mark.parametrize(
    ("address", "message"),
    [("127.0.0.1:{}", "Ray cannot be joined"), ("ray://127.0.0.1:{}", "ray.address=auto")],
)
def test_an_address_that_cannot_work_is_refused(address, message):
    assert (
        message in command("shard", f"ray.address={address.format(free_port())}", ok=False).stderr
    )


@needs_cluster
def test_shards_and_messages_are_those_of_one_machine(on_ray, parts):
    keys = [
        "data.path=parts",
        "data.rejects=bad.jsonl",
        "data.blank_labels=unlabelled",
        "shard.dir=shards",
    ]
    alone = command("shard", *keys, "split.test=0.1")
    expected = contents(Path("shards")), Path("bad.jsonl").read_bytes()
    assert "unlabelled.parquet" in expected[0]
    shutil.rmtree("shards")
    Path("bad.jsonl").unlink()
    together = command("shard", *keys, "split.test=0.1", on_ray)
    assert (contents(Path("shards")), Path("bad.jsonl").read_bytes()) == expected
    assert (together.stdout, what_it_said(together)) == (alone.stdout, what_it_said(alone))
    assert "Working on Ray, with 2 machines, 2 cores" in together.stderr


@needs_cluster
@pytest.mark.parametrize(
    "keys",
    [["output=out.jsonl"], ["output=out.parquet", "keep_columns=true", "threshold.review=0.1"]],
)
def test_predictions_and_messages_are_those_of_one_machine(keys, on_ray, parts, shipped):
    keys = [f"run={shipped.run}", "input=parts", "data.rejects=bad.jsonl", *keys]
    alone, expected = command("predict", *keys), contents(Path())
    for path in [*Path().glob("out.*"), Path("bad.jsonl")]:
        path.unlink()
    together = command("predict", *keys, on_ray)
    assert contents(Path()) == expected
    assert what_it_said(together) == what_it_said(alone)


@needs_cluster
@pytest.mark.parametrize("name", ["shard", "predict"])
def test_a_bad_row_on_a_worker_is_named_as_usual(name, on_ray, parts, trained):
    keys = [f"run={trained.run}", "output=out.csv"] if name == "predict" else []
    said = failing_on_ray(name, "data.path=parts", *keys, on_ray)
    assert said.splitlines()[-1].startswith("Error: parts/0003.jsonl:181: this is not JSON")
    assert not [*Path().glob("out.csv"), *Path().glob("data/shards/*")]


@needs_cluster
def test_a_whole_job_with_nothing_shared_but_a_bucket(on_ray, bucket, tmp_path):
    local = write_parts(tmp_path / "parts", demo_rows(600), 3)
    transfer(files_in(local), local, bucket / "parts", snapshot)
    keys = words(TINY | {"model": "lstm", "train.epochs": 2})
    places = [f"data.path={bucket}/parts", f"shard.dir={bucket}/shards", f"run={bucket}/run"]
    said = command("train", *places, *keys, on_ray).stderr
    assert "Epoch 2: " in said
    metrics = json.loads((bucket / "run/metrics.json").read_text())
    assert (metrics["workers"], [e["documents"] for e in metrics["epochs"]]) == (2, [480, 480])
    command("shard", "data.path=parts", "shard.dir=shards")
    there, here = contents(bucket / "shards"), contents(Path("shards"))
    assert there | {"manifest.json": b""} == here | {"manifest.json": b""}
    command("predict", places[2], places[0], f"output={bucket}/out.csv", on_ray)
    command("predict", places[2], "input=parts", "output=out.csv")
    assert (bucket / "out.csv").read_bytes() == Path("out.csv").read_bytes()


@needs_cluster
def test_an_error_in_training_is_told_at_once_and_not_tried_again(on_ray):
    keys = words(TINY | {"model": "lstm", "demo.documents": 300, "train.learning_rate": 1e38})
    said = failing_on_ray("train", *keys, on_ray)
    assert "lower rate" in said.splitlines()[-1]
    assert said.count("Training lstm") <= 1


@needs_cluster
def test_a_folder_that_a_machine_does_not_see_is_refused(ray_cluster, on_ray, tmp_path):
    if not shutil.which("unshare") or subprocess.call(["unshare", "-m", "true"]):
        pytest.skip("this machine allows no private mounts")
    (tmp_path / "own").mkdir()
    hiding = f'mount -t tmpfs tmpfs {tmp_path}/own && exec "$@"'
    ray_cluster.add_node(["unshare", "-m", "sh", "-c", hiding, "sh"])
    said = command("shard", "demo.documents=50", "shard.dir=own/shards", on_ray, ok=False).stderr
    ray_cluster.kill_node(-1)
    assert "does not see own/shards" in said


@needs_cluster
def test_predict_works_on_a_node_that_ray_gives_a_gpu(on_ray, ray_cluster, shipped):
    write_jsonl(Path("a.jsonl"), demo_rows(50))
    keys = [f"run={shipped.run}", "input=a.jsonl"]
    ray_cluster.add_node(gpus=1)
    done = command("predict", *keys, on_ray)
    ray_cluster.kill_node(-1)
    assert done.stdout == command("predict", *keys).stdout


@needs_cluster
def test_rays_news_of_a_lost_node_stays_out_of_standard_output(on_ray):
    program = (
        "import sys; from textclf.config import make_config; from textclf.system import ray\n"
        "with ray.connected(make_config({'ray.address': sys.argv[1]})):\n"
        "    from ray._private import worker\n"
        "    worker.print_to_stdstream({'lines': ['lost'], 'pid': 'raylet', 'is_err': 0}, False)\n"
        "    print('ours')"
    )
    said = subprocess.check_output([sys.executable, "-c", program, on_ray.partition("=")[2]])
    assert said == b"ours\n"


@needs_cluster
def test_one_worker_on_a_local_ray_gives_the_model_of_one_machine(loopback_only):
    keys = words(TINY | {"demo.documents": 400, "train.epochs": 2, "split.folds": 1})
    command("train", *keys, "run=alone")
    assert "Starting 1 worker" in command("train", *keys, "run=run", "ray.address=local").stderr
    assert model_of("run") == model_of("alone")
