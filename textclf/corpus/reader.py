"""A corpus as Documents, with an account of what was detected and of every row."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from textclf.config import DataConfig
from textclf.corpus import checks, whole_files
from textclf.corpus.detect.names import BEST, BODY, rank
from textclf.corpus.documents import Document, Documents, gather
from textclf.corpus.file_group import FileGroup, Findings, describe, show
from textclf.corpus.files import display_names
from textclf.corpus.formats import open_table
from textclf.corpus.labels import Notation
from textclf.corpus.layout import Layout
from textclf.corpus.rejects import Reject, stop
from textclf.corpus.rows import Row, Table
from textclf.corpus.source import DOCUMENTS, MERGED, UNLABELLED, Source, SplitColumn, located
from textclf.corpus.tools.votes import Answer, vote
from textclf.errors import DataError
from textclf.system import log
from textclf.text.identity import document_keys

_FILES_TRIED = 3
_MOST_GROUPS = 4096


class Reader:
    """Reads files as one corpus. Making one detects the first file's layout and reports it.

    labelled: labels must be there, and rows without text are left out
    related: the layout of a related file, which is followed as far as these files have its columns
    split_column: the column that fills `Documents.split_values`
    names: what generated ids call each file; by default `display_names(files)`
    """

    def __init__(
        self,
        files: Sequence[Path],
        config: DataConfig,
        labelled: bool = True,
        related: Layout | None = None,
        split_column: SplitColumn | None = None,
        names: Mapping[Path, str] | None = None,
    ) -> None:
        self._files, self._config, self._labelled = files, config, labelled
        names = display_names(files) if names is None else names
        follows_whole_files = related is not None and related.whole_files and len(files) > 1
        self._has_whole_files = (
            are_documents(files, config, related) if labelled else follows_whole_files
        )
        if self._has_whole_files:
            self._first = self._open_whole_files(related, split_column)
        else:
            self._first = Source(files[0], config, labelled, related, split_column)
        self.layout = related if self._first.is_empty else self._first.layout
        is_by_annotator = self._first.adapters.has_file_for_each_annotator
        self._joins_annotators = labelled and len(files) > 1 and is_by_annotator
        packed = sum(path.stat().st_size for path in files)
        tables = files[:1] if self._has_whole_files else files
        self._all = FileGroup(
            tables, names, config, labelled, split_column, related, self.layout, packed
        )
        self.findings = Findings()  # of the files read so far
        self.counts = self.findings.account.counts  # the rows read, by what became of them
        self.accounts = [(files[0], self.findings.account)]  # one for each source, with its name
        self.notes: list[str] = []  # warnings, complete once the documents are read

        self._shown_facts = describe(self._first, labelled)
        others = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
        log.info(f"Reading {files[0]}{others} as {self._first.table.kind}.")
        show(self._shown_facts)

    def batches(self, reject: Reject = stop, keeps_own_rows: bool = False) -> Iterator[Documents]:
        """Yield every document, once, and then report the account. Bad rows go to `reject`."""
        batches = self._all.batches(
            self.findings, reject, self._show_changes, keeps_own_rows, self._first
        )
        yield from (
            gather(_merge_annotators(batches, self.findings)) if self._joins_annotators else batches
        )
        self.finish()

    def groups(self) -> list[FileGroup]:
        """Divide the files for workers to read, in place of `batches`. There may be none.

        Pass each group's findings to `take` in order, and then call `finish`.
        """
        if self._has_whole_files or self._joins_annotators:
            return []
        files, size = self._files, math.ceil(len(self._files) / _MOST_GROUPS)
        parts = [files[first : first + size] for first in range(0, len(files), size)]
        names = [{path: self._all.names.get(path, "") for path in part} for part in parts]
        return [
            replace(self._all, files=part, names=names[number], is_first=not number)
            for number, part in enumerate(parts)
        ]

    def take(self, findings: Findings, reject: Reject) -> None:
        """Count and show what a worker found in the next group."""
        for path, row in findings.rejects:
            reject(path, row)
        self.findings.add(findings)
        for path, facts in findings.facts:
            self._show_changes(path, facts)
            self.findings.check_limits(path, self._all.packed)

    def finish(self) -> None:
        """Report the account, and settle the layout and the notes."""
        found, config = self.findings, self._config
        self.layout = found.layout or self.layout
        outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in self.counts.items())
        log.info(f"Read {self.counts.total():,} rows: {outcomes}.")
        self.notes = list(dict.fromkeys([*found.notes, *checks.about_rows(found.account, config)]))

    def _open_whole_files(self, related: Layout | None, split_column: SplitColumn | None) -> Source:
        files, labelled = self._files, self._labelled
        fixed = {"text_column": "text", "label_column": "labels", "id_column": "id"}
        as_written = {"merge_rows": False, "label_separator": "none", "label_threshold": 0.0}
        blanks = {"blank_labels": self._config.blank_labels or UNLABELLED}
        config = self._config.model_copy(update=fixed | as_written | blanks)

        def opener(_folder: Path, _config: DataConfig) -> Table:
            return whole_files.read(files, self._config, labelled)

        source = Source(whole_files.root_of(files), config, labelled, related, split_column, opener)
        source.layout = replace(source.layout, notation=Notation(), whole_files=True)
        return source

    def _show_changes(self, path: Path, facts: dict[str, str]) -> None:
        """Report the keys whose detected values differ from those last shown."""
        changes = {
            key: value
            for key, value in facts.items()
            if key.startswith("data.") and value != self._shown_facts.get(key)
        }
        if changes:
            log.info(f"In {path}:")
            show(changes)
            self._shown_facts = facts


def are_documents(files: Sequence[Path], config: DataConfig, related: Layout | None = None) -> bool:
    """Tell whether files are labelled documents, one each, rather than the parts of a table."""
    follows = related is not None and related.whole_files and len(files) > 1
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


def _merge_annotators(batches: Iterable[Documents], findings: Findings) -> Iterator[Document]:
    """Yield each document of several annotators' files once, with the labels of their `vote`."""
    copies: dict[tuple[str, int], list[Document]] = {}
    for batch in batches:
        for document, key in zip(batch, document_keys(batch.texts).tolist(), strict=True):
            copies.setdefault((document.id, key), []).append(document)
    account = findings.account
    for own in copies.values():
        own.sort(key=lambda copy: copy.is_blank or not copy.is_labelled)
        answers = [Answer.of(c.labels) for c in own if c.is_labelled and not c.is_blank]
        labels, is_disputed, is_open = vote(answers)
        account.disputed += is_disputed
        for spare in own[1:]:
            account.counts[DOCUMENTS if spare.is_labelled else UNLABELLED] -= 1
            account.counts[MERGED] += 1
            account.blank -= spare.is_blank and spare.is_labelled
        if is_open:
            account.counts.update({DOCUMENTS: -1, UNLABELLED: 1})
        yield own[0]._replace(labels=labels, is_labelled=own[0].is_labelled and not is_open)
