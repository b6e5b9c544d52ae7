"""--help, sweeps and Ctrl-C, on real processes."""

import json
import signal
from pathlib import Path

import pytest

from tests.helpers import command, demo_rows, write_jsonl
from tests.processes import PATIENCE, started


def defaults(*arguments):
    lines = command("train", "--help", *arguments).stdout.partition("defaults:")[2].splitlines()
    return dict(line.split()[0].split("=") for line in lines if line)


def test_help_shows_what_would_really_run():
    usual, plain = defaults(), defaults("model=lstm")
    keys = ("model", "model.name", "model.baseline", "train.learning_rate", "train.epochs")
    assert [usual[key] for key in keys] == ["auto", "auto", "true", "0.011", "(by"]
    assert [plain[key] for key in keys] == ["lstm", "lstm", "false", "0.004", "(by"]


@pytest.mark.parametrize("corpus", [["data.path=a.jsonl"], ["demo.documents=200"]])
def test_a_sweep_over_seeds_keeps_one_split(corpus, tmp_path):
    write_jsonl(tmp_path / "a.jsonl", demo_rows(200))
    command("train", "-m", *corpus, "model=linear", "seed=1,2", "run=sweep")
    first, second = (json.loads(Path(f"sweep/{n}/config.json").read_text()) for n in (1, 2))
    assert (first["config"]["seed"], second["config"]["seed"]) == (1, 2)
    assert first["shards"]["fingerprint"] == second["shards"]["fingerprint"]


@pytest.mark.parametrize(
    "module", ["textclf.cli.catalogue", "omegaconf.base", "numpy._core._multiarray_umath"]
)
def test_ctrl_c_during_start_up_prints_no_traceback(module):
    with started("-X", "importtime", "-m", "textclf.train") as process:
        assert any(line.split()[-1] == module for line in process.stderr)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=PATIENCE)[1]
    assert "Traceback" not in said
    assert process.returncode in (-signal.SIGINT, 128 + signal.SIGINT)
