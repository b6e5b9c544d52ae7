"""One document a line: bare, or with fastText's labels."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from textclf.corpus.decoding import Line
from textclf.corpus.detect import names
from textclf.corpus.labels import FASTTEXT_PREFIX, prefixed_names
from textclf.corpus.rows import Row, Table

_LABELS = re.compile(r"(?<!\S)__label__\S+")
# A delimiter stands directly between the labels and another cell.
_IN_A_TABLE = re.compile(
    r'^(?:"?__label__[^\s,;|]++[ ,;|]?)+"?[,;|](?!__label__)\S'
    r'|(?<!\S)(?!"?__label__)\S+[,;]"?__label__'
)
# A number, capitals, or words that a sign joins.
_CODE = re.compile(r"[-+]?\d+|[A-Z][A-Z\d]+|[^\W_]+([:_./|#=][^\W_]+)+")
_LINES_A_LABEL = 3  # on average, at least
_MOST_LINES = 0.8
_CHECKED_LINES = 200
_MOST_NAMES = 20


def is_fasttext(head: str) -> bool:
    """Tell whether at least half of a text's first lines have a fastText label, and no cells."""
    lines = [line for line in head.split("\n")[:_CHECKED_LINES] if line.strip()]
    labelled = [line for line in lines if _LABELS.search(line)]
    if not labelled or len(labelled) < len(lines) / 2 or _is_header(lines[0], "\t,;|"):
        return False
    return sum(1 for line in labelled if _IN_A_TABLE.search(line)) < _MOST_LINES * len(labelled)


def _is_header(line: str, delimiters: str) -> bool:
    cells = re.split(f"[{delimiters}]", line.strip())
    has_labels = any(names.fits(cell, names.LABELS) for cell in cells)
    is_short = all(len(cell.split()) <= 2 for cell in cells) and 1 < len(cells) <= _MOST_NAMES
    return has_labels and is_short and FASTTEXT_PREFIX not in line


def read_fasttext(lines: Iterable[Line]) -> Table:
    """Read lines such as `__label__bug It broke` into the columns `text` and `labels`."""
    skipped: Counter[str] = Counter()

    def rows() -> Iterator[Row]:
        for number, line in lines:
            if number == 1 and _is_header(line, " ") and all(map(names.is_familiar, line.split())):
                skipped["header"] += 1
            elif line.strip():
                labels = prefixed_names(" ".join(_LABELS.findall(line)))
                text = _LABELS.sub("", line)
                as_written = [text.strip(), list(filter(None, labels))]
                yield Row(number, number, {"text": text, "labels": labels or None}, "", as_written)
            else:
                skipped["blank"] += 1

    return Table("fastText", rows(), skipped=skipped)


def starts_with_labels(sample: list[Line]) -> bool:
    """Tell lines such as `NUM:date When was it?`, whose first words are few and no common words."""
    lines = [line.split(" ", 1) for _, line in sample if line.strip()]
    firsts = Counter(words[0] for words in lines)
    return (
        1 < len(firsts) <= len(lines) / _LINES_A_LABEL
        and all(len(words) == 2 and "\t" not in words[1] for words in lines)
        and all(_CODE.fullmatch(word) for word in firsts)
    )


def read_label_first(lines: Iterable[Line]) -> Table:
    """Read each line's first word into the column `labels`, and the rest into `text`."""
    skipped: Counter[str] = Counter()

    def rows() -> Iterator[Row]:
        for number, line in lines:
            if line.strip():
                labels, _, text = line.partition(" ")
                yield Row(number, number, {"text": text, "labels": labels})
            else:
                skipped["blank"] += 1

    facts = {"data.delimiter": "space"}
    return Table("a label and a text a line", rows(), facts, skipped, label_first=True)


def read_texts(lines: Iterable[Line]) -> Table:
    """Read every line, even a blank one, into the column `text`."""
    rows = (Row(number, number, {"text": line}) for number, line in lines)
    return Table("one text a line", rows, is_bare=True)
