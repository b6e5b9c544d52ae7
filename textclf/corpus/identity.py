"""When two documents are the same: a model reads the same of both, but for case and spacing.

Stored models depend on the keys' values.
"""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from textclf.corpus.document import INVISIBLE, Document, cells_of, folded

_ASCII_SPACES = bytes(code for code in range(128) if chr(code).isspace())
_ASCII_LOWER = bytes(range(256)).lower()
_KEY_BYTES = 8


def text_key(text: str) -> int:
    """Hash a whole text, without any cells that it carries."""
    if not text.isascii():
        text = INVISIBLE.sub("", "".join(folded(text).split()))
    letters = text.encode(errors="replace").translate(_ASCII_LOWER, _ASCII_SPACES)
    return int.from_bytes(hashlib.sha256(letters).digest()[:_KEY_BYTES])


def document_key(text: str) -> int:
    """Hash a text together with its cells in the feature columns."""
    if not (cells := cells_of(text)):
        return text_key(text)
    return text_key("\0".join([text, *(cells[name] for name in sorted(cells))]))


def document_keys(documents: Iterable[Document]) -> np.ndarray:
    """Return uint64[documents], each one's `document_key`."""
    return np.fromiter((document_key(document.text) for document in documents), np.uint64)


class KeySet:
    """Some documents, known by their keys.

    The key of a bare text stands for that text with any cells, since whatever learnt it read none.
    """

    def __init__(self, keys: np.ndarray) -> None:
        self._keys = set(keys.tolist())

    def __contains__(self, document: Document) -> bool:
        text = document.text
        return document_key(text) in self._keys or bool(
            cells_of(text) and text_key(text) in self._keys
        )

    def select(self, documents: Iterable[Document]) -> Iterator[Document]:
        """Yield the documents that are in the set."""
        return (document for document in documents if document in self)

    def exclude(self, documents: Iterable[Document]) -> Iterator[Document]:
        """Yield the documents that are not in the set."""
        return (document for document in documents if document not in self)
