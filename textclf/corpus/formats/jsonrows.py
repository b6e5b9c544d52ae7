"""JSON Lines, arrays, arrays inside an object, and the shapes that pandas writes."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from textclf.corpus import names
from textclf.corpus.decoding import split_lines
from textclf.corpus.formats.row import Row, Table, paths
from textclf.corpus.limits import MOST_CHARACTERS, MOST_DEPTH, Unreadable, too_deep, too_long

_DECODER = json.JSONDecoder(strict=False)  # takes NaN and raw tabs, as Python programs write them
_GAP = re.compile(r"[\s,\ufeff]*")


def read(head: str, pieces: Iterator[str]) -> Table:
    lines = [line.strip() for line in head.lstrip().split("\n", 8)[:8] if line.strip()]
    whole = sum(line.startswith("{") and line.rstrip(",").endswith("}") for line in lines)
    if len(lines) > 1 and lines[0][0] != "[" and lines[0] != "{" and whole and lines[0][-1] != "[":
        return from_lines(split_lines(pieces))
    rows = enumerate(_Scanner(pieces).rows(), 1)
    return Table("JSON", (row._replace(position=position) for position, row in rows))


def from_lines(lines: Iterable[tuple[int, str]]) -> Table:
    def rows() -> Iterator[Row]:
        for number, line in lines:
            try:
                value = orjson.loads(line)
            except ValueError:
                if not (line := line.strip().strip("\ufeff,")):
                    table.passed["blank"] += 1
                    continue
                try:
                    value = _DECODER.decode(line)
                except RecursionError:
                    raise too_deep(number) from None
                except ValueError as error:
                    yield Row(number, line, f"this is not JSON ({_cause(error)}). Mend the line.")
                    continue
            is_flat = line.rfind("{") < 1 and line.find("[") == line.rfind("[")
            if not is_flat and line.count("[") + line.count("{") > MOST_DEPTH:
                _check_depth(value, number)
            yield _row(number, value)

    table = Table("JSON Lines", rows())
    return table


def _cause(error: ValueError) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return str(error)
    return f"{error.msg.removesuffix(' at')} at {error.doc[max(error.pos - 10, 0) :][:30]!r}"


def _check_depth(value: Any, line: int) -> None:
    level = [value]
    for _ in range(MOST_DEPTH + 1):
        level = [inner for inner in level if isinstance(inner, list | dict)]
        if not level:
            return
        level = [x for inner in level for x in (inner.values() if type(inner) is dict else inner)]
    raise too_deep(line)


def _row(line: int, value: Any) -> Row:
    if isinstance(value, dict):
        return Row(line, value)
    if isinstance(value, list):
        return Row(line, {str(number): cell for number, cell in enumerate(value, 1)})
    if isinstance(value, str):
        return Row(line, {"text": value})
    return Row(line, json.dumps(value), "this is not a JSON object. Remove it.")


def _is_text_name(name: str) -> bool:
    return any(names.rank(name, tiers) is not None for tiers in (names.BODY, names.TITLE))


class _Scanner:
    """Reads one value at a time, so that an array of any size streams."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces
        self._text = ""
        self._at = 0
        self._line = 1

    def rows(self) -> Iterator[Row]:
        first = True
        while mark := self._peek():
            if mark == "[":
                yield from self._array()
            elif mark == "{" and first:
                yield from self._object()
            else:
                yield _row(self._line, self._value())
            first = False

    def _array(self) -> Iterator[Row]:
        self._move(self._at + 1)
        while self._peek() != "]":
            yield _row(self._line, self._value())
        self._move(self._at + 1)

    def _object(self) -> Iterator[Row]:
        """Stream an array of objects inside, unless this object is itself a document."""
        line, streamed = self._line, ""
        kept: dict[str, Any] = {}
        self._move(self._at + 1)
        while self._peek() != "}":
            name = self._value()
            if self._peek() != ":" or not isinstance(name, str):
                raise Unreadable("this is not JSON (expected a name and ':'). Mend it.", self._line)
            self._move(self._at + 1)
            is_document = any(
                isinstance(kept[k], str) and names.rank(k, names.BODY) == 0 for k in kept
            )
            if not is_document and self._holds_objects() and names.rank(name, names.LABELS) is None:
                if streamed:
                    raise _two_arrays(streamed, name, self._line)
                streamed = name
                yield from self._array()
            else:
                kept[name] = self._value()
        self._move(self._at + 1)
        if not streamed:
            yield from (Row(line, cells) for cells in _records(kept))

    def _holds_objects(self) -> bool:
        if self._peek() != "[":
            return False
        if len(self._text) - self._at < 4096:
            self._fill()
        return bool(re.compile(r"\[\s*\{").match(self._text, self._at))

    def _peek(self) -> str:
        """Pass spaces and commas, and return the next character, or "" at the end."""
        while True:
            gap = _GAP.match(self._text, self._at)
            self._move(gap.end() if gap else self._at)
            if self._at < len(self._text) or not self._fill():
                return self._text[self._at : self._at + 1]

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
                if end < len(self._text) - 32 or not self._fill():  # a number may go on
                    break
            except RecursionError:
                raise too_deep(self._line) from None
            except ValueError as error:
                at = getattr(error, "pos", self._at)
                is_cut = at > len(self._text) - 32 or "Unterminated" in str(error)
                line = self._line + self._text.count("\n", self._at, at)
                if not (is_cut and self._fill()):
                    fault = f"this is not JSON, or is cut short ({_cause(error)}). Mend it."
                    raise Unreadable(fault, line) from None
        _check_depth(value, self._line)
        self._move(end)
        return value

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _fill(self) -> bool:
        """At least double what is waiting, so that a long value is parsed only a few times."""
        waiting = len(self._text) - self._at
        if waiting > MOST_CHARACTERS:
            raise too_long(self._line)
        added, size = [], 0
        while size <= waiting and (piece := next(self._pieces, None)) is not None:
            added.append(piece)
            size += len(piece)
        if size:
            self._text, self._at = "".join([self._text[self._at :], *added]), 0
        return size > 0


