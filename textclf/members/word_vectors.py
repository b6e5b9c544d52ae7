"""Word vectors from a corpus's own unlabelled texts, by latent semantic analysis.

Words that stand in the same texts get near vectors. No label is read, and no test text.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from textclf.members.head import directions
from textclf.system import log
from textclf.system.compact import Compact, compact_arrays, expand_arrays, is_large
from textclf.text.bags import idf, unit_vectors
from textclf.text.folding import RULES
from textclf.text.privacy import FEWEST_DOCUMENTS
from textclf.text.texts import Texts, rebatch
from textclf.text.words import Words, split_words

if TYPE_CHECKING:
    from textclf.datasets.dataset import Dataset

FEWEST_TEXTS = 1000
_MOST_WORDS, _WIDTH = 30_000, 192
_MOST_SHARE = 0.5  # of the texts, that a word is in
_MOST_LABELLED = 2000
_POWER_STEPS = 2


@dataclass(frozen=True, eq=False)
class WordVectors:
    """Words, which are known by their hashes alone."""

    hashes: np.ndarray  # uint32[words], rising
    idf: np.ndarray  # float32[words]
    table: np.ndarray  # float32[words, width], each of length 1
    centre: np.ndarray  # float32[width]: what all texts share
    word_rules: np.ndarray  # one number

    @classmethod
    def of(cls, dataset: "Dataset") -> "WordVectors":
        """Learn from the unlabelled texts and some of the training part, once for all members."""

        def learn() -> WordVectors:
            labelled = dataset.whole.part("train").sample(_MOST_LABELLED)
            return cls.learn(Texts.concat([dataset.unlabelled_texts(), labelled.read_texts()]))

        return dataset.memoize(__name__, learn)

    @classmethod
    def learn(cls, texts: Texts) -> Self:
        """Learn from any texts."""
        from sklearn.utils.extmath import randomized_svd  # slow to import

        log.info(f"Learning word vectors from {len(texts):,} texts.")
        blocks = list(map(split_words, rebatch([texts])))
        hashes = np.unique(np.concatenate([own.hashes for own in blocks]))
        counts = sparse.vstack([_counts(own, hashes) for own in blocks], "csr")
        uses = np.bincount(counts.indices, minlength=len(hashes))
        is_telling = (uses >= FEWEST_DOCUMENTS) & (uses < _MOST_SHARE * len(texts))
        kept = np.argsort(-uses * is_telling, kind="stable")[
            : np.clip(is_telling.sum(), 1, _MOST_WORDS)
        ]
        kept.sort()
        weights = idf(uses[kept], len(texts))
        matrix = unit_vectors(counts[:, kept], weights)
        _, strengths, axes = randomized_svd(matrix, _WIDTH, n_iter=_POWER_STEPS, random_state=0)
        table = np.ascontiguousarray(directions(axes.T * strengths))
        table = Compact.of(table).table() if is_large(table) else table
        return cls(hashes[kept], weights, table, matrix.mean(axis=0) @ table, np.array(RULES))

    def of_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return float32[texts, width], each of length 1."""
        counts = _counts(split_words(texts, rules=int(self.word_rules)), self.hashes)
        return directions(unit_vectors(counts, self.idf) @ self.table - self.centre)

    def of_words(self, words: Sequence[str]) -> np.ndarray:
        """Return float32[words, width] about a mean of 0, with zeros for an unknown word."""
        counts = _counts(Words.of([word] for word in words), self.hashes)
        return counts @ (self.table - self.table.mean(axis=0))

    def to_stored(self) -> dict[str, np.ndarray]:
        """Return the fields as arrays."""
        return compact_arrays(vars(self))

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Read what `to_stored` returned."""
        arrays = expand_arrays(arrays)
        return cls(*(arrays[each.name] for each in fields(cls)))


def _counts(words: Words, hashes: np.ndarray) -> sparse.csr_array:
    """Return float32[texts, hashes]: how often each known word stands in each text."""
    places = np.searchsorted(hashes, words.hashes).clip(max=len(hashes) - 1).astype(np.int32)
    is_known = (hashes[places] == words.hashes).astype(np.float32)
    entries = is_known[words.indices], places[words.indices], words.starts.astype(np.int32)
    counts = sparse.csr_array(entries, (len(words.lengths), len(hashes))).tocsc().tocsr()  # sorts
    counts.sum_duplicates()
    counts.eliminate_zeros()
    return counts
