"""Unlabelled texts, distillation, and labels that have only a description."""

import json
import random
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

import textclf
from tests.helpers import TINY, command, read_csv, shared, train_with, write_encoder, write_jsonl
from textclf.cli.composing import compose
from textclf.config import make_config
from textclf.datasets import sources
from textclf.datasets.dataset import Dataset
from textclf.errors import ConfigError
from textclf.jobs.evaluate import evaluate
from textclf.jobs.export import export
from textclf.members import word_vectors
from textclf.members.linear import LinearTrainer
from textclf.members.word_vectors import WordVectors
from textclf.runs.run import Run
from textclf.system.sheets import write_table
from textclf.text.texts import Texts

TOPICS = ["harbour", "garden", "kitchen", "theatre"]
_letters = random.Random(0)
WORDS = {
    t: ["".join(_letters.choices("bcdfghjklmnpqrstvwxz", k=7)) for _ in range(300)] for t in TOPICS
}


def rows(count, seed, topics=TOPICS, length=5, is_named=False):
    """Each topic has so many words that a few examples leave most of them unseen."""
    rng, made = random.Random(seed), []
    for topic in rng.choices(topics, k=count):
        words = rng.choices(WORDS[topic], k=length) + [topic] * (is_named and rng.random() < 0.7)
        made.append({"text": " ".join(words), "labels": [topic]})
    return made


def bare(some):
    return [{"text": row["text"]} for row in some]


def train(*keys):
    return train_with(compose(["data.path=a.jsonl", "data.test_path=test.jsonl", *keys]))


@pytest.fixture
def corpus():
    write_jsonl(Path("a.jsonl"), labelled := rows(60, 1))
    write_jsonl(Path("test.jsonl"), test := rows(300, 2))
    write_jsonl(Path("pool.jsonl"), bare([*rows(2000, 3, length=15), *test, *labelled]))
    return test


def test_word_vectors_are_scikit_learns_latent_semantic_analysis(monkeypatch):
    monkeypatch.setattr(word_vectors, "_WIDTH", 4)
    monkeypatch.setattr(word_vectors, "_POWER_STEPS", 10)
    texts = [row["text"] for row in rows(800, 1, length=15)]
    tfidf = TfidfVectorizer(sublinear_tf=True, min_df=5, smooth_idf=False).fit_transform(texts)
    svd = TruncatedSVD(4, algorithm="arpack").fit(tfidf)
    theirs = tfidf @ normalize(svd.components_.T * svd.singular_values_)
    theirs, ours = (
        normalize(theirs - theirs.mean(0)),
        WordVectors.learn(Texts.of(texts)).of_texts(texts),
    )
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-3)


def test_unlabelled_texts_help_and_none_of_any_part_is_among_them(corpus):
    _, plain = train("run=plain")
    folder, metrics = train("run=run", "data.unlabelled_path=pool.jsonl")
    assert plain["test"]["micro_f1"] < 0.8 < 0.97 < metrics["test"]["micro_f1"]
    gain = metrics["unlabelled_gain"]
    assert gain["texts"] == 2000
    assert gain["difference"] == pytest.approx(
        metrics["valid"]["micro_f1"] - plain["valid"]["micro_f1"]
    )
    assert {row["text"] for row in corpus}.isdisjoint(
        Dataset.of(Run(folder).shards()).unlabelled_texts()
    )
    export(make_config({"run": "run", "output": "export"}))
    assert textclf.load("export").predict([WORDS["garden"][-1] + " " + WORDS["garden"][-2]]) == [
        ["garden"]
    ]


def test_a_huge_unlabelled_file_is_sampled_from_all_over(corpus, monkeypatch, capsys):
    monkeypatch.setattr(sources, "_MOST_UNLABELLED", 50)
    folder, metrics = train("data.unlabelled_path=pool.jsonl")
    lines = [
        int(document.id.split(":")[1]) for document in chain(*Run(folder).shards().unlabelled())
    ]
    assert 40 <= len(lines) <= 50 and np.histogram(lines, 4, (0, 2360))[0].min() >= 5
    assert "Of 2,360 unlabelled texts, a random sample" in capsys.readouterr().err
    assert metrics["unlabelled_gain"] is None


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_unlabelled_texts_are_used_only_for_a_gain_beyond_chance(seed):
    few, whole = shared("corpora/few/reuters"), shared("corpora/reuters/train.jsonl.gz")
    keys = [
        f"data.path={few}/train.jsonl.gz",
        f"data.test_path={few}/test.jsonl.gz",
        f"seed={seed}",
    ]
    _, plain = train_with(compose(keys))
    _, helped = train_with(compose([*keys, f"data.unlabelled_path={whole}"]))
    is_sure = helped["unlabelled_gain"]["low"] > 0
    assert is_sure or helped["test"]["micro_f1"] == plain["test"]["micro_f1"]


def test_distilling_without_a_slower_member_says_so(corpus, capsys):
    train("train.distill=true")
    assert "no slower member to learn from" in capsys.readouterr().err


def test_the_network_starts_from_the_word_vectors(corpus):
    recipe = ["model.members=[network]", "model.baseline=false", "tokenizer.min_count=1"]
    folder, _ = train(*recipe, "split.folds=1", "train.epochs=1", "data.unlabelled_path=pool.jsonl")
    network = textclf.load(folder).model.members["network"]
    words = sorted({word for row in rows(60, 1) for word in row["text"].split()})
    ids = np.concatenate(network.tokenizer.encode(words))
    learnt = WordVectors.of(Dataset.of(Run(folder).shards()).part("train")).of_words(words)
    pairs = np.triu_indices((ids > 1).sum(), 1)
    ours, theirs = network.weights["embedding"][ids[ids > 1]], learnt[ids > 1]
    assert np.corrcoef((ours @ ours.T)[pairs], (theirs @ theirs.T)[pairs])[0, 1] > 0.8