def _two_arrays(one: str, other: str, line: int = 0) -> Unreadable:
    return Unreadable(
        f"both {one!r} and {other!r} hold records. Save each in a file of its own, and name those "
        "with data.path and data.valid_path.",
        line,
    )


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, (*path, name))
    else:
        yield path, value


def _buried(whole: dict[str, Any]) -> list[Any]:
    """Find the records deep in an API's answer, which has no text outside them."""
    found = {}
    for path, value in _leaves(whole):
        if isinstance(value, list) and value and all(isinstance(v, dict) for v in value):
            if any(map(_is_text_name, paths(value[0]))):
                found[".".join(path)] = value
        elif isinstance(value, str | list) and any(map(_is_text_name, path)):
            return []
    if len(found) > 1:
        one, other, *_ = found
        raise _two_arrays(one, other)
    return next(iter(found.values()), [])


def _records(whole: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Read pandas' orients "split", "columns" and "index", a dict of columns, or one record."""
    values = list(whole.values())
    by_column = any(map(_is_text_name, whole))
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):
        columns = list(map(str, whole["columns"]))
        for cells in whole["data"]:
            yield dict(zip(columns, cells, strict=True))
    elif buried := _buried(whole):
        yield from buried
    elif values and all(isinstance(value, dict) for value in values):
        if by_column:
            for key in dict.fromkeys(key for value in values for key in value):
                yield {name: value.get(key) for name, value in whole.items()}
        else:
            yield from ({"id": key, **value} for key, value in whole.items())
    elif by_column and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        yield from (dict(zip(whole, cells, strict=True)) for cells in zip(*values, strict=True))
    else:
        yield whole
