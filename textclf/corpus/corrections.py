"""Which earlier documents a later file's documents take the place of."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, islice

from textclf.corpus.document import Document
from textclf.corpus.identity import folded, text_key

_GENERATED_ID = re.compile(r".*\.\w+:\d+")  # A row's number changes when its file is edited.
_MOST_COMPARED, _CONTROLS = 1000, 50  # documents of the later file, and of the earlier
_NEARER = 3  # times
_FULL_CELL = 32_700  # characters, from which a text may be one that Excel has cut


class Later:
    """A later file's documents. One with the same text as an earlier one is that one again.

    So is one with the same id, but only where the ids mean the same in both files.
    """

    def __init__(self, documents: Iterable[Document]) -> None:
        self._keys: set[int] = set()
        self._by_id: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)  # key and length
        self._words: dict[str, frozenset[int]] = {}  # of the first documents, by id
        for document in documents:
            key = text_key(document.text)
            self._keys.add(key)
            self._by_id[document.id].append((key, len(document.text)))
            if len(self._words) < _MOST_COMPARED:
                self._words[document.id] = _words(document)

    def __contains__(self, id_: str) -> bool:
        return id_ in self._by_id

    def has_same(self, document: Document) -> bool:
        """Tell whether a document's text is here, or as much of it as a workbook's cell holds."""
        return bool(self._keys) and (
            text_key(document.text) in self._keys
            or any(
                length >= _FULL_CELL and key == text_key(document.text[:length])
                for key, length in self._by_id.get(document.id, ())
            )
        )

    def shares_ids(self, earlier: Iterable[Document]) -> bool:
        """Tell whether an id means the same in both files, or each merely counts its own rows."""
        earlier = iter(earlier)
        first = list(islice(earlier, _CONTROLS))
        controls = [(document.id, _words(document)) for document in first]
        is_same, is_edited = [], []
        for document in chain(first, earlier):
            if document.id in self:
                keys = (key for key, _ in self._by_id[document.id])
                is_same.append(text_key(document.text) in keys)
            if document.id in self._words:
                is_edited.append(self._is_edited(document, controls))
        counts_rows = self._by_id.keys() <= set(map(str, range(2 * len(self._by_id))))
        return sum(is_same) >= len(is_same) / 2 or (
            not counts_rows and sum(is_edited) > len(is_edited) / 2
        )

    def _is_edited(self, document: Document, controls: list[tuple[str, frozenset[int]]]) -> bool:
        """Tell a text that is far nearer to the later one with its id than other texts are."""
        later = self._words[document.id]
        others = [len(later ^ words) for id_, words in controls if id_ != document.id]
        return _NEARER * len(later ^ _words(document)) < min([len(later), *others])

    def replaces(self, document: Document, shares_ids: bool) -> bool:
        """Tell whether an earlier document is here again, given `shares_ids` for its file."""
        is_edited = shares_ids and document.id in self and not _GENERATED_ID.fullmatch(document.id)
        return is_edited or self.has_same(document)


def _words(document: Document) -> frozenset[int]:
    return frozenset(map(hash, folded(document.text).split()))
