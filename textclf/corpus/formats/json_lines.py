"""JSON Lines: one record a line, so that a broken line is only a bad row."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator

import orjson

from textclf.corpus.decoding import Line
from textclf.corpus.formats.json_values import as_row, check_depth, decode_leniently
from textclf.corpus.limits import MOST_DEPTH, too_deep
from textclf.corpus.rows import Row, Table

_CHECKED_LINES = 8
_QUOTED_BEFORE, _QUOTED_LENGTH = 10, 30  # the characters around a mistake that a message shows


def is_json_lines(head: str) -> bool:
    """Tell JSON Lines, by its first lines, from one JSON value that spans lines."""
    first_lines = head.lstrip().split("\n", _CHECKED_LINES)[:_CHECKED_LINES]
    lines = [line.strip() for line in first_lines if line.strip()]
    if len(lines) < 2:
        return False
    if lines[0] == "{" or lines[0].startswith("[") or lines[0].endswith("["):
        return False
    if all(line.startswith('"') and line.endswith('"') for line in lines):
        return True  # bare texts
    return any(line.startswith("{") and line.rstrip(",").endswith("}") for line in lines)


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
        if _may_be_deep(line):
            check_depth(value, number)
        yield as_row(number, number, value)


def _lenient_row(number: int, line: str) -> Row:
    try:
        value = decode_leniently(line)
    except RecursionError:
        raise too_deep(number) from None
    except ValueError as error:
        return Row(number, number, line, f"this is not JSON ({_cause(error)}). Mend the line.")
    if _may_be_deep(line):
        check_depth(value, number)
    return as_row(number, number, value)


def _may_be_deep(line: str) -> bool:
    """Rule out deep nesting cheaply. Searching for brackets is quicker than counting them."""
    is_flat = line.rfind("{") < 1 and line.find("[") == line.rfind("[")
    return not is_flat and line.count("[") + line.count("{") > MOST_DEPTH


def _cause(error: ValueError) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return str(error)
    start = max(error.pos - _QUOTED_BEFORE, 0)
    return f"{error.msg.removesuffix(' at')} at {error.doc[start : start + _QUOTED_LENGTH]!r}"
