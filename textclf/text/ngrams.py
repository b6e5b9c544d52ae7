"""Hashed counts of words, word bigrams and character n-grams.

Stored models depend on the column that each n-gram hashes to.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from textclf import native
from textclf.native.arrays import Matrix
from textclf.text import native as compiled
from textclf.text.columns import Strings, ranges
from textclf.text.folding import RULES
from textclf.text.native import (
    BITS,
    FIRST_CHARACTER_COLUMN,
    LONGEST_CHARACTER_NGRAM,
    MULTIPLIER,
    Spellings,
)
from textclf.text.texts import Texts
from textclf.text.word_rules import UNSPACED_LETTERS
from textclf.text.words import Words, split_words

WIDTH = 2 * FIRST_CHARACTER_COLUMN
_COLUMN_BITS = 32  # the low half of a cell's number, which a cast to int32 keeps


def count_ngrams(texts: Sequence[str], characters: bool, rules: int = RULES) -> sparse.csr_array:
    """Count the n-grams of whole texts. Returns float32[texts, WIDTH], with unsorted columns.

    characters: count the character n-grams inside words too
    rules: by which words are cut
    """
    name = WIDTH, characters, rules
    return Texts.of(texts).memoize(name, lambda own: _count(own, characters, rules))


def _count(texts: Texts, characters: bool, rules: int) -> sparse.csr_array:
    words, runs = split_words(texts, rules=rules), None
    if characters:  # Single letters would hold no n-grams.
        codes = _spell(words.distinct).data
        is_unspaced = any(((codes >= a) & (codes <= b)).any() for a, b in UNSPACED_LETTERS)
        runs = split_words(texts, is_unspaced, rules)
    if not native.obstacle():
        return _count_natively(words, runs)
    counts = _count_word_ngrams(words)
    return counts + _count_character_ngrams(runs) if runs else counts


def count_words(words: Words) -> sparse.csr_array:
    """Return float32[texts, distinct words], with each row's columns in any order."""
    shape = len(words.lengths), len(words.hashes)
    if native.obstacle():
        return _count_cells(_rows(words), words.indices, shape)
    counts = Matrix.empty(shape[0], len(words.indices) + 1)
    compiled.count_words(words.indices, words.starts, np.full(shape[1], -1, np.int32), counts)
    return counts.as_scipy(shape[1])


def _spell(words: Strings) -> Spellings:
    """Return the words' code points between spaces. Each starts at the space before it."""
    spaced = np.insert(words.data, words.offsets, ord(" ")).tobytes().decode()
    codes = np.frombuffer(spaced.encode("utf-32-le"), np.uint32)
    return Spellings(codes, np.flatnonzero(codes == ord(" ")))


def _count_natively(words: Words, runs: Words | None) -> sparse.csr_array:
    runs = runs or replace(words, distinct=Strings.of([]), starts=np.zeros_like(words.starts))
    spellings = _spell(runs.distinct)
    most = 2 * np.diff(words.starts)  # of each text's n-grams
    if runs.distinct:
        sizes = np.diff(spellings.starts)[runs.indices]
        most += (LONGEST_CHARACTER_NGRAM - 1) * np.add.reduceat(sizes, runs.starts[:-1])
    most = most.clip(max=WIDTH)
    masks, counts = (4 << np.log2(most).astype(np.int64)) - 1, Matrix.empty(len(most), most.sum())
    compiled.count_ngrams(
        (words.indices, words.starts, words.hashes.astype(np.uint64) + 1),
        (runs.indices, runs.starts, spellings),
        masks,
        np.full(masks.max(initial=0) + 1, -1, np.int32),
        counts,
    )
    return counts.as_scipy(WIDTH)


def _rows(words: Words) -> np.ndarray:
    """Return int32[tokens]: the text that each stands in."""
    return np.repeat(np.arange(len(words.lengths), dtype=np.int32), words.lengths)


def _count_word_ngrams(words: Words) -> sparse.csr_array:
    """Count words and pairs of adjacent words. Returns float32[texts, WIDTH]."""
    word_hashes, rows = words.hashes[words.indices].astype(np.uint64) + 1, _rows(words)
    bigram_hashes = _mix(word_hashes[:-1]) + word_hashes[1:]
    in_one_text = rows[1:] == rows[:-1]
    rows = np.concatenate([rows, rows[1:][in_one_text]])
    hashes = np.concatenate([word_hashes, bigram_hashes[in_one_text]])
    return _count_cells(rows, _hash_columns(hashes), (len(words.lengths), WIDTH))


def _count_character_ngrams(words: Words) -> sparse.csr_array:
    """Multiply each text's words by each word's n-grams. Returns float32[texts, WIDTH]."""
    word_numbers, columns = _character_ngrams(words.distinct)
    # A sparse product takes time for every column, so it is given only those in use.
    used_columns, places = np.unique(columns, return_inverse=True)
    word_count, text_count = len(words.distinct), len(words.lengths)
    by_word = _count_cells(word_numbers, places.astype(np.int32), (word_count, len(used_columns)))
    by_text = _count_cells(_rows(words), words.indices, (text_count, word_count)) @ by_word
    by_text.sort_indices()
    entries = (by_text.data, used_columns[by_text.indices], by_text.indptr)
    return sparse.csr_array(entries, (text_count, WIDTH))


def _character_ngrams(words: Strings) -> tuple[np.ndarray, np.ndarray]:
    """Return int32[n-grams] twice: the word that each character n-gram is in, and its column."""
    spelt, starts = _spell(words)
    sizes = np.diff(starts) + 1  # with the spaces on both sides
    codes = spelt[ranges(starts[:-1], sizes)].astype(np.uint64)
    word_at = np.repeat(np.arange(len(words), dtype=np.int32), sizes)
    hashes = codes  # of the n-gram that starts at each place, one character longer each round
    word_numbers, columns = [], []
    for length in range(2, LONGEST_CHARACTER_NGRAM + 1):
        hashes = _mix(hashes[:-1]) + codes[length - 1 :]
        word_at_start, word_at_end = word_at[: len(hashes)], word_at[length - 1 :]
        in_one_word = word_at_start == word_at_end
        word_numbers.append(word_at_end[in_one_word])
        columns.append(_hash_columns(hashes[in_one_word]) + FIRST_CHARACTER_COLUMN)
    return np.concatenate(word_numbers), np.concatenate(columns)


def _mix(hashes: np.ndarray) -> np.ndarray:
    """Scramble uint64 hashes, so that similar ones end up far apart."""
    spread = hashes * MULTIPLIER
    high_half = spread >> np.uint64(32)
    return (spread ^ high_half) * MULTIPLIER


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
