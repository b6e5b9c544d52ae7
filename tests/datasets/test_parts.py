"""Splits by group and by order, and the summary."""

from datetime import date, timedelta

import pytest

from tests.helpers import command, documents_of, shard, write_jsonl
from textclf.errors import DataError


def corpus(folder, column, count=100):
    rows = [
        {"id": n, "text": f"text number {n}", "labels": ["ab"[n % 2], "c"], "who": column(n)}
        for n in range(count)
    ]
    return write_jsonl(folder / "a.jsonl", rows)


def ids(shards, part):
    return {int(document.id) for document in documents_of(shards, part)}


def test_a_group_stays_on_one_side(tmp_path):
    shards = shard(corpus(tmp_path, lambda n: f"c{n % 25}"), split__by="group", split__column="who")
    train, valid = ({n % 25 for n in ids(shards, part)} for part in ("train", "valid"))
    assert (len(train), len(valid), train & valid) == (20, 5, set())


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%j"])
def test_the_newest_documents_are_held_out(form, tmp_path):
    path = corpus(tmp_path, lambda n: f"{date(2024, 5, 1) - timedelta(n):{form}}")
    shards = shard(path, split__by="order", split__column="who", split__test=0.1)
    assert (ids(shards, "test"), ids(shards, "valid")) == (set(range(10)), set(range(10, 30)))
    assert ids(shard(path, split__by="order"), "valid") == set(range(80, 100))


def test_dates_with_two_readings_are_refused(tmp_path):
    with pytest.raises(DataError, match="day or the month"):
        path = corpus(tmp_path, lambda n: f"{n % 12 + 1}/3/2024")
        shard(path, split__by="order", split__column="who")


def test_the_summary_counts_what_is_there_and_warns(tmp_path):
    train = [("a b c", ["Law"]), ("A b  c", ["tax"]), ("a b c", ["Law"]), ("a b c d e f", [])]
    valid = [("c b a", ["Law"]), ("z", ["null", "Law"])]
    first, second = (
        write_jsonl(tmp_path / name, [{"text": text, "labels": labels} for text, labels in rows])
        for name, rows in (("a.jsonl", train), ("b.jsonl", valid))
    )
    manifest = shard(
        first, data__valid_path=str(second), tokenizer__max_tokens=4, tokenizer__min_count=2
    ).manifest
    assert manifest.summary.model_dump() == {
        "documents": 6,
        "tokens": {"p5": 1, "p50": 3, "p95": 6, "p99": 6, "max": 6},
        "truncated_share": pytest.approx(1 / 6),
        "unknown_token_share": 0.25,
        "labels": 3,
        "labels_per_document": 1.0,
        "most_labels": 2,
        "documents_without_labels": 1,
        "rare_labels": ["Law", "null", "tax"],
        "labels_absent_from_training": ["null"],
        "null_like_labels": [],
        "labels_absent_from_validation": ["tax"],
        "duplicates": 2,
        "duplicates_with_other_labels": 1,
        "similar_labels": [],
        "suggested": 0,
        "model_labelled": 0,
        "unlabelled": 0,
        "is_single_label": False,
        "labels_on_every_document": [],
        "kept_labels": 150,
        "documents_over_kept": 0,
    }
    assert "1 documents repeat an earlier text with other labels" in " ".join(manifest.notes)


def test_any_path_works_under_an_ascii_locale(tmp_path):
    (folder := tmp_path / "é [1], a=b 文").mkdir()
    corpus(folder, str)
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = command("shard", f"data.path={folder}/*.jsonl", f"shard.dir={folder}/s", env=locale)
    assert f"Shards: {folder}/s" in done.stdout
    assert "duplicates whose labels disagree" in done.stdout
