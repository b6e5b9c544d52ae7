"""A summary of the training texts that holds none of them: the centres of their clusters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from textclf.text.bags import unit_rows, unit_vectors
from textclf.text.columns import offsets_of
from textclf.text.folding import RULES
from textclf.text.known_words import CommonWords
from textclf.text.privacy import FEWEST_DOCUMENTS
from textclf.text.tokenizer import Tokens

_COMMONEST = 0.2  # A word in more of the texts says nothing of their subject.
_TEXTS_A_CLUSTER, _MOST_CLUSTERS, _ROUNDS = 10, 600, 2
_CENTRE_WORDS, _LEADING_WORDS = 100, 30  # that a centre keeps, and by which it draws its texts
_FEWEST_USES = 2  # that a word is taken to have
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Vocabulary:
    """Words by their hashes, each with the number of training texts that have it."""

    hashes: np.ndarray  # uint32[words]
    uses: np.ndarray  # int[words]
    texts: int

    def counts(self, tokens: Tokens) -> sparse.csr_array:
        """Return float32[texts, words]. Other words are passed over."""
        columns = self.find(tokens.hashes)[tokens.indices]
        is_known = columns >= 0
        starts = offsets_of(is_known)[offsets_of(tokens.lengths)].astype(np.int32)
        entries = np.ones(starts[-1], np.float32), columns[is_known], starts
        counts = sparse.csr_array(entries, (len(tokens.lengths), len(self.hashes)))
        return _summed(counts)

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """Return int32[hashes]: each one's word, or -1."""
        places = self._order[np.searchsorted(self.hashes[self._order[:-1]], hashes)]
        return np.where(np.append(self.hashes, 0)[places] == hashes, places, -1).astype(np.int32)

    def vectors(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Turn `counts` into TF-IDF vectors, whose products are cosine similarities."""
        return unit_vectors(counts, self.weights)

    @cached_property
    def weights(self) -> np.ndarray:
        """float32[words]: more for a rarer word, and 0 for the commonest."""
        rarities = np.log((self.texts + _FEWEST_USES) / self.uses.clip(_FEWEST_USES))
        return np.where(self.uses > _COMMONEST * self.texts, 0, rarities).astype(np.float32)

    def with_new(self, hashes: np.ndarray) -> Self:
        """Return the vocabulary with further words at its end, which training did not have."""
        uses = np.append(self.uses, np.zeros(len(hashes), int))
        return type(self)(np.append(self.hashes, hashes), uses, self.texts)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.append(np.argsort(self.hashes), -1)


def _summed(counts: sparse.csr_array) -> sparse.csr_array:
    by_word = counts.tocsc()  # which spares sorting each row
    by_word.sum_duplicates()
    return by_word.tocsr()


@dataclass(frozen=True)
class Clusters:
    """Each centre is the mean of at least five texts, in words that are not private."""

    vocabulary: Vocabulary
    centres: sparse.csr_array  # float32[clusters, words], unit vectors
    word_rules: int = RULES

    @classmethod
    def of(cls, training: CommonWords) -> Self:
        """Cluster texts by spherical k-means."""
        tokens, words, uses = training
        is_kept = np.fromiter(map(has_letter, tokens.distinct[words]), bool, len(words))
        vocabulary = Vocabulary(tokens.hashes[words[is_kept]], uses[is_kept], len(tokens.lengths))
        vectors = vocabulary.vectors(vocabulary.counts(tokens))
        count = min(vocabulary.texts // _TEXTS_A_CLUSTER + 1, _MOST_CLUSTERS)
        centres = vectors[np.arange(count) * vocabulary.texts // count]
        for _ in range(_ROUNDS):
            nearest, _ = find_nearest(vectors, strongest_words(centres, _LEADING_WORDS))
            is_member = nearest == np.arange(count)[:, None]
            is_large = is_member.sum(axis=1) >= FEWEST_DOCUMENTS
            centres = unit_rows(sum_members(is_member[is_large], vectors))
        return cls(vocabulary, centres)

    def familiarity(self, vectors: sparse.csr_array) -> np.ndarray:
        """Return float32[texts]: each one's cosine similarity to the nearest centre."""
        return find_nearest(vectors[:, : self.centres.shape[1]], self.centres)[1]

    def to_stored(self) -> dict[str, np.ndarray]:
        """Return the fields as arrays."""
        vocabulary, centres = self.vocabulary, self.centres
        return {
            "hashes": vocabulary.hashes,
            "uses": vocabulary.uses,
            "texts": np.array(vocabulary.texts),
            "data": centres.data,
            "indices": centres.indices,
            "indptr": centres.indptr,
            "word_rules": np.array(self.word_rules),
        }

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Read what `to_stored` returned."""
        vocabulary = Vocabulary(arrays["hashes"], arrays["uses"], int(arrays["texts"]))
        entries = arrays["data"], arrays["indices"], arrays["indptr"]
        centres = sparse.csr_array(entries, (len(arrays["indptr"]) - 1, len(vocabulary.hashes)))
        return cls(vocabulary, centres, int(arrays["word_rules"]))


def has_letter(word: str) -> bool:
    """Tell a word from a number or a sign. Dates and amounts change, and are no subject."""
    return any(map(str.isalpha, word))


def find_nearest(
    vectors: sparse.csr_array, centres: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """Return each vector's nearest centre and its similarity, or -1 and 0 if they share no word."""
    nearest, similarity = np.full(vectors.shape[0], -1), np.zeros(vectors.shape[0], np.float32)
    by_word = centres.T.tocsr()
    for first in range(0, vectors.shape[0] if centres.shape[0] else 0, _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        products = (vectors[rows] @ by_word).toarray()
        nearest[rows], similarity[rows] = products.argmax(axis=1), products.max(axis=1)
    return np.where(similarity > 0, nearest, -1), similarity


def sum_members(parts: np.ndarray, vectors: sparse.csr_array) -> sparse.csr_array:
    """Add up the vectors, weighted by [clusters, texts], and keep each sum's strongest words."""
    return strongest_words(sparse.csr_array(parts).astype(np.float32) @ vectors, _CENTRE_WORDS)


def strongest_words(vectors: sparse.csr_array, most: int) -> sparse.csr_array:
    """Keep each row's largest entries."""
    kept = vectors.copy()
    for row in np.split(kept.data, kept.indptr[1:-1]):
        if len(row) > most:
            row[np.argpartition(row, -most)[:-most]] = 0
    kept.eliminate_zeros()
    return kept
