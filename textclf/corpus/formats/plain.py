"""One document a line: bare, or with fastText's labels."""

import re
from collections.abc import Iterable, Iterator

from textclf.corpus.formats.row import Row, Table

_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def is_fasttext(head: str) -> bool:
    lines = [line for line in head.split("\n")[:200] if line.strip()]
    return 2 * sum(bool(_LABEL.search(line)) for line in lines) >= max(len(lines), 1)


def fasttext(lines: Iterable[tuple[int, str]]) -> Table:
    def rows() -> Iterator[Row]:
        for number, line in lines:
            if line.strip():
                labels = [label.rstrip(",") for label in _LABEL.findall(line)]
                yield Row(number, {"text": _LABEL.sub("", line), "labels": labels})
            else:
                table.passed["blank"] += 1

    table = Table("fastText", rows())
    return table


def texts(lines: Iterable[tuple[int, str]]) -> Table:
    return Table("one text a line", (Row(number, {"text": line}) for number, line in lines))
