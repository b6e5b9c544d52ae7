import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import average_precision_score
from sklearn.svm import LinearSVC

from tests.helpers import demo_rows, shard, write_jsonl
from textclf.config import ModelConfig
from textclf.members.base import Hardware, StoredMember
from textclf.members.linear import fitting as baseline
from textclf.members.linear import svm
from textclf.members.linear.features import Features
from textclf.members.linear.member import LinearMember
from textclf.text.ngrams import WIDTH, count_ngrams

TEXTS = ["the red fox saw the red hen", "a hen", "übermäßig red", "the fox"]


@pytest.fixture
def shards(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", demo_rows(1500))
    return shard(path, tokenizer__max_tokens=1)


def merit(linear, shards):
    margins = linear.margins([document.text for document in shards.documents("valid")])
    return average_precision_score(shards.truth("valid")[1].toarray(), margins)


def test_features_give_the_same_similarities_as_scikit_learns():
    counts = count_ngrams(TEXTS, True)
    columns, frequency = np.unique(counts.indices, return_counts=True)
    ours = Features(columns, (1 + np.log(5 / (1 + frequency))).astype("float32")).of(TEXTS)
    folded = [text.casefold() for text in TEXTS]
    words = CountVectorizer(ngram_range=(1, 2), token_pattern=r"\w+")
    runs = CountVectorizer(analyzer="char_wb", ngram_range=(2, 5))
    halves = [
        TfidfTransformer(sublinear_tf=True).fit_transform(v.fit_transform(folded))
        for v in (words, runs)
    ]
    expected = sum((half @ half.T).toarray() for half in halves) / 2
    np.testing.assert_allclose((ours @ ours.T).toarray(), expected, atol=1e-5)
    assert count_ngrams(["", "?"], False).shape == (2, WIDTH)


def test_character_runs_span_scripts_without_spaces():
    one, other = count_ngrams(["สวสดคะ", "ะคดสวส"], True)[:, WIDTH // 2 :].toarray()
    assert one.sum() == 7 + 6 + 5 + 4
    assert (one != other).any()


def test_a_label_that_training_lacks_is_not_learnt_from_its_name(tmp_path):
    valid = write_jsonl(tmp_path / "b.jsonl", [{"text": "The parcel", "labels": ["parcel"]}])
    shards = shard(write_jsonl(tmp_path / "a.jsonl", demo_rows(200)), data__valid_path=str(valid))
    margins = baseline.train_baseline(shards, 0, 1).margins(["The parcel"])
    assert margins[0, shards.labels.index("parcel")] < -1


def test_fitting_on_the_nearest_documents_gives_the_whole_svm(monkeypatch):
    monkeypatch.setattr(svm, "_emphasis", lambda frequency, *_: np.ones(len(frequency)))
    rng = np.random.default_rng(0)
    matrix = sparse.random_array((6000, 300), density=0.05, format="csr", dtype="float32", rng=rng)
    true = matrix[:, :3].sum(axis=1) > 0.8
    name = matrix[[int(np.flatnonzero(true)[0])]]
    weights, bias = svm._fit(svm.Corpus(matrix, np.ones(300), 0), name, true, 1.0)
    expected = LinearSVC().fit(matrix, true).decision_function(matrix)
    assert np.corrcoef(matrix @ weights + bias, expected)[0, 1] > 0.98


def test_it_learns_from_whole_texts_and_survives_saving(shards, tmp_path):
    linear = baseline.train_baseline(shards, 0, 1)
    linear.save(tmp_path)
    stored = StoredMember(tmp_path, shards.labels, ModelConfig(), Hardware())
    assert merit(LinearMember.load(stored), shards) == merit(linear, shards) > 0.95


def test_past_its_bounds_it_samples_and_prunes(shards, monkeypatch, capsys):
    monkeypatch.setattr(baseline, "_MOST_ENTRIES", 20_000)
    monkeypatch.setattr(baseline, "_MOST_WEIGHTS", 1200)
    linear = baseline.train_baseline(shards, 0, 1)
    assert "To bound memory" in capsys.readouterr().err
    assert linear.weights.nnz <= 1200
    assert merit(linear, shards) > 0.9
