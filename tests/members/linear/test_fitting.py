import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import average_precision_score
from sklearn.svm import LinearSVC

from tests.helpers import demo_rows, part_of, shard, write_jsonl
from textclf.members.base import Hardware, StoredMember, Workplace
from textclf.members.linear import LinearTrainer, svm, vectors
from textclf.members.linear import fitting as baseline
from textclf.members.linear.features import Features
from textclf.members.linear.member import LinearMember
from textclf.members.linear.rounding import Weights
from textclf.native.arrays import Matrix
from textclf.native.minifloats import LEVELS, SMALLEST, nearest_levels
from textclf.text.ngrams import WIDTH, count_ngrams

TEXTS = ["the red fox saw the red hen", "a hen", "übermäßig red", "the fox"]


@pytest.fixture
def shards(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", demo_rows(1500))
    return shard(path, tokenizer__max_tokens=1)


def fitted(shards, threads=1):
    train, valid = part_of(shards, "train"), part_of(shards, "valid")
    return LinearTrainer(threads=threads).fit(train, valid, Workplace(None, None)).member


def merit(linear, shards):
    valid = part_of(shards, "valid")
    return average_precision_score(valid.truth.toarray(), linear.logits([*valid.texts()]).values)


@pytest.mark.parametrize("density", [0, 0.05, 0.25, 1])
@pytest.mark.parametrize("texts", [0, 1, 300])
def test_the_product_with_partly_dense_weights_equals_numpys(density, texts):
    rng = np.random.default_rng(0)
    weights = rng.random((500, 12), np.float32) * (rng.random((500, 12)) < density)
    rows = rng.random((texts, 500), np.float32) * (rng.random((texts, 500)) < 0.1)
    whole = sparse.csr_array(weights)
    unrounded = {name: getattr(whole, name) for name in ("data", "indices", "indptr")}
    linear = LinearMember(
        None, Weights.from_stored(unrounded, whole.shape), np.ones(12, np.float32)
    )
    found = linear.logits_for(sparse.csr_array(rows)).values
    np.testing.assert_allclose(found, 4 * (rows @ weights + 1), rtol=1e-5)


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
    logits = fitted(shards).logits(["The parcel"]).values
    assert logits[0, shards.labels.index("parcel")] < -4


def test_each_lane_is_scikit_learns_svm_on_features_scaled_by_naive_bayes(monkeypatch):
    monkeypatch.setattr(svm, "_TOLERANCE", 1e-6)
    monkeypatch.setattr(svm, "LEVELS", type("Unrounded", (), {"__getitem__": lambda _, w: w})())
    monkeypatch.setattr(svm, "nearest_levels", np.copy)
    rng, documents, labels = np.random.default_rng(0), 1500, 19
    rows = sparse.random_array((documents + labels, 300), density=0.05, dtype="float32", rng=rng)
    rows = rows.tocsr()
    truth = rows[:documents, :labels].toarray() + 0.4 * rng.random((documents, labels)) > 0.6
    matrix = Matrix(rows.indptr.astype(np.int64), rows.indices, rows.data)
    frequency = (rows[:documents] > 0).sum(axis=0)
    examples = svm.Examples.of(matrix, np.arange(documents), sparse.csr_array(truth), 300, 0)
    ours = baseline._fit_labels(examples, rng.permutation(labels), 0.7, 300, 2, lambda _: None)
    for label, weights in enumerate(ours.weights.toarray().T):
        inside = (rows[:documents][truth[:, label]] > 0).sum(axis=0) + 1
        outside = frequency - inside + 2
        evidence = abs(np.log(inside / inside.sum() / (outside / outside.sum())))
        scale = np.sqrt(evidence / np.average(evidence, weights=frequency))
        with_name = rows[[*range(documents), documents + label]].toarray() * scale
        theirs = LinearSVC(C=0.7, tol=1e-6).fit(
            with_name, [*truth[:, label], True], [1] * documents + [3]
        )
        np.testing.assert_allclose(weights, theirs.coef_[0] * scale, atol=0.01)
        assert ours.bias[label] == pytest.approx(theirs.intercept_[0], abs=0.01)


def test_the_number_of_threads_changes_nothing(tmp_path):
    rows = [row | {"labels": [f"l{n % 40}"]} for n, row in enumerate(demo_rows(400))]
    shards = shard(write_jsonl(tmp_path / "b.jsonl", rows))
    one, many = (fitted(shards, threads).weights for threads in (1, 4))
    assert len(one.codes) > 0
    assert all(map(np.array_equal, one, many))


def test_it_learns_from_whole_texts_and_survives_saving(shards, tmp_path):
    linear = fitted(shards)
    linear.save(tmp_path)
    stored = StoredMember(tmp_path, shards.labels, Hardware())
    assert merit(LinearMember.load(stored), shards) == merit(linear, shards) > 0.95


def test_past_its_bounds_it_samples_and_prunes(shards, monkeypatch, capsys):
    monkeypatch.setattr(vectors, "_MOST_ENTRIES", 20_000)
    monkeypatch.setattr(baseline, "_MOST_WEIGHTS", 1200)
    linear = fitted(shards)
    assert "To bound memory" in capsys.readouterr().err
    assert len(linear.weights.codes) <= 1200
    assert merit(linear, shards) > 0.9


def test_a_small_corpus_with_many_labels_gives_a_small_file(tmp_path):
    rows = [row | {"labels": [f"l{n}", f"l{n // 2}"]} for n, row in enumerate(demo_rows(1500, 25))]
    corpus = write_jsonl(tmp_path / "b.jsonl", rows)
    fitted(shard(corpus), threads=2).save(tmp_path)
    assert (tmp_path / "linear.npz").stat().st_size < 25 * corpus.stat().st_size


def test_a_byte_holds_a_weight_to_a_seventeenth():
    weights = np.float32([-25, -1, -0.001, 0.001, 0.03, 0.7, 25])
    np.testing.assert_allclose(LEVELS[nearest_levels(weights)], weights, rtol=1 / 17)
    assert np.std(LEVELS[nearest_levels(weights)] / weights) < 0.028
    usable = np.flatnonzero(abs(LEVELS) >= SMALLEST)
    np.testing.assert_array_equal(nearest_levels(LEVELS[usable]), usable)


@pytest.mark.parametrize(
    "fault", [{"indices": [0, 2]}, {"indptr": [0, 3, 2]}, {"indptr": [0, 2]}, {"data": [0, 1]}]
)
def test_weights_that_compiled_code_would_read_beyond_are_refused(fault):
    arrays = {"indptr": [0, 1, 2], "indices": [0, 1], "data": [0, 0], "levels": [1]}
    Weights.from_stored({name: np.uint8(own) for name, own in arrays.items()}, (2, 2))
    with pytest.raises(ValueError, match="other features"):
        Weights.from_stored({name: np.uint8(own) for name, own in (arrays | fault).items()}, (2, 2))
