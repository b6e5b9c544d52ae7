"""One file, opened: its rows, its layout, and the documents that these give."""

import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from textclf.config import DataConfig
from textclf.corpus.columns import Layout, detect_layout, find_column
from textclf.corpus.document import Document
from textclf.corpus.formats import open_table
from textclf.corpus.formats.row import Row, paths, peek, pick, row_size
from textclf.corpus.labels import BadLabels, read_flag
from textclf.corpus.limits import MOST_CHARACTERS, Unreadable, too_long
from textclf.corpus.merging import Survey
from textclf.corpus.notation import detect_notation
from textclf.corpus.rejects import Reject
from textclf.corpus.shapes import Column, as_text
from textclf.errors import DataError

NO_TEXT, MERGED, REJECTED = "without text", "merged into an earlier row", "rejected"
IGNORED = "passed over in annotation"
_DAMAGE = (
    *(EOFError, OSError, SyntaxError, KeyError, ValueError, NotImplementedError),
    *(lzma.LZMAError, zlib.error, zipfile.BadZipFile, pa.ArrowException),
)


@contextmanager
def located(path: Path) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise DataError(f"{path}{f':{error.line}' if error.line else ''}: {error}") from None
    except _DAMAGE as error:
        if getattr(error, "errno", None):
            raise
        raise DataError(f"{path} is damaged or cut short ({error}). Save it again.") from error


