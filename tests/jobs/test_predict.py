import json
import shutil
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import f1_score

import textclf
from tests.helpers import command, documents_of, read_csv, write_jsonl
from textclf.config import make_config
from textclf.jobs.evaluate import evaluate as evaluation
from textclf.jobs.predict import predict as predict_job
from textclf.system.sheets import guard_cell, label_cell


@pytest.fixture(scope="module")
def valid(trained):
    return documents_of(trained.shards, "valid")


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


def test_evaluate_repeats_the_runs_scores(trained, valid, tmp_path):
    source = write_jsonl(
        tmp_path / "in.jsonl", [{"text": d.text, "labels": d.labels} for d in valid]
    )
    done = command("evaluate", f"run={trained.run}", f"data.path={source}", "output=scores")
    metrics = json.loads((tmp_path / "scores/metrics.json").read_text())
    for name, value in trained.metrics["valid"].items():
        # A bootstrap draws other samples from documents that are grouped a little differently.
        assert metrics[name] == pytest.approx(value, abs=5e-3 if "interval" in name else 1e-4)
    assert "flatters" not in done.stderr


def test_evaluate_reports_unknown_labels_and_counts_them_as_misses(trained, valid, tmp_path):
    rows = [{"text": d.text, "labels": [*d.labels, "[bold]new"]} for d in valid]
    source = write_jsonl(tmp_path / "in.jsonl", rows)
    done = command("evaluate", f"run={trained.run}", f"data.path={source}", "output=scores")
    metrics = json.loads((tmp_path / "scores/metrics.json").read_text())
    known = trained.metrics["valid"]
    given = sum(len(document.labels) for document in valid)
    assert metrics["micro_precision"] == pytest.approx(known["micro_precision"])
    assert metrics["micro_recall"] == pytest.approx(
        known["micro_recall"] * given / (given + len(valid))
    )
    assert metrics["unknown_labels"] == {"[bold]new": len(valid)}
    assert "count as misses: [bold]new" in done.stderr


def test_evaluate_leaves_out_documents_that_the_run_was_trained_on(trained, capsys):
    keys = {"run": str(trained.run), "data.path": str(trained.home / "tickets.jsonl")}
    evaluation(make_config(keys))
    assert "trained on 1,050 of these 1,500 documents" in capsys.readouterr().err


def test_without_a_run_the_message_says_how_to_make_one():
    assert "textclf.train" in command("predict", ok=False).stderr


def test_every_format_has_one_result_for_each_input(shipped, tmp_path, monkeypatch):
    monkeypatch.setattr("textclf.model.prediction_files._ROW_GROUP", 4)
    rows = [{"id": "=1+1", "text": ""}, {"id": "007", "text": None}, *shipped.rows[:9]]
    keys = {"run": str(shipped.export), "input": str(write_jsonl(tmp_path / "in.jsonl", rows))}
    for name in ("a.jsonl", "a.csv", "a.parquet"):
        predict_job(make_config(keys | {"output": name, "top_k": 2, "explain": True}))
    records = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert [record["id"] for record in records] == [row["id"] for row in rows]
    table = pq.read_table("a.parquet").to_pylist(maps_as_pydicts="strict")
    for record, cells, row in zip(records, read_csv("a.csv"), table, strict=True):
        assert record["labels"] == list(record["scores"])[:2] == list(record["explanations"])
        assert (row["id"], row["labels"]) == (record["id"], record["labels"])
        assert row["scores"] == pytest.approx(record["scores"])
        assert cells["id"] == guard_cell(record["id"])
        assert cells["labels"] == guard_cell(label_cell(record["labels"]))
        assert {k: float(cells[f"score:{k}"]) for k in row["scores"]} == record["scores"]


def test_a_threshold_of_ones_own(shipped):
    texts = [row["text"] for row in shipped.rows[:50]]
    classifier = textclf.load(shipped.export, threshold=0.01)
    counts = (classifier.predict_proba(texts) >= 0.01).sum(1)
    assert list(map(len, classifier.predict(texts))) == list(counts)
    keys = [f"run={shipped.export}", "threshold.value=0.01", "top_k=2"]
    lines = command("predict", *keys, stdin="\n".join(texts)).stdout.splitlines()
    assert [len(json.loads(line)["labels"]) for line in lines] == list(counts.clip(max=2))
    assert set(counts) > {1, 2}


def test_a_text_on_the_command_line_gets_a_readable_answer(shipped):
    text = next(row["text"] for row in shipped.rows if row["labels"] == ["[bold]"])
    printed = command("predict", f"run={shipped.export}", f"text={text}", "explain=true").stdout
    assert printed.startswith("Labels: [bold]\n")
    [line] = [line for line in printed.splitlines() if line.startswith("*")]
    assert "[bold]" in line
    assert textclf.load(shipped.export).explain(text)["[bold]"][0]["word"] in line


def test_the_runs_corpus_is_not_overwritten_and_idle_keys_are_named(trained):
    corpus = trained.home / "tickets.jsonl"
    said = command("predict", f"run={trained.run}", f"output={corpus}", "seed=1", ok=False).stderr
    assert "is the run's corpus" in said
    assert "no use for seed." in said


def test_the_runs_corpus_is_not_listed_for_a_new_output(trained, tmp_path, monkeypatch):
    monkeypatch.setattr("textclf.runs.run.find_files", pytest.fail)
    output = tmp_path / "new.jsonl"
    predict_job(make_config({"run": str(trained.run), "text": "hello", "output": str(output)}))
    assert len(output.read_text().splitlines()) == 1
