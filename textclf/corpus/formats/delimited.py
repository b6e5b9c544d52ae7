"""CSV, TSV and their kin: which delimiter, and how wide."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from textclf.config import DataConfig, character, spelt
from textclf.corpus.decoding import Line, Lines
from textclf.corpus.detect.header import familiar_header, filled_rows, find_header
from textclf.corpus.detect.tails import tail_start
from textclf.corpus.formats import grid, plain
from textclf.corpus.formats.splitting import Splitter
from textclf.corpus.limits import Unreadable
from textclf.corpus.rows import Row, Table, peek

_DELIMITERS = ("\t", ",", ";", "|", "，")
_COMMAS = (",", "，")
_TABLE_SUFFIXES = (".csv", ".tsv")
_DECLARATION = re.compile(r'"?sep=(.)"?\W*')  # Excel's optional first line
_OTHER_QUOTE = str.maketrans("'\"", "\"'")
_TRIAL_LINES = 400
_ANY_WIDTH = 0
# The share of rows that must be of one width in a table without a familiar header...
_EVEN_IF_EXPECTED = 0.6  # ...where something else says that it is a table,
_EVEN_IF_UNEXPECTED = 0.95  # ...and where nothing does.


class _Trial(NamedTuple):
    """How the first lines read with one delimiter."""

    delimiter: str
    width: int
    has_names: bool  # a familiar header was seen
    evenness: float  # the share of rows that have the width
    tail: int | None = None  # where the labels start, in rows with a cell for each
    has_quoted_cells: bool = False

    @property
    def merit(self) -> tuple[float, ...]:
        """What makes one delimiter likelier than another, the weightiest first."""
        return self.has_named_columns, self.has_names, self.evenness, self.has_quoted_cells

    @property
    def has_named_columns(self) -> bool:
        """Whether a familiar header has several cells."""
        return self.has_names and self.width != 1


def read(source: Lines, config: DataConfig, suffix: str) -> Table:
    """Read lines as a table, or as one text each if no delimiter makes a table of them."""
    sample, lines = peek(source, lambda line: len(line[1]))
    first_line = sample[0][1] if sample else ""
    given = character(config.delimiter)
    if not given and (declaration := _DECLARATION.fullmatch(first_line)):
        given = declaration[1]
    if given == "none":
        return plain.read_texts(lines)

    may_be_lines = not given and config.header is None and suffix not in _TABLE_SUFFIXES
    if may_be_lines and plain.starts_with_labels(sample):
        return plain.read_label_first(lines)
    is_single = config.quoting == "single" or (
        config.quoting == "auto" and _has_single_quotes(sample, given)
    )
    if is_single:  # Swap the two kinds of quote, read as usual, and swap them back.
        config = config.model_copy(update={"quoting": "standard"})
        sample, lines = peek(((n, _swapped(text)) for n, text in lines), lambda line: len(line[1]))
    trial = _try(given, sample, config) if given else _detect(sample, config, suffix)
    if given == " " and not (trial and trial.evenness >= _EVEN_IF_UNEXPECTED):
        return plain.read_label_first(lines)
    if trial is None:
        return plain.read_texts(
            (n, _swapped(text)) if is_single else (n, text) for n, text in lines
        )
    splitter = _splitter(lines, sample, trial, config)
    rows = map(_restored, splitter) if is_single else iter(splitter)
    blocks = None if is_single else partial(splitter.next_block, source)
    table = grid.read("delimited text", rows, config, tail=trial.tail, next_block=blocks)
    facts = {"data.delimiter": spelt(trial.delimiter)}
    table.facts = facts | ({"data.quoting": "single"} if is_single else {}) | table.facts
    return table


def _has_single_quotes(sample: list[Line], given: str | None) -> bool:
    """Tell whether apostrophes enclose cells: most rows have such a cell, or some need it."""
    lines = sample[:_TRIAL_LINES]
    for delimiter in [given] if given else _DELIMITERS:
        mark = re.escape(delimiter)
        cell = re.compile(rf"{mark} ?'.*'(?:{mark}|$)|^'.*'{mark}")
        if not (quoted := sum(1 for _, text in lines if cell.search(text))):
            continue
        single = _evenness([(n, _swapped(text)) for n, text in lines], delimiter)
        is_better = single > _evenness(lines, delimiter)
        if single >= _EVEN_IF_UNEXPECTED and (is_better or quoted > len(lines) / 2):
            return True
    return False


def _evenness(lines: list[Line], delimiter: str) -> float:
    """Return the share of rows that have the usual number of cells, and no stray quotes."""
    splitter = Splitter(lines, delimiter, "standard")
    widths = [0 if row.fault else len(row.cells) for row in splitter if row.cells]
    [(width, count)] = Counter(widths).most_common(1)
    return (count - splitter.stray_quotes) / len(widths) if width > 1 else 0


def _swapped(text: str) -> str:
    return text.translate(_OTHER_QUOTE)


def _restored(row: Row) -> Row:
    if row.fault:
        return row._replace(cells=_swapped(row.cells))
    return row._replace(
        cells=list(map(_swapped, row.cells)), as_written=list(map(_swapped, row.as_written))
    )


def _detect(sample: list[Line], config: DataConfig, suffix: str) -> _Trial | None:
    """Return the best delimiter's trial, or None if the lines are plain texts."""
    trials = [_try(delimiter, sample, config) for delimiter in _DELIMITERS]
    best = max(trials, key=lambda trial: trial.merit)
    is_expected = _expects_table(best, sample, config, suffix)
    if best.has_named_columns:
        return best
    if best.has_names and is_expected:
        return _one_column(best)

    if is_expected or suffix == ".dat":
        if best.evenness >= _EVEN_IF_EXPECTED:
            return best
        return _one_column(best) if suffix in _TABLE_SUFFIXES or config.header else None
    # Sentences can have a comma each by chance.
    could_be_prose = best.delimiter in _COMMAS and not config.label_column
    if best.evenness < _EVEN_IF_UNEXPECTED or could_be_prose:
        return None
    return best