class Source:
    """labelled: labels must be there, and rows without text are left out

    like: the layout of a related file
    key_column: fills `Document.key`
    """

    def __init__(
        self,
        path: Path,
        config: DataConfig,
        labelled: bool,
        like: Layout | None = None,
        key_column: str | None = None,
    ) -> None:
        self.path, self._config, self._labelled = path, config, labelled
        self._plan: dict[int, tuple[str, ...] | None] = {}
        self.unlabelled = 0  # rows that lack the labels' field altogether
        with located(path):
            self.table = open_table(path, config)
            sample, self.table.rows = peek(self.table.rows, row_size)
            good = [row.cells for row in sample if not row.fault]
            if sample and not good:
                raise Unreadable(sample[0].fault, sample[0].line)
            self.is_empty = not good
            self.columns = columns_of(good)
            self.layout = like or Layout([], [], False, None, 0)
            self.first_labels: list[str] = []
            if good:
                self._key = key_column and find_column(key_column, self.columns, "split.column")
                self._detect(good, like)

    def _detect(self, sample: list[dict[str, Any]], like: Layout | None) -> None:
        config, columns = self._config, dict(self.columns)
        if self._key and self._key not in (config.id_column, config.label_column):
            del columns[self._key]
        self.layout = detect_layout(columns, self.table.named, config, self._labelled, like)
        if not self.layout.labels:
            return
        try:
            cells = [self._label_cells(row) for row in sample]
            self._learn_notation(cells, like)
            found = [self._lenient_labels(row) for row in cells]
            is_long = max(map(len, found)) < 2 and not self.layout.flags
            if config.merge_rows or (is_long and (self._labelled or self.layout.id)):
                self._survey(like)
            self.first_labels = list(dict.fromkeys(name for row in found for name in row))
        except Unreadable:
            if self._labelled:
                raise

    def _learn_notation(self, rows: list[list[Any]], like: Layout | None) -> None:
        if not self.layout.flags:
            notation = detect_notation(
                rows, self._config.label_separator, like.notation if like else None
            )
            self.layout = replace(self.layout, notation=notation)

    def _survey(self, like: Layout | None) -> None:
        """Rows of one document may lie far apart, and a separator may first occur late."""
        survey, wanted = Survey(), self._config.merge_rows
        for row in open_table(self.path, self._config).rows:
            if isinstance(document := self._document(row, "", with_labels=False), Document):
                survey.add(document.id, document.text, self._label_cells(row.cells))
        self._learn_notation(survey.used_cells(), like)
        is_long = all(len(self._lenient_labels(cells)) < 2 for cells in survey.cells)
        if wanted or (wanted is None and is_long):
            self._plan = survey.plan(self._lenient_labels, bool(self.layout.id), wanted)

    def _label_cells(self, cells: dict[str, Any]) -> list[Any]:
        is_denied = _verdict(cells) == "reject"
        return [None if is_denied else pick(cells, name) for name in self.layout.labels]

    def _labels(self, cells: list[Any]) -> tuple[str, ...]:
        layout = self.layout
        if layout.flags:
            pairs = zip(layout.labels, cells, strict=True)
            return tuple(name for name, cell in pairs if cell != "0" and read_flag(cell))
        if len(cells) == 1:
            return layout.notation.read(cells[0])
        return tuple(dict.fromkeys(name for cell in cells for name in layout.notation.read(cell)))

    def _lenient_labels(self, cells: list[Any]) -> tuple[str, ...]:
        with suppress(BadLabels):
            return self._labels(cells)
        return ()

    def _document(self, row: Row, number: str, with_labels: bool) -> Document | Row | None:
        """Return a document, a bad row, or None for a row without text or an answer."""
        if row.fault:
            return row
        layout, cells = self.layout, row.cells
        text = layout.text_of(cells)
        if self._labelled and (not text or _verdict(cells) == "ignore"):
            return None
        if len(text) > MOST_CHARACTERS:
            raise too_long(row.line)
        id_ = (as_text(pick(cells, layout.id)) if layout.id else "") or number
        labels: tuple[str, ...] = ()
        try:
            if with_labels:
                labels = self._labels(self._label_cells(cells))
                if not labels and not any(_has(cells, name) for name in layout.labels):
                    self.unlabelled += 1
            if not (text.isascii() and (id_ + "".join(labels)).isascii()):
                "".join([id_, text, *labels]).encode()
        except BadLabels as error:
            return row._replace(fault=f"{error}. Mend the cell, or check data.label_column.")
        except UnicodeError:
            fault = "this row has bytes that are not text. Mend it, or check data.encoding."
            return row._replace(fault=fault)
        return Document(id_, text, labels, as_text(pick(cells, self._key)) if self._key else "")

    def documents(self, name: str, counts: Counter[str], reject: Reject) -> Iterator[Document]:
        """Yield the documents once, and count every row under what became of it."""
        place = 0  # among the rows that a survey saw
        with located(self.path):
            for row in self.table.rows:
                found = self._document(row, f"{name}:{row.number}", self._labelled)
                labels: tuple[str, ...] | None = ()
                if self._plan and isinstance(  # A row with bad labels was a document to the survey.
                    self._document(row, "", False) if isinstance(found, Row) else found, Document
                ):
                    labels = self._plan.get(place, ())
                    place += 1
                if found is None:
                    counts[IGNORED if _verdict(row.cells) == "ignore" else NO_TEXT] += 1
                elif isinstance(found, Row):
                    reject(self.path, found)
                    counts[REJECTED] += 1
                elif labels is None:
                    counts[MERGED] += 1
                else:
                    counts["documents"] += 1
                    yield found._replace(labels=labels) if labels else found
        counts.update(+self.table.passed)


def _verdict(cells: dict[str, Any]) -> Any:
    """Return Prodigy's answer. To reject one label denies it; to reject a choice says nothing."""
    answer = cells.get("answer") if "_input_hash" in cells else None
    return "ignore" if answer == "reject" and "label" not in cells else answer


def _has(cells: dict[str, Any], name: str) -> bool:
    return name in cells or name.partition(".")[0] in cells


def columns_of(rows: list[dict[str, Any]]) -> dict[str, Column]:
    names = dict.fromkeys(name for cells in rows for name in paths(cells))
    parents = {  # named only because they are empty in some rows
        name[:at]
        for name in names
        for at, mark in enumerate(name)
        if mark == "." and not any(name in cells for cells in rows)
    }
    return {n: Column([pick(cells, n) for cells in rows]) for n in names if n not in parents}
