"""Some consecutive files of a corpus, which any process can read once the layout is known."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from textclf.config import DataConfig
from textclf.corpus import doubts
from textclf.corpus.description import describe
from textclf.corpus.document import Document
from textclf.corpus.layout import Layout
from textclf.corpus.limits import FREE_BYTES, MOST_LABELS, check_expansion
from textclf.corpus.rejects import Reject, stop
from textclf.corpus.rows import Row
from textclf.corpus.source import MOST_ROWS_NAMED, Account, Source, located
from textclf.errors import DataError

Show = Callable[[Path, dict[str, str]], None]  # takes what was detected in a file


@dataclass
class Findings:
    """What reading some files has shown, apart from their documents."""

    account: Account = field(default_factory=Account)
    labels: set[str] = field(default_factory=set)
    characters: int = 0
    notes: list[str] = field(default_factory=list)
    titles: dict[str, str] = field(default_factory=dict)  # as `Table` has them
    types: dict[str, Any] = field(default_factory=dict)
    layout: Layout | None = None  # of the corpus's first file, once it is read
    # What a worker keeps for the process that talks to the user:
    rejects: list[tuple[Path, Row]] = field(default_factory=list)
    facts: list[tuple[Path, dict[str, str]]] = field(default_factory=list)

    def add(self, later: "Findings") -> None:
        """Take in those of the next files."""
        account = self.account
        account.counts.update(later.account.counts)
        account.blank += later.account.blank
        account.unchecked += later.account.unchecked
        account.without_text = [*account.without_text, *later.account.without_text]
        del account.without_text[MOST_ROWS_NAMED:]
        self.labels |= later.labels
        self.characters += later.characters
        self.notes += later.notes
        self.titles |= later.titles
        self.types |= later.types
        self.layout = self.layout or later.layout

    def check_limits(self, path: Path, packed: int) -> None:
        """Refuse too many labels, or too much text from `packed` bytes, which all files share."""
        if len(self.labels) > MOST_LABELS:
            raise DataError(
                f"{path}: there are more labels than the limit of {MOST_LABELS:,}. "
                "Check data.label_column and data.label_separator."
            )
        if self.characters > FREE_BYTES:
            with located(path):
                check_expansion(self.characters, packed)


@dataclass(frozen=True)
class FileGroup:
    """Files, with how to read them. `Reader` explains the fields that it shares."""

    files: Sequence[Path]
    names: Mapping[Path, str]
    config: DataConfig
    labelled: bool
    key_column: str | None
    like: Layout | None  # for the corpus's first file
    layout: Layout | None  # of that file, which the others follow
    packed: int  # the bytes of the whole corpus
    is_first: bool = True

    def rows(
        self,
        findings: Findings,
        reject: Reject,
        show: Show,
        with_columns: bool = False,
        first: Source | None = None,
    ) -> Iterator[Document]:
        """Yield the documents, and add to `findings`. `first` is the first file, if it is open."""
        for number, path in enumerate(self.files):
            leads = self.is_first and not number
            like = self.like if leads else self.layout
            source = (leads and first) or Source(
                path, self.config, self.labelled, like, self.key_column
            )
            show(source.path, describe(source, self.labelled))
            findings.titles |= source.table.titles
            findings.types |= source.table.types
            name = self.names.get(source.path, "")
            for document in source.documents(name, findings.account, reject, with_columns):
                findings.labels.update(document.labels)
                findings.characters += len(document.text)
                findings.check_limits(source.path, self.packed)
                yield document
            # An encoding or a label may show only late in a file.
            show(source.path, describe(source, self.labelled))
            findings.notes += source.table.notes
            findings.notes += doubts.about_columns(source, self.config, self.labelled)
            if leads and not source.is_empty:
                findings.layout = source.layout

    def rows_on_worker(self, findings: Findings, with_columns: bool = False) -> Iterator[Document]:
        """Do what `rows` does, and keep in `findings` what `Reader.take` then passes on."""

        def keep_reject(path: Path, row: Row) -> None:
            findings.rejects.append((path, row))

        def keep_facts(path: Path, facts: dict[str, str]) -> None:
            findings.facts.append((path, facts))

        reject = keep_reject if self.config.rejects else stop
        return self.rows(findings, reject, keep_facts, with_columns)
