"""Stand-in cards on trial, in real processes."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import textclf
from tests.helpers import ROOT, TINY, demo_rows, train_with, write_jsonl
from textclf.errors import ConfigError
from textclf.system import cards, child, process

TRIAL = cards.Trial("A library", "tests.system.stand_in_cards", (), "Install it.")


@pytest.fixture
def plug_in(monkeypatch, tmp_path):
    """Return a function that gives the machine some cards, and forgets what this process knows."""
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(cards, "cache_home", lambda: tmp_path)

    def plug_in(behaviours, driver="580.1"):
        Path("nvidia-smi").write_text(f"#!/bin/sh\necho 'GPU-1, a stand-in, {driver}'\n")
        Path("nvidia-smi").chmod(0o755)
        monkeypatch.setenv("STAND_IN_CARDS", behaviours)
        cards._uses_card.cache_clear()

    yield plug_in
    cards._uses_card.cache_clear()


def trials():
    return len(Path("trials").read_text())


@pytest.mark.parametrize(
    ("behaviours", "reason"),
    [
        ("fails", "failed on the GPU, and said: CUDA_ERROR_INVALID_PTX"),
        ("crashes", "crashed on the GPU, with status -9"),
        ("hangs", "hung on the GPU"),
        ("disagrees", "differ from the CPU's by 10%"),
        ("nan", "wrong results"),
        ("slow", "trains at 50% of its speed"),
        ("good disagrees", "GPU 1 gives wrong results"),
        ("", "finds no GPU that it can use. Install it."),
    ],
)
def test_a_faulty_card_is_not_used_and_the_reason_is_given(
    behaviours, reason, plug_in, monkeypatch, capsys
):
    plug_in(behaviours)
    if behaviours == "hangs":
        monkeypatch.setattr("textclf.system.cards.trial._SECONDS", 2)
    assert not cards.uses_card(TRIAL, "auto")
    assert reason in capsys.readouterr().err
    with pytest.raises(ConfigError, match=reason):
        cards.uses_card(TRIAL, "gpu")


def test_a_verdict_is_remembered_for_its_card_driver_and_versions(plug_in, monkeypatch, capsys):
    plug_in("good good")
    with ThreadPoolExecutor(3) as threads:
        assert all(threads.map(cards.uses_card, [TRIAL] * 3, ["auto", "auto", "gpu"]))
    plug_in("fails")
    assert (cards.uses_card(TRIAL, "auto"), trials()) == (True, 1)

    for _ in range(2):
        plug_in("fails", driver="590.0")
        assert (cards.uses_card(TRIAL, "auto"), trials()) == (False, 2)
        assert "INVALID_PTX" in capsys.readouterr().err

    Path("nvidia_cudnn-9.dist-info").mkdir()
    Path("nvidia_cudnn-9.dist-info/METADATA").write_text("Name: nvidia-cudnn\nVersion: 9\n")
    monkeypatch.syspath_prepend(Path.cwd())
    plug_in("good", driver="590.0")
    assert (cards.uses_card(TRIAL, "auto"), trials()) == (True, 3)


@pytest.mark.parametrize("event", ["a day passes", "the file is damaged", "device=gpu"])
def test_a_card_that_failed_gets_another_chance(event, plug_in):
    plug_in("fails")
    assert not cards.uses_card(TRIAL, "auto")
    plug_in("good")
    [file] = Path("cards").iterdir()
    if event == "a day passes":
        os.utime(file, (time.time() - 25 * 3600,) * 2)
    elif event == "the file is damaged":
        file.write_text("{")
    assert cards.uses_card(TRIAL, "gpu" if event == "device=gpu" else "auto")


def test_a_trial_that_is_slow_to_exit_has_not_hung(plug_in, monkeypatch):
    plug_in("lingers")
    monkeypatch.setattr("textclf.system.cards.trial._SECONDS", 3)
    receive = child._receive
    monkeypatch.setattr(child, "_receive", lambda *given: time.sleep(1) or receive(*given))
    assert cards.uses_card(TRIAL, "auto")


def test_processes_that_start_together_hold_one_trial(plug_in, monkeypatch):
    plug_in("good")
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    script = f"from textclf.system.cards import *; assert uses_card({TRIAL}, 'auto')"
    together = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert ([own.wait() for own in together], trials()) == ([0, 0, 0], 1)


def test_no_trial_is_held_for_a_card_that_is_hidden_or_not_wanted(plug_in, monkeypatch, capsys):
    plug_in("good")
    assert not cards.uses_card(TRIAL, "cpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not cards.uses_card(TRIAL, "auto")
    assert (Path("trials").exists(), capsys.readouterr().err) == (False, "")


def test_training_and_prediction_go_on_without_a_faulty_card(plug_in, monkeypatch, capsys):
    plug_in("crashes")
    monkeypatch.setattr("textclf.members.lstm.settings.card_trial", lambda _: TRIAL)
    keys = TINY | {"data.path": str(write_jsonl(Path("a.jsonl"), demo_rows(200)))}
    keys |= {"model.members": ["network"], "train.epochs": 1}
    run, metrics = train_with(keys)
    assert (metrics["kernel"], len(textclf.load(run).predict(["a refund"]))) == ("native", 1)
    assert (capsys.readouterr().err.count("The CPU does the work"), trials()) == (1, 1)
    with pytest.raises(ConfigError, match="device=gpu: A library crashed"):
        train_with(keys | {"device": "gpu"})


def test_overlapping_threads_give_standard_error_back(capfd):
    first, second = process.muffled(), process.muffled()
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    os.write(2, b"noise")
    second.__exit__(None, None, None)
    os.write(2, b"a message")
    assert capfd.readouterr().err == "a message"


def test_gpu_check_runs_from_a_plain_checkout_and_names_what_it_skips():
    words = [sys.executable, "-m", "venv", "--without-pip", "bare"]
    subprocess.run(words, check=True)
    words = [Path("bare/bin/python").absolute(), "-m", "benchmarks.gpu_check"]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    rows = dict(line.split("skipped: ") for line in done.stdout.splitlines())
    assert {name.strip(): why for name, why in rows.items()}["PyTorch's trial"] == "it needs torch"
    assert (len(rows), done.returncode) == (7, 1)
    assert "Nothing could be checked" in done.stderr


@pytest.mark.encoder
def test_pytorchs_work_is_repeatable_and_needs_only_numpy_beside_it():
    script = """
import sys
sys.modules.update(dict.fromkeys(["pydantic", "orjson", "hydra", "tensorflow"]))
from textclf.system.cards import pytorch, trial
first, second = pytorch.work(None, 1), pytorch.work(None, 2)
print(len(first.arrays), trial._difference(first, second))
"""
    arrays, difference = subprocess.check_output([sys.executable, "-c", script]).split()
    assert int(arrays) > 20
    assert float(difference) < 1e-4
