"""Texts as TF-IDF vectors of their words, for telling quickly which are alike."""

import zlib
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from textclf.text.tokenizer import Tokenizer

_COLUMNS = 2**18
_TOKENIZER = Tokenizer(max_tokens=1000, keep="head")


def word_counts(texts: Sequence[str]) -> sparse.csr_array:
    """Return float32[texts, hashed words]."""
    tokens = _TOKENIZER.split(texts)
    words = tokens.distinct
    columns = np.array([zlib.crc32((word or "").encode()) % _COLUMNS for word in words], np.int32)
    ends = np.concatenate([[0], np.cumsum(tokens.lengths)]).astype(np.int32)
    entries = np.ones(len(tokens.indices), np.float32), columns[tokens.indices], ends
    counts = sparse.csr_array(entries, shape=(len(texts), _COLUMNS))
    counts.sum_duplicates()
    return counts


def inverse_frequencies(counts: sparse.csr_array) -> np.ndarray:
    """Return float[hashed words]: more for a word that fewer of these texts have."""
    texts_with_word = np.bincount(counts.indices, minlength=_COLUMNS)
    return 1 + np.log((1 + counts.shape[0]) / (1 + texts_with_word))


def unit_vectors(counts: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    """Weigh the counts, so that the product of two rows is their texts' cosine similarity."""
    vectors = counts.copy()
    vectors.data = ((1 + np.log(counts.data)) * weights[counts.indices]).astype(np.float32)
    lengths = np.sqrt(np.add.reduceat(vectors.data**2, vectors.indptr[:-1]))
    vectors.data /= np.repeat(lengths, np.diff(vectors.indptr))
    return vectors
