"""Make texts' signatures, find those that are nearly the same, and join them into groups."""

import numpy as np

from textclf.native.compiler import inlined, kernel
from textclf.native.prefetching import prefetch
from textclf.text.native import MULTIPLIER, NEIGHBOURS, NO_HASH, SIGNATURE_SIZE, Spellings

_LOW_HALF, _HALF = np.uint64(2**32 - 1), np.uint64(32)
_ENTRY, _USES, _LOOKAHEAD = 0, 1, 24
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
    low: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill uint32[texts, SIGNATURE_SIZE] with each text's lowest distinct hashes, in rising order.

    indices, starts, distinct: as `Words` has them
    words: uint32[distinct words], their hashes. Punctuation, numbers and ids get 0 here.
    cells: uint32[texts, columns], the hashes of further things that a text has
    low: uint64 scratch, with room for twice a text's tokens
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
            # Gathering the low ones first spares a branch that nothing could predict.
            before, count = np.uint64(0), np.int64(0)
            for token in range(starts[text], starts[text + 1]):
                word = np.uint64(words[np.uint64(indices[np.uint64(token)])])
                low[np.uint64(count)] = hashed = _scramble(word)
                count += (np.int64(hashed) < bound) & (word > 0)
                low[np.uint64(count)] = hashed = _scramble(before << _HALF | word)
                count += (np.int64(hashed) < bound) & (word > 0) & (before > 0)
                before = word if word else before
            for hashed in low[:count]:
                _keep_lowest(signature, hashed)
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
    new, is_there = np.uint32(hashed), False
    for slot in range(SIGNATURE_SIZE):
        is_there |= signature[slot] == new
    if not is_there:
        for slot in range(SIGNATURE_SIZE - 1, 0, -1):
            signature[slot] = max(min(signature[slot], new), signature[slot - 1])
        signature[0] = min(signature[0], new)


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
    spare = ones - (_SHARED_FIFTHS * min(ones, others) + 4) // 5  # hashes that the other may lack
    for slot in range(ones):
        is_there = False
        for theirs in range(SIGNATURE_SIZE):
            is_there |= one[np.uint64(slot)] == other[theirs]
        shared += is_there
        if slot - shared >= spare:
            return 0.0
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
    scratch: uint32[texts, half a signature, 2] zeros, and int64 room for one text's candidates
    partners, likeness: [texts, slots], which start as -1 and 0
    """
    shared, candidates = scratch
    _note_shared(entries, shared)
    for text in range(len(signatures)):
        found = 0
        for other in candidates[: _find_candidates(signatures, text, entries, shared, candidates)]:
            is_new = found < partners.shape[1]
            for slot in range(found):
                is_new &= partners[text, slot] != other
            share = _likeness(signatures[text], signatures[other]) if is_new else 0.0
            if share:
                partners[text, found], likeness[text, found] = other, share
                found += 1


@inlined
def _note_shared(entries: np.ndarray, shared: np.ndarray) -> None:
    """For each hash of a lower half that several texts have, note its entry and their number."""
    first = 0
    for end in range(1, len(entries) + 1):
        ahead = _place(entries[min(end + _LOOKAHEAD, len(entries) - 1)])
        prefetch(shared, ahead[0], min(ahead[1], shared.shape[1] - 1), 0)
        if end == len(entries) or entries[end] >> _HALF != entries[first] >> _HALF:
            for entry in range(first, end if end - first > 1 else first):
                text, slot = _place(entries[entry])
                if slot < shared.shape[1]:
                    shared[text, slot, _ENTRY], shared[text, slot, _USES] = entry, end - first
            first = end


@inlined
def _find_candidates(
    signatures: np.ndarray, text: int, entries: np.ndarray, shared: np.ndarray, out: np.ndarray
) -> int:
    """List the next texts that have one of a text's rarest hashes, and start to fetch them."""
    own, size, count = shared[text], 0, 0
    for slot in range(SIGNATURE_SIZE):
        size += int(signatures[text, slot] != NO_HASH)
    probes, half = min(1 + size // 5, size), min(size, len(own))
    for slot in range(half):
        probes -= int(not own[slot, _USES])  # No other text has this hash.
        prefetch(entries, shared[min(text + 1, len(shared) - 1), slot, _ENTRY] + 1)
    for _ in range(probes):
        rarest, fewest = 0, NO_HASH
        for slot in range(half):
            uses = np.uint32(own[slot, _USES] - np.uint32(1))  # 0 wraps around.
            rarest, fewest = slot if uses < fewest else rarest, min(uses, fewest)
        first, own[rarest, _USES] = int(np.int64(own[rarest, _ENTRY])), 0
        for entry in range(first + 1, min(first + 1 + NEIGHBOURS, len(entries))):
            if entries[entry] >> _HALF != entries[first] >> _HALF:
                break
            out[count] = other = _place(entries[entry])[0]
            prefetch(signatures, other, 0)
            prefetch(signatures, other, SIGNATURE_SIZE - 1)
            count += 1
    return count


@inlined
def _place(entry: np.uint64) -> tuple[int, int]:
    """Return the text and the slot that an entry stands for."""
    place, size = entry & _LOW_HALF, np.uint64(SIGNATURE_SIZE)
    return int(np.int64(place // size)), int(np.int64(place % size))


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
