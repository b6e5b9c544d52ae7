"""Rows of cells, from CSV or a sheet, under their header. Titles and totals are passed over."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from textclf.config import DataConfig
from textclf.corpus.blocks import strip_cells
from textclf.corpus.cells import is_number
from textclf.corpus.detect.header import extra_header_lines, filled_rows, find_header, has_row_names
from textclf.corpus.detect.tails import fold_tail
from textclf.corpus.rows import Block, Row, Table, peek, row_size
from textclf.system import arrow

_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|合计|总计|итого", re.IGNORECASE)


@dataclass(frozen=True)
class _Frame:
    """Where a table lies in its grid."""

    first_line: int
    header: list[str]  # a cell for each column, blank where it has no name
    header_lines: set[int]  # header rows that are not a copy of `header`
    is_ragged: bool


def read(
    kind: str,
    rows: Iterator[Row],
    config: DataConfig,
    is_ragged: bool = False,
    tail: int | None = None,
    next_block: Callable[[int], Block | None] | None = None,
) -> Table:
    """Turn rows that are lists of cells into rows of named cells.

    is_ragged: rows may end early, as a sheet's do
    tail: the index from which a row's cells are its labels, however many
    next_block: gives the rows after the one of a number as columns, if it can
    """
    sample, rows = peek(rows, row_size)
    frame = _find_frame(sample, config, is_ragged)
    has_names = any(frame.header)
    facts = {"data.header": f"line {frame.first_line}" if has_names else "none"}
    skipped: Counter[str] = Counter()
    body = _body(rows, frame, skipped)
    if tail:
        frame = replace(frame, header=_padded(frame.header, tail + 1)[: tail + 1])
        body = (fold_tail(row, tail) for row in body)
    titles = _titles(frame, sample) if has_names else {}
    table = Table(kind, _name_cells(body, frame, skipped), facts, skipped, has_names, titles=titles)
    if next_block and not tail:
        table.next_block = lambda last, _: _name_columns(next_block(last), frame)
    return table


def _name_columns(block: Block | None, frame: _Frame) -> Block | None:
    """Name a block's columns, unless any of its rows might have to be left out."""
    if not block or block.columns.num_columns != len(frame.header):
        return None
    is_blank = is_header = np.ones(len(block.columns), bool)
    for column, title in zip(block.columns.columns, frame.header, strict=True):
        if is_blank.any() or is_header.any():
            cells = strip_cells(column)
            is_blank = is_blank & (cells.sizes == 0)
            is_header = is_header & arrow.compute.equal(cells.to_arrow(), title).to_numpy(False)
    [last] = block.cells(block.columns[-1:])
    if is_blank.any() or is_header.any() or _looks_like_totals(list(last.values())):
        return None
    return block._replace(columns=block.columns.rename_columns(_column_names(frame.header)))


def _titles(frame: _Frame, sample: list[Row]) -> dict[str, str]:
    """Return the header's cell for each column, with any spaces that the file has around it."""
    written = next((row.as_written for row in sample if row.line == frame.first_line), None) or ()
    untrimmed = {cell.strip(): cell for cell in written if isinstance(cell, str) and cell.strip()}
    titles = [untrimmed.get(name, name) for name in frame.header]
    return dict(zip(_column_names(frame.header), titles, strict=True))


def _find_frame(sample: list[Row], config: DataConfig, is_ragged: bool) -> _Frame:
    first_line, header = find_header(sample, config)
    if header is None:
        widths = [len(row.cells) for row in sample if not row.fault and row.line >= first_line]
        return _Frame(first_line, [""] * _table_width(widths, is_ragged), set(), is_ragged)
    body = [row for row in filled_rows(sample) if row.line > first_line]
    if is_ragged:
        header = _padded(header, max(len(row.cells) for row in sample))
    elif has_row_names(header, body):
        return _Frame(first_line, ["", *header], {first_line}, is_ragged)
    return _Frame(first_line, header, extra_header_lines(body), is_ragged)


def _table_width(widths: list[int], is_ragged: bool) -> int:
    if not widths:
        return 1
    if is_ragged:
        return max(widths)
    [(usual, _)] = Counter(widths).most_common(1)
    return usual


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))


def _body(rows: Iterable[Row], frame: _Frame, skipped: Counter[str]) -> Iterator[Row]:
    """Leave out blank rows, titles and headers, and count them."""
    has_names = any(frame.header)
    has_one_column = len(frame.header) == 1
    for row in rows:
        is_blank = not row.fault and not any(row.cells)
        if is_blank and not (has_one_column and len(row.cells) == 1):  # `""` is an empty text.
            skipped["blank"] += 1
        elif row.line < frame.first_line:
            skipped["above the table"] += 1
        elif row.line in frame.header_lines or (has_names and row.cells == frame.header):
            skipped["header"] += 1
        else:
            yield row


def _name_cells(rows: Iterable[Row], frame: _Frame, skipped: Counter[str]) -> Iterator[Row]:
    """Put each cell under its column's name, and leave out a last row of totals."""
    columns = _column_names(frame.header)
    width, fewest_cells = len(columns), _fewest_cells(frame)
    possible_totals = None  # held back until it is known whether it is the last row
    for row in rows:
        if possible_totals:
            yield possible_totals
            possible_totals = None
        cells = row.cells
        if row.fault:
            yield row
        elif len(cells) < fewest_cells or any(cells[width:]):
            yield row._replace(
                fault=f"this row has {len(cells)} cells instead of {width}. Put quotes around "
                "cells that hold the delimiter or a line break, or check data.delimiter."
            )
        else:
            if len(cells) < width:
                cells = _padded(cells, width)
            by_name = dict(zip(columns, cells, strict=False))
            named = Row(row.line, row.number, by_name, "", row.as_written)
            if width > 1 and _looks_like_totals(cells):
                possible_totals = named
            else:
                yield named
    if possible_totals:
        skipped["totals"] += 1


def _column_names(header: list[str]) -> list[str]:
    """Call a nameless column by its number, and a second `tag` by `tag 2`."""
    uses: Counter[str] = Counter()
    columns = []
    for number, name in enumerate(header, 1):
        uses[name] += 1
        if not name:
            columns.append(str(number))
        elif uses[name] > 1:
            columns.append(f"{name} {uses[name]}")
        else:
            columns.append(name)
    return columns


def _fewest_cells(frame: _Frame) -> int:
    """A row must reach the last column that has a name."""
    if frame.is_ragged:
        return 0
    named = [number for number, name in enumerate(frame.header, 1) if name]
    return max(named, default=len(frame.header))


def _looks_like_totals(cells: list[str]) -> bool:
    return bool(_TOTAL.fullmatch(cells[0])) and all(is_number(str(c)) for c in cells[1:] if c)
