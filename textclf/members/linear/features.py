"""TF-IDF of hashed n-grams, and after those any feature columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from textclf import migrations, native
from textclf.corpus.feature_columns import FeatureColumns
from textclf.members.linear.native import weigh
from textclf.native.arrays import Matrix
from textclf.text.folding import RULES
from textclf.text.native import FIRST_CHARACTER_COLUMN
from textclf.text.ngrams import WIDTH, count_ngrams
from textclf.text.texts import Texts


@dataclass(frozen=True)
class Features:
    """The n-grams that a model knows, and how rare each is."""

    columns: np.ndarray  # int32[features], the hashed columns in use, the commonest first
    idf: np.ndarray  # float32[features]
    word_rules: int = RULES
    table: FeatureColumns | None = None

    @property
    def width(self) -> int:
        """How many features there are."""
        return len(self.idf) + (len(self.table.hashes) if self.table else 0)

    @cached_property
    def has_characters(self) -> bool:
        """Whether runs of characters are among the features."""
        return bool(self.columns.max() >= FIRST_CHARACTER_COLUMN)

    def of(self, texts: Texts) -> sparse.csr_array:
        """Return float32[texts, features]."""
        ngrams = self.weigh(count_ngrams(texts, self.has_characters, self.word_rules))
        return sparse.hstack([ngrams, self.table.encode(texts)], "csr") if self.table else ngrams

    def weigh(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Turn `count_ngrams`' result into unit vectors, with equal shares for words and runs."""
        groups_a_text = 2 if self.has_characters else 1
        if not native.obstacle():
            result = Matrix.empty(counts.shape[0], counts.nnz + 1)
            weigh(Matrix.of(counts), self._places, self.idf, groups_a_text, result)
            return result.as_scipy(len(self.idf))
        places = self._places[counts.indices] - 1
        is_known = places >= 0
        places = places[is_known]
        ends = np.append(0, np.cumsum(is_known))[counts.indptr].astype(np.int32)
        values = (1 + np.log(counts.data[is_known])) * self.idf[places]
        # Each text has two groups of values, its words and its runs, which are normalised apart.
        groups = 2 * np.repeat(np.arange(counts.shape[0]), np.diff(ends))
        groups += counts.indices[is_known] // FIRST_CHARACTER_COLUMN
        values /= np.sqrt(groups_a_text * np.bincount(groups, values**2))[groups]
        return sparse.csr_array((values, places, ends), shape=(counts.shape[0], len(self.idf)))

    @cached_property
    def _places(self) -> np.ndarray:
        """int32[hashed columns]: one more than each one's feature, and 0 if it has none."""
        places = np.zeros(WIDTH, np.int32)
        places[self.columns] = np.arange(1, len(self.columns) + 1)
        return places

    def to_stored(self) -> dict[str, np.ndarray]:
        """Return the fields as arrays."""
        arrays = {"columns": self.columns, "idf": self.idf, "word_rules": np.array(self.word_rules)}
        return arrays | (self.table.to_stored() if self.table else {})

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Read what `to_stored` returned."""
        if len(arrays["columns"]) != len(arrays["idf"]):
            raise ValueError("its features and their weights differ in number")
        return cls(
            arrays["columns"],
            arrays["idf"],
            int(migrations.with_word_rules(dict(arrays))["word_rules"]),
            FeatureColumns.from_stored(arrays),
        )
