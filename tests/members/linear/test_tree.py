"""The label tree: its search against a plain product, its names, and the whole job."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import textclf
from tests.helpers import part_of, shard, train_with, write_jsonl
from textclf.config import make_config
from textclf.jobs.compare import compare
from textclf.jobs.evaluate import evaluate
from textclf.jobs.export import export
from textclf.jobs.predict import predict
from textclf.jobs.suggest import suggest
from textclf.members.base import Workplace
from textclf.members.linear import LinearTrainer
from textclf.members.linear.tree import growing, search
from textclf.members.linear.tree.member import TreeMember
from textclf.members.linear.tree.names import Names
from textclf.model import prediction_files
from textclf.report import contents
from textclf.text.words import split_words


def spelt(number):
    return "".join("bdfgklmprt"[int(digit)] + "o" for digit in f"{number:04}")


def rows_of(count, labels, seed=0):
    """Each label has a cue, and shares a topic with its neighbours. Some texts have its name."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(count):
        own = np.unique((rng.integers(labels) + rng.integers(5, size=2)) % labels)
        words = [f"topic{n // 20} cue{n} {spelt(n) * (rng.random() < 0.3)}" for n in own]
        text = " ".join([*words, *(f"word{n}" for n in rng.integers(300, size=4))])
        rows.append({"text": text, "labels": [spelt(n) for n in own]})
    return rows


def fitted(rows, **settings):
    shards = shard(write_jsonl(Path("a.jsonl"), rows))
    valid = part_of(shards, "valid")
    trainer = LinearTrainer(characters=False, **settings)
    return trainer.fit(part_of(shards, "train"), valid, Workplace(None, None)), valid


@pytest.mark.parametrize(("fan_out", "depth"), [(64, 2), (16, 3)])
def test_a_beam_of_everything_finds_what_the_plain_products_give(fan_out, depth, monkeypatch):
    monkeypatch.setattr(growing, "_FAN_OUT", fan_out)
    monkeypatch.setattr(growing, "_MOST_AT_THE_TOP", 12)
    (member, logits, *_), valid = fitted(rows_of(3000, 600), tree=True)
    tree, vectors = member.tree, member.features.of(list(valid.texts())[:50])
    assert len(tree.levels) == depth
    assert logits.marks(valid.truth)[np.arange(len(valid)), logits.top(1)[:, 0]].mean() > 0.9
    chances = 0
    for height, (weights, bias) in enumerate(reversed(tree.levels)):
        loss = (
            np.maximum(
                1
                - (vectors @ weights.rows(np.arange(vectors.shape[1]), len(bias))).toarray()
                - bias,
                0,
            )
            ** 2
        )
        chances -= loss[:, np.argsort(tree.labels) // tree.fan_out**height]
    monkeypatch.setattr(search, "_LEAST_LOG_CHANCE", -np.inf)
    for is_native in (True, False):
        monkeypatch.setenv("NUMBA_DISABLE_JIT", str(int(not is_native)))
        found = tree.candidates(vectors)
        expected = np.take_along_axis(chances, found.nodes, 1)
        np.testing.assert_allclose(found.chances, expected, atol=1e-4)
        np.testing.assert_allclose(np.sort(expected), np.sort(chances)[:, -150:], atol=1e-4)


def test_a_texts_logits_depend_neither_on_other_texts_nor_on_the_threads():
    (one, logits, *_), valid = fitted(rows_of(2500, 1100), threads=1)
    assert isinstance(one, TreeMember) and one.ranker
    many = fitted(rows_of(2500, 1100), threads=3)[0].logits
    np.testing.assert_allclose(many.toarray(), logits.toarray(), atol=1e-3)
    for row, text in enumerate(list(valid.texts())[:20]):
        np.testing.assert_allclose(one.logits([text]).toarray(), logits[[row]].toarray(), atol=1e-3)
    assert np.isfinite(one.logits(["", "未知 😀", "word " * 5000]).values).all()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A deduction for taxes", {}),
        ("On income taxes, and more Income Tax", {"Income tax": (2, 1), "Income": (2, 1)}),
        ("Der Merkur und die Sonnen", {"Merkur (Planet)": (1, 1), "Sonne": (1, 4)}),
        ("关于机器学习的书", {"机器学习": (1, 2)}),
        ("a heart attack in 4711", {"myocardial_infarction": (1, 1)}),
        ("Myocardial infarctions", {"myocardial_infarction": (1, 0)}),
    ],
)
def test_names_and_synonyms_are_found_in_any_script(text, expected):
    labels = ["Income tax", "Income", "Merkur (Planet)", "Sonne", "机器学习", "4711"]
    labels.append("myocardial_infarction")
    names = Names.of(labels, {"myocardial_infarction": "MI; heart attack"})
    found = names.mentions(split_words(["ends in income", "tax at the start", text]))
    own = [(labels[n], (c, p)) for row, n, c, p in zip(*found, strict=True) if row == 2]
    assert dict(own) == expected
    assert found.labels[found.rows < 2].tolist() == [1]


def test_trust_is_the_share_of_mentions_that_were_right():
    names, words = Names.of(["fox", "hen"], {}), split_words(["fox hen"] * 99)
    names = names.with_trust([names.check_mentions(words, sparse.csr_array([[1, 0]] * 99))])
    assert names.trust == pytest.approx([1, 0], abs=0.01)
    assert names.coverage(split_words(["hen"]), np.array([[0, 1]])).tolist() == [[0, 1]]