def _one_column(trial: _Trial) -> _Trial:
    return trial._replace(delimiter=",", width=1)


def _expects_table(best: _Trial, sample: list[Line], config: DataConfig, suffix: str) -> bool:
    """Tell whether the file's name, a typed header or its tabs say that it is a table."""
    if suffix in _TABLE_SUFFIXES or config.header is not None:
        return True
    # A first line such as "Bad review" is a text, though it ends in a column's name.
    starts_with_phrase = best.width == 1 and any(" " in text for _, text in sample[:1])
    if starts_with_phrase and not config.text_column:
        return False
    return best.delimiter == "\t"


def _try(delimiter: str, sample: list[Line], config: DataConfig) -> _Trial:
    rows = filled_rows(list(Splitter(sample[:_TRIAL_LINES], delimiter, config.quoting)))
    widths = Counter(len(row.cells) for row in rows)
    width = widths.most_common(1)[0][0] if rows else 1
    header = familiar_header(rows, config)
    if config.header:
        with suppress(Unreadable):  # A wrong data.header is reported when the table is read.
            width = len(find_header(rows, config).names or ())
    elif header is None:
        starts_with_word = rows and re.fullmatch(r"\w+", sample[0][1])
        if starts_with_word and familiar_header(rows[:1], config):
            # There is one column, and the commas in its texts are not quoted.
            return _Trial(delimiter, width=1, has_names=True, evenness=0)
    elif len(header.cells) == 1 and any(mark in header.cells[0] for mark in _DELIMITERS):
        header = None  # It is a whole header that another delimiter would split.
    else:
        width = len(header.cells)
    body = [row for row in rows if not header or row.line > header.line]
    if (width > 1 or not header) and (tail := tail_start(body, header.cells if header else None)):
        return _Trial(delimiter, _ANY_WIDTH, header is not None, evenness=1, tail=tail)
    evenness = widths[width] / len(rows) if width > 1 else 0
    opening = re.compile(f'{re.escape(delimiter)} ?"')
    has_quoted_cells = any(opening.search(text) for _, text in sample[:_TRIAL_LINES])
    return _Trial(delimiter, width, header is not None, evenness, None, has_quoted_cells)


def _splitter(
    lines: Iterator[Line], sample: list[Line], trial: _Trial, config: DataConfig
) -> Splitter:
    """Make the splitter for the whole file, knowing how the sample uses quotes."""
    if config.quoting != "auto":
        return Splitter(lines, trial.delimiter, config.quoting, trial.width)
    rehearsal = Splitter(sample, trial.delimiter, "standard", trial.width)
    list(rehearsal)
    if rehearsal.needed_quotes > rehearsal.stray_quotes:
        return Splitter(lines, trial.delimiter, "standard", trial.width)
    splitter = Splitter(lines, trial.delimiter, "auto", trial.width)
    splitter.stray_quotes = rehearsal.stray_quotes
    return splitter
