"""Count each text's hashed n-grams in one pass over its words."""

import numpy as np

from textclf.native.arrays import Matrix
from textclf.native.compiler import inlined, kernel
from textclf.text.native import (
    BITS,
    FIRST_CHARACTER_COLUMN,
    LONGEST_CHARACTER_NGRAM,
    MULTIPLIER,
    Spellings,
)


@kernel
def count_ngrams(
    words: tuple[np.ndarray, np.ndarray, np.ndarray],
    runs: tuple[np.ndarray, np.ndarray, Spellings],
    masks: np.ndarray,
    slots: np.ndarray,
    counts: Matrix,
) -> int:
    """Fill in `counts`, with each row's columns as they first come. Return the number of entries.

    words: the tokens' numbers, the texts' starts among them, and each distinct token's hash
    runs: likewise for character n-grams, with the distinct words' spellings between spaces
    masks: int64[texts], one less than a power of two that is well over a text's n-grams
    slots: int32 scratch of -1, as long as the largest mask allows
    """
    (indices, starts, hashes), (run_indices, run_starts, spellings) = words, runs
    end = counts.starts[0] = 0
    for text in range(len(masks)):
        first, mask, before = end, masks[text], np.uint64(0)
        for token in range(starts[text], starts[text + 1]):
            word = hashes[np.uint64(indices[np.uint64(token)])]
            end = _add(counts, first, end, slots, mask, _column(word))
            if token > starts[text]:
                end = _add(counts, first, end, slots, mask, _column(before + word))
            before = _mix(word)
        for token in range(run_starts[text], run_starts[text + 1]):
            last = spellings.starts[run_indices[token] + 1] + 1
            for start in range(spellings.starts[run_indices[token]], last - 1):
                run = np.uint64(spellings.data[np.uint64(start)])
                for at in range(start + 1, min(start + LONGEST_CHARACTER_NGRAM, last)):
                    run = _mix(run) + spellings.data[np.uint64(at)]
                    end = _add(
                        counts, first, end, slots, mask, _column(run) + FIRST_CHARACTER_COLUMN
                    )
        counts.starts[text + 1] = end
    return end


@inlined
def _add(counts: Matrix, first: int, end: int, slots: np.ndarray, mask: int, column: int) -> int:
    """Count a column in the row from `first` to `end`. A slot of an earlier row counts as free."""
    slot = column & mask
    while slots[np.uint64(slot)] >= first:
        entry = np.uint64(slots[np.uint64(slot)])
        if counts.columns[entry] == column:
            counts.values[entry] += np.float32(1)
            return end
        slot = (slot + 1) & mask
    slots[np.uint64(slot)], counts.columns[np.uint64(end)], counts.values[np.uint64(end)] = (
        end,
        column,
        1,
    )
    return end + 1


@inlined
def _mix(hashed: np.uint64) -> np.uint64:
    spread = hashed * MULTIPLIER
    return (spread ^ (spread >> np.uint64(32))) * MULTIPLIER


@inlined
def _column(hashed: np.uint64) -> int:
    return int(_mix(hashed) >> np.uint64(64 - BITS))


@kernel
def count_words(indices: np.ndarray, starts: np.ndarray, slots: np.ndarray, counts: Matrix) -> None:
    """Fill in `counts`, whose columns are the numbers of the distinct words.

    slots: int32[distinct words] of -1, for the entry that each had last
    """
    end = counts.starts[0] = 0
    for text in range(len(starts) - 1):
        first = end
        for word in indices[starts[text] : starts[text + 1]]:
            counts.values[np.uint64(end)] = 0
            is_new = slots[np.uint64(word)] < first  # This spares a branch that nothing predicts.
            slots[np.uint64(word)] = entry = end if is_new else slots[np.uint64(word)]
            counts.columns[np.uint64(entry)] = word
            counts.values[np.uint64(entry)] += np.float32(1)
            end += is_new
        counts.starts[text + 1] = end
