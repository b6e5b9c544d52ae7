"""Which earlier documents the rows of a later file stand for.

A row replaces only the documents that match it best. So a row with an id corrects that document
alone, however many others have the same text.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

import numpy as np

from textclf.corpus.documents import Documents
from textclf.system.workbooks import cut_to_cell
from textclf.text.columns import Coded
from textclf.text.folding import fold
from textclf.text.identity import document_key, document_keys, text_keys

_GENERATED_ID = re.compile(r".*\.\w+:\d+")  # A row's number changes when its file is edited.
_MOST_COMPARED, _CONTROLS = 1000, 50  # documents of the later file, and of the earlier
_NEARER = 3  # times
_MOST_COPIES = 8  # of one text among the later rows, that an earlier document is tried with
_CELL_SPARE = 67  # A text that leaves less room in a cell may be one that Excel has cut.


class _Match(IntEnum):
    """What an earlier document has in common with a later row, from the weakest evidence up."""

    NOTHING = 0
    PLACE_AND_TEXT = 1  # A generated id and the text, but not the cells.
    CONTENT_UNDER_ANOTHER_ID = 2
    CONTENT = 3  # where either has no id of its own
    ID = 4
    ID_AND_TEXT = 5
    ID_AND_CONTENT = 6


_ONLY_IF_UNIQUE = (_Match.CONTENT_UNDER_ANOTHER_ID, _Match.ID)


class _Keyed(NamedTuple):
    """What a document is matched by."""

    id: str
    text: str
    key: int


def _keyed(documents: Documents) -> Iterator[_Keyed]:
    return map(_Keyed, documents.ids, documents.texts, document_keys(documents.texts).tolist())


@dataclass(eq=False)
class Correction:
    """One row of the later file."""

    number: int  # among the file's documents
    id: str
    key: int
    text_key: int
    cut_at: int  # its length if Excel may have cut it, and else 0
    labels: tuple[str, ...]
    best: _Match = _Match.NOTHING  # that any earlier document has


Pairing = frozenset[tuple[Correction, _Match]]  # the matches that hold with one earlier source


class Corrections:
    """A later file's rows. `pair` them with every earlier source before anything else is asked."""

    def __init__(self, batches: Iterable[Documents]) -> None:
        self._by_id: defaultdict[str, list[Correction]] = defaultdict(list)
        self._by_key: defaultdict[int, list[Correction]] = defaultdict(list)
        self._words: dict[str, frozenset[int]] = {}  # of the first documents, by id
        rows = chain.from_iterable(
            zip(_keyed(own), text_keys(own.texts).tolist(), own.labels, strict=True)
            for own in batches
        )
        for number, ((id_, text, key), bare_key, labels) in enumerate(rows):
            cut_at = len(text) * (cut_to_cell(text, _CELL_SPARE) != text)
            row = Correction(number, id_, key, bare_key, cut_at, labels)
            self._by_id[id_].append(row)
            self._by_key[key].append(row)
            if len(self._words) < _MOST_COMPARED:
                self._words[id_] = _words(text)
        self._counts_rows = self._by_id.keys() <= set(map(str, range(2 * len(self._by_id))))

    def has_ids(self, documents: Documents) -> np.ndarray:
        """Return bool[documents]: those whose id some row has."""
        return np.fromiter(map(self._by_id.__contains__, documents.ids), bool, len(documents))

    def has_content(self, documents: Documents) -> np.ndarray:
        """Return bool[documents]: those that are here again, or as much as a cell holds."""
        is_here = np.zeros(len(documents), bool)
        for place, document in self._candidates(documents):
            is_here[place] = any(match != _Match.ID for _, match in self._matches(document))
        return is_here

    def pair(self, earlier: Iterable[Documents]) -> Pairing:
        """Go through one earlier source, and see what each row matches there."""
        controls: list[tuple[str, frozenset[int]]] = []
        found: Counter[tuple[Correction, _Match]] = Counter()
        is_same, is_edited = [], []
        for batch in earlier:
            controls += ((own.id, _words(own.text)) for own in batch[: _CONTROLS - len(controls)])
            for _, document in self._candidates(batch):
                found.update(self._matches(document))
                if rows := self._by_id.get(document.id):
                    is_same.append(any(_has_text(row, document.text) for row in rows))
                if document.id in self._words:
                    is_edited.append(self._is_edited(document, controls))
        # Two files may have the same ids merely because each counts its own rows.
        shares_ids = bool(is_same) and (
            sum(is_same) >= len(is_same) / 2
            or (not self._counts_rows and sum(is_edited) > len(is_edited) / 2)
        )
        ruled_out = _Match.CONTENT_UNDER_ANOTHER_ID if shares_ids else _Match.ID
        matches = frozenset(
            (row, match)
            for (row, match), count in found.items()
            if match != ruled_out and (count == 1 or match not in _ONLY_IF_UNIQUE)
        )
        for row, match in matches:
            row.best = max(row.best, match)
        return matches

    def find(self, documents: Documents, pairing: Pairing) -> dict[int, Correction]:
        """Return the last row that stands for each of some earlier documents, by its place."""
        found = {}
        for place, document in self._candidates(documents):
            matches = pairing.intersection(self._matches(document))
            if rows := [row for row, match in matches if match == row.best]:
                found[place] = max(rows, key=lambda row: row.number)
        return found

    def _candidates(self, documents: Documents) -> Iterator[tuple[int, _Keyed]]:
        """Yield the documents that share an id or a key with some row, each after its place."""
        for place, document in enumerate(_keyed(documents) if self._by_key else ()):
            if document.id in self._by_id or document.key in self._by_key:
                yield place, document

    def _matches(self, document: _Keyed) -> Iterator[tuple[Correction, _Match]]:
        key, has_id = document.key, _is_own(document.id)
        for row in self._by_id.get(document.id, ()):
            if row.key == key:
                yield row, _Match.ID_AND_CONTENT if has_id else _Match.CONTENT
            elif _has_text(row, document.text):
                yield row, _Match.ID_AND_TEXT if has_id else _Match.PLACE_AND_TEXT
            elif has_id:
                yield row, _Match.ID
        for row in self._by_key.get(key, ())[-_MOST_COPIES:]:
            if row.id != document.id:
                have_ids = has_id and _is_own(row.id) and not self._counts_rows
                yield row, _Match.CONTENT_UNDER_ANOTHER_ID if have_ids else _Match.CONTENT

    def _is_edited(self, document: _Keyed, controls: list[tuple[str, frozenset[int]]]) -> bool:
        """Tell a text that is far nearer to the later one with its id than other texts are."""
        later = self._words[document.id]
        others = [len(later ^ words) for id_, words in controls if id_ != document.id]
        return _NEARER * len(later ^ _words(document.text)) < min([len(later), *others])


def correct_labels(documents: Documents, found: Mapping[int, Correction]) -> Documents:
    """Give some documents the labels of the rows that `Corrections.find` found for them."""
    labels = Coded.of(
        found[n].labels if n in found else own for n, own in enumerate(documents.labels)
    )
    is_found = np.isin(np.arange(len(documents)), list(found))
    is_labelled, is_blank = documents.is_labelled | is_found, documents.is_blank & ~is_found
    return replace(documents, labels=labels, is_labelled=is_labelled, is_blank=is_blank)


def matched_rows(pairing: Pairing) -> set[tuple[str, int]]:
    """Return the id and the key of each later row that stands for a document of that source."""
    return {(row.id, row.key) for row, match in pairing if match == row.best}


def _has_text(row: Correction, text: str) -> bool:
    return row.text_key == document_key(text[: row.cut_at or None])


def _is_own(id_: str) -> bool:
    return not _GENERATED_ID.fullmatch(id_)


def _words(text: str) -> frozenset[int]:
    return frozenset(map(hash, fold(text).split()))
