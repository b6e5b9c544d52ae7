"""Hashed counts of words, word bigrams and character n-grams, for the linear model.

Stored models depend on the column that each n-gram hashes to.
"""

from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from textclf.text import arrow
from textclf.text.words import RULES, is_unspaced_letter, split_words

BITS = 22  # of a hash that choose its column
_FIRST_CHARACTER_COLUMN = 2**BITS  # Words and bigrams fill the columns before it.
WIDTH = 2 * _FIRST_CHARACTER_COLUMN
_LONGEST_CHARACTER_NGRAM = 5
_COLUMN_BITS = 32  # the low half of a cell's number, which a cast to int32 keeps
_FIBONACCI_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


class _Words(NamedTuple):
    """The words of some texts, end to end."""

    distinct: list[str]
    indices: np.ndarray  # int32[words], into `distinct`
    rows: np.ndarray  # int32[words], the text that each stands in


def count_ngrams(texts: Sequence[str], characters: bool, rules: int = RULES) -> sparse.csr_array:
    """Count the n-grams of whole texts. Returns float32[texts, WIDTH].

    characters: count the character n-grams inside words too
    rules: by which words are cut
    """
    words = _split(texts, rules, whole_runs=False)
    counts = _count_word_ngrams(words, len(texts))
    if not characters:
        return counts
    if any(map(is_unspaced_letter, words.distinct)):  # Single letters would hold no n-grams.
        words = _split(texts, rules, whole_runs=True)
    return counts + _count_character_ngrams(words, len(texts))


def _split(texts: Sequence[str], rules: int, whole_runs: bool) -> _Words:
    words_by_text = split_words(texts, whole_runs, rules)
    coded = words_by_text.flatten().dictionary_encode()
    lengths = arrow.numbers(pc.list_value_length(words_by_text))
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), lengths)
    return _Words(coded.dictionary.to_pylist(), arrow.numbers(coded.indices), rows)


def _count_word_ngrams(words: _Words, text_count: int) -> sparse.csr_array:
    """Count words and pairs of adjacent words. Returns float32[texts, WIDTH]."""
    distinct_hashes = np.array([crc32(word.encode()) + 1 for word in words.distinct], np.uint64)
    word_hashes = distinct_hashes[words.indices]
    bigram_hashes = _mix(word_hashes[:-1]) + word_hashes[1:]
    in_one_text = words.rows[1:] == words.rows[:-1]
    rows = np.concatenate([words.rows, words.rows[1:][in_one_text]])
    hashes = np.concatenate([word_hashes, bigram_hashes[in_one_text]])
    return _count_cells(rows, _hash_columns(hashes), (text_count, WIDTH))


def _count_character_ngrams(words: _Words, text_count: int) -> sparse.csr_array:
    """Multiply each text's words by each word's n-grams. Returns float32[texts, WIDTH]."""
    word_numbers, columns = _character_ngrams(words.distinct)
    # A sparse product takes time for every column, so it is given only those in use.
    used_columns, places = np.unique(columns, return_inverse=True)
    word_count = len(words.distinct)
    by_word = _count_cells(word_numbers, places.astype(np.int32), (word_count, len(used_columns)))
    by_text = _count_cells(words.rows, words.indices, (text_count, word_count)) @ by_word
    by_text.sort_indices()
    entries = (by_text.data, used_columns[by_text.indices], by_text.indptr)
    return sparse.csr_array(entries, (text_count, WIDTH))


def _character_ngrams(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return int32[n-grams] twice: the word that each character n-gram is in, and its column."""
    padded = [f" {word} " for word in words]
    code_points = np.frombuffer("".join(padded).encode("utf-32-le"), "<u4").astype(np.uint64)
    word_at = np.repeat(np.arange(len(words), dtype=np.int32), [len(word) for word in padded])
    hashes = code_points  # of the n-gram that starts at each place, one character longer each round
    word_numbers, columns = [], []
    for length in range(2, _LONGEST_CHARACTER_NGRAM + 1):
        hashes = _mix(hashes[:-1]) + code_points[length - 1 :]
        word_at_start, word_at_end = word_at[: len(hashes)], word_at[length - 1 :]
        in_one_word = word_at_start == word_at_end
        word_numbers.append(word_at_end[in_one_word])
        columns.append(_hash_columns(hashes[in_one_word]) + _FIRST_CHARACTER_COLUMN)
    return np.concatenate(word_numbers), np.concatenate(columns)


def _mix(hashes: np.ndarray) -> np.ndarray:
    """Scramble uint64 hashes, so that similar ones end up far apart."""
    spread = hashes * _FIBONACCI_MULTIPLIER
    high_half = spread >> np.uint64(32)
    return (spread ^ high_half) * _FIBONACCI_MULTIPLIER


def _hash_columns(hashes: np.ndarray) -> np.ndarray:
    """Turn uint64 hashes into int32 columns, by taking their highest BITS bits once mixed."""
    return (_mix(hashes) >> np.uint64(64 - BITS)).astype(np.int32)


def _count_cells(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a float32 matrix of how often each (row, column) occurs."""
    cells = rows.astype(np.int64) << _COLUMN_BITS | columns
    cells.sort()  # one vectorised sort, several times quicker than SciPy's sort of each row
    firsts = np.flatnonzero(np.append(len(cells) > 0, cells[1:] != cells[:-1]))
    counts = np.diff(firsts, append=len(cells)).astype(np.float32)
    cells = cells[firsts]
    starts = np.searchsorted(cells, np.arange(shape[0] + 1) << _COLUMN_BITS).astype(np.int32)
    return sparse.csr_array((counts, cells.astype(np.int32), starts), shape=shape)