@pytest.mark.parametrize("folds", [1, 3])
def test_a_student_ships_alone_and_never_learns_what_it_is_scored_on(folds, corpus, monkeypatch):
    write_encoder(Path("tiny"))
    fit, overlaps = LinearTrainer.fit_taught, []

    def watched(trainer, train, valid, lessons):
        if len(valid) > 1:
            overlaps.append({*chain(*lessons.used_texts()), *train.texts()} & {*valid.texts()})
        return fit(trainer, train, valid, lessons)

    monkeypatch.setattr(LinearTrainer, "fit_taught", watched)
    keys = ["model.members=[sentences,topics]", "encoder.name=tiny", "train.distill=true"]
    _, metrics = train(*keys, "data.unlabelled_path=pool.jsonl", f"split.folds={folds}", "run=run")
    assert len(overlaps) >= 3 and not any(overlaps)
    teacher = metrics["teacher"]
    assert metrics["baseline"]["test"]["micro_f1"] > teacher["micro_f1"]["test"] - 0.1 > 0.8
    assert teacher["texts"] == 2060
    export(make_config({"run": "run"}))
    assert not list(Path("run").rglob("*.onnx"))
    again = evaluate(make_config({"run": "run"})).parts["test"].standings.main
    assert again["micro_f1"] == metrics["test"]["micro_f1"]


@pytest.mark.parametrize("recipe", ["auto", "lstm model.baseline=true"])
def test_a_label_with_a_description_and_no_example_can_be_chosen(recipe):
    write_jsonl(
        Path("a.jsonl"),
        [*rows(400, 1, TOPICS[:3], is_named=True), {"text": "x", "labels": TOPICS[:2]}],
    )
    Path("d.csv").write_text("garden,\nplays,the theatre and its stage\n")
    keys = [f"{key}={value}" for key, value in TINY.items()] if "lstm" in recipe else []
    train_with(
        compose(
            [
                "data.path=a.jsonl",
                "labels.descriptions=d.csv",
                "run=run",
                *f"model={recipe}".split(),
                *keys,
            ]
        )
    )
    model = textclf.load("run")
    assert model.predict(["a night at the theatre"]) == [["plays"]]
    others = model.predict([row["text"] for row in rows(300, 5, TOPICS[:3], is_named=True)])
    assert sum("plays" in labels for labels in others) <= 3
    assert evaluate(make_config({"run": "run"})).labels == ["garden", "harbour", "kitchen", "plays"]


def test_the_guide_goes_from_no_labels_to_a_model_with_scores():
    pool = rows(1200, 1, length=8, is_named=True)
    write_table(Path("new.csv"), ["ref", "note"], [[n, row["text"]] for n, row in enumerate(pool)])
    Path("d.csv").write_text("label,description\n" + "".join(f"{t},about a {t}\n" for t in TOPICS))
    write_jsonl(Path("test.jsonl"), rows(200, 2, length=8, is_named=True))
    keys = ["data.text_column=note", "labels.descriptions=d.csv", "model=linear"]
    assert (
        "Its score is unknown" in command("train", "data.path=new.csv", *keys, "run=first").stdout
    )
    assert "valid" not in json.loads(Path("first/metrics.json").read_text())
    scored = evaluate(make_config({"run": "first", "input": "test.jsonl"})).parts["test.jsonl"]
    assert scored.standings.main["precision_at_1"] > 0.8
    export(make_config({"run": "first"}))
    assert "Its score is unknown" in Path("first/export/README.md").read_text()
    assert "no score" in command("compare", "first", ok=False).stderr

    said = command("suggest", "run=first", "output=next.csv").stderr
    truth = {row["text"]: row["labels"][0] for row in pool}
    listed = [row | {"labels": truth[row["text"]], "checked": "x"} for row in read_csv("next.csv")]
    write_table(Path("next.csv"), list(listed[0]), [list(row.values()) for row in listed])
    words = said.split("textclf.train")[1].split()
    assert "data.unlabelled_path=new.csv" in words
    _, metrics = train_with(compose([*words, "model=auto", "run=second"]))
    assert metrics["valid"]["documents"] == 100
    assert metrics["valid"]["micro_f1"] > 0.9
    assert Run(Path("second")).layout().text == ["note"]


@pytest.mark.parametrize("labels", [{"labels": None}, {"labels": []}, {}])
def test_a_first_model_has_the_encoder_and_takes_blank_labels_for_none(labels):
    write_encoder(Path("tiny"))
    write_jsonl(Path("a.jsonl"), [{"text": t} | labels for t in ["my refund", "the parcel"] * 20])
    Path("d.csv").write_text("money,a refund\npost,a parcel\n")
    train_with(
        compose(["data.path=a.jsonl", "labels.descriptions=d.csv", "encoder.name=tiny", "run=run"])
    )
    model = textclf.load("run")
    assert list(model.model.members) == ["sentences", "baseline"]
    assert model.predict(["my refund", "the parcel"], top_k=1) == [["money"], ["post"]]


def test_unlabelled_texts_alone_are_refused(corpus):
    with pytest.raises(ConfigError, match=r"labels\.descriptions=FILE"):
        train_with({"data.unlabelled_path": "pool.jsonl"})
