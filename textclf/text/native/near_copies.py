"""Make texts' signatures, find those that are nearly the same, and join them into groups."""

import numpy as np

from textclf.native.compiler import inlined, kernel
from textclf.text.native import MULTIPLIER, NO_HASH, SIGNATURE_SIZE, Spellings

_LOW_HALF, _HALF = np.uint64(2**32 - 1), np.uint64(32)
_NEIGHBOURS = 6  # that a text is compared with, among those that share one of its hashes
_SHARED_FIFTHS = 4  # of the shorter text, which the longer must have too
_FREE_EXTRAS = 4  # Two words may be added to any text.
_SMALL_GROUP = 12  # Up to this size, a near copy of a near copy joins too.


@kernel
def sign_texts(
    indices: np.ndarray,
    starts: np.ndarray,
    distinct: Spellings,
    words: np.ndarray,
    cells: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill uint32[texts, SIGNATURE_SIZE] with each text's lowest distinct hashes, in rising order.

    indices, starts, distinct: as `Words` has them
    words: uint32[distinct words], their hashes. Punctuation, numbers and ids get 0 here.
    cells: uint32[texts, columns], the hashes of further things that a text has
    """
    for number in range(len(words)):
        for byte in distinct.data[distinct.starts[number] : distinct.starts[number + 1]]:
            if ord("0") <= byte <= ord("9") or byte == ord("!") or byte == ord("?"):
                words[number] = 0
    for text in range(len(out)):
        signature, tokens = out[text], starts[text + 1] - starts[text]
        # Few hashes are below this bound, and nearly always enough.
        bound = min(3 * SIGNATURE_SIZE * np.int64(NO_HASH) // (2 * tokens), np.int64(NO_HASH))
        while True:
            signature[:] = bound
            before = np.uint64(0)
            for token in range(starts[text], starts[text + 1]):
                word = np.uint64(words[np.uint64(indices[np.uint64(token)])])
                if word:
                    _keep_lowest(signature, _scramble(word))
                    if before:
                        _keep_lowest(signature, _scramble(before << _HALF | word))
                    before = word
            for column in range(cells.shape[1]):
                _keep_lowest(signature, _scramble(np.uint64(cells[text, column])))
            if signature[SIGNATURE_SIZE - 1] < bound or bound == NO_HASH:
                break
            bound = min(4 * bound + 1, np.int64(NO_HASH))


@inlined
def _scramble(value: np.uint64) -> np.uint64:
    spread = value * MULTIPLIER
    return (spread ^ spread >> _HALF) * MULTIPLIER >> _HALF


@inlined
def _keep_lowest(signature: np.ndarray, hashed: np.uint64) -> None:
    if hashed >= signature[SIGNATURE_SIZE - 1]:
        return
    place = 0
    for slot in range(SIGNATURE_SIZE):
        place += int(signature[slot] < hashed)
    if signature[place] != hashed:
        for slot in range(SIGNATURE_SIZE - 1, place, -1):
            signature[slot] = signature[slot - 1]
        signature[place] = hashed


@kernel
def _likeness(one: np.ndarray, other: np.ndarray) -> float:
    """Return the share of two texts' hashes that both have, or 0 unless they are near copies.

    Up to the lower of the signatures' last hashes, both list all that their texts have.
    """
    last = min(one[SIGNATURE_SIZE - 1], other[SIGNATURE_SIZE - 1], NO_HASH - 1)
    ones = others = shared = 0
    for slot in range(SIGNATURE_SIZE):
        ones += int(one[slot] <= last)
        others += int(other[slot] <= last)
    for slot in range(ones):
        for theirs in range(SIGNATURE_SIZE):
            shared += int(one[slot] == other[theirs])
    is_contained = shared > 0 and 5 * shared >= _SHARED_FIFTHS * min(ones, others)
    if is_contained and max(ones, others) - shared <= max(_FREE_EXTRAS, 2 * shared - 6):
        return shared / (ones + others - shared)
    return 0.0


@kernel
def find_partners(
    signatures: np.ndarray,
    entries: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
    partners: np.ndarray,
    likeness: np.ndarray,
) -> None:
    """Give each text some of the later texts that it is a near copy of.

    A text that has four fifths of another's hashes has one of any fifth, and so of the rarest.
    They are taken from a signature's lower half, since a longer text's signature ends sooner.

    signatures: the shortest texts first
    entries: uint64, sorted. Each is a hash, and below it its place in the flat signatures.
    scratch: for each of those places its entry, and how many texts have its hash; all zeros
    partners, likeness: [texts, slots], which start as -1 and 0
    """
    entry_at, uses_at = scratch
    first = 0
    for end in range(1, len(entries) + 1):
        if end == len(entries) or entries[end] >> _HALF != entries[first] >> _HALF:
            for entry in range(first, end if end - first > 1 else first):
                entry_at[entries[entry] & _LOW_HALF] = entry
                uses_at[entries[entry] & _LOW_HALF] = end - first
            first = end
    for text in range(len(signatures)):
        signature, start, size, found = signatures[text], text * SIGNATURE_SIZE, 0, 0
        while size < SIGNATURE_SIZE and signature[size] != NO_HASH:
            size += 1
        probes, half = min(1 + size // 5, size), min(size, SIGNATURE_SIZE // 2)
        for place in range(start, start + half):
            if not uses_at[place]:  # No other text has this hash.
                probes -= 1
        for _ in range(probes):
            rarest = start
            for place in range(start, start + half):
                if uses_at[place] and (not uses_at[rarest] or uses_at[place] < uses_at[rarest]):
                    rarest = place
            own, uses_at[rarest] = int(np.int64(entry_at[rarest])), 0
            for entry in range(own + 1, min(own + 1 + _NEIGHBOURS, len(entries))):
                if entries[entry] >> _HALF != entries[own] >> _HALF or found == partners.shape[1]:
                    break
                other = np.int64(entries[entry] & _LOW_HALF) // SIGNATURE_SIZE
                is_new = True
                for slot in range(found):
                    is_new &= partners[text, slot] != other
                share = _likeness(signature, signatures[other]) if is_new else 0.0
                if share:
                    partners[text, found], likeness[text, found] = other, share
                    found += 1


@kernel
def join_partners(
    signatures: np.ndarray, pairs: np.ndarray, largest: int, sizes: np.ndarray, leaders: np.ndarray
) -> None:
    """Join the groups of int[pairs, 2] texts in turn, and leave each text's group in `leaders`.

    Larger groups are joined only if their leaders are near copies, so no chain grows long.

    largest: the most texts in such a group
    sizes, leaders: start as ones, and as each text's own number
    """
    for pair in range(len(pairs)):
        one, other = _leader(leaders, pairs[pair, 0]), _leader(leaders, pairs[pair, 1])
        size = sizes[one] + sizes[other]
        if one != other and (
            size <= _SMALL_GROUP
            or (size <= largest and _likeness(signatures[one], signatures[other]) > 0)
        ):
            if sizes[one] < sizes[other]:
                one, other = other, one
            leaders[other], sizes[one] = one, size
    for text in range(len(leaders)):
        leaders[text] = _leader(leaders, text)


@inlined
def _leader(leaders: np.ndarray, text: int) -> int:
    while leaders[text] != text:
        text = leaders[text]
    return text
