"""JSON Lines: one record a line, so that a broken line is only a bad row."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import orjson

from textclf.corpus.decoding import Line, Lines
from textclf.corpus.formats.json_values import as_row, cause, check_depth, decode
from textclf.corpus.rows import Block, Row, Table
from textclf.system import arrow

_CHECKED_LINES = 8


def is_json_lines(head: str) -> bool:
    """Tell JSON Lines, by its first lines, from one JSON value that spans lines."""
    first_lines = head.lstrip().split("\n", _CHECKED_LINES)[:_CHECKED_LINES]
    lines = [line.strip() for line in first_lines if line.strip()]
    if len(lines) < 2:
        return False
    if all(map(_is_row, lines[:2])):
        return True
    if lines[0] == "{" or lines[0].startswith("[") or lines[0].endswith("["):
        return False
    if all(line.startswith('"') and line.endswith('"') for line in lines):
        return True  # bare texts
    return any(line.startswith("{") and line.rstrip(",").endswith("}") for line in lines)


def _is_row(line: str) -> bool:
    """Tell an array of cells, such as the labels and the text, from an array of records."""
    with suppress(ValueError):
        cells = orjson.loads(line)
        return isinstance(cells, list) and any(isinstance(cell, str) for cell in cells)
    return False


def read(lines: Lines) -> Table:
    """Read each line as a row, as it arrives."""
    skipped: Counter[str] = Counter()
    return Table("JSON Lines", _rows(lines, skipped), skipped=skipped, next_block=_Blocks(lines))


class _Blocks:
    """Has Arrow read lines that are each an object, with the fields and types of the first ones."""

    def __init__(self, lines: Lines) -> None:
        self._lines, self._options = lines, None

    def __call__(self, last: int, sample: list[dict[str, Any]]) -> Block | None:
        if last != self._lines.number or not arrow.is_installed():
            return None
        if (data := self._lines.ahead()) is None:
            return None
        ends = np.flatnonzero(data == ord("\n"))
        if (data[np.append(0, ends[:-1] + 1)] != ord("{")).any() or (
            data[ends - 1] != ord("}")
        ).any():
            return None
        try:
            self._options = self._options or arrow.json.ParseOptions(
                arrow.schema(_type_of(sample)), unexpected_field_behavior="error"
            )
            whole = arrow.json.ReadOptions(use_threads=False, block_size=len(data))
            table = arrow.json.read_json(arrow.reader_of(data.data), whole, self._options)
            table.validate(full=True)
        except (arrow.ArrowException, UnicodeError):
            return None
        skip = partial(self._lines.skip, len(data), len(ends))
        return Block(table, arrow.Table.to_pylist, skip) if len(table) == len(ends) else None


def _type_of(values: Sequence[Any]) -> Any:
    """Return Arrow's type for some values. Its own guess would take a text for a date."""
    values = [value for value in values if value is not None]
    kinds = set(map(type, values))
    if kinds == {list}:
        return arrow.list_(_type_of([item for value in values for item in value]))
    if kinds == {dict}:
        names = dict.fromkeys(name for value in values for name in value)
        return arrow.struct({n: _type_of([value.get(n) for value in values]) for n in names})
    if kinds and kinds <= {int, float}:
        return arrow.float64() if float in kinds else arrow.int64()
    return arrow.bool_() if kinds == {bool} else arrow.string()


def _rows(lines: Iterable[Line], skipped: Counter[str]) -> Iterator[Row]:
    for number, line in lines:
        try:
            value = orjson.loads(line)
        except ValueError:
            if line := line.strip().strip("\N{BYTE ORDER MARK},"):
                yield _lenient_row(number, line)
            else:
                skipped["blank"] += 1
            continue
        check_depth(value, line, number)
        yield as_row(number, number, value)


def _lenient_row(number: int, line: str) -> Row:
    """Read a line that orjson refuses, such as one with NaN."""
    try:
        value, end = decode(line, 0, number)
        if end < len(line):
            raise json.JSONDecodeError("Extra data", line, end)
    except ValueError as error:
        return Row(number, number, line, f"this is not JSON ({cause(error)}). Mend the line.")
    return as_row(number, number, value)
