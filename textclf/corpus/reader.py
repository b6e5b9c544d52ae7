"""A corpus as Documents, with an account of what was detected and of every row."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from textclf.config import DataConfig
from textclf.corpus.description import describe, show
from textclf.corpus.document import Document
from textclf.corpus.files import display_names
from textclf.corpus.layout import Layout
from textclf.corpus.limits import MOST_LABELS
from textclf.corpus.rejects import Reject, stop
from textclf.corpus.source import DOCUMENTS, NO_TEXT, REJECTED, Source
from textclf.errors import DataError
from textclf.system import console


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
        self._first = self._open(files[0], like)
        self.layout = like if self._first.is_empty else self._first.layout
        self.counts = Counter({DOCUMENTS: 0})  # the rows read, by what became of them
        self.notes: list[str] = []  # warnings, complete once the documents are read

        self._shown_facts = describe(self._first, labelled)
        others = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
        console.say(f"Reading {files[0]}{others} as {self._first.table.kind}.")
        show(self._shown_facts)

    def documents(self, reject: Reject = stop) -> Iterator[Document]:
        """Yield every document, once, and then print the account. Bad rows go to `reject`."""
        labels: set[str] = set()
        for source in self._sources():
            self._show_changes(source)
            for document in source.documents(self._names[source.path], self.counts, reject):
                labels.update(document.labels)
                if len(labels) > MOST_LABELS:
                    raise DataError(
                        f"{source.path}: there are more labels than the limit of {MOST_LABELS:,}. "
                        "Check data.label_column and data.label_separator."
                    )
                yield document
            self._show_changes(source)  # An encoding may show only late in a file.
            if count := source.rows_without_label_field:
                self.notes.append(
                    f"{count:,} rows of {source.path} have no {source.layout.labels[0]!r} field, "
                    "and count as having no label. Remove them if they are not labelled yet."
                )
        self._account()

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

    def _account(self) -> None:
        outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in self.counts.items())
        console.say(f"Read {self.counts.total():,} rows: {outcomes}.")
        if count := self.counts[NO_TEXT]:
            self.notes.append(
                f"{count:,} rows have no text and were left out. If that is a surprise, check "
                "data.text_column."
            )
        if count := self.counts[REJECTED]:
            self.notes.append(
                f"{count:,} bad rows were skipped. See {self._config.rejects}, and mend them."
            )
