"""Find texts by their words, or by their likeness to another."""

from functools import cached_property

import numpy as np
from scipy import sparse

from textclf.system import arrow
from textclf.text.bags import inverse_frequencies, unit_vectors, word_counts
from textclf.text.texts import Texts, rebatch


class TextIndex:
    """Some texts, of which the vectors are made when they are first needed."""

    def __init__(self, texts: Texts) -> None:
        self._texts = texts

    def find_words(self, query: str) -> np.ndarray:
        """Return the rows that have every word of a query somewhere, in any case."""
        found = []
        for piece in rebatch([self._texts]):
            has_all, column = np.ones(len(piece), bool), piece.to_arrow()
            for word in query.split():
                has_word = arrow.compute.match_substring(column, word, ignore_case=True)
                has_all &= has_word.to_numpy(zero_copy_only=False)
            found.append(has_all)
        return np.flatnonzero(np.concatenate(found))

    def find_similar(self, text: str, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return up to `count` rows that are like a text, the likest first, and their cosines."""
        weights, by_word = self._vectors
        likeness = (unit_vectors(word_counts([text]), weights) @ by_word).toarray()[0]
        rows = np.argsort(-likeness, kind="stable")[: min(count, (likeness > 0).sum())]
        return rows, likeness[rows]

    @cached_property
    def _vectors(self) -> tuple[np.ndarray, sparse.csr_array]:
        """Each word's IDF, and float32[words, texts]."""
        pieces = [*rebatch([self._texts])] or [self._texts]
        counts = sparse.vstack([*map(word_counts, pieces)], "csr")
        weights = inverse_frequencies(counts)
        return weights, unit_vectors(counts, weights).T.tocsr()
