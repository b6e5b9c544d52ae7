"""Warnings about a corpus that was read, but perhaps not as its owner meant."""

import re
from collections.abc import Collection, Iterable, Iterator

from textclf.config import DataConfig
from textclf.corpus.cells import word_count
from textclf.corpus.detect.flags import odd_ones
from textclf.corpus.detect.names import is_bookkeeping
from textclf.corpus.detect.refusals import listing
from textclf.corpus.detect.shapes import Columns
from textclf.corpus.layout import Layout
from textclf.corpus.source import DOCUMENTS, NO_TEXT, REJECTED, Account, Source

_BLANK_KEY = "data.blank_labels"
_MANY_BLANK, _FEWEST_BLANK = 0.2, 5  # a share of the documents, and a count
_JOINING_MARK = re.compile(r"\s*[-|;,_]\s*")
_NAME_WORDS = 3  # A header seldom has more,
_PROSE_TO_NAME = 2  # and its documents have this many times as many.


def about_columns(source: Source, config: DataConfig, labelled: bool) -> Iterator[str]:
    """Yield what is doubtful in a file's layout."""
    layout, columns = source.layout, source.columns
    if source.is_empty:
        return
    if config.header is None and (source.table.is_bare or not source.table.has_names):
        column = columns[layout.text[0]]
        top = column.texts[0] if column.texts else ""
        is_short = word_count(top) <= min(_NAME_WORDS, column.words / _PROSE_TO_NAME)
        if top[-1:].isalnum() and is_short:
            yield (
                f"The first row, {listing([top])}, was read as a document. If it is a header, "
                "type data.header=1."
            )
    if labelled and layout.notation.bits and layout.notation.threshold is None:
        yield (
            f"Labels such as {'01'.zfill(layout.notation.bits)} were read as a 0 or 1 for each "
            "label. If they are names, type data.label_threshold=0."
        )
    if labelled and layout.flags and not config.label_column:
        yield from _about_flags(layout, columns)


def _about_flags(layout: Layout, columns: Columns) -> Iterator[str]:
    sampled = [name for name in layout.labels if name in columns and columns[name].texts]
    remedy = "name all labels with data.label_column=[A,B]."
    if odd := odd_ones(sampled, columns):
        yield (
            "Columns that count as labels, though they are written unlike the others: "
            f"{listing(odd)}. If they are none, {remedy}"
        )
    if late := [name for name in layout.labels if name not in columns]:
        yield f"Labels that only late rows have: {listing(late)}. If they are none, {remedy}"
    used = {*layout.labels, *layout.text, layout.id}
    left_out = [
        name
        for name, column in columns.items()
        if (
            column.is_flags or (column.grades and (layout.notation.threshold or 0 in column.grades))
        )
        and not (name in used or name.isdigit() or is_bookkeeping(name, columns))
    ]
    if left_out:
        yield (
            f"Columns that could be labels, and were left out: {listing(left_out)}. "
            f"To take them, {remedy}"
        )


def about_rows(account: Account, config: DataConfig, blank_labels: str | None) -> Iterator[str]:
    """Yield what the user should know of the rows, once they are all read."""
    counts = account.counts
    if blank_labels is None and account.blank >= max(
        _MANY_BLANK * counts[DOCUMENTS], _FEWEST_BLANK
    ):
        yield (
            f"{account.blank:,} of {counts[DOCUMENTS]:,} documents have blank labels, and count as "
            "examples of having no label. If they are only not labelled yet, that ruins the model "
            f"and its scores: type {_BLANK_KEY}=unlabelled. If it is meant, type "
            f"{_BLANK_KEY}=negative."
        )
    if count := counts[NO_TEXT]:
        more = ", …" if count > len(account.without_text) else ""
        yield (
            f"{count:,} rows have no text and were left out: {', '.join(account.without_text)}"
            f"{more}. If that is a surprise, check data.text_column."
        )
    if count := counts[REJECTED]:
        yield f"{count:,} bad rows were skipped. See {config.rejects}, and mend them."


def blank_warnings(notes: Iterable[str]) -> list[str]:
    """Pick out the warnings about blank labels, which matter enough to be said again at the end."""
    return [note for note in notes if _BLANK_KEY in note]


def about_labels(labels: Collection[str], config: DataConfig) -> Iterator[str]:
    """Yield a warning about labels that are other labels joined, as a late row may write them."""
    pieces = {name: _JOINING_MARK.split(name) for name in labels}
    joined = sorted(n for n, p in pieces.items() if len(p) > 1 and all(x in labels for x in p))
    if joined and config.label_separator != "none":
        yield (
            f"Labels that look like several joined: {listing(joined)}. Each counts as one. If it "
            "is several, write it with the separator of the other rows."
        )
