"""A bucket that is missing, forbidden, cut off or fought over."""

import shutil
import signal
from pathlib import Path

import pytest

import textclf
from benchmarks.loopback import s3_server
from tests.helpers import TINY, command, contents, demo_rows, words, write_jsonl
from tests.processes import ended, model_of, saved_step, started, wait_until
from textclf.datasets.shards import Shards
from textclf.system.storage import copy_bytes

pytestmark = pytest.mark.cluster
KEYS = ["model=lstm", "train.epochs=2", "train.checkpoint_minutes=0", *words(TINY)]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    home = tmp_path_factory.mktemp("reference")
    write_jsonl(home / "a.jsonl", demo_rows(1000))
    command("train", "data.path=a.jsonl", "run=run", *KEYS, cwd=home)
    return home


@pytest.fixture
def keys(bucket, reference):
    copy_bytes(reference / "a.jsonl", bucket / "a.jsonl")
    return [f"data.path={bucket}/a.jsonl", f"shard.dir={bucket}/shards", f"run={bucket}/run", *KEYS]


@pytest.mark.parametrize("key", ["data.path", "shard.dir"])
def test_a_missing_bucket(key, keys):
    said = command("shard", *keys[:2], f"{key}=s3://nowhere/a", ok=False).stderr
    assert "Error: s3://nowhere/a" in said
    assert "the bucket does not exist" in said


def test_refused_access(keys):
    with s3_server({"INITIAL_NO_AUTH_ACTION_COUNT": "0"}) as strict:
        said = command("shard", keys[0], env={"AWS_ENDPOINT_URL": strict}, ok=False).stderr
    assert "access was refused" in said
    assert "dummy" not in said


def test_no_credentials(keys, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "this machine has credentials" in command("shard", keys[0], ok=False).stderr


@pytest.mark.parametrize(
    "cut_at", ["shards/valid-00001", "run/checkpoints/step-0000000030", "run/model/weights.npz"]
)
def test_after_a_lost_connection_an_empty_machine_carries_on(cut_at, keys, bucket, wire, reference):
    wire.cut_at = f"PUT /{bucket.name}/{cut_at}".encode()
    assert "the connection failed" in command("train", *keys, env=wire.environment, ok=False).stderr
    assert (bucket / "shards/manifest.json").exists() == cut_at.startswith("run")
    with pytest.raises(textclf.TextclfError, match="not a finished run"):
        textclf.load(f"{bucket}/run")
    Path("empty").mkdir()
    said = command("train", *keys, cwd="empty").stderr
    assert ("Resuming at step" in said) == cut_at.startswith("run")
    Shards.open(bucket / "shards").verify()
    assert model_of(bucket / "run") == model_of(reference / "run")


def test_a_lost_connection_while_extending_keeps_the_earlier_model(keys, bucket, wire, reference):
    command("train", *keys)
    wire.cut_at = f"PUT /{bucket.name}/run/model/model.json".encode()
    command("train", *keys, "train.epochs=3", env=wire.environment, ok=False)
    found, expected = (
        textclf.load(str(h / "run")).predict_proba(["bill"]) for h in (bucket, reference)
    )
    assert found.tolist() == expected.tolist()


def test_a_half_written_export_does_not_open_and_is_replaced(bucket, wire, reference):
    keys = [f"run={reference}/run", f"output={bucket}/export"]
    command("export", *keys)
    whole = contents(bucket)
    wire.cut_at = f"PUT /{bucket.name}/export/model.onnx".encode()
    command("export", *keys, env=wire.environment, ok=False)
    with pytest.raises(textclf.TextclfError, match="not a finished run or an export"):
        textclf.load(f"{bucket}/export")
    command("export", *keys)
    assert contents(bucket) == whole


def test_predictions_that_fail_leave_the_earlier_ones(bucket, reference):
    shutil.copy(reference / "a.jsonl", ".")
    Path("a.jsonl").write_bytes(Path("a.jsonl").read_bytes() * 6 + b"{broken\n")
    (bucket / "out.jsonl").write_bytes(b"earlier")
    keys = [f"run={reference}/run", "input=a.jsonl", f"output={bucket}/out.jsonl"]
    keys.append("overwrite=true")
    assert "a.jsonl:6001" in command("predict", *keys, ok=False).stderr
    assert contents(bucket) == {"out.jsonl": b"earlier"}


def test_a_second_command_is_refused_and_one_that_was_taken_for_dead_stops(keys, bucket, reference):
    long = [*keys, "train.epochs=200", "train.patience=200", f"run={bucket}/long"]
    with started("-m", "textclf.train", *long) as first:
        wait_until(lambda: saved_step(bucket / "long"), first)
        assert "in use by another" in command("train", *long, ok=False).stderr
    with started("-m", "textclf.train", *keys) as first:
        wait_until(lambda: saved_step(bucket / "run"), first)
        first.send_signal(signal.SIGSTOP)
        assert "Resuming at step" in command("train", *keys).stderr
        finished = contents(bucket / "run/model")
        first.send_signal(signal.SIGCONT)
        assert "taken over by another" in ended(first, 1)
    assert contents(bucket / "run/model") == finished
    assert model_of(bucket / "run") == model_of(reference / "run")
