"""No command writes over what it reads."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import demo_rows, write_jsonl


@pytest.mark.parametrize(
    "line",
    [
        "predict output=in.jsonl < in.jsonl",
        "predict output=link.jsonl input=/dev/stdin < in.jsonl",
        "predict input=in.jsonl output=./link.jsonl",
        "predict input=in.jsonl >> in.jsonl",
        "predict < in.jsonl >> link.jsonl",
        "evaluate input=metrics.json output=.",
    ],
)
def test_the_input_survives(line, shipped, tmp_path):
    before = write_jsonl(tmp_path / "in.jsonl", demo_rows(5)).read_bytes()
    Path("link.jsonl").symlink_to("in.jsonl")
    Path("metrics.json").hardlink_to("in.jsonl")
    script = f"{sys.executable} -m textclf {line} run={shipped.export}"
    done = subprocess.run(script, shell=True, stderr=subprocess.PIPE, text=True, timeout=120)
    assert (done.returncode, "is the input" in done.stderr) == (1, True), done.stderr
    assert Path("in.jsonl").read_bytes() == Path("metrics.json").read_bytes() == before


def test_the_model_survives(shipped):
    keys = [f"run={shipped.export}", "text=a", f"output={shipped.export / 'model.json'}"]
    done = subprocess.run([sys.executable, "-m", "textclf.predict", *keys], capture_output=True)
    assert b"is part of the model" in done.stderr
