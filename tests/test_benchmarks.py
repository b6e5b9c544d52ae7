"""The harness, not the speeds: no test here depends on how fast anything is."""

import json
import subprocess
import sys

import pytest

from benchmarks.harness import Contender, measure
from benchmarks.job import Job
from tests.helpers import ROOT, demo_rows, write_jsonl


@pytest.mark.slow
def test_results_are_saved_as_json_a_table_and_a_chart(tmp_path):
    corpus = write_jsonl(tmp_path / "a.jsonl", demo_rows(400))
    options = ["--repeats", "1", "--seconds", "0.1", "--time-cap", "600", "--out", "out"]
    options += [
        "--parts",
        "training",
        "input",
        "shipping",
        "--only",
        "Export",
        "PyDataset",
        "textclf",
        "HDF5",
    ]
    command_line = [sys.executable, "-m", "benchmarks", "--data", corpus, *options]
    subprocess.run(command_line, check=True, env={"PYTHONPATH": str(ROOT)})
    parts = json.loads((tmp_path / "out/results.json").read_text())["parts"]
    for name in ("Keras, PyDataset", "textclf"):
        assert len(parts["training"][name]["rates"]) == 1
    assert list(parts["input"]["HDF5 slices"]["by_size"]) == ["128", "1000", "10000"]
    assert parts["shipping"]["Export"]["wrong"] == 0
    assert "| Keras, PyDataset |" in (tmp_path / "out/results.md").read_text()
    assert (tmp_path / "out/training.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("contender", "seconds", "megabytes", "outcome"),
    [
        (Contender("", "ours.predict", needs="no_such_module"), 600, 1e6, "skipped"),
        (Contender("", "ours.predict"), 0, 1e6, "did not finish"),
        (Contender("", "ours.predict"), 600, 1, "needed more than 1 MB"),
        (Contender("", "job.no_such_function"), 600, 1e6, "failed with status 1: AttributeError"),
    ],
)
def test_a_contender_without_figures_says_why(contender, seconds, megabytes, outcome, tmp_path):
    assert measure(contender, Job(tmp_path, 1, 1), seconds, megabytes)["outcome"].startswith(
        outcome
    )
