"""One decision rule, wherever a model is used."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score

import textclf
from tests.helpers import (
    TINY,
    call,
    command,
    demo_rows,
    documents_of,
    serving,
    words,
    write_jsonl,
)
from textclf.scoring.scores import label_matrix

KEYS = {"rules": "rules.csv", "min_labels": 1, "max_labels": 2, "review": 0.1}
TYPED = [f"threshold.{word}" for word in words(KEYS)]


@pytest.fixture(autouse=True)
def _rules(_own_folder):
    Path("rules.csv").write_text("label,threshold,recall\nshipping,0.9,\napp_crash,,0.97\n")


def micro_f1(documents, said, labels):
    truth = label_matrix([document.labels for document in documents], labels)[0]
    return f1_score(truth, label_matrix(said, labels)[0], average="micro")


def test_load_predict_evaluate_export_and_serve_agree(shipped):
    valid = documents_of(shipped.shards, "valid")
    texts = [document.text for document in valid]
    classifier = textclf.load(shipped.run, **KEYS)
    labels, flags = classifier.predict(texts), classifier.needs_review(texts)
    plain = textclf.load(shipped.run).predict(texts)
    assert set(map(len, labels)) == {1, 2} < set(map(len, plain))
    assert np.mean(flags) == pytest.approx(0.1, abs=0.02)
    expected = list(zip(labels, flags, strict=True))

    command("export", f"run={shipped.run}", "output=out", *TYPED)
    write_jsonl(Path("in.jsonl"), [{"text": text} for text in texts])
    lines = command("predict", f"run={shipped.run}", "input=in.jsonl", *TYPED).stdout.splitlines()
    assert [(row["labels"], row["review"]) for row in map(json.loads, lines)] == expected
    printed = command("evaluate", f"run={shipped.run}", "output=scored", *TYPED).stdout
    Path("rules.csv").unlink()
    with serving("out") as url:
        answers = call(url + "predict", {"texts": texts})[1]["predictions"]
        assert call(url + "labels")[1]["max_labels"] == 2
    assert [(row["labels"], row["review"]) for row in answers] == expected

    scored = json.loads(Path("scored/metrics.json").read_text())
    cost = [scored["rule_cost"][key]["micro_f1"] for key in ("without_rule", "with_rule")]
    assert cost == pytest.approx([micro_f1(valid, s, classifier.labels) for s in (plain, labels)])
    assert scored["micro_f1"] == pytest.approx(cost[1])
    assert scored["review"]["share"] == pytest.approx(np.mean(flags))
    assert all(part in printed for part in ("recall of app", "sent to review", "flagged"))
    assert 'id="rule-cost"' in Path("scored/report.html").read_text()
    figures = Path("scored/report.html").read_text().split('id="review-figures"')[1]
    assert f"{scored['review_curve'][0]['micro_f1']:.3f}" in figures.partition("</table>")[0]
    assert f"micro F1 of {cost[1]:.3f}" in Path("out/README.md").read_text()

    undone = textclf.load("out", rules="", min_labels=0, max_labels=99, review=0)
    assert undone.predict(texts) == plain
    with pytest.raises(textclf.TextclfError, match=r"review=0\.1"):
        undone.needs_review(texts)


def test_a_rule_given_to_train_is_kept_and_a_later_key_changes_only_itself():
    rows = demo_rows(400)
    write_jsonl(Path("in.jsonl"), rows)
    printed = command("train", "data.path=in.jsonl", "model=linear", "run=run", *TYPED).stdout
    assert "without the rule" in printed
    Path("rules.csv").unlink()
    texts = [row["text"] for row in rows]
    kept, changed = textclf.load("run"), textclf.load("run", max_labels=np.int64(1))
    assert kept.thresholds[kept.labels.index("shipping")] == 0.9
    assert changed.thresholds.tolist() == kept.thresholds.tolist()
    assert [set(map(len, model.predict(texts))) for model in (kept, changed)] == [{1, 2}, {1}]
    write_jsonl(Path("more.jsonl"), demo_rows(100, seed=9))
    keys = ["model=linear", "train.start_from=run", "run=next", "threshold.min_labels=0"]
    command("train", "data.path=more.jsonl", *keys)
    continued = textclf.load("next")
    assert continued.thresholds[continued.labels.index("shipping")] == 0.9
    assert set(map(len, continued.predict(texts))) == {0, 1, 2}
    assert any(continued.needs_review(texts))


def test_a_bad_rule_stops_train_before_it_trains():
    Path("rules.csv").write_text("label,precision\nshiping,0.9\n")
    keys = [*words(TINY), "demo.documents=200", "run=run", "threshold.rules=rules.csv"]
    assert "Did you mean 'shipping'" in command("train", *keys, ok=False).stderr
    assert not list(Path().glob("run/checkpoints/*"))
