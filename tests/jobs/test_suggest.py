"""The loop of training, suggesting, correcting and training again."""

import csv
import io
import json
import shlex
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.corpus.test_layouts import table
from tests.helpers import command, demo_rows, documents_of, part_of, read_csv, write_jsonl
from textclf.cli.composing import compose
from textclf.config import make_config
from textclf.corpus.documents import Document, Documents
from textclf.datasets.preparing import prepare
from textclf.datasets.split import PARTS
from textclf.evaluation.suggestion_files import Suggestion, write_suggestions
from textclf.evaluation.suggestions import Candidates, choose

ROWS = [row | {"text": f"=1+{n} {row['text']}"} for n, row in enumerate(demo_rows(500))]


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    """A run on a sheet without ids, of whose rows the first 150 are labelled."""
    home = tmp_path_factory.mktemp("sheet")
    rows = [(r["text"], ",".join(r["labels"]) * (n < 150)) for n, r in enumerate(ROWS)]
    with chdir(home):
        table([("Meldung", "Kategorien"), *rows], delimiter=";")
        keys = ["data.text_column=Meldung", "data.delimiter=;", "data.blank_labels=unlabelled"]
        done = command(
            "train", "data.path=a.csv", *keys, "model=linear", "run=run", "train.linear_cost=2"
        )
    return SimpleNamespace(home=home, run=home / "run", done=done)


def test_the_printed_command_trains_on_the_corrected_sheet(sheet):
    assert "textclf.suggest" in sheet.done.stdout and "unlabelled documents" in sheet.done.stdout
    done = command("suggest", f"run={sheet.run}", "suggest.count=20", "output=next.csv")
    rows = read_csv("next.csv")
    assert len({row["id"] for row in rows}) == 20
    labelled = {f"a.csv:{n + 2}" for n, row in enumerate(ROWS[:150]) if row["labels"]}
    assert labelled.isdisjoint(row["id"] for row in rows)
    assert all(row["text"].startswith("'=") and row["labels"] for row in rows)
    with Path("next.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"labels": "billing, mine"} for row in rows)
    config = compose(shlex.split(done.stderr.splitlines()[-1])[3:])
    assert (config.model.name, config.train.linear_cost, config.run) == ("linear", 2, None)
    shards = prepare(config)
    added = [d for d in documents_of(shards, *PARTS) if d.labels == ("billing", "mine")]
    assert {d.text for d in added} == {row["text"][1:] for row in rows}
    before = json.loads((sheet.run / "config.json").read_text())["shards"]["summary"]
    assert shards.manifest.summary.unlabelled == before["unlabelled"] - 20
    command("suggest", f"run={sheet.run}", "suggest.count=1", "output=next.csv")
    assert read_csv("next.earlier-1.csv")[0]["labels"] == "billing, mine"


def test_labelled_texts_and_near_duplicates_are_not_suggested(sheet):
    same = " ".join(row["text"] for row in ROWS[200:204])
    pool = [row for row in ROWS[:50] if row["labels"]]
    pool += [{"id": f"twin{n}", "text": f"{same} {n}"} for n in range(9)]
    done = command("suggest", f"run={sheet.run}", f"input={write_jsonl(Path('pool.jsonl'), pool)}")
    [row] = map(json.loads, done.stdout.splitlines())
    assert row["id"].startswith("twin") and row["labels"]


def test_the_unsure_the_rare_and_the_different_come_first():
    texts = ["sure thing", "common doubt", "rare doubt here", "here rare doubt", "other words"]
    scores = np.array([[0.99, 0.0], [0.5, 0.0], [0.0, 0.5], [0.0, 0.49], [0.0, 0.4]])
    documents = Documents.of([Document(str(n), text) for n, text in enumerate(texts)])
    shortlist = Candidates(documents, np.arange(5), np.tile([0, 1], (5, 1)), scores, np.ones(5))
    assert list(choose(shortlist, np.array([20, 1]), 3)) == [2, 4, 1]


def mark_as_checked(path):
    kind = {".xlsx": "excel", ".jsonl": "json", ".parquet": "parquet"}.get(path.suffix, "csv")
    options = {".tsv": {"sep": "\t"}, ".jsonl": {"lines": True, "orient": "records"}}
    frame = getattr(pd, f"read_{kind}")(path, **options.get(path.suffix, {})).assign(checked="x")
    if kind == "excel":  # pandas would write =a as a formula.
        book = openpyxl.load_workbook(path)
        for row in range(len(frame)):
            book.active.cell(row + 2, list(frame).index("checked") + 1, "x")
        book.save(path)
    else:
        getattr(frame, f"to_{kind}")(path, index=False, **options.get(path.suffix, {}))


@pytest.mark.parametrize("name", ["b.csv", "b.tsv", "b.xlsx", "b.jsonl", "b.parquet", "b.json"])
def test_every_format_is_read_back(name):
    first = [
        row | {"id": f"-{n}x", "text": f"{row['text']}\x01é"} for n, row in enumerate(ROWS[:40])
    ]
    labels = [["=a", "b, c"], [], ["b, c"], ["x|y"]]
    rows = [
        Suggestion(r["id"], r["text"], own, "why") for r, own in zip(first, labels, strict=False)
    ]
    with Path(name).open("wb") as file:
        write_suggestions(file, Path(name), rows)
    if name == "b.json":  # as Label Studio exports tasks whose predictions were accepted
        tasks = enumerate(json.loads(Path(name).read_text()))
        done = [task | {"id": n, "annotations": task["predictions"]} for n, task in tasks]
        Path(name).write_text(json.dumps(done))
    else:
        mark_as_checked(Path(name))
    paths = [str(write_jsonl(Path("a.jsonl"), first)), name]
    shards = prepare(make_config({"data.path": paths, "data.blank_labels": "unlabelled"}))
    found = {d.id: (d.text, list(d.labels)) for d in documents_of(shards, *PARTS)}
    assert shards.manifest.documents == 40
    assert [found[row.id] for row in rows] == [(row.text, row.labels) for row in rows]


def test_a_workbook_holds_no_formula():
    file = io.BytesIO()
    write_suggestions(file, Path("a.xlsx"), [Suggestion("007", "=SUM(A1)", ["=x"], "why")])
    cells = openpyxl.load_workbook(file).worksheets[0][2]
    assert [(c.value, c.data_type) for c in cells[:2]] == [("007", "s"), ("=SUM(A1)", "s")]


@pytest.mark.parametrize("folds", [1, 3])
def test_planted_errors_are_found_outside_the_test_part(folds):
    rows = demo_rows(900, words=25)
    planted = [row for row in rows if "billing" in row["labels"]][:40]
    for row in planted:
        row["labels"].remove("billing")
    write_jsonl(Path("a.jsonl"), rows)
    keys = [f"split.folds={folds}", "split.test=0.2", "shard.dir=shards"]
    command("train", "data.path=a.jsonl", "model=linear", "run=run", *keys)
    done = command("suggest", "run=run", "suggest.errors=true", "suggest.count=60")
    listed = [json.loads(line) for line in done.stdout.splitlines()]
    found = {row["id"] for row in listed if row["why_suggested"].startswith("add billing")}
    found &= {row["id"] for row in planted}
    assert len(found) >= 20
    shards = prepare(make_config({"shard.dir": "shards"}))
    assert all(found & set(part_of(shards, part).ids()) for part in ("train", "valid"))
    assert not {row["id"] for row in listed} & set(part_of(shards, "test").ids())


def test_a_run_without_unlabelled_documents_says_what_to_type(trained):
    assert "input=FILE" in command("suggest", f"run={trained.run}", ok=False).stderr
