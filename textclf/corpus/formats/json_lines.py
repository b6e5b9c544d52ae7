"""JSON Lines: one record a line, so that a broken line is only a bad row."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

import orjson

from textclf.corpus.decoding import Line
from textclf.corpus.formats.json_values import as_row, cause, check_depth, decode
from textclf.corpus.rows import Row, Table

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


def read(lines: Iterable[Line]) -> Table:
    """Read each line as a row, as it arrives."""
    skipped: Counter[str] = Counter()
    return Table("JSON Lines", _rows(lines, skipped), skipped=skipped)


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
