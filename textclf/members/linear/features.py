"""Texts as TF-IDF vectors over hashed n-grams."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from textclf.text.ngrams import WIDTH, count_ngrams
from textclf.text.words import RULES

_FIRST_CHARACTER_COLUMN = WIDTH // 2  # Words and word pairs come before it.
_UNUSED = -1


@dataclass(frozen=True)
class Features:
    """The n-grams that a model knows, and how rare each is."""

    columns: np.ndarray  # int32[features], the hashed columns in use, ascending
    idf: np.ndarray  # float32[features]
    word_rules: int = RULES

    @property
    def has_characters(self) -> bool:
        """Whether runs of characters are among the features."""
        return bool(self.columns[-1] >= _FIRST_CHARACTER_COLUMN)

    def of(self, texts: Sequence[str]) -> sparse.csr_array:
        """Return float32[texts, features]."""
        return self.weigh(count_ngrams(texts, self.has_characters, self.word_rules))

    def weigh(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Turn `count_ngrams`' result into unit vectors, with equal shares for words and runs."""
        places = self._places[counts.indices]
        is_known = places != _UNUSED
        places = places[is_known]
        ends = np.append(0, np.cumsum(is_known))[counts.indptr].astype(np.int32)
        values = (1 + np.log(counts.data[is_known])) * self.idf[places]
        # Each text has two groups of values, its words and its runs, which are normalised apart.
        groups = 2 * np.repeat(np.arange(counts.shape[0]), np.diff(ends))
        groups += counts.indices[is_known] // _FIRST_CHARACTER_COLUMN
        groups_a_text = 2 if self.has_characters else 1
        values /= np.sqrt(groups_a_text * np.bincount(groups, values**2))[groups]
        return sparse.csr_array((values, places, ends), shape=(counts.shape[0], len(self.idf)))

    @cached_property
    def _places(self) -> np.ndarray:
        places = np.full(WIDTH, _UNUSED, np.int32)
        places[self.columns] = np.arange(len(self.columns))
        return places
