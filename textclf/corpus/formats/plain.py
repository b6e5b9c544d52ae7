"""One document a line: bare, or with fastText's labels."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from textclf.corpus.decoding import Line
from textclf.corpus.rows import Row, Table

_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_CHECKED_LINES = 200


def is_fasttext(head: str) -> bool:
    """Tell whether at least half of a text's first lines have a fastText label."""
    lines = [line for line in head.split("\n")[:_CHECKED_LINES] if line.strip()]
    labelled = [line for line in lines if _LABEL.search(line)]
    return bool(labelled) and len(labelled) >= len(lines) / 2


def read_fasttext(lines: Iterable[Line]) -> Table:
    """Read lines such as `__label__bug It broke` into the columns `text` and `labels`."""
    skipped: Counter[str] = Counter()

    def rows() -> Iterator[Row]:
        for number, line in lines:
            if line.strip():
                labels = [label.rstrip(",") for label in _LABEL.findall(line)]
                yield Row(number, number, {"text": _LABEL.sub("", line), "labels": labels})
            else:
                skipped["blank"] += 1

    return Table("fastText", rows(), skipped=skipped)


def read_texts(lines: Iterable[Line]) -> Table:
    """Read every line, even a blank one, into the column `text`."""
    return Table("one text a line", (Row(number, number, {"text": line}) for number, line in lines))
