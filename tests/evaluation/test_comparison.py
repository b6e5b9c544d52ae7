import json
from pathlib import Path

import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from tests.helpers import documents_of, write_jsonl
from textclf.config import make_config
from textclf.errors import ConfigError, DataError
from textclf.jobs.evaluate import evaluate as evaluation
from textclf.jobs.predict import predict as predict_job


@pytest.fixture
def valid(shipped):
    return documents_of(shipped.shards, "valid")


def evaluate(**keys):
    evaluation(make_config({k.replace("__", "."): str(v) for k, v in keys.items()}))
    [folder] = Path("outputs").iterdir()
    assert "Likely label errors" in (folder / "report.html").read_text()
    return json.loads((folder / "metrics.json").read_text())


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.tsv", "a.parquet"])
def test_our_own_predictions_score_as_the_run_does(name, shipped):
    source = shipped.shards / "documents.parquet"
    predict_job(make_config({"run": str(shipped.export), "input": str(source), "output": name}))
    metrics = evaluate(run=shipped.run, predictions=name)
    expected = json.loads((shipped.run / "metrics.json").read_text())["valid"]
    for key in ("documents", "micro_f1", "macro_f1", "micro_average_precision"):
        assert metrics[key] == pytest.approx(expected[key], abs=1e-4)
    assert metrics["run"]["predictions_lead"]["micro_f1"]["difference"] == 0


def test_labels_alone_in_another_order_need_no_run(valid, tmp_path):
    said = [d.labels[:1] if n % 3 else ("other",) for n, d in enumerate(valid)]
    lines = [f"{d.id},{';'.join(own)}\n" for d, own in zip(valid, said, strict=True)]
    (tmp_path / "theirs.csv").write_text("".join(["id,labels\n", *lines[::-1]]))
    write_jsonl(tmp_path / "truth.jsonl", [d._asdict() for d in valid])
    metrics = evaluate(
        predictions="theirs.csv", data__path="truth.jsonl", data__label_separator=";"
    )
    matrix = MultiLabelBinarizer().fit_transform([d.labels for d in valid] + said)
    for average in ("micro", "macro"):
        expected = f1_score(matrix[: len(valid)], matrix[len(valid) :], average=average)
        assert metrics[f"{average}_f1"] == pytest.approx(expected)


def test_scores_alone_are_cut_at_a_half(shipped, valid, tmp_path, capsys):
    rows = [{"id": d.id, "scores": {"shipping": 0.4} | dict.fromkeys(d.labels, 0.6)} for d in valid]
    path = write_jsonl(tmp_path / "a.jsonl", rows)
    assert evaluate(predictions=path, shard__dir=shipped.shards)["micro_f1"] == 1
    assert "cut at 0.5" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"id": "nobody", "labels": []}, "no prediction for 300 of the 300"),
        ({"labels": []}, "neither ids nor texts"),
        ({"id": "1", "scores": {"a": 3.5}}, r"a\.jsonl:1: the score of a is 3\.5"),
        ({"id": "1", "guess": "a"}, "no labels or scores"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(row, message, shipped, tmp_path):
    with pytest.raises(DataError, match=message):
        evaluate(predictions=write_jsonl(tmp_path / "a.jsonl", [row]), shard__dir=shipped.shards)


def test_their_separator_is_read_and_their_file_is_not_overwritten(shipped, valid, tmp_path):
    lines = [f'{d.id},"{",".join(d.labels)}",0\n' for d in valid]
    (tmp_path / "labels.csv").write_text(content := "".join(["id,labels,score:other\n", *lines]))
    assert evaluate(predictions="labels.csv", shard__dir=shipped.shards)["micro_f1"] == 1
    with pytest.raises(ConfigError, match="is the input"):
        evaluate(predictions="labels.csv", shard__dir=shipped.shards, output=".")
    assert (tmp_path / "labels.csv").read_text() == content
