"""The order in which documents are checked by hand. Any start of it is a sample with known chances.

Each document has a random number from 0 to 1, and its lot is that over its weight. The lowest lots
come first, so a document's chance is its weight times the first lot that is left out. The order
depends only on the model and the documents, so a later audit draws it again and finds the sheet.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.corpus.documents import Documents
from textclf.text.identity import hash_keys, text_keys

_LEAST_WEIGHT = 0.25  # so that a document which the model is sure of has a fair chance too
FEWEST_CHECKED = 20
_MOST_SKIPPED = 0.1  # of the rows down to the last one that counts


def weights_of(scores: sparse.csr_array) -> np.ndarray:
    """Return float[documents]: more for those whose labels the scores leave in doubt."""
    return _LEAST_WEIGHT + np.sqrt((scores - scores.power(2)).sum(axis=1).clip(0))


def random_numbers(documents: Documents, names: Sequence[bytes | memoryview]) -> np.ndarray:
    """Return float[documents] from 0 to 1. `names` tell copies of a text apart."""
    return (text_keys(documents.texts) ^ hash_keys(names)) / 2.0**64


@dataclass(frozen=True)
class Draw:
    """The first documents in the order."""

    documents: Documents
    lots: np.ndarray  # float[documents], rising
    weights: np.ndarray  # float[documents]

    def chances(self, count: int) -> np.ndarray:
        """Return the chance that each of the first `count` had to be among them."""
        if count >= len(self.lots):  # The draw holds one more than is used, unless there is none.
            return np.ones(len(self.lots))
        return (self.weights[:count] * self.lots[count]).clip(max=1)


class Progress(NamedTuple):
    """How far a person has got in the order."""

    reached: int  # the rows down to the last one that counts
    checked: np.ndarray  # int[rows]: those of them that were checked
    skipped: np.ndarray  # and the others


def progress(is_checked: np.ndarray) -> Progress:
    """Find the longest start of the order that was checked with few gaps.

    Rows that were picked from all over it may have been picked for being wrong, or for being easy.
    """
    counts = np.arange(1, len(is_checked) + 1)
    may_end = is_checked & (np.cumsum(~is_checked) <= _MOST_SKIPPED * counts)
    reached = int(counts[may_end].max(initial=0))
    return Progress(reached, *map(np.flatnonzero, (is_checked[:reached], ~is_checked[:reached])))
