import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import f1_score

import textclf
from tests.helpers import command, write_jsonl
from textclf.shards.folder import Shards


@pytest.fixture(scope="module")
def valid(trained):
    return list(Shards.open(trained.shards).documents("valid"))


def test_a_moved_run_predicts_exactly_what_was_scored(trained, valid, tmp_path):
    classifier = textclf.load(shutil.copytree(trained.run, tmp_path / "moved"))
    said = classifier.predict(document.text for document in valid)
    truth, guess = (
        [[name in labels for name in classifier.labels] for labels in lists]
        for lists in ([document.labels for document in valid], said)
    )
    assert f1_score(truth, guess, average="micro") == pytest.approx(
        trained.metrics["valid"]["micro_f1"]
    )
    assert classifier.predict([]) == []
    assert np.isfinite(classifier.predict_proba(["", "未知"])).all()
    with pytest.raises(textclf.TextclfError, match=r"predict\(\[text\]\)"):
        classifier.predict("one text")


def test_predict_keeps_ids_and_order_and_names_the_newest_run(trained, valid, tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", [{"id": d.id, "text": d.text} for d in valid])
    done = command("predict", f"input={source}", cwd=trained.home)
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert [record["id"] for record in records] == [document.id for document in valid]
    expected = textclf.load(trained.run).predict(document.text for document in valid)
    assert [record["labels"] for record in records] == expected
    assert trained.run.name in done.stderr


def test_standard_input_is_answered_before_it_ends(trained):
    command_line = [sys.executable, "-m", "textclf.predict", f"run={trained.run}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command_line, text=True, **pipes) as process:
        for number, text in enumerate(["My password locked me out.", ""], 1):
            print(text, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["id"] == str(number)
        process.stdin.close()
        assert process.wait() == 0


def test_evaluate_repeats_the_runs_scores_and_reports_unknown_labels(trained, valid, tmp_path):
    rows = [{"text": d.text, "labels": [*d.labels, "[bold]new"]} for d in valid]
    source = write_jsonl(tmp_path / "in.jsonl", rows)
    done = command("evaluate", f"run={trained.run}", f"data.path={source}", "output=scores")
    metrics = json.loads((tmp_path / "scores/metrics.json").read_text())
    for name, value in trained.metrics["valid"].items():
        assert metrics[name] == pytest.approx(value, abs=1e-4)
    assert metrics["unknown_labels"] == {"[bold]new": len(valid)}
    assert "[bold]new" in done.stderr


def test_without_a_run_the_message_says_how_to_make_one():
    assert "textclf.train" in command("predict", ok=False).stderr
