import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import textclf
from tests.helpers import (
    TINY,
    demo_rows,
    keys_for,
    train_with,
    words,
    write_encoder,
    write_jsonl,
    write_token_graph,
)
from textclf.cli.composing import compose
from textclf.errors import ConfigError, DataError
from textclf.jobs.train import train
from textclf.members import head
from textclf.members.base import CorpusSize
from textclf.members.descriptions import label_texts, read_descriptions
from textclf.members.encoder import frozen, transformer
from textclf.members.encoder.embedder import Embedder
from textclf.members.encoder.graph import frozen_graph
from textclf.members.encoder.transformer import ENGLISH, MULTILINGUAL, Transformer


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def test_without_names_the_head_is_scikit_learns_logistic_regression(monkeypatch):
    monkeypatch.setattr(head, "_BIAS_PENALTY", 1e-9)
    rng = np.random.default_rng(0)
    vectors = unit(rng.normal(size=(400, 10)))
    truth = vectors[:, :3] + rng.normal(0, 0.3, (400, 3)) > 0.2
    kernel, bias = head.fit_head(vectors, sparse.csr_array(truth), np.zeros((3, 10)), 5.0)
    for label in range(3):
        theirs = LogisticRegression(C=5, tol=1e-8).fit(vectors, truth[:, label])
        found = expit(vectors @ kernel + bias)[:, label]
        np.testing.assert_allclose(found, theirs.predict_proba(vectors)[:, 1], atol=0.01)


def test_a_label_without_examples_is_found_by_its_name():
    rng = np.random.default_rng(0)
    names, labels = unit(rng.normal(size=(8, 30))), rng.integers(8, size=600)
    vectors = unit(names[labels] + rng.normal(0, 0.25, (600, 30)))
    seen = labels != 0
    kernel, _ = head.fit_head(vectors[seen], sparse.csr_array(np.eye(8)[labels[seen]]), names, 5.0)
    assert roc_auc_score(labels == 0, vectors @ kernel[:, 0]) > 0.95


def test_each_text_is_encoded_once_and_the_run_needs_no_model_afterwards(
    tmp_path, monkeypatch, capsys
):
    rows = demo_rows(150)
    write_jsonl(tmp_path / "a.jsonl", rows)
    write_encoder(tmp_path / "tiny")
    encoded, encode = [], Embedder.vectors
    monkeypatch.setattr(Embedder, "vectors", lambda s, t: (encoded.extend(t), encode(s, t))[1])
    keys = ["model=linear", "model.members=[sentences]", "encoder.name=tiny", "split.folds=3"]
    _, metrics = train_with(
        compose([*keys, "encoder.max_tokens=3", "data.path=a.jsonl", "run=run"])
    )
    texts = [row["text"] for row in rows]
    assert sorted(text for text in encoded if text in texts) == sorted(texts)
    assert "150 of 150 documents are cut to the encoder's 3 tokens" in capsys.readouterr().err
    assert metrics["pretrained"] == [str(tmp_path / "tiny")]
    shutil.rmtree("tiny")
    assert textclf.load("run").predict_proba(texts).shape[0] == 150


def test_pretrained_does_without_what_it_cannot_have_and_says_so(tmp_path, monkeypatch, capsys):
    write_encoder(tmp_path / "tiny")

    def members(*keys, documents=500):
        size = CorpusSize(documents, 100 * documents, 2, True)
        return keys_for(size, "model=pretrained", "tokenizer.pretrained=tiny", *keys)[
            "model.members"
        ]

    assert members() == ["sentences"]
    assert "seldom helps below" in capsys.readouterr().err
    assert members(documents=2000) == ["network", "sentences"]
    assert members(documents=10**6) == ["network", "bag"]
    assert "'model.members=[network,sentences]'" in capsys.readouterr().err
    assert members("model.members=[network,sentences]", documents=10**6) == ["network", "sentences"]
    (tmp_path / "v.txt").touch()
    assert members("tokenizer.pretrained=v.txt") == ["network"]
    assert "v.txt is no whole encoder" in capsys.readouterr().err
    monkeypatch.setattr(frozen, "_PACKAGES", ["not_installed"])
    assert members() == members("train.adapt=false") == ["network"]
    assert "pip install '.[onnx]'" in capsys.readouterr().err
    with pytest.raises(textclf.TextclfError, match=r"pip install '\.\[onnx\]'"):
        train(compose(["model=pretrained", "encoder.name=tiny", *words(TINY)]))


