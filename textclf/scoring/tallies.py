"""How a classifier did on each document, from which two runs can be compared later."""

import hashlib
from typing import NamedTuple

import numpy as np

from textclf.corpus.document import Document

_HASH_BYTES = 8


class Tallies(NamedTuple):
    """One part's documents, which are known by a hash and not by their text."""

    documents: np.ndarray  # uint64[documents], from `identify`
    counts: np.ndarray  # int[documents, 4], from `bootstrap.tally`

    def paired_with(self, other: "Tallies") -> tuple[np.ndarray, np.ndarray]:
        """Return each one's counts for the documents that both have, in the same order."""
        order = np.argsort(other.documents, kind="stable")
        places = order[
            np.searchsorted(other.documents[order], self.documents).clip(max=len(order) - 1)
        ]
        is_shared = other.documents[places] == self.documents
        return self.counts[is_shared], other.counts[places[is_shared]]


def identify(document: Document) -> int:
    """Hash a document's text and labels."""
    content = "\0".join([document.text, *sorted(document.labels)]).encode(errors="replace")
    return int.from_bytes(hashlib.sha256(content).digest()[:_HASH_BYTES])
