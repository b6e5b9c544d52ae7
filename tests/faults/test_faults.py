"""Real processes meet real faults. `make test` runs a few, and `make faults` the others."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import textclf
from tests.helpers import TINY, command, demo_rows, words, write_jsonl
from tests.processes import PATIENCE, ended, model_of, saved_step, started, wait_until
from textclf.datasets.shards import Shards

slow = pytest.mark.faults
SHARD = ["data.path=a.jsonl", "shard.dir=shards"]
KEYS = [*SHARD, "run=run", "train.epochs=2", "train.checkpoint_minutes=0", *words(TINY)]
TRAIN = ["-m", "textclf.train", *KEYS]
# What shows that a phase has begun, and about how many seconds it lasts.
PHASES = {
    "sharding": ("shards/.textclf-scratch", 0.25),
    "training": ("run/checkpoints/step-*", 2),
    "saving": ("run/.result.partial/validation", 0.4),
    "checkpoint": ("run/checkpoints/.step-*.partial", 0),
}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    home = tmp_path_factory.mktemp("reference")
    write_jsonl(home / "a.jsonl", demo_rows(3000))
    command("train", *KEYS, cwd=home)
    return home


@pytest.fixture(autouse=True)
def _corpus(reference, tmp_path):
    shutil.copy(reference / "a.jsonl", tmp_path)


def refused(*command_line):
    """Run a command line that must end in one of our errors, and return that."""
    done = subprocess.run(command_line, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr.partition("Error: ")[2]


def assert_whole_or_absent(reference):
    if Path("shards/manifest.json").exists():
        Shards.open(Path("shards")).verify()
    if Path("run/metrics.json").exists():
        assert model_of("run") == model_of(reference / "run")
    else:
        with pytest.raises(textclf.TextclfError, match=r"not a finished run|does not exist"):
            textclf.load("run")


def assert_a_rerun_mends_it(reference):
    assert_whole_or_absent(reference)
    if not Path("run/metrics.json").exists():
        assert "is damaged" not in command("train", *KEYS).stderr
        assert not list(Path("run").rglob("*.partial"))
    assert model_of("run") == model_of(reference / "run")


@contextmanager
def paused(pattern, *command_line):
    """Hold a command still once a file shows."""
    with started(*command_line) as process:
        wait_until(lambda: any(Path().glob(pattern)), process)
        process.send_signal(signal.SIGSTOP)
        yield process


@pytest.mark.parametrize("seed", [pytest.param(n, marks=[slow] * (n != 1)) for n in range(20)])
def test_sigkill(seed, reference):
    pattern, seconds = list(PHASES.values())[seed % len(PHASES)]
    with started(*TRAIN) as process:
        wait_until(lambda: any(Path().glob(pattern)), process)
        time.sleep(random.Random(seed).uniform(0, seconds))
        process.kill()
    assert_a_rerun_mends_it(reference)


@slow
def test_a_kill_while_extending_keeps_the_earlier_result(reference):
    shutil.copytree(reference, ".", dirs_exist_ok=True)
    with paused("run/.result.partial", *TRAIN, "train.epochs=3") as process:
        process.kill()
    assert_whole_or_absent(reference)
    texts = ["My invoice is wrong"]
    expected = textclf.load(reference / "run").predict_proba(texts)
    assert textclf.load("run").predict_proba(texts).tolist() == expected.tolist()
    assert "3 of 3 epochs done" in command("train", *KEYS, "train.epochs=3").stderr


@slow
@pytest.mark.parametrize("share", [0.1, 0.4, 0.6, 0.8, 0.97])
def test_a_full_disk(share, reference):
    """The disk is a small tmpfs that only this command sees. What it holds is then copied out."""
    if not shutil.which("unshare") or subprocess.call(["unshare", "-rm", "true"]):
        pytest.skip("this machine allows no private mounts")
    ours = [path for name in ("shards", "run") for path in (reference / name).rglob("*")]
    size = int(share * sum(path.stat().st_size for path in ours))
    Path("disk").mkdir()
    script = f"""mount -t tmpfs -o size={size} tmpfs disk && cd disk && ln -s ../a.jsonl . && "$@"
        status=$?; rm a.jsonl; cp -r . ..; exit $status"""
    said = refused("unshare", "-rm", "sh", "-c", script, "sh", sys.executable, *TRAIN)
    assert "No space left" in said
    assert_a_rerun_mends_it(reference)


@pytest.mark.parametrize("name", ["shards", pytest.param("run", marks=slow)])
def test_a_read_only_folder(name, reference):
    Path(name).mkdir(0o555)
    bound = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    said = refused(*bound, sys.executable, *TRAIN)
    assert name in said
    assert "Permission denied" in said
    assert_whole_or_absent(reference)


@slow
@pytest.mark.parametrize("name", ["train-00003-of-00010.tfrecord", "documents.parquet"])
def test_a_byte_flips_in_the_middle_of_training(name, reference):
    with paused("run/checkpoints/step-*", *TRAIN) as process:
        raw = bytearray(Path("shards", name).read_bytes())
        raw[len(raw) // 2] ^= 1
        Path("shards", name).write_bytes(raw)
        process.send_signal(signal.SIGCONT)
        assert f"{name} has changed" in ended(process, 1)
    command("shard", "shard.dir=shards")
    assert_a_rerun_mends_it(reference)


@pytest.mark.parametrize("size", [None, pytest.param(100_001, marks=slow)])
def test_the_source_changes_while_it_is_read(size):
    Path("a.jsonl").write_bytes(Path("a.jsonl").read_bytes() * 20)
    with paused("shards/.textclf-scratch", "-m", "textclf.shard", *SHARD) as process:
        with Path("a.jsonl").open("ab") as file:
            file.truncate(size) if size else file.write(b'{"text": "late", "labels": []}\n')
        process.send_signal(signal.SIGCONT)
        assert "changed while it was read" in ended(process, 1)
    assert not Path("shards").exists()


@slow
@pytest.mark.parametrize("phase", ["sharding", "training"])
def test_two_commands_at_once(phase, reference):
    with paused(PHASES[phase][0], *TRAIN) as process:
        assert "in use by another" in refused(sys.executable, *TRAIN)
        assert "in use by another" in command("shard", *SHARD, "seed=1", ok=False).stderr
        process.send_signal(signal.SIGCONT)
        ended(process)
    assert model_of("run") == model_of(reference / "run")


@slow
@pytest.mark.parametrize("batch", [32, 5000])
def test_a_loss_that_turns_nan(batch, reference):
    harm = ["train.learning_rate=1e38", f"train.batch_size={batch}", "train.checkpoint_minutes=10"]
    assert "lower rate" in refused(sys.executable, *TRAIN, *harm)
    assert saved_step("run") == 0
    assert_a_rerun_mends_it(reference)