@pytest.mark.parametrize(("is_english", "name"), [(True, ENGLISH), (False, MULTILINGUAL)])
def test_the_encoder_follows_the_language(is_english, name):
    size = CorpusSize(500, 5000, 2, True, is_english)
    chosen = frozen.SentenceTrainer().choose_keys(size, {})
    assert chosen == {"encoder.name": name, "encoder.max_tokens": 128}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "t5"}, "is a t5 model"),
        ({"auto_map": {"AutoModel": "own.Model"}}, "its own"),
    ],
)
def test_a_model_of_another_kind_or_with_code_of_its_own_is_refused(change, message, tmp_path):
    write_encoder(tmp_path / "tiny", has_graph=False)
    path = Path("tiny/config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ConfigError, match=message):
        Transformer.find("tiny").check_exportable()


def test_a_published_graph_needs_no_pytorch_unless_it_lacks_the_states(tmp_path, monkeypatch):
    monkeypatch.setattr(transformer, "EXPORTER_PACKAGES", ["not_installed"])
    write_encoder(tmp_path / "tiny", width=8)
    table, model = np.random.default_rng(0).normal(size=(200, 8)), Transformer.find("tiny")
    write_token_graph("tiny/onnx/model.onnx", table)
    cutter = model.cutter(None)
    for int8, tolerance in ((False, 1e-6), (True, 0.03)):
        [found] = Embedder(frozen_graph(model, int8), cutter, "", 1).vectors(["My refund"])
        np.testing.assert_allclose(found, table[cutter("My refund").ids].mean(0), atol=tolerance)
    whole, path = frozen_graph(model, int8=False), "tiny/onnx/model.onnx"
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="model.onnx_data")
    assert Path(path).stat().st_size < table.size
    assert frozen_graph(model, int8=False) == whole
    write_token_graph("tiny/onnx/model.onnx", table, output="logits")
    with pytest.raises(ConfigError, match=r"pip install '\.\[encoder\]'"):
        frozen_graph(model, int8=False)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.csv", 'label,description\nmoney-fx,"Currencies, rates"\n'),
        ("d.csv", "\ufeffmoney-fx;Currencies, rates\r\nlateDelivery;\r\n"),
        ("d.tsv", "money-fx\tCurrencies, rates\n"),
        ("d.jsonl", '{"label": "money-fx", "description": "Currencies, rates"}\n'),
    ],
)
def test_labels_become_words_with_their_descriptions(name, content):
    Path(name).write_text(content)
    texts = label_texts(labels := ["lateDelivery", "money-fx"], read_descriptions(labels, name))
    assert texts == ["late Delivery", "money fx: Currencies, rates"]


@pytest.mark.parametrize(
    ("content", "message"),
    [("x,1\ny,2\n", "names none of the labels"), ("a,1\na,2\n", r"d\.csv:2: 'a' is here a second")],
)
def test_descriptions_that_cannot_be_meant_are_refused(content, message):
    Path("d.csv").write_text(content)
    with pytest.raises(DataError, match=message):
        read_descriptions(["a"], "d.csv")


@pytest.mark.parametrize(
    ("first", "is_kept"),
    [("label,description", False), ("Kürzel,Sinn", False), ("refund,Wants the money back", True)],
)
def test_a_first_row_is_a_header_only_if_it_looks_like_one(first, is_kept):
    Path("d.csv").write_text(f"{first}\nLate Delivery,The parcel has not come in time\n")
    assert list(read_descriptions(["late_delivery"], "d.csv")) == ["refund"] * is_kept + [
        "late_delivery"
    ]
