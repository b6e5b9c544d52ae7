import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import average_precision_score
from sklearn.svm import LinearSVC

from tests.helpers import demo_rows, part_of, shard, write_jsonl
from textclf.members.base import Hardware, StoredMember
from textclf.members.linear import LinearTrainer, svm
from textclf.members.linear import fitting as baseline
from textclf.members.linear.member import LEVELS, Features, LinearMember, nearest_levels
from textclf.members.linear.native.solver import Matrix
from textclf.text.ngrams import WIDTH, count_ngrams

TEXTS = ["the red fox saw the red hen", "a hen", "übermäßig red", "the fox"]


@pytest.fixture
def shards(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", demo_rows(1500))
    return shard(path, tokenizer__max_tokens=1)


def fitted(shards, threads=1):
    return baseline.fit(LinearTrainer(threads=threads), part_of(shards, "train"))[0]


def merit(linear, shards):
    margins = linear.margins([document.text for document in part_of(shards, "valid").documents()])
    return average_precision_score(part_of(shards, "valid").truth.toarray(), margins)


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
    margins = fitted(shards).margins(["The parcel"])
    assert margins[0, shards.labels.index("parcel")] < -1


def test_each_lane_is_scikit_learns_svm_on_features_scaled_by_naive_bayes(monkeypatch):
    monkeypatch.setattr(svm, "_TOLERANCE", 1e-6)
    rng, documents, labels = np.random.default_rng(0), 1500, 19
    rows = sparse.random_array((documents + labels, 300), density=0.05, dtype="float32", rng=rng)
    rows = rows.tocsr()
    truth = rows[:documents, :labels].toarray() + 0.4 * rng.random((documents, labels)) > 0.6
    matrix = Matrix(rows.indptr.astype(np.int64), rows.indices, rows.data)
    frequency = (rows[:documents] > 0).sum(axis=0).astype(np.float32)
    examples = svm.Examples(matrix, np.arange(documents), sparse.csc_array(truth), frequency, 0)
    for label, ours in enumerate(svm.fit_labels(examples, np.arange(labels), 0.7, 300, 2)):
        inside = (rows[:documents][truth[:, label]] > 0).sum(axis=0) + 1
        outside = frequency - inside + 2
        evidence = abs(np.log(inside / inside.sum() / (outside / outside.sum())))
        scale = np.sqrt(evidence / np.average(evidence, weights=frequency))
        with_name = rows[[*range(documents), documents + label]].toarray() * scale
        theirs = LinearSVC(C=0.7, tol=1e-6).fit(
            with_name, [*truth[:, label], True], [1] * documents + [3]
        )
        np.testing.assert_allclose(ours.values, (theirs.coef_[0] * scale)[ours.columns], atol=0.01)
        assert ours.bias == pytest.approx(theirs.intercept_[0], abs=0.01)
        assert len(ours.columns) > 280


def test_the_number_of_threads_changes_nothing(tmp_path):
    rows = [row | {"labels": [f"l{n % 40}"]} for n, row in enumerate(demo_rows(400))]
    shards = shard(write_jsonl(tmp_path / "b.jsonl", rows))
    one, many = (fitted(shards, threads).weights for threads in (1, 4))
    assert one.nnz > 0
    assert (one != many).nnz == 0


def test_it_learns_from_whole_texts_and_survives_saving(shards, tmp_path):
    linear = fitted(shards)
    linear.save(tmp_path)
    stored = StoredMember(tmp_path, shards.labels, Hardware())
    assert merit(LinearMember.load(stored), shards) == merit(linear, shards) > 0.95


def test_past_its_bounds_it_samples_and_prunes(shards, monkeypatch, capsys):
    monkeypatch.setattr(baseline, "_MOST_ENTRIES", 20_000)
    monkeypatch.setattr(baseline, "_MOST_WEIGHTS", 1200)
    linear = fitted(shards)
    assert "To bound memory" in capsys.readouterr().err
    assert linear.weights.nnz <= 1200
    assert merit(linear, shards) > 0.9


def test_a_small_corpus_with_many_labels_gives_a_small_file(tmp_path):
    rows = [row | {"labels": [f"l{n}", f"l{n // 2}"]} for n, row in enumerate(demo_rows(1500, 25))]
    corpus = write_jsonl(tmp_path / "b.jsonl", rows)
    fitted(shard(corpus), threads=2).save(tmp_path)
    assert (tmp_path / "linear.npz").stat().st_size < 25 * corpus.stat().st_size


def test_a_byte_holds_a_weight_to_a_twentieth():
    weights = np.float32([-25, -1, -0.001, 0.001, 0.03, 0.7, 25])
    np.testing.assert_allclose(LEVELS[nearest_levels(weights)], weights, rtol=0.05)
    np.testing.assert_array_equal(nearest_levels(LEVELS), np.arange(256))
