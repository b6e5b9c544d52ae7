"""The model sees what the user wrote, and a score is that of documents it has not learnt."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import TINY, command, demo_rows, words, write_jsonl

NEW = [row | {"text": f"{row['text']} Case {n}."} for n, row in enumerate(demo_rows(200, seed=9))]


def answers(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def score(*keys):
    command("evaluate", *keys, "output=scores")
    return json.loads(Path("scores/metrics.json").read_text())


@pytest.fixture(scope="module")
def titled(tmp_path_factory):
    """A run that joins two columns, renames a label, and cuts its texts."""
    home = tmp_path_factory.mktemp("titled")
    rows = [
        {"title": f"Case {n} here", "body": r["text"], "labels": r["labels"]}
        for n, r in enumerate(demo_rows(400))
    ]
    write_jsonl(home / "a.jsonl", rows)
    (home / "map.csv").write_text("billing,money\n")
    keys = ["model=lstm", *words(TINY), "tokenizer.max_tokens=12", "labels.map=map.csv", "run=run"]
    command("train", "data.path=a.jsonl", *keys, cwd=home)
    return f"run={home / 'run'}"


def test_a_missing_text_column_is_refused_by_name(titled):
    write_jsonl(Path("b.jsonl"), [{"title": "Case 1 here"}])
    for keys, stdin in ((["input=b.jsonl"], ""), ([], Path("b.jsonl").read_text())):
        assert "no column 'body'" in command("predict", titled, *keys, stdin=stdin, ok=False).stderr
    command("predict", titled, "input=b.jsonl", "data.text_column=title")


def test_predict_and_evaluate_say_how_many_texts_were_cut(titled):
    write_jsonl(
        Path("b.jsonl"), [{"text": "word " * n, "labels": ["login"]} for n in (3, 12, 13, 40)]
    )
    for name in ("predict", "evaluate"):
        assert "2 of 4 texts were cut to 12 tokens" in command(name, titled, "input=b.jsonl").stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,text\n7,"My invoice,\nis wrong"\n8,The parcel is late\n'),
        ("a.csv", "text\nMy invoice is wrong\nThe parcel is late\n"),
        ("a.csv", "Export of May\n\nid;text\n7;My invoice is wrong\n8;The parcel is late\n"),
        ("a.json", '[\n{"text": "My invoice is wrong"},\n{"text": "The parcel is late"}\n]'),
        ("a.txt", "My invoice is wrong\rThe parcel is late\r\n"),
    ],
)
def test_standard_input_is_read_as_the_file_is(name, content, shipped):
    Path(name).write_bytes(content.encode())
    piped = answers(command("predict", f"run={shipped.export}", stdin=content))
    from_file = answers(command("predict", f"run={shipped.export}", f"input={name}"))
    assert len(piped) == 2
    assert piped == [row | {"id": row["id"].removeprefix(f"{name}:")} for row in from_file]


@pytest.mark.parametrize("folder", ["run", "export"])
def test_the_score_is_that_of_the_documents_that_were_not_learnt(folder, shipped):
    run = f"run={getattr(shipped, folder)}"
    learnt = pd.read_parquet(shipped.shards / "documents.parquet").query("split == 'train'")[:300]
    seen = [{"text": row.text.upper(), "labels": list(row.labels)} for row in learnt.itertuples()]
    alone = score(run, f"data.path={write_jsonl(Path('new.jsonl'), NEW)}")
    mixed = score(run, f"data.path={write_jsonl(Path('mixed.jsonl'), seen + NEW)}")
    assert mixed["learnt_documents"] == 300
    assert (mixed["documents"], mixed["micro_f1"]) == (200, alone["micro_f1"])


def test_predictions_are_paired_rightly_or_refused(trained):
    rows, run = [{"text": r["text"], "labels": r["labels"]} for r in NEW], f"run={trained.run}"
    path = write_jsonl(Path("b.jsonl"), rows)
    right = score(run, "data.path=b.jsonl")["micro_f1"]
    command("predict", run, "input=b.jsonl", "output=bare.jsonl")
    command("predict", run, "input=b.jsonl", "output=whole.csv", "keep_columns=true")
    piped = command("predict", run, stdin="\n".join(row["text"] for row in rows)).stdout
    Path("piped.jsonl").write_text(piped)
    for name in ("bare.jsonl", "piped.jsonl"):
        assert score(f"predictions={name}", "data.path=b.jsonl")["micro_f1"] == right
    ids = random.Random(0).sample(range(1, 201), 200)
    write_jsonl(Path("own_ids.jsonl"), [{"id": n} | r for n, r in zip(ids, rows, strict=True)])
    write_jsonl(path, sorted(rows, key=lambda row: row["text"]))
    assert score("predictions=whole.csv", "data.path=b.jsonl")["micro_f1"] == right
    for name, labelled in (("bare.jsonl", "b.jsonl"), ("piped.jsonl", "own_ids.jsonl")):
        done = command("evaluate", f"predictions={name}", f"data.path={labelled}", ok=False)
        assert "keep_columns=true" in done.stderr


def test_predicted_labels_go_through_the_models_map(titled):
    write_jsonl(Path("b.jsonl"), NEW)
    assert score(titled, "predictions=b.jsonl", "data.path=b.jsonl")["micro_f1"] == 1