def test_the_whole_job_finds_a_label_by_its_name_alone(page, capsys):
    rows = rows_of(4000, 1500)
    named = [{"text": f"word{n % 9} {spelt(n)}", "labels": [spelt(n)]} for n in range(2000, 2600)]
    write_jsonl(Path("a.jsonl"), rows[:3500] + named[:500])
    write_jsonl(Path("b.jsonl"), rows[3500:] + (unseen := named[500:]))
    keys = {"data.path": "a.jsonl", "data.valid_path": "b.jsonl", "run": "run"}
    _, metrics = train_with(keys | {"model.members": ["baseline"]})
    said = capsys.readouterr().err
    assert "long tail" in said and "Labels absent" not in said
    assert metrics["valid"]["ndcg_at_20"] > 0.9
    export(make_config({"run": "run", "output": "export"}))
    best = textclf.load("export").predict([row["text"] for row in unseen], top_k=1)
    assert np.mean([row["labels"] == own for row, own in zip(unseen, best, strict=True)]) > 0.9
    table = compare(make_config({"rank_by": "ndcg_at_20"}), "run")
    assert table.rows[0][table.header.index("nDCG@20")] == metrics["valid"]["ndcg_at_20"]
    page.goto(Path("run/report.html").absolute().as_uri())
    shown = page.locator("#per-label tbody tr:not([hidden])")
    assert shown.count() == 1000
    page.fill("#filter", spelt(2599))
    assert shown.locator("button").all_inner_texts() == [spelt(2599)]
    counts = page.locator("#bands td:nth-child(2)").all_inner_texts()
    labels = json.loads(Path("run/model/model.json").read_text())["labels"]
    assert sum(int(count.replace(",", "")) for count in counts) == len(labels)


@pytest.mark.parametrize(("documents", "labels"), [(30, 3), (1500, 3), (1500, 300)])
def test_a_tree_can_be_asked_for_with_few_labels(documents, labels):
    (_, logits, *_), valid = fitted(rows_of(documents, labels), tree=True)
    assert logits.is_dense
    assert logits.marks(valid.truth)[np.arange(len(valid)), logits.top(1)[:, 0]].mean() > 0.8


def test_rules_hierarchies_label_errors_and_continuing_work_with_a_tree(page, monkeypatch):
    monkeypatch.setattr(contents, "_MOST_LISTED", 20)
    monkeypatch.setattr(prediction_files, "_MOST_SCORE_COLUMNS", 1000)
    rows = [
        row | {"labels": [f"{name[:6]}/{name}" for name in row["labels"]]}
        for row in rows_of(3000, 1200)
    ]
    wanted, planted = Counter(n for row in rows for n in row["labels"]).most_common(1)[0][0], 0
    for row in rows[:1500]:
        if wanted in row["labels"] and len(row["labels"]) > 1 and not planted:
            row["labels"].remove(wanted)
            planted = row["text"]
    write_jsonl(Path("a.jsonl"), rows[:2400])
    write_jsonl(Path("b.jsonl"), rows[2400:2900])
    write_jsonl(Path("c.jsonl"), rows[2900:])
    Path("rules.csv").write_text(f"label,threshold\n{wanted},1\n")
    keys = {"model.members": ["baseline"], "labels.hierarchy": "/"}
    train_with(keys | {"data.path": "a.jsonl", "run": "first", "threshold.rules": "rules.csv"})
    found = suggest(make_config({"run": "first", "suggest.errors": True, "suggest.count": 300}))
    assert planted in [row.text for row in found.rows]

    _, metrics = train_with(
        keys | {"data.path": "b.jsonl", "run": "run", "train.start_from": "first"}
    )
    assert metrics["earlier_run"]["micro_f1"] > 0.7
    model = textclf.load("run")
    assert isinstance(model.model.members["baseline"], TreeMember)
    chosen = model.predict([row["text"] for row in rows])
    assert all(name[:6] in own for own in chosen for name in own)
    assert any(chosen) and not any(wanted in own for own in chosen)

    files = {"run": "run", "input": "c.jsonl"}
    predict(make_config(files | {"output": "out.csv"}))
    assert Path("out.csv").read_text().startswith("id,labels,scores\n")
    report = evaluate(make_config(files | {"predictions": "out.csv", "output": "scored"}))
    standings = report.parts["c.jsonl"].standings
    assert standings.main["ndcg_at_5"] == pytest.approx(
        standings.rivals["run"].metrics["ndcg_at_5"], abs=1e-3
    )
    page.goto(Path("scored/report.html").absolute().as_uri())
    last = next(report.labels[n] for n in report.costliest[::-1] if "/" in report.labels[n])
    page.fill("#filter", last)
    assert page.locator("#per-label tbody tr:not([hidden]) td.text").all_inner_texts() == [last]


def test_a_refit_keeps_the_clusters_and_the_ranker_and_learns_the_further_documents():
    (first, before, *_), valid = fitted(rows_of(2000, 300), tree=True)
    trainer = LinearTrainer(characters=False, tree=True)
    again = trainer.refit(first, valid.whole.part("train", "valid"), valid, Workplace(None, None))
    after = again.logits_of(valid, 2)
    assert first.ranker and again.ranker is first.ranker
    np.testing.assert_array_equal(again.tree.labels, first.tree.labels)
    lowest = [np.quantile(own.values[own.marks(valid.truth)], 0.02) for own in (before, after)]
    assert lowest[0] < lowest[1]
