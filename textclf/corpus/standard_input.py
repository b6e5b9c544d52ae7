"""Documents from standard input, one a line, each as soon as it arrives."""

import itertools
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from textclf.config import DataConfig
from textclf.corpus.decoding import Line
from textclf.corpus.detect.columns import detect_layout
from textclf.corpus.detect.shapes import columns_of
from textclf.corpus.document import Document
from textclf.corpus.formats import json_lines
from textclf.corpus.layout import Layout
from textclf.corpus.limits import MOST_CHARACTERS, Unreadable, too_long
from textclf.errors import DataError


def read_standard_input(config: DataConfig, like: Layout | None) -> Iterator[Document]:
    """Read plain texts, or JSON if the first line is that. A generated id is the line's number.

    like: the training file's layout, which JSON follows as far as it has its fields
    """
    try:
        lines = _lines(config.encoding or "utf-8-sig")
        first = next(lines, None)
        if first is None:
            return
        lines = itertools.chain([first], lines)
        _, first_text = first
        if first_text.replace(" ", "").startswith('{"'):
            yield from _json_documents(lines, config, like)
        else:
            yield from (Document(str(n), text, columns={"text": text}) for n, text in lines)
    except Unreadable as error:
        raise DataError(f"standard input:{error.line or 1}: {error}") from None


def _lines(encoding: str) -> Iterator[Line]:
    for number in itertools.count(1):
        raw = sys.stdin.buffer.readline(MOST_CHARACTERS + 1)
        if not raw:
            return
        if len(raw) > MOST_CHARACTERS:
            raise too_long(number)
        try:
            yield number, raw.decode(encoding).rstrip("\r\n")
        except UnicodeError:
            raise Unreadable("this is not UTF-8. Type data.encoding=NAME.", number) from None


def _json_documents(
    lines: Iterable[Line], config: DataConfig, like: Layout | None
) -> Iterator[Document]:
    layout = None
    for row in json_lines.read(lines).rows:
        if row.fault:
            raise Unreadable(row.fault, row.line)
        if layout is None:
            layout = _layout_of(row.cells, config, like)
        id_ = layout.id_of(row.cells) or str(row.line)
        yield Document(_encodable(id_), _encodable(layout.text_of(row.cells)), columns=row.cells)


def _layout_of(first: dict[str, Any], config: DataConfig, like: Layout | None) -> Layout:
    """Detect the layout from the first record alone, since the next may be long in coming."""
    columns = columns_of([first])
    layout = detect_layout(columns, has_names=True, config=config, labelled=False, like=like)
    if layout.id or layout.ignores_ids:
        return layout
    return replace(layout, id="id")  # Later records may have one.


def _encodable(text: str) -> str:
    """Put a question mark for half a surrogate pair."""
    return text.encode(errors="replace").decode()
