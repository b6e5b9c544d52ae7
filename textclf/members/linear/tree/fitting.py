"""Fit the tree on most of the documents, and its ranker on the rest."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from textclf.datasets.dataset import Dataset
from textclf.members.base import in_pieces
from textclf.members.linear.tree.growing import grow
from textclf.members.linear.tree.member import TreeMember
from textclf.members.linear.tree.names import Names
from textclf.members.linear.tree.ranker import Knowledge, Ranker
from textclf.members.linear.vectors import Material, training_vectors
from textclf.scoring.scores import has_entries
from textclf.system.pool import in_parallel
from textclf.text.texts import Texts
from textclf.text.words import split_words

_RANKER_SHARE, _FEWEST_TO_RANK, _MOST_TO_RANK = 0.1, 100, 2000  # documents that the ranker gets
_MOST_TO_TRUST = 30_000  # documents whose mentions are counted


def fit(
    train: Dataset,
    material: Material,
    cost: float,
    characters: bool,
    seed: int,
    threads: int,
) -> TreeMember:
    """Return the member. The ranker must see what the tree does on documents that are new to it."""
    count = min(int(_RANKER_SHARE * len(train)), _MOST_TO_RANK)
    kept_back = train.sample(count) if count >= _FEWEST_TO_RANK else train[:0]
    learnt = train.without(kept_back)
    vectors = training_vectors(learnt, characters, seed, threads, material)
    features = vectors.features
    tree = replace(grow(vectors, cost, seed, threads), kept=train.kept_labels)
    del vectors
    names = Names.of(train.labels, material.descriptions)
    if len(names.phrases) and len(kept_back):
        chunks = _with_truth(learnt.sample(_MOST_TO_TRUST))
        judged = in_parallel(
            lambda own: names.check_mentions(split_words(own[0]), own[1]), chunks, threads
        )
        names = names.with_trust(list(judged))
    member = TreeMember(features, tree, Knowledge.of(names, learnt.truth), None)
    if not len(kept_back):
        return member
    pieces = in_pieces(member.evidence, kept_back.read_texts(), threads)
    labels, is_filled, inputs = map(np.concatenate, zip(*pieces, strict=True))
    is_true = has_entries(kept_back.truth, np.nonzero(is_filled)[0], labels[is_filled])
    if is_true.all() or not is_true.any():
        return member
    return replace(member, ranker=Ranker.fit(inputs[is_filled], is_true, seed))


def refit(
    first: TreeMember, train: Dataset, material: Material, cost: float, seed: int, threads: int
) -> TreeMember:
    """Fit the nodes on more documents. The clusters and the ranker stay, so none is kept back."""
    vectors = training_vectors(train, first.features.has_characters, seed, threads, material)
    tree = replace(grow(vectors, cost, seed, threads, first.tree.labels), kept=first.tree.kept)
    knowledge = Knowledge.of(first.knowledge.names, train.truth)
    return TreeMember(vectors.features, tree, knowledge, first.ranker)


def _with_truth(documents: Dataset) -> Iterator[tuple[Texts, sparse.csr_array]]:
    truth, first = documents.truth, 0
    for texts in documents.pieces():
        yield texts, truth[first : first + len(texts)]
        first += len(texts)
