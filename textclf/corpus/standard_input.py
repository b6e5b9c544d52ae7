"""Standard input: a document a line, each as soon as it arrives, or else a whole file."""

import itertools
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

from textclf.config import DataConfig
from textclf.corpus.decoding import Decoder, Line, Lines
from textclf.corpus.detect import names
from textclf.corpus.detect.columns import detect_layout
from textclf.corpus.detect.header import MOST_TITLE_ROWS
from textclf.corpus.detect.shapes import columns_of
from textclf.corpus.documents import Document
from textclf.corpus.formats import json_lines
from textclf.corpus.layout import Layout
from textclf.corpus.limits import MOST_CHARACTERS, Unreadable
from textclf.errors import DataError
from textclf.system.scratch import new_scratch_folder

_BLOCK = 1 << 16
_MARKS = re.compile("[\t,;|，]")
_JSON_LINE = re.compile(r'\s*\{\s*".*\}\W*$')
# JSON that spans lines, Excel's declaration, fastText's labels, and bytes that are not text.
_NO_TEXT = re.compile(r'\s*([\[{]\s*$|\[\s*[{\["]|\{\s*")|"?sep=.|.*__label__|.*[\0-\x08]|PAR1')


class StandardInput:
    """Looks at the first line, to tell texts and JSON Lines from a file that must be read whole.

    related: the training file's layout, which is followed as far as the input has its columns
    """

    def __init__(self, config: DataConfig, related: Layout | None) -> None:
        self._config, self._related = config, related
        stream = cast(BufferedReader, sys.stdin.buffer)
        blocks = iter(lambda: stream.read1(_BLOCK), b"")
        head = bytearray()
        for block in blocks:
            head += block
            if b"\n" in block or b"\r" in block or len(head) > MOST_CHARACTERS:
                break
        self._blocks = itertools.chain([bytes(head)], blocks)
        self._head = head.decode(config.encoding or "utf-8-sig", "replace")
        self._first = re.split("[\r\n]", self._head, maxsplit=1)[0]

    @property
    def has_document_a_line(self) -> bool:
        """Whether each line can be answered as it arrives."""
        config, first = self._config, self._first
        if config.delimiter == "none" or sys.stdin.isatty() or _JSON_LINE.match(first):
            return True
        is_typed_as_table = config.delimiter or config.header is not None or config.text_column
        return not (is_typed_as_table or _NO_TEXT.match(first) or self._starts_table())

    def documents(self) -> Iterator[Document]:
        """Yield plain texts, or JSON if the first line is that. A generated id is the line."""
        lines = _TextLines(Decoder(self._blocks, self._config.encoding or "utf-8"))
        try:
            if _JSON_LINE.match(self._first) and self._config.delimiter != "none":
                yield from _json_documents(lines, self._config, self._related)
            else:
                yield from (Document(str(n), text, own_row={"text": text}) for n, text in lines)
        except Unreadable as error:
            raise DataError(f"standard input:{error.line or 1}: {error}") from None

    def save_to_file(self) -> Path:
        """Copy all of the input to a file that lasts as long as the process."""
        path = new_scratch_folder() / "standard input"
        with path.open("wb") as file:
            file.writelines(self._blocks)
        return path

    def _starts_table(self) -> bool:
        """Tell a header among the lines that have arrived, or a row like the training file's."""
        related, lines = self._related, self._head.splitlines()[:MOST_TITLE_ROWS]
        if related and (related.label_first or 1 < related.width <= len(_MARKS.split(self._first))):
            return True
        known = {"text", *(name.casefold() for name in (related.text if related else ()))}
        for number, line in enumerate(lines):
            cells = [cell.strip(" \"'") for cell in _MARKS.split(line)]
            is_short = all(len(cell.split()) <= 2 for cell in cells)
            has_names = len(cells) > 1 and is_short and any(map(names.is_familiar, cells))
            has_text = not known.isdisjoint(map(str.casefold, cells))
            if has_names or (has_text and (len(cells) > 1 or not number)):
                return True
        return "\t" in self._first


class _TextLines(Lines):
    """Refuses a line that has bytes which are not text."""

    def __next__(self) -> Line:
        number, text = super().__next__()
        if text != _encodable(text):
            raise Unreadable("this is not UTF-8. Type data.encoding=NAME.", number)
        return number, text


def _json_documents(lines: Lines, config: DataConfig, related: Layout | None) -> Iterator[Document]:
    layout = None
    for row in json_lines.read(lines).rows:
        if row.fault:
            raise Unreadable(row.fault, row.line)
        if layout is None:
            layout = _layout_of(row.cells, config, related)
        id_ = layout.id_of(row.cells) or str(row.line)
        text, cells = _encodable(layout.text_of(row.cells)), layout.features_of(row.cells)
        yield Document(_encodable(id_), text, cells=cells, own_row=row.cells)


def _layout_of(first: dict[str, Any], config: DataConfig, related: Layout | None) -> Layout:
    """Detect the layout from the first record alone, since the next may be long in coming."""
    columns = columns_of([first])
    layout = detect_layout(columns, has_names=True, config=config, labelled=False, related=related)
    if layout.id or layout.ignores_ids:
        return layout
    return replace(layout, id="id")  # Later records may have one.


def _encodable(text: str) -> str:
    """Put a question mark for half a surrogate pair."""
    return text.encode(errors="replace").decode()
