"""A corpus as Documents, with an account of what was detected and of every row."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from textclf.config import DataConfig
from textclf.corpus import doubts, whole_files
from textclf.corpus.description import describe, show
from textclf.corpus.detect.names import BEST, BODY, rank
from textclf.corpus.document import Document
from textclf.corpus.files import display_names
from textclf.corpus.formats import open_table
from textclf.corpus.labels import Notation
from textclf.corpus.layout import Layout
from textclf.corpus.limits import FREE_BYTES, MOST_LABELS, check_expansion
from textclf.corpus.rejects import Reject, stop
from textclf.corpus.rows import Row, Table
from textclf.corpus.source import UNLABELLED, Account, Source, located
from textclf.errors import DataError
from textclf.system import console

_FILES_TRIED = 3


class Reader:
    """Reads files as one corpus. Making one detects the first file's layout and prints it.

    labelled: labels must be there, and rows without text are left out
    like: the layout of a related file, which is followed as far as these files have its columns
    key_column: the column that fills `Document.key`
    names: what generated ids call each file; by default `display_names(files)`
    """

    def __init__(
        self,
        files: Sequence[Path],
        config: DataConfig,
        labelled: bool = True,
        like: Layout | None = None,
        key_column: str | None = None,
        names: Mapping[Path, str] | None = None,
    ) -> None:
        self._files = files
        self._config = config
        self._labelled = labelled
        self._key_column = key_column
        self._names = display_names(files) if names is None else names
        follows_whole_files = like is not None and like.whole_files and len(files) > 1
        if are_documents(files, config, like) if labelled else follows_whole_files:
            self._first, self._files = self._open_whole_files(like), files[:1]
        else:
            self._first = self._open(files[0], like)
        self.layout = like if self._first.is_empty else self._first.layout
        self._packed = sum(path.stat().st_size for path in files)
        self._account = Account()
        self.counts = self._account.counts  # the rows read, by what became of them
        self.notes: list[str] = []  # warnings, complete once the documents are read
        self.titles: dict[str, str] = {}  # as `Table` has them, of the files read so far
        self.types: dict[str, Any] = {}

        self._shown_facts = describe(self._first, labelled)
        others = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
        console.say(f"Reading {files[0]}{others} as {self._first.table.kind}.")
        show(self._shown_facts)

    def documents(self, reject: Reject = stop) -> Iterator[Document]:
        """Yield the documents that `rows` does, less the unlabelled ones."""
        return (document for document in self.rows(reject) if document.is_labelled)

    def rows(self, reject: Reject = stop, with_columns: bool = False) -> Iterator[Document]:
        """Yield every document, once, and then print the account. Bad rows go to `reject`."""
        labels: set[str] = set()
        notes: list[str] = []
        characters = 0
        for source in self._sources():
            self._show_changes(source)
            self.titles |= source.table.titles
            self.types |= source.table.types
            name = self._names.get(source.path, "")
            for document in source.documents(name, self._account, reject, with_columns):
                labels.update(document.labels)
                if len(labels) > MOST_LABELS:
                    raise DataError(
                        f"{source.path}: there are more labels than the limit of {MOST_LABELS:,}. "
                        "Check data.label_column and data.label_separator."
                    )
                characters += len(document.text)
                if characters > FREE_BYTES:  # which all the files share
                    with located(source.path):
                        check_expansion(characters, self._packed)
                yield document
            self._show_changes(source)  # An encoding or a label may show only late in a file.
            notes += doubts.about_columns(source, self._config, self._labelled)
        if not self._first.is_empty:
            self.layout = self._first.layout
        outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in self.counts.items())
        console.say(f"Read {self.counts.total():,} rows: {outcomes}.")
        blank_labels = self.layout.blank_labels if self.layout else None
        notes += doubts.about_rows(self._account, self._config, blank_labels)
        self.notes = list(dict.fromkeys([*notes, *doubts.about_labels(labels, self._config)]))

    def _open_whole_files(self, like: Layout | None) -> Source:
        files, labelled = self._files, self._labelled
        fixed = {"text_column": "text", "label_column": "labels", "id_column": "id"}
        as_written = {"merge_rows": False, "label_separator": "none", "label_threshold": 0.0}
        blanks = {"blank_labels": self._config.blank_labels or UNLABELLED}
        config = self._config.model_copy(update=fixed | as_written | blanks)

        def opener(_folder: Path, _config: DataConfig) -> Table:
            return whole_files.read(files, self._config, labelled)

        source = Source(
            whole_files.root_of(files), config, labelled, like, self._key_column, opener
        )
        source.layout = replace(source.layout, notation=Notation(), whole_files=True)
        return source

    def _open(self, path: Path, like: Layout | None) -> Source:
        return Source(path, self._config, self._labelled, like, self._key_column)

    def _sources(self) -> Iterator[Source]:
        yield self._first
        for path in self._files[1:]:
            yield self._open(path, self.layout)

    def _show_changes(self, source: Source) -> None:
        """Print the keys whose detected values differ from those last shown."""
        facts = describe(source, self._labelled)
        changes = {
            key: value
            for key, value in facts.items()
            if key.startswith("data.") and value != self._shown_facts.get(key)
        }
        if changes:
            console.say(f"In {source.path}:")
            show(changes)
            self._shown_facts = facts


def are_documents(files: Sequence[Path], config: DataConfig, like: Layout | None = None) -> bool:
    """Tell whether files are labelled documents, one each, rather than the parts of a table."""
    follows = like is not None and like.whole_files and len(files) > 1
    if config.delimiter or config.label_column:
        return False
    if not (follows or whole_files.could_be_documents(files)):
        return False
    return not all(_is_table(path, config) for path in files[:_FILES_TRIED])


def _is_table(path: Path, config: DataConfig) -> bool:
    """Tell a file that has labels of its own, or a header with a familiar name for a column."""
    with suppress(DataError), located(path):
        table = open_table(path, config)
        first = next(table.rows, None)
        if first is None or (table.has_names and not first.fault and _has_familiar_names(first)):
            return True
        return bool(Source(path, config, labelled=True).first_labels)
    return False


def _has_familiar_names(row: Row) -> bool:
    return len(row.cells) > 1 and any(rank(name, BODY) == BEST for name in row.cells)
