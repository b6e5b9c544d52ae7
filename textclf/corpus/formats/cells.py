"""Split delimited lines into cells, as strictly as their quoting allows.

Standard quoting is tried first. A line that it cannot read, or that comes out at the wrong width,
is tried as people and careless programs write it. So a stray quote never swallows other rows.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator

from textclf.corpus.formats.row import Row
from textclf.corpus.limits import MOST_CHARACTERS, Unreadable

Line = tuple[int, str]
_OPENING = re.compile(' *"')
_BODIES = {
    "standard": (re.compile('(?:[^"]++|"")*+'), re.compile('"(")')),
    "backslash": (re.compile(r'(?:[^"\\]++|\\.|\\$)*+'), re.compile(r'\\(["\\])')),
}


class Splitter:
    """Iterates over rows whose cells are lists of stripped strings.

    width: the number of cells to expect, if known
    quoted: whether the file is known to use quoting (True), not to (False), or neither
    """

    def __init__(
        self, lines: Iterable[Line], delimiter: str, width: int = 0, quoted: bool | None = None
    ) -> None:
        self._lines = iter(lines)
        self._returned: deque[Line] = deque()
        self._delimiter = delimiter
        self._width = width
        self._quoted = quoted
        mark = re.escape(delimiter)
        self._closing = re.compile(f'" *({mark}|$)')
        self._loose = re.compile(f' *"(.*?)" *({mark}|$)')
        self.needed_quotes = 0  # rows that only quoting explains
        self.stray_quotes = 0  # rows that only its absence explains

    def _next(self) -> Line | None:
        return self._returned.popleft() if self._returned else next(self._lines, None)

    def __iter__(self) -> Iterator[Row]:
        for position, row in enumerate(self._rows(), 1):
            yield row._replace(position=position)

    def _rows(self) -> Iterator[Row]:
        while line := self._next():
            number, text = line
            if not text.strip(" "):
                yield Row(number, [])
                continue
            plain = '"' not in text or self._quoted is False
            cells = text.split(self._delimiter) if plain else self._with_quotes(line)
            if cells is None:
                fault = (
                    "a quote opens a cell and never closes it. Close it, and double any quote "
                    "inside the cell, or type data.quoting=none if quotes are plain text."
                )
                yield Row(number, text, fault)
            else:
                cells = [text] if self._width == 1 < len(cells) else cells
                yield Row(number, [cell.strip() for cell in cells])

    def _fits(self, cells: list[str] | None) -> bool:
        if cells is None or not self._width:
            return cells is not None
        return len(cells) >= self._width and not any(map(str.strip, cells[self._width :]))

    def _with_quotes(self, line: Line) -> list[str] | None:
        literal = line[1].split(self._delimiter)
        strict, more = self._strict(line[1], "standard")
        if self._fits(strict):
            parts = [literal, *(text.split(self._delimiter) for _, text in more if text)]
            if self._width < 2 or any(len(part) != self._width for part in parts):
                self.needed_quotes += 1
            elif more and not self._quoted and not self.needed_quotes:
                return self._either(line, literal, more)
            return strict
        self._returned.extendleft(reversed(more))
        if '\\"' in line[1]:
            cells, others = self._strict(line[1], "backslash")
            if self._fits(cells):
                return cells
            self._returned.extendleft(reversed(others))
        for cells in (self._lenient(line[1]), literal):
            if self._fits(cells):
                self.stray_quotes += 1
                return cells
        for _ in more if strict else ():
            self._next()
        return strict

    def _either(self, line: Line, literal: list[str], more: list[Line]) -> list[str]:
        if not self.stray_quotes:
            raise Unreadable(
                f"lines {line[0]} to {more[-1][0]} could be one row with a quoted cell, or rows "
                "with stray quotes. Type data.quoting=standard or data.quoting=none.",
                line[0],
            )
        self._returned.extendleft(reversed(more))
        return literal

    def _strict(self, text: str, style: str) -> tuple[list[str] | None, list[Line]]:
        """Return the cells, or None, and the further lines that were taken."""
        body, escape = _BODIES[style]
        cells: list[str] = []
        more: list[Line] = []
        at, size, last_quote = 0, len(text), text.rfind('"')
        while at <= last_quote:
            if not (opening := _OPENING.match(text, at)):
                end = text.find(self._delimiter, at)
                if end < 0:
                    break
                cells.append(text[at:end])
                at = end + len(self._delimiter)
                continue
            pieces, at = [], opening.end()
            while (match := body.match(text, at)) and match.end() == len(text):
                pieces.append(match[0])
                if size > MOST_CHARACTERS or not (line := self._next()):
                    return None, more
                more.append(line)
                text, at, size = line[1], 0, size + len(line[1]) + 64  # a line costs memory too
                last_quote = text.rfind('"')
            if not match or not (closing := self._closing.match(text, match.end())):
                return None, more
            cells.append(escape.sub(r"\1", "\n".join([*pieces, match[0]])))
            if not closing[1]:
                return cells, more
            at = closing.end()
        return cells + text[at:].split(self._delimiter), more

    def _lenient(self, text: str) -> list[str]:
        """A quoted cell ends at the first quote before a delimiter, whatever is inside it."""
        cells, at, can_close = [], 0, True
        while True:
            match = self._loose.match(text, at) if can_close else None
            if match:
                cells.append(match[1].replace('""', '"'))
                at, is_last = match.end(), not match[2]
            else:
                can_close = can_close and not _OPENING.match(text, at)
                end = text.find(self._delimiter, at)
                cells.append(text[at:] if end < 0 else text[at:end])
                at, is_last = end + len(self._delimiter), end < 0
            if is_last:
                return cells
