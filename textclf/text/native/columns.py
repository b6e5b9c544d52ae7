"""Go through values that stand end to end."""

import numpy as np

from textclf.native.compiler import kernel
from textclf.native.octets import load_eight, store_eight


@kernel
def copy_spans(data: np.ndarray, starts: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` between each two offsets with what follows that row's start in `data`."""
    for row in range(len(starts)):
        source, target = np.uint64(starts[row]), np.uint64(offsets[row])
        size, half = np.uint64(offsets[row + 1]) - target, np.uint64(8)
        if size <= 2 * half and source + 2 * half <= len(data) and target + 2 * half <= len(out):
            store_eight(out, target, load_eight(data, source))  # The next row overwrites the rest.
            store_eight(out, target + half, load_eight(data, source + half))
            continue
        for place in range(size):
            out[target + place] = data[source + place]


@kernel
def count_tokens(indices: np.ndarray, lengths: np.ndarray, counts: np.ndarray) -> None:
    """Fill int32[distinct, 3] zeros with each token's uses, its texts, and the last of those."""
    end = 0
    for text in range(len(lengths)):
        start, end = end, end + lengths[text]
        for token in range(start, end):
            word = np.uint64(indices[np.uint64(token)])
            counts[word, 0] += 1
            counts[word, 1] += int(counts[word, 2] != text + 1)
            counts[word, 2] = text + 1
