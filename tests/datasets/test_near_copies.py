"""Documents that are the same, or nearly, in the split, in corrections and in scores."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import command, documents_of, part_of, shard, train_with, write_jsonl
from textclf.config import make_config
from textclf.datasets.joining import Join
from textclf.datasets.preparing import prepare
from textclf.datasets.split import PARTS
from textclf.jobs.evaluate import evaluate
from textclf.text.near_copies import find_near_copies, group_copies, signatures_of
from textclf.text.texts import Texts
from textclf.training.folds import fold_numbers

WORDS = [a + b + c for a in "bdfgklmnprst" for b in "aeiou" for c in ("n", "sk", "ll", "mp", "x")]
FORMS = ["{}", "Re: {}", "{} (ticket 123)", "Fwd: {} Sent from my phone"]


def noise(count, seed=0, length=12):
    """Return rows whose labels cannot be told from their texts."""
    rng = np.random.default_rng(seed)
    return [
        {
            "id": f"{seed}-{n}",
            "text": " ".join(rng.choice(WORDS, length)),
            "labels": ["abcd"[n % 4]],
        }
        for n in range(count)
    ]


def copied(rows, forms=FORMS):
    return [
        row | {"id": f"{row['id']}/{n}", "text": form.format(row["text"])}
        for n, form in enumerate(forms)
        for row in rows
    ]


def file(name, rows):
    return str(write_jsonl(Path(name), rows))


def originals(documents):
    return [id_.split("/")[0] for id_ in documents.ids()]


@pytest.mark.parametrize("length", [8, 40, 600])
def test_near_copies_form_a_group_and_other_texts_do_not(length):
    texts = [row["text"] for row in copied(noise(200, length=length))]
    groups = group_copies(np.arange(800), signatures_of(Texts.of(texts))).reshape(4, 200)
    assert (groups == groups[0]).all(axis=0).mean() > 0.97
    assert len(set(groups[0])) == 200


def test_a_template_and_a_chain_do_not_become_one_group():
    template = [f"Dear team, order {n} is late, please advise." for n in range(2000)]
    words = noise(1, length=2030)[0]["text"].split()
    chain = [" ".join(words[n : n + 30]) for n in range(2000)]
    for texts in (template, chain):
        assert (
            np.bincount(group_copies(np.arange(2000), signatures_of(Texts.of(texts)))).max() <= 40
        )


def test_texts_without_words_are_no_near_copies():
    signatures = signatures_of(Texts.of(["", "12", "?", "34"]))
    assert not find_near_copies(signatures[:2], signatures[2:]).any()


def test_near_copies_share_a_part_and_a_fold():
    shards = shard(file("a.jsonl", copied(noise(200))), split__test=0.2)
    assert sum(len(set(originals(part_of(shards, part)))) for part in PARTS) == 200
    documents = part_of(shards, "train", "valid")
    folds = set(zip(originals(documents), fold_numbers(documents, 4), strict=True))
    assert len(folds) == 160


def test_a_corpus_with_one_form_for_each_label_is_still_split():
    rows = [
        {"text": f"The {n % 4 * 'a'}x has {n} faults.", "labels": ["abcd"[n % 4]]}
        for n in range(40)
    ]
    assert shard(file("a.jsonl", rows)).split("valid").documents == 8


def test_a_continued_run_puts_a_near_copy_into_its_originals_part():
    rows = copied(noise(200), FORMS[:2])
    earlier, new = shard(file("a.jsonl", rows[:200])), shard(file("b.jsonl", rows[200:]), seed=2)
    joined = Join(earlier, new).shards(new.manifest.settings, 1)
    assert joined.manifest.documents == 400
    assert set(originals(part_of(joined, "train"))).isdisjoint(originals(part_of(joined, "valid")))


def test_near_copies_flatter_no_score_unnoticed():
    learnt = noise(300)
    test = file("test.jsonl", [*copied(learnt[:200], ["Hi, {} Thanks"]), *noise(200, seed=1)])
    keys = [f"data.path={file('a.jsonl', copied(learnt, FORMS[:3]))}", f"data.test_path={test}"]
    said = command("train", *keys, "model=linear", "run=run", "train.refit=true").stdout
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert metrics["valid"]["micro_f1"] < 0.4 < 0.55 < metrics["test"]["micro_f1"]
    rest = metrics["test"]["without_near_copies"]
    assert (metrics["test"]["documents"], rest["documents"]) == (400, 200)
    assert rest["micro_f1_interval"]["low"] < 0.25 < rest["micro_f1_interval"]["high"]
    assert "Near copies of learnt texts make up 200" in said
    again = evaluate(make_config({"run": "run", "input": test})).parts[test].standings.main
    assert again["without_near_copies"] == rest


def short(count, start=0):
    """Return rows that have few texts, and are told apart by a column."""
    return [
        {
            "id": f"t{n}",
            "text": f"To amend {'abc'[n % 3]}",
            "desk": f"d{n}",
            "labels": ["xy"[n % 2]],
        }
        for n in range(start, start + count)
    ]


def test_rows_that_differ_in_a_feature_column_are_different_documents():
    keys = {"data.path": file("a.jsonl", short(200)), "data.feature_columns": "desk"}
    keys |= {"data.test_path": file("b.jsonl", short(100, 190)), "model.members": ["baseline"]}
    folder, _ = train_with(keys | {"train.refit": True, "run": "run"})
    assert json.loads((folder / "config.json").read_text())["shards"]["summary"]["documents"] == 290
    file("c.jsonl", short(100, 150))
    command("predict", "run=run", "input=c.jsonl", "output=p.jsonl")
    for more in ({}, {"predictions": "p.jsonl"}):
        scored = evaluate(make_config({"run": "run", "input": "c.jsonl"} | more))
        assert scored.parts["c.jsonl"].standings.main["documents"] == 60


@pytest.mark.parametrize("columns", [None, "desk"])
def test_a_correction_with_an_id_changes_that_row_alone(columns):
    test = [row | {"text": "To repeal it"} for row in short(50, 200)]
    fixes = [row | {"labels": ["new"]} for row in [*short(3), test[7]]]
    paths = [
        file("a.jsonl", short(200) + [r | {"desk": ""} for r in noise(50)]),
        file("fixes.jsonl", fixes),
    ]
    keys = {"data.path": paths, "data.test_path": file("b.jsonl", test), "data.merge_rows": False}
    shards = prepare(make_config(keys | {"data.feature_columns": columns}))
    changed = {d.id for d in documents_of(shards, *PARTS) if d.labels == ("new",)}
    assert (shards.manifest.documents, changed) == (300, {"t0", "t1", "t2", "t207"})


def test_a_later_file_with_new_ids_replaces_none_of_several_rows_with_its_text():
    paths = [file("jan.jsonl", [*short(30), *noise(50)]), file("feb.jsonl", short(6, 30))]
    keys = {"data.path": paths, "data.merge_rows": False}
    assert prepare(make_config(keys)).manifest.documents == 86
