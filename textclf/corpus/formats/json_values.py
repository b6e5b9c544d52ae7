"""JSON as Python reads it, with NaN and raw tabs, one value at a time from a text of any size."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from textclf.corpus.limits import MOST_CHARACTERS, MOST_DEPTH, Unreadable, too_deep, too_long
from textclf.corpus.rows import Row

_DECODER = json.JSONDecoder(strict=False)
_SPACE = re.compile(r"[\s\ufeff]*")
_LOOKAHEAD = 1000  # characters, within which a value may only seem to end or to be broken
_QUOTED_BEFORE, _QUOTED_LENGTH = 10, 30  # the characters around a mistake that a message shows
# Other escapes are matched too, so that the search never starts inside one.
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>\\ud[89a-f]\w\w)", re.IGNORECASE)


class JsonStream:
    """A text's JSON. A value is either decoded whole, or walked through with `items`."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self.line = 1
        self._pieces, self._text, self._place = iter(pieces), "", 0

    def starts(self, pattern: str) -> bool:
        """Move past any space, and tell whether a regular expression matches what comes next."""
        while True:
            self._advance(_SPACE.match(self._text, self._place).end())  # type: ignore[union-attr]
            if len(self._text) - self._place > _LOOKAHEAD or not self._read_on():
                return bool(re.compile(pattern).match(self._text, self._place))

    def items(self) -> Iterator[str]:
        """Enter the next array or object. Yields before each value, which the caller must take.

        What is yielded is the value's name, or in an array "".
        """
        is_object = self.starts("{")
        end = "}" if is_object else "]"
        self._advance(self._place + 1)
        is_first = True
        while not self.starts(end):
            if not is_first:
                self._expect(",")
            is_first, name = False, ""
            if is_object:
                name = self.value() if self.starts('"') else self._expect('"')
                self._expect(":")
            self.starts("")
            yield name
        self._expect(end)

    def value(self) -> Any:
        """Decode the whole next value, within the limits."""
        self.starts("")
        while True:
            try:
                value, end = decode(self._text, self._place, self.line)
            except json.JSONDecodeError as error:
                is_open = error.msg.startswith("Unterminated")
                if not ((is_open or len(self._text) - error.pos < _LOOKAHEAD) and self._read_on()):
                    raise self._broken(error) from None
            except ValueError:
                raise Unreadable("a number is too large. Put it in quotes.", self.line) from None
            else:
                self._advance(end)
                return value

    def _expect(self, mark: str) -> str:
        if not self.starts(mark):
            raise self._broken(json.JSONDecodeError(f"Expecting {mark!r}", self._text, self._place))
        self._advance(self._place + 1)
        return mark

    def _advance(self, place: int) -> None:
        self.line += self._text.count("\n", self._place, place)
        self._place = place

    def _read_on(self) -> bool:
        """Double the text that is at hand, and tell whether there was any more."""
        rest, more, size = self._text[self._place :], [], 0
        if len(rest) > MOST_CHARACTERS:
            raise too_long(self.line)
        for piece in self._pieces:
            more.append(piece)
            size += len(piece)
            if size > min(len(rest), MOST_CHARACTERS - len(rest)):
                break
        if size:
            self._text, self._place = "".join([rest, *more]), 0
        return size > 0

    def _broken(self, error: json.JSONDecodeError) -> Unreadable:
        self._advance(error.pos)
        return Unreadable(
            f"this is not JSON, or is cut short ({cause(error)}). Mend it.", self.line
        )


def decode(text: str, start: int, line: int) -> tuple[Any, int]:
    """Return the value that starts at a place, and its end. Half of an emoji becomes U+FFFD."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise too_deep(line) from None
    source = text[start:end]
    if "\\ud" in source or "\\uD" in source:
        value = _DECODER.decode(_ESCAPE.sub(lambda m: r"\ufffd" if m["half"] else m[0], source))
    check_depth(value, source, line)
    return value, end


def cause(error: ValueError) -> str:
    """Say what is wrong with some JSON, and quote the place."""
    if not isinstance(error, json.JSONDecodeError):
        return str(error)
    start = max(error.pos - _QUOTED_BEFORE, 0)
    return f"{error.msg.removesuffix(' at')} at {error.doc[start : start + _QUOTED_LENGTH]!r}"


def as_row(line: int, number: int, value: Any) -> Row:
    """Make a row of an object, of an array's numbered items, or of a string as its text."""
    if isinstance(value, dict):
        return Row(line, number, value)
    if isinstance(value, list):
        return Row(line, number, {str(column): cell for column, cell in enumerate(value, 1)})
    if isinstance(value, str):
        return Row(line, number, {"text": value})
    return Row(line, number, json.dumps(value), "this is not a JSON object. Remove it.")


def check_depth(value: Any, source: str, line: int) -> None:
    """Refuse a value that is nested over the limit. `source` is its JSON."""
    # Searching for brackets is quicker than counting them, and that is quicker than a walk.
    is_flat = source.rfind("{") < 1 and source.find("[") == source.rfind("[")
    if is_flat or source.count("[") + source.count("{") <= MOST_DEPTH:
        return
    level = [value]
    for _ in range(MOST_DEPTH + 1):
        containers = [item for item in level if isinstance(item, list | dict)]
        if not containers:
            return
        level = []
        for container in containers:
            level.extend(container.values() if isinstance(container, dict) else container)
    raise too_deep(line)
