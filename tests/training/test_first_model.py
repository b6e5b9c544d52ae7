"""A first model's decisions, which no label has tuned."""

from pathlib import Path

import numpy as np
import pytest

import textclf
from tests.helpers import command, foreign_texts, train_with, write_jsonl
from textclf.cli.composing import compose
from textclf.errors import ConfigError, DataError, TextclfError
from textclf.members.encoder.frozen import _fit
from textclf.members.head import directions

TOPICS = [
    *("garden", "harbour", "kitchen", "library", "mountain", "orchestra", "railway", "volcano"),
    *("desert", "factory", "hospital", "jungle", "museum", "prison", "stadium", "temple"),
]


def first_model(labels_a_text, *keys):
    rng = np.random.default_rng(0)
    truth = [sorted(rng.choice(TOPICS, labels_a_text, replace=False)) for _ in range(400)]
    texts = [f"note {n} is on the {' and the '.join(own)}" for n, own in enumerate(truth)]
    write_jsonl(Path("pool.jsonl"), [{"text": text} for text in texts])
    Path("d.csv").write_text("".join(f"{topic},all about a {topic}\n" for topic in TOPICS))
    files = ["data.unlabelled_path=pool.jsonl", "labels.descriptions=d.csv", "model=linear"]
    folder, _ = train_with(compose([*files, *keys]))
    return folder, texts, truth


@pytest.mark.parametrize("count", [1, 3])
def test_the_texts_show_how_many_labels_they_take_and_a_strange_one_gets_none(count):
    folder, texts, truth = first_model(count)
    model = textclf.load(folder)
    chosen = model.predict(texts)
    assert np.mean([sorted(own) == right for own, right in zip(chosen, truth, strict=True)]) > 0.8
    assert model.predict([*foreign_texts(5), ""]) == [[]] * 6


def test_a_vector_that_is_near_no_description_loses_in_every_logit():
    rng = np.random.default_rng(0)
    names = directions(rng.normal(size=(8, 200)))
    fitting = directions(names[np.arange(80) % 8] + rng.normal(0, 0.07, (80, 200)))
    fit = _fit(fitting, names)
    strange = directions(rng.normal(size=(20, 200)))
    assert (
        (strange @ fit[:-1] + fit[-1]).max() < -3 < 0 < (fitting @ fit[:-1] + fit[-1]).max(1).min()
    )


def test_every_rule_that_needs_no_labels_holds_in_training_and_afterwards():
    folder, texts, _ = first_model(3, "threshold.max_labels=1", "threshold.review=0.2")
    model = textclf.load(folder)
    assert {*map(len, model.predict(texts))} == {1}
    assert np.mean(model.needs_review(texts)) == pytest.approx(0.2, abs=0.02)
    assert not any(textclf.load(folder, threshold=1.0).predict(texts))
    barred = textclf.load(folder, label="garden", threshold=1.0, max_labels=3).predict(texts)
    assert {name for own in barred for name in own} == {*TOPICS} - {"garden"}
    with pytest.raises(TextclfError, match="first model"):
        textclf.load(folder, precision=0.9)
    with pytest.raises(ConfigError, match="no labels yet"):
        first_model(1, "threshold.precision=0.9")


def test_its_report_offers_no_check_of_a_corpus_that_it_does_not_have():
    folder, *_ = first_model(1)
    rows = [{"text": f"{name} number {n}", "labels": [name]} for name in TOPICS for n in range(9)]
    write_jsonl(Path("checked.jsonl"), rows)
    command("evaluate", f"run={folder}", "data.path=checked.jsonl", "output=checked")
    page = Path("checked/report.html").read_text()
    assert ("Likely label errors" in page, "suggest.errors" in page) == (True, False)


def test_a_labelled_corpus_is_never_taken_for_an_unlabelled_one():
    lines = (
        f"This text is about the {t} and more, part {n}.\t<http://x.org/{t}>"
        for n, t in enumerate(TOPICS[:3] * 15)
    )
    Path("a.tsv").write_text("\n".join(lines))
    Path("d.tsv").write_text("".join(f"<http://x.org/{topic}>\t{topic}\n" for topic in TOPICS[:3]))
    keys = ["data.path=a.tsv", "labels.descriptions=d.tsv", "model=linear"]
    assert train_with(compose(keys))[1]["valid"]["micro_f1"] == 1
    Path("d.tsv").write_text("one\tthe first thing of all\nother\tthe second thing of all\n")
    with pytest.raises(DataError, match="names none of the labels"):
        train_with(compose(keys))
