"""When two documents are the same: a model reads the same of both, but for case and spacing.

Stored models depend on the keys' values.
"""

from collections.abc import Iterable
from hashlib import sha256

import numpy as np

from textclf import native
from textclf.text.folding import fold
from textclf.text.texts import Cells, Texts
from textclf.text.word_rules import letters_of
from textclf.text.words import split_words

_KEY = np.dtype(">u8")  # the start of a SHA-256


def document_key(text: str, cells: Cells | None = None) -> int:
    """Return one of the `document_keys`."""
    parts = [text, *(cell for _, cell in sorted((cells or {}).items()))]
    return int(hash_keys([b"\0".join(map(letters_of, map(fold, parts)))])[0])


def text_keys(texts: Texts) -> np.ndarray:
    """Return uint64[texts], a hash of each text without its cells."""
    return texts.memoize(text_keys, lambda own: hash_keys(_letters(own)))


def document_keys(texts: Texts) -> np.ndarray:
    """Return uint64[texts], a hash of each text together with its cells."""
    if not texts.cells:
        return text_keys(texts)
    cells = [texts.cells[name].map(fold).map(letters_of) for name in sorted(texts.cells)]
    return hash_keys(map(b"\0".join, zip(_letters(texts), *cells, strict=True)))


def hash_keys(contents: Iterable[bytes | memoryview]) -> np.ndarray:
    """Return uint64[contents]."""
    digests = b"".join([sha256(content).digest() for content in contents])
    return np.frombuffer(digests, _KEY)[:: sha256().digest_size // _KEY.itemsize].astype(np.uint64)


def _letters(texts: Texts) -> Iterable[bytes | memoryview]:
    letters = None if native.obstacle() else split_words(texts).letters
    return map(letters_of, map(fold, texts)) if letters is None else letters.views()


class KeySet:
    """Some documents, known by their keys.

    The key of a bare text stands for that text with any cells, since whatever learnt it read none.
    """

    def __init__(self, keys: np.ndarray) -> None:
        self._keys = np.sort(keys)

    def has(self, texts: Texts) -> np.ndarray:
        """Return bool[texts]: those that are in the set."""
        keys = np.stack([document_keys(texts), text_keys(texts)])
        firsts, ends = (np.searchsorted(self._keys, keys, side) for side in ("left", "right"))
        return np.logical_or(*(firsts < ends))
