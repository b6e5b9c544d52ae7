"""Tell whether a document in a later file is an earlier one again."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from textclf.corpus.document import Document

_GENERATED_ID = re.compile(r".*\.\w+:\d+")  # A row's number changes when its file is edited.
_DIGEST_BYTES = 8
_START_CHARACTERS = 200
_ALIKE = 0.7  # the share of their first words that two versions of a text have in common


class Mark(NamedTuple):
    """Enough of a text to know it again, whatever spreadsheets have done to its spacing."""

    digest: bytes
    start: str

    @classmethod
    def of(cls, text: str) -> "Mark":
        """Mark a text."""
        text = " ".join(text.split())
        return cls(hashlib.sha256(text.encode()).digest()[:_DIGEST_BYTES], text[:_START_CHARACTERS])

    def is_like(self, other: "Mark") -> bool:
        """Tell whether the texts are the same, or one is the other slightly edited."""
        ours, theirs = set(self.start.split()), set(other.start.split())
        return self.digest == other.digest or len(ours & theirs) >= _ALIKE * len(ours | theirs)


class Later:
    """A later file's documents, by id."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self._marks: defaultdict[str, list[Mark]] = defaultdict(list)
        for document in documents:
            self._marks[document.id].append(Mark.of(document.text))

    def __contains__(self, id_: str) -> bool:
        return id_ in self._marks

    def has_same(self, document: Document) -> bool:
        """Tell whether a document is here with its id and its text."""
        marks = self._marks.get(document.id)
        return bool(marks) and Mark.of(document.text).digest in {m.digest for m in marks or ()}

    def shares_ids(self, earlier: Iterable[Document]) -> bool:
        """Tell whether an id means the same in both files, or each merely counts its own rows."""
        votes = [self._has_alike(document) for document in earlier if document.id in self]
        return sum(votes) >= len(votes) / 2

    def replaces(self, document: Document, shares_ids: bool) -> bool:
        """Tell whether an earlier document is here again, given `shares_ids` for its file."""
        if document.id not in self or not shares_ids:
            return self.has_same(document)
        return self._has_alike(document) or not _GENERATED_ID.fullmatch(document.id)

    def _has_alike(self, document: Document) -> bool:
        return any(map(Mark.of(document.text).is_like, self._marks[document.id]))
