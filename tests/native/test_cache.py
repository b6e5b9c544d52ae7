"""Compiled code is kept once for a machine, in real processes."""

import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.helpers import ROOT, TINY, command, words
from tests.processes import ended, started

# This runs the smallest of textclf's programs, and says whether that had to be compiled.
PROGRAM = """
import sys, numpy as np
from textclf.cli.terminal import Terminal
from textclf.system import log
log.set_default(Terminal())
from textclf.members.lstm.native import apply_adam
from textclf.members.lstm.native.records import Update
from textclf.native.threads import new_board
weights, first, second, gradient = np.ones((4, 1, 32), np.float32)
rows = np.zeros(1, np.int32)
apply_adam(new_board(1), (Update(weights, first, second, rows, gradient, rows),), 0.25)
assert np.allclose(weights, 0.75)
print("compiled" if "textclf.native.compiler" in sys.modules else "cached", file=sys.stderr)
"""


@pytest.fixture
def env(tmp_path):
    return {"XDG_CACHE_HOME": str(tmp_path / "cache")}


def run(env):
    with started("-B", "-c", PROGRAM, env=env) as process:
        return ended(process)


def test_of_two_processes_at_once_one_compiles_and_damage_is_mended(env):
    with ExitStack() as stack:
        both = [stack.enter_context(started("-c", PROGRAM, env=env)) for _ in range(2)]
        said = [ended(process) for process in both]
    assert sorted(text.split()[-1] for text in said) == ["cached", "compiled"]
    assert "Compiling for this CPU" in "".join(said)
    assert run(env) == "cached\n"
    [code] = Path("cache").rglob("*.code")
    code.write_bytes(code.read_bytes()[:1000])
    assert run(env).endswith("compiled\n")


def test_a_change_in_any_native_file_compiles_again_and_the_install_is_not_written_to(env):
    shutil.copytree(ROOT / "textclf", "textclf", ignore=shutil.ignore_patterns("__pycache__"))
    before = set(Path("textclf").rglob("*"))
    assert run(env).endswith("compiled\n")
    with Path("textclf/native/vectors.py").open("a") as file:
        file.write("# changed\n")
    assert run(env).endswith("compiled\n")
    assert set(Path("textclf").rglob("*")) == before


def test_without_a_cache_folder_it_still_runs_and_says_what_to_set(env):
    Path("cache").write_text("a file in the way")
    assert "Set XDG_CACHE_HOME" in run(env)


@pytest.mark.parametrize("order", ["tensorflow, numba", "numba, tensorflow"])
def test_tensorflow_and_numba_may_be_imported_in_either_order(order, env):
    with started("-c", f"import {order}\n{PROGRAM}", env=env) as process:
        assert ended(process).endswith("compiled\n")


def test_where_numba_is_switched_off_keras_runs_and_says_why():
    keys = TINY | {"demo.documents": 100, "train.epochs": 1, "model": "lstm"}
    said = command("train", *words(keys), env={"NUMBA_DISABLE_JIT": "1"}).stderr
    assert "NUMBA_DISABLE_JIT is set, so Keras' own LSTM runs" in said
    assert "(keras kernel, float32)" in said
