"""Train the bag-of-words network, in bounded memory."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import islice

import numpy as np
from scipy.special import logit

from textclf.datasets.dataset import Dataset
from textclf.members.bag.member import BagMember, Vocabulary
from textclf.members.bag.native import BATCH, Network, Optimiser, Rates, Scratch, descend, pad
from textclf.native.arrays import Matrix, zeros
from textclf.native.minifloats import nearest_levels
from textclf.system import log
from textclf.system.pool import in_parallel
from textclf.text.bags import idf
from textclf.text.ngrams import count_words
from textclf.text.texts import Texts
from textclf.text.words import split_words

# Each network is one thread's work, so the number of threads does not change the result.
_NETWORKS, _WIDTH = 2, 192
_MOST_TOKENS = 80_000_000  # to learn from, of which about two thirds take 8 bytes each
_SAMPLED_TOKENS = 12_000_000  # from which the vocabulary is chosen
_MOST_WORDS, _FEWEST_USES = 40_000, 2
_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 1000, 2, 4
_STRETCHES = 40  # of an epoch, each with its own learning rate
_TABLE_RATE, _KERNEL_RATE, _LAST_SHARE = 0.1, 0.003, 0.02
_WORD_DROPOUT = 0.3
_TABLE_SPREAD, _FIRST_SQUARES = np.float32(0.02), 1e-5
_RANDOM_STREAM = 5  # tells this use of the seed from the others


def fit(train: Dataset, seed: int, threads: int) -> BagMember:
    """Choose the words, train the networks, and return the one that averages their logits."""
    part = train.shards.split("train")
    documents_a_token = part.documents / part.tokens
    train = train.sample(math.ceil(_MOST_TOKENS * documents_a_token))
    every = math.ceil(len(train) / documents_a_token / _SAMPLED_TOKENS)
    vocabulary = _choose_words(islice(train.pieces(), 0, None, every), threads)
    documents, first = Matrix.empty(len(train), math.ceil(len(train) / documents_a_token)), 0
    for block in in_parallel(vocabulary.weigh, train.pieces(), threads):
        documents, first = documents.with_rows(first, block), first + block.shape[0]
    epochs = int(np.clip(round(_STEPS * BATCH / len(train)), _FEWEST_EPOCHS, _MOST_EPOCHS))
    with log.progress("Training the bag of words", _NETWORKS * epochs * len(train)) as advance:
        work = partial(_train, documents, train, len(vocabulary.idf), epochs, advance)
        seeds = np.random.SeedSequence([seed, _RANDOM_STREAM]).spawn(_NETWORKS)
        tables, kernels = zip(*in_parallel(work, seeds, threads), strict=True)
    bias = sum(own[-1] for own in kernels)
    kernel = np.vstack([*(own[:-1] for own in kernels), bias])[:, : len(train.labels)] / _NETWORKS
    return BagMember(vocabulary, np.hstack(tables), kernel)


def _choose_words(pieces: Iterable[Texts], threads: int) -> Vocabulary:
    """Keep the words that the most documents have."""

    def count_uses(texts: Texts) -> tuple[np.ndarray, np.ndarray, list[int]]:
        words = split_words(texts)
        uses = np.bincount(count_words(words).indices, minlength=len(words.hashes))
        return words.hashes.copy(), uses, [len(texts)]

    by_piece = in_parallel(count_uses, pieces, threads)
    hashes, uses, sizes = map(np.concatenate, zip(*by_piece, strict=True))
    hashes, places = np.unique(hashes, return_inverse=True)
    uses = np.bincount(places, uses)
    count = np.clip((uses >= _FEWEST_USES).sum(), 1, _MOST_WORDS)
    kept = np.sort(np.argsort(-uses, kind="stable")[:count])
    return Vocabulary(hashes[kept], idf(uses[kept], sizes.sum()))


def _train(
    documents: Matrix,
    train: Dataset,
    words: int,
    epochs: int,
    advance: log.Advance,
    seed: np.random.SeedSequence,
) -> Network:
    """Train one network. Return it with its table rounded to bytes."""
    rng, truth = np.random.default_rng(seed), Matrix.of(train.truth.astype(np.float32))
    table = zeros((words, _WIDTH))
    rng.random(dtype=np.float32, out=table)
    table -= np.float32(0.5)
    table *= _TABLE_SPREAD * np.float32(math.sqrt(12))
    weights = rng.standard_normal((_WIDTH, len(train.labels))) / math.sqrt(_WIDTH)
    network = Network(table, pad(np.vstack([weights, logit(train.frequencies)])))
    moments = (zeros(network.kernel.shape) for _ in range(3))
    optimiser = Optimiser(np.full(words, _FIRST_SQUARES, np.float32), *moments)
    scratch, size = (
        Scratch.of(network, documents),
        math.ceil(len(train) / BATCH / _STRETCHES) * BATCH,
    )
    orders = (rng.permutation(len(train)) for _ in range(epochs))
    stretches = [order[at : at + size] for order in orders for at in range(0, len(order), size)]
    for number, stretch in enumerate(stretches):
        share = min(
            2 * (1 - number / len(stretches)) + _LAST_SHARE, 1
        )  # It falls in the second half.
        salt = int(rng.integers(2**30))
        rates = Rates(_TABLE_RATE * share, _KERNEL_RATE * share, _WORD_DROPOUT, salt)
        descend(documents, truth, stretch, network, optimiser, rates, scratch)
        advance(len(stretch))
    return Network(nearest_levels(table.ravel()).reshape(table.shape), network.kernel)
