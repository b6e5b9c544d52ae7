"""The bag-of-words network, against plain NumPy and scikit-learn, and when a recipe takes it."""

from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer

from tests.helpers import demo_rows, keys_for, part_of, shard, write_jsonl
from textclf.members.bag import BagTrainer
from textclf.members.bag.native import Network, Optimiser, Rates, Scratch, descend, pad
from textclf.members.base import CorpusSize
from textclf.native.arrays import Matrix, zeros
from textclf.text.texts import Texts


def fit(rows, threads=2):
    shards = shard(write_jsonl(Path("a.jsonl"), rows))
    train, valid = part_of(shards, "train"), part_of(shards, "valid")
    return BagTrainer(threads=threads).fit(train, valid, None), train, valid


def test_one_step_follows_the_gradient_of_the_cross_entropy():
    rng = np.random.default_rng(0)
    table, kernel = rng.normal(size=(5, 64)), rng.normal(size=(65, 3)) / 8
    x, y = np.array([[3, 0, 4, 0, 0]]) / 5, np.array([[1, 0, 1]])
    hidden = np.maximum(x @ table, 0)
    errors = expit(hidden @ kernel[:-1] + kernel[-1]) - y
    d_table, d_kernel = x.T @ (errors @ kernel[:-1].T * (hidden > 0)), np.c_[hidden, 1].T @ errors

    network = Network(table.astype(np.float32), pad(kernel))
    moments = [zeros(network.kernel.shape) for _ in range(3)]
    optimiser = Optimiser(np.ones(5, np.float32), *moments)
    documents, truth = (Matrix.of(sparse.csr_array(own, dtype="f4")) for own in (7 * x, y))
    rates, scratch = Rates(0.5, 0.0, 0.0, 0), Scratch.of(network, documents)
    descend(documents, truth, np.zeros(1, np.int64), network, optimiser, rates, scratch)

    squares = 1 + (d_table**2).mean(axis=1, keepdims=True)
    np.testing.assert_allclose(network.table, table - 0.5 * d_table / np.sqrt(squares), atol=1e-5)
    np.testing.assert_allclose(optimiser.mean[:, :3], 0.1 * d_kernel, atol=1e-6)


def test_its_vectors_are_scikit_learns_and_it_predicts_alike_without_numba(monkeypatch):
    rows = [row | {"text": row["text"].lower()} for row in demo_rows(600)]
    (member, logits, *_), train, valid = fit(rows)
    words = Texts.of(["refund invoice refund", "password zzzunknown invoice"])
    reference = TfidfVectorizer(sublinear_tf=True, norm=None).fit(train.texts()).transform(words)
    for ours, theirs in zip(
        member.vocabulary.weigh(words)[:, :-1].toarray(), reference, strict=True
    ):
        np.testing.assert_allclose(np.sort(ours[ours > 0]), np.sort(theirs.data), rtol=1e-5)
    odd = member.logits(Texts.of(["", "zzzunknown"])).values
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    plain = member.logits(Texts.of([*valid.texts(), "", "zzzunknown"])).values
    np.testing.assert_allclose(plain, np.vstack([logits.values, odd]), atol=1e-4)


def test_the_number_of_threads_changes_nothing():
    one, three = (fit(demo_rows(500), threads)[0].logits.values for threads in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize(
    ("size", "arguments", "is_taken"),
    [
        (CorpusSize(50_000, 5_000_000, 100), [], True),
        (CorpusSize(5000, 500_000, 100), [], False),
        (CorpusSize(50_000, 5_000_000, 5000), [], False),
        (CorpusSize(50_000, 5_000_000, 100), ["model=linear"], False),
        (CorpusSize(50_000, 5_000_000, 100), ["model=lstm", "train.adapt=true"], False),
        (CorpusSize(50_000, 5_000_000, 100), ["model.members=[network]"], False),
    ],
)
def test_the_default_takes_it_on_a_large_corpus(size, arguments, is_taken):
    assert ("bag" in keys_for(size, *arguments)["model.members"]) == is_taken
