"""TF-IDF, and texts as bags of their words, for telling quickly which are alike."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from textclf.text.columns import offsets_of
from textclf.text.tokenizer import Tokenizer

_COLUMNS = 2**18
_TOKENIZER = Tokenizer(max_tokens=1000, keep="head")


def word_counts(texts: Sequence[str]) -> sparse.csr_array:
    """Return float32[texts, hashed words]."""
    tokens = _TOKENIZER.split(texts)
    columns = (tokens.hashes % _COLUMNS).astype(np.int32)[tokens.indices]
    entries = np.ones(len(columns), np.float32), columns, offsets_of(tokens.lengths).astype("i4")
    counts = sparse.csr_array(entries, shape=(len(texts), _COLUMNS))
    counts.sum_duplicates()
    return counts


def idf(uses: np.ndarray, texts: int) -> np.ndarray:
    """Return float32 inverse document frequencies, given how many of the texts have each term."""
    return (1 + np.log((1 + texts) / (1 + uses))).astype(np.float32)


def inverse_frequencies(counts: sparse.csr_array) -> np.ndarray:
    """Return the `idf` of each column of [texts, terms]."""
    return idf(np.bincount(counts.indices, minlength=counts.shape[1]), counts.shape[0])


def unit_vectors(counts: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    """Weigh the counts, so that the product of two rows is their texts' cosine similarity."""
    vectors = counts.copy()
    vectors.data = (1 + np.log(counts.data)) * weights[counts.indices]
    return unit_rows(vectors)


def unit_rows(vectors: sparse.csr_array) -> sparse.csr_array:
    """Give each row the length 1, unless it is empty. This changes the matrix."""
    vectors.eliminate_zeros()
    rows = np.repeat(np.arange(vectors.shape[0]), np.diff(vectors.indptr))
    vectors.data /= np.sqrt(np.bincount(rows, vectors.data**2))[rows]
    return vectors
