import json
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from tests.helpers import command, demo_rows, read_csv, write_jsonl
from textclf.cli.composing import compose
from textclf.cli.tables import show_runs
from textclf.config import make_config
from textclf.errors import StorageError
from textclf.jobs.compare import compare
from textclf.jobs.train import train

RUNS = {
    "good": ["train.linear_cost=0.5"],
    "twin": ["train.linear_cost=0.51"],
    "poor": ["train.linear_cost=0.5", "threshold.value=0.9999"],
    "folded": ["train.linear_cost=0.5", "split.folds=2"],
    "other": ["train.linear_cost=0.5", "data.path=b.jsonl"],
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    write_jsonl(folder / "a.jsonl", demo_rows(400))
    write_jsonl(folder / "b.jsonl", demo_rows(400, words=20, seed=2))
    with chdir(folder):
        for name, keys in RUNS.items():
            common = ["model=linear", "data.path=a.jsonl", "split.test=0.2", f"run=outputs/{name}"]
            train(compose([*common, *keys]))
    return folder


def table(home, *names):
    show_runs(
        compare(make_config({"output": "t.csv"}), *(str(home / "outputs" / n) for n in names))
    )
    return read_csv("t.csv")


def test_it_tells_a_real_difference_from_noise(home):
    first, second, third = table(home, "poor", "good", "twin")
    assert second["difference"].startswith("within noise")
    assert third["difference"].startswith("worse: -")
    assert third["test difference"].startswith("worse: -")
    assert third["settings"] == "train.linear_cost=0.5 threshold.value=0.9999"
    metrics = json.loads(Path(first["run"], "metrics.json").read_text())
    assert int(first["seconds"]) == round(metrics["seconds"])
    size = sum(path.stat().st_size for path in Path(first["run"], "model").iterdir())
    assert float(first["MB"]) == pytest.approx(size / 1e6, abs=0.05)


def test_it_says_when_runs_were_scored_on_different_documents(home, capsys):
    assert table(home, "good", "other")[1]["difference"] == "different documents"
    rows = table(home, "good", "poor", "other")
    [good] = [row["rank"] for row in rows if row["run"].endswith("good")]
    assert rows[2]["difference"].endswith(f"against rank {good}")
    capsys.readouterr()
    assert ":" in table(home, "good", "folded")[1]["difference"]
    said = capsys.readouterr().out
    assert "different documents (validation)" in said
    assert "They share 80," in said
    assert "(test)" not in said


def test_a_run_without_tallies_is_listed_but_not_judged(home, tmp_path, capsys):
    shutil.copytree(home / "outputs/poor", "old", ignore=shutil.ignore_patterns("tallies"))
    assert table(home, "good", tmp_path / "old")[1]["difference"] == "unknown"
    assert "earlier textclf" in capsys.readouterr().out
    with pytest.raises(StorageError, match="nowhere does not exist"):
        table(home, "nowhere")


@pytest.mark.parametrize(
    ("words", "count"),
    [([], 5), (["outputs/good", "outputs/poor"], 2), (["run=[outputs/good,outputs/twin]"], 2)],
)
def test_the_command_takes_all_runs_or_those_named(words, count, home, tmp_path):
    command("compare", *words, f"output={tmp_path / 't.csv'}", cwd=home)
    assert len(read_csv("t.csv")) == count
