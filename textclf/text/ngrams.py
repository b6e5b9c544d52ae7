"""Hashed counts of words, word pairs and the character runs inside words, for the linear model."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from textclf.text import arrow
from textclf.text.words import is_unspaced_letter, split_words

BITS = 22
WIDTH = 2 << BITS  # Words and pairs fill the first half of the columns, and characters the second.
_RUNS = (2, 3, 4, 5)
_MIX = np.uint64(0x9E3779B97F4A7C15)


def count_ngrams(texts: Sequence[str], characters: bool) -> sparse.csr_array:
    """Return float32[texts, WIDTH]. Texts are taken whole."""
    distinct, indices, rows = _tokens(texts, whole_runs=False)
    words = np.array([crc32(word.encode()) + 1 for word in distinct], np.uint64)[indices]
    adjacent = rows[1:] == rows[:-1]
    pairs = _mixed(words[:-1]) + words[1:]
    counts = _counted(
        np.concatenate([rows, rows[1:][adjacent]]),
        _columns(np.concatenate([words, pairs[adjacent]])),
        (len(texts), WIDTH),
    )
    if not characters:
        return counts
    if any(map(is_unspaced_letter, distinct)):
        distinct, indices, rows = _tokens(texts, whole_runs=True)
    owners, columns = _character_runs(distinct)
    used, places = np.unique(columns, return_inverse=True)  # a product takes time for every column
    by_word = _counted(owners, places.astype(np.int32), (len(distinct), len(used)))
    runs = _counted(rows, indices, (len(texts), len(distinct))) @ by_word
    runs.sort_indices()
    return counts + sparse.csr_array((runs.data, used[runs.indices], runs.indptr), counts.shape)


def _tokens(texts: Sequence[str], whole_runs: bool) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return the distinct tokens, and for each token its index into those and its text."""
    lists = split_words(texts, whole_runs)
    coded = lists.flatten().dictionary_encode()
    rows = np.repeat(
        np.arange(len(texts), dtype=np.int32), arrow.numbers(pc.list_value_length(lists))
    )
    return coded.dictionary.to_pylist(), arrow.numbers(coded.indices), rows


def _character_runs(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return each run's word and its column."""
    spaced = [f" {word} " for word in words]
    codes = np.frombuffer("".join(spaced).encode("utf-32-le"), "<u4").astype(np.uint64)
    owner = np.repeat(np.arange(len(words), dtype=np.int32), [len(word) for word in spaced])
    hashes, rows, columns = codes, [], []
    for length in _RUNS:
        hashes = _mixed(hashes[:-1]) + codes[length - 1 :]
        inside = owner[: len(hashes)] == owner[length - 1 :]
        rows.append(owner[length - 1 :][inside])
        columns.append(_columns(hashes[inside]) + (1 << BITS))
    return np.concatenate(rows), np.concatenate(columns)


def _mixed(hashes: np.ndarray) -> np.ndarray:
    spread = hashes * _MIX
    return (spread ^ spread >> np.uint64(32)) * _MIX


def _columns(hashes: np.ndarray) -> np.ndarray:
    return (_mixed(hashes) >> np.uint64(64 - BITS)).astype(np.int32)


def _counted(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)
