"""CSV, TSV and their kin: which delimiter, and how wide."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from textclf.config import DataConfig, character, spelt
from textclf.corpus.formats import grid, plain
from textclf.corpus.formats.cells import Line, Splitter
from textclf.corpus.formats.row import Table, peek
from textclf.corpus.limits import Unreadable

_DELIMITERS = "\t,;|，"


class _Reading(NamedTuple):
    has_names: bool
    evenness: float  # the share of rows that have the width
    delimiter: str
    width: int


def read(lines: Iterator[Line], config: DataConfig, suffix: str) -> Table:
    sample, lines = peek(lines, lambda line: len(line[1]))
    quoted = {"auto": None, "standard": True, "none": False}[config.quoting]
    declared = re.fullmatch(r'"?sep=(.)"?\W*', sample[0][1]) if sample else None
    given = character(config.delimiter) or (declared and declared[1])
    if given == "none":
        return plain.texts(lines)
    readings = [_try(sample, mark, quoted, config) for mark in ([given] if given else _DELIMITERS)]
    best = max(readings, key=lambda r: (r.width > 1 and r.has_names, r.has_names, r.evenness))
    # A first line such as "Bad review" is a text, though it ends in a column's name.
    is_phrase = best.width == 1 and sample and " " in sample[0][1] and not config.text_column
    is_tabbed = best.delimiter == "\t" and not is_phrase
    is_table = suffix in (".csv", ".tsv") or is_tabbed or config.header is not None
    if not given and not (best.has_names and (is_table or best.width > 1)):
        if not is_table and (best.evenness < 0.95 or not config.label_column) and suffix != ".dat":
            if best.evenness < 0.95 or best.delimiter in ",，":
                return plain.texts(lines)
        elif best.evenness < 0.6:
            if suffix not in (".csv", ".tsv"):
                return plain.texts(lines)
            best = best._replace(width=1)
    if best.width == 1 and not given:
        best = best._replace(delimiter=",")
    if quoted is None:
        trial = Splitter(sample, best.delimiter, best.width, quoted=True)
        list(trial)
        quoted = True if trial.needed_quotes > trial.stray_quotes else None
    splitter = Splitter(lines, best.delimiter, best.width, quoted)
    if quoted is None:
        splitter.stray_quotes = trial.stray_quotes
    table = grid.with_header("delimited text", iter(splitter), config)
    table.facts = {"data.delimiter": spelt(best.delimiter)} | table.facts
    return table


def _try(sample: list[Line], delimiter: str, quoted: bool | None, config: DataConfig) -> _Reading:
    split = Splitter(sample[:400], delimiter, quoted=quoted)
    rows = [row for row in split if not row.fault and any(row.cells)]
    widths = Counter(len(row.cells) for row in rows)
    width = widths.most_common(1)[0][0] if rows else 1
    header = grid.known_header(rows, config)
    if config.header:
        with suppress(Unreadable):
            width = len(grid.find_header(rows, config)[1] or ())
    elif header is not None:
        cells = rows[header].cells
        if len(cells) == 1 and any(mark in cells[0] for mark in _DELIMITERS):
            header = None
        else:
            width = len(cells)
    elif rows and re.fullmatch(r"\w+", sample[0][1]) and grid.known_header(rows[:1], config) == 0:
        return _Reading(True, 0, delimiter, 1)  # one column, with unquoted commas
    evenness = widths[width] / len(rows) if width > 1 else 0
    return _Reading(header is not None, evenness, delimiter, width)
