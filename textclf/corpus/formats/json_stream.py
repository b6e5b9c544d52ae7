"""Walk through JSON of any size with ijson, one value at a time."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import ijson

from textclf.corpus.formats.json_strict import strict_array, undisguise
from textclf.corpus.limits import MOST_CHARACTERS, MOST_DEPTH, Unreadable, too_deep, too_long

_TOKEN_CHARACTERS = 2  # the least that a token takes up, beside the text of a string


class JsonStream:
    """A file's JSON, as the events of one array that holds all its top-level values."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self.line = 1  # where the next event is
        self._events = self._parse(pieces)
        self.upcoming = ""  # the next event's kind, as ijson names it; "" at the end
        self._upcoming_value: Any = None
        self.take()

    def take(self) -> Any:
        """Move past the next event, and return its key or scalar if it has one."""
        value = self._upcoming_value
        self.upcoming, self._upcoming_value = next(self._events, ("", None))
        if isinstance(value, str):
            return undisguise(value)
        if isinstance(value, Decimal):  # Asking ijson for floats would limit integers to 64 bits.
            return float(value)
        return value

    def take_value(self, is_open_array: bool = False) -> Any:
        """Return the whole next value, within the limits.

        is_open_array: the value is an array whose opening bracket has already been taken
        """
        first_line, depth, size = self.line, 0, 0
        builder = ijson.ObjectBuilder()
        if is_open_array:
            builder.event("start_array", None)
            depth = 1
        while True:
            kind = self.upcoming
            value = self.take()
            builder.event(kind, value)
            size += _TOKEN_CHARACTERS
            if isinstance(value, str):
                size += len(value)
            elif kind in ("start_map", "start_array"):
                depth += 1
            elif kind in ("end_map", "end_array"):
                depth -= 1
            if depth > MOST_DEPTH:
                raise too_deep(first_line)
            if size > MOST_CHARACTERS:
                raise too_long(first_line)
            if depth == 0:
                return builder.value

    def _parse(self, pieces: Iterable[str]) -> Iterator[tuple[str, Any]]:
        """Feed ijson a line at a time, since it does not say where an event or mistake is."""
        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events)
        try:
            for piece in strict_array(pieces):
                for line in piece.encode(errors="backslashreplace").splitlines(keepends=True):
                    parser.send(line)
                    yield from events
                    events.clear()
                    if line.endswith(b"\n"):
                        self.line += 1
            parser.close()
        except ijson.JSONError as error:
            fault = f"this is not JSON, or is cut short ({_cause(error)}). Mend it."
            raise Unreadable(fault, self.line) from None
        except (ArithmeticError, SystemError):  # ijson's errors for a huge exponent or integer
            raise Unreadable("a number is too large. Put it in quotes.", self.line) from None
        except Unreadable as error:
            error.line = error.line or self.line
            raise


def _cause(error: Exception) -> str:
    """Put ijson's message, and the text that it quotes below, on one line."""
    message = error.args[0]
    if isinstance(message, bytes):  # Its excerpt was cut inside a character.
        message = message.decode(errors="ignore")
    cause, _, rest = str(message).partition("\n")
    excerpt = rest.partition("\n")[0].strip()
    if not excerpt or "\\\\" in excerpt:  # It may show a disguise, which the file does not hold.
        return cause.rstrip(".")
    return f"{cause.rstrip('.')} at {excerpt!r}"
