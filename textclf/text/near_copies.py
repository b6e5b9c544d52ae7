"""Near copies: texts that differ by a prefix, a footer, their numbers or a few words.

A text is taken as the set of its words, its pairs of adjacent words and its feature cells. Its
signature is the lowest few hashes of those. Two texts are near copies if the longer has four
fifths of the shorter, and not much more than as much again. The work grows in step with the texts.
"""

from typing import NamedTuple
from zlib import crc32

import numpy as np

from textclf.text.folding import fold
from textclf.text.native import (
    NEIGHBOURS,
    NO_HASH,
    SIGNATURE_SIZE,
    Spellings,
    find_partners,
    join_partners,
    sign_texts,
)
from textclf.text.texts import Texts
from textclf.text.words import split_words

_MOST_PARTNERS = 4  # of one text
_GROUPS_IN_A_CORPUS = 50  # at least. More texts of one form are a template, which new texts share.


def signatures_of(texts: Texts) -> np.ndarray:
    """Return uint32[texts, SIGNATURE_SIZE]."""
    words, cells = split_words(texts), np.empty((len(texts), len(texts.cells)), np.uint32)
    for number, (name, column) in enumerate(sorted(texts.cells.items())):
        hashes = [crc32(fold(f"{name}={cell}").encode()) for cell in column.values]
        cells[:, number] = np.array(hashes)[column.codes]
    signatures = np.empty((len(texts), SIGNATURE_SIZE), np.uint32)
    low = np.empty(2 * words.lengths.max(initial=0), np.uint64)
    distinct = Spellings(words.distinct.data, words.distinct.offsets)
    sign_texts(words.indices, words.starts, distinct, words.hashes.copy(), cells, low, signatures)
    return signatures


class _Links(NamedTuple):
    """How some texts hang together."""

    groups: np.ndarray  # int[texts], equal within a group
    pairs: np.ndarray  # int[pairs, 2], near copies, even where their groups stayed apart


def group_copies(keys: np.ndarray, signatures: np.ndarray) -> np.ndarray:
    """Return int[documents], equal for copies and near copies, and numbered from 0 without gaps.

    keys: equal where documents are the same
    """
    _, firsts, distinct = np.unique(keys, return_index=True, return_inverse=True)
    groups = _link(signatures, firsts).groups
    return np.unique(groups, return_inverse=True)[1][distinct]


def find_near_copies(signatures: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return bool[texts]: which of some texts are near copies of any of the `known` ones."""
    both = np.concatenate([signatures, known])
    groups, pairs = _link(both, np.arange(len(both)))
    is_near = np.isin(groups[: len(signatures)], groups[len(signatures) :])
    ours, theirs = np.sort(pairs, axis=1).T
    is_near[ours[(ours < len(signatures)) & (theirs >= len(signatures))]] = True
    return is_near


def _link(signatures: np.ndarray, rows: np.ndarray) -> _Links:
    """Link the texts in some rows of the signatures, and name each by its place among those."""
    # A longer text has more hashes, or once its signature is full, a lower last one.
    sizes = (signatures != NO_HASH).sum(axis=1)[rows]
    order = np.lexsort((~signatures[rows, -1], sizes))
    rising, count = signatures[rows[order]], len(rows)
    entries = rising.ravel().astype(np.uint64)
    entries <<= np.uint64(32)
    entries |= np.arange(rising.size, dtype=np.uint32)
    entries.sort()
    scratch = (
        np.zeros((count, SIGNATURE_SIZE // 2, 2), np.uint32),
        np.empty(NEIGHBOURS * SIGNATURE_SIZE, int),
    )
    partners = np.full((count, _MOST_PARTNERS), -1, np.int32)
    likeness = np.zeros(partners.shape, np.float32)
    find_partners(rising, entries[: sizes.sum()], scratch, partners, likeness)
    texts, slots = np.nonzero(likeness)
    likest_first = np.argsort(-likeness[texts, slots], kind="stable")
    pairs = np.column_stack([texts, partners[texts, slots]])[likest_first]
    leaders, groups = np.arange(count), np.empty(count, np.int64)
    join_partners(rising, pairs, count // _GROUPS_IN_A_CORPUS, np.ones(count, np.int64), leaders)
    groups[order] = leaders
    return _Links(groups, order[pairs])
