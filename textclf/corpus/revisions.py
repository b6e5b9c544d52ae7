"""A corpus in several files, where a later label for a document replaces the earlier."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from textclf.config import DataConfig
from textclf.corpus.document import Document
from textclf.corpus.exports.suggestions import is_suggestion
from textclf.corpus.formats import open_table
from textclf.corpus.layout import Layout
from textclf.corpus.reader import Reader
from textclf.corpus.rejects import Reject, pass_over, stop
from textclf.corpus.source import DOCUMENTS, UNLABELLED, located
from textclf.errors import DataError
from textclf.system import console

REPLACED = "replaced by a later file"
_GENERATED_ID = re.compile(r".*\.\w+:\d+")  # A row's number changes when its file is edited.
_DIGEST_BYTES = 8
_IDS_NAMED = 5


class Revisions:
    """Reads groups of files in order, as one corpus. It is used as a `Reader` is.

    A document is replaced by a later one with its id and its text. Where most shared ids come with
    the same text, the files number their documents alike, and the id alone is enough.
    """

    def __init__(
        self,
        groups: Sequence[Sequence[Path]],
        config: DataConfig,
        like: Layout | None = None,
        key_column: str | None = None,
        names: Mapping[Path, str] | None = None,
    ) -> None:
        self._groups, self._config, self._like = groups, config, like
        self._key_column, self._names = key_column, names
        self._first = self._open(groups[0], like)
        self.counts: Counter[str] = Counter()
        self.notes: list[str] = []

    @property
    def layout(self) -> Layout | None:
        """That of the first file."""
        return self._first.layout

    def rows(self, reject: Reject = stop) -> Iterator[Document]:
        """Yield every document that stands, labelled or not."""
        digests = [self._labelled_digests(files) for files in self._groups[1:]]
        for number, files in enumerate(self._groups):
            reader = self._open(files, self.layout) if number else self._first
            later = {id_: digest for found in digests[number:] for id_, digest in found.items()}
            shares_ids = bool(later) and self._shares_ids(files, later)
            for document in reader.rows(reject):
                if document.id in later and _is_replaced(document, later, shares_ids):
                    reader.counts[DOCUMENTS if document.is_labelled else UNLABELLED] -= 1
                    reader.counts[REPLACED] += 1
                else:
                    yield document
            self.counts.update(reader.counts)
            self.notes += [note for note in reader.notes if note not in self.notes]
        if count := self.counts[REPLACED]:
            console.say(f"{count:,} documents were {REPLACED}.")

    def _open(self, files: Sequence[Path], like: Layout | None) -> Reader:
        config, key_column = self._config, self._key_column
        if _holds_suggestions(files[0]):  # The typed keys describe the user's own file.
            config = DataConfig(blank_labels=config.blank_labels, rejects=config.rejects)
            key_column = None
        return Reader(files, config, True, like, key_column, self._names)

    def _read_ahead(self, files: Sequence[Path]) -> Iterator[Document]:
        with console.quiet():
            like = self._like if files is self._groups[0] else self.layout
            yield from self._open(files, like).rows(pass_over)

    def _labelled_digests(self, files: Sequence[Path]) -> dict[str, bytes]:
        return {d.id: _digest(d.text) for d in self._read_ahead(files) if d.is_labelled}

    def _shares_ids(self, files: Sequence[Path], later: Mapping[str, bytes]) -> bool:
        """Tell whether an id means the same document here and later, and warn where it does not."""
        shared = [(d.id, _digest(d.text)) for d in self._read_ahead(files) if d.id in later]
        differing = [id_ for id_, digest in shared if digest != later[id_]]
        shares_ids = len(differing) <= len(shared) / 2
        if kept := [id_ for id_ in differing if not shares_ids or _GENERATED_ID.fullmatch(id_)]:
            self.notes.append(
                f"{len(kept):,} ids of {files[0]} come again in a later file with another text: "
                f"{console.some(kept, _IDS_NAMED)}. Both documents of each are kept. If the "
                "later one is a correction, remove the earlier."
            )
        return shares_ids


def _is_replaced(document: Document, later: Mapping[str, bytes], shares_ids: bool) -> bool:
    if shares_ids and not _GENERATED_ID.fullmatch(document.id):
        return True
    return _digest(document.text) == later[document.id]


def _digest(text: str) -> bytes:
    """Hash a text, apart from the spacing that spreadsheets and labelling tools change."""
    return hashlib.sha256(" ".join(text.split()).encode()).digest()[:_DIGEST_BYTES]


def _holds_suggestions(path: Path) -> bool:
    with suppress(DataError), located(path):
        first = next(open_table(path, DataConfig()).rows, None)
        return first is not None and not first.fault and is_suggestion(first.cells)
    return False
