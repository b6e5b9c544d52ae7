"""A corpus as Documents, with an account of what was detected and of every row."""

import itertools
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from textclf.config import DataConfig, spelt
from textclf.corpus.columns import Layout, detect_layout
from textclf.corpus.document import Document
from textclf.corpus.files import display_names
from textclf.corpus.formats import jsonrows
from textclf.corpus.formats.row import pick
from textclf.corpus.limits import MOST_CHARACTERS, MOST_LABELS, Unreadable, too_long
from textclf.corpus.rejects import Reject, stop
from textclf.corpus.shapes import as_text
from textclf.corpus.source import NO_TEXT, REJECTED, Source, columns_of
from textclf.errors import DataError
from textclf.system import console


class Reader:
    """Making one detects the first file's layout and prints it. See `Source` for the arguments."""

    def __init__(
        self,
        files: Sequence[Path],
        config: DataConfig,
        labelled: bool = True,
        like: Layout | None = None,
        key_column: str | None = None,
        names: Mapping[Path, str] | None = None,
    ) -> None:
        self._names = display_names(files) if names is None else names
        self._files = files
        self._config = config
        self._open = lambda path, like: Source(path, config, labelled, like, key_column)
        self._labelled = labelled
        self._first = self._open(files[0], like)
        self.layout = like if self._first.is_empty else self._first.layout
        self.counts: Counter[str] = Counter(documents=0)
        self.notes: list[str] = []
        self._described = self._describe(self._first)
        others = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
        console.say(f"Reading {files[0]}{others} as {self._first.table.kind}.")
        self._show(self._described)

    def documents(self, reject: Reject = stop) -> Iterator[Document]:
        """Yield every document, once, and then print the account."""
        labels: set[str] = set()
        for number, path in enumerate(self._files):
            source = self._open(path, self.layout) if number else self._first
            self._compare(source)
            for document in source.documents(self._names[path], self.counts, reject):
                labels.update(document.labels)
                if len(labels) > MOST_LABELS:
                    raise DataError(
                        f"{path}: there are more labels than the limit of {MOST_LABELS:,}. "
                        "Check data.label_column and data.label_separator."
                    )
                yield document
            self._compare(source)  # an encoding may show only late in a file
            if source.unlabelled:
                self.notes.append(
                    f"{source.unlabelled:,} rows of {path} have no {source.layout.labels[0]!r} "
                    "field, and count as having no label. Remove them if they are not labelled yet."
                )
        self._account()

    def _compare(self, source: Source) -> None:
        described = self._describe(source)
        changes = {
            key: value
            for key, value in described.items()
            if key.startswith("data.") and value != self._described.get(key)
        }
        if changes:
            console.say(f"In {source.path}:")
            self._show(changes)
            self._described = described

    def _account(self) -> None:
        fates = ", ".join(f"{count:,} {fate}" for fate, count in self.counts.items())
        console.say(f"Read {self.counts.total():,} rows: {fates}.")
        if count := self.counts[NO_TEXT]:
            self.notes.append(
                f"{count:,} rows have no text and were left out. If that is a surprise, check "
                "data.text_column."
            )
        if count := self.counts[REJECTED]:
            self.notes.append(
                f"{count:,} bad rows were skipped. See {self._config.rejects}, and mend them."
            )

    def _describe(self, source: Source) -> dict[str, str]:
        if source.is_empty:
            return {}
        layout, facts = source.layout, dict(source.table.facts)
        facts["data.text_column"] = _listed(layout.text)
        if self._labelled:
            facts["data.label_column"] = _listed(layout.labels) + " (0/1)" * layout.flags
            if not layout.flags:
                marks = map(spelt, layout.notation.separators)
                facts["data.label_separator"] = " and ".join(marks) or "none"
        facts["data.id_column"] = layout.id or "none"
        used = {*layout.text, *layout.labels, layout.id}
        if unused := [name for name, c in source.columns.items() if c.texts and name not in used]:
            facts["other columns"] = _listed(unused)
        if self._labelled:
            facts["first labels"] = _listed([repr(name) for name in source.first_labels])
        return facts

    @staticmethod
    def _show(facts: dict[str, str]) -> None:
        for key, value in facts.items():
            console.say(f"  {key:22}{value}")


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(name[:40].replace("\n", " ") for name in names[:8])
    return shown + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")


def read_standard_input(config: DataConfig, like: Layout | None) -> Iterator[Document]:
    """Read one document a line as it arrives: plain text, or JSON if the first line is that."""

    def lines() -> Iterator[tuple[int, str]]:
        for number in itertools.count(1):
            if not (raw := sys.stdin.buffer.readline(MOST_CHARACTERS + 1)):
                return
            if len(raw) > MOST_CHARACTERS:
                raise too_long(number)
            try:
                yield number, raw.decode(config.encoding or "utf-8-sig").rstrip("\r\n")
            except UnicodeError:
                raise Unreadable("this is not UTF-8. Type data.encoding=NAME.", number) from None

    try:
        stream = lines()
        first = list(itertools.islice(stream, 1))
        stream = itertools.chain(first, stream)
        if not first or not first[0][1].replace(" ", "").startswith('{"'):
            yield from (Document(str(number), line) for number, line in stream)
            return
        layout = None
        for row in jsonrows.from_lines(stream).rows:
            if row.fault:
                raise Unreadable(row.fault, row.line)
            layout = layout or detect_layout(columns_of([row.cells]), True, config, False, like)
            text = layout.text_of(row.cells)
            id_ = "" if layout.ignores_ids else as_text(pick(row.cells, layout.id or "id"))
            id_ = id_ or str(row.line)
            id_, text = (part.encode(errors="replace").decode() for part in (id_, text))
            yield Document(id_, text)
    except Unreadable as error:
        raise DataError(f"standard input:{error.line or 1}: {error}") from None
