"""Checks of a corpus that was read, but perhaps not as its owner meant."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from textclf.config import DataConfig
from textclf.corpus.cells import word_count
from textclf.corpus.detect.flags import odd_ones
from textclf.corpus.detect.names import is_bookkeeping
from textclf.corpus.detect.refusals import listing
from textclf.corpus.detect.shapes import Columns
from textclf.corpus.layout import Layout
from textclf.corpus.source import DOCUMENTS, NO_TEXT, REJECTED, Account, Source
from textclf.corpus.tools.suggestions import CHECKED
from textclf.errors import DataError

BLANK_KEY, NEGATIVE = "data.blank_labels", "negative"
_ROWS_A_BLANK = 5  # From one blank in this many rows on, only the user can say what they mean.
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
    remedy = "name all labels with data.label_column='[A,B]'."
    if odd := odd_ones(sampled, columns):
        yield (
            "Columns that count as labels, though they are written unlike the others: "
            f"{listing(odd)}. If they are none, {remedy}"
        )
    if late := [name for name in layout.labels if name not in columns]:
        yield f"Labels that only late rows have: {listing(late)}. If they are none, {remedy}"
    used = {*layout.features.values(), *layout.labels, *layout.text, layout.id}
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


def check_blanks(
    accounts: Sequence[tuple[Path, Account]], missing: int, layout: Layout | None
) -> None:
    """Stop where a source has many blank labels, and nobody has said what a blank means.

    missing: how many more documents of all these sources have only `NA` or the like
    """
    if not layout or layout.blank_labels:
        return
    sources = [(path, account.blank, account.counts[DOCUMENTS]) for path, account in accounts]
    paths, blanks, totals = zip(*sources, strict=True)
    for path, blank, documents in [*sources, (paths[0], sum(blanks) + missing, sum(totals))]:
        if blank and blank * _ROWS_A_BLANK >= documents:
            raise ask_about_blanks(path, blank, documents)


def ask_about_blanks(name: Path | str, blank: int, documents: int) -> DataError:
    """Return the error that asks what blank labels mean."""
    return DataError(
        f"{name}: {blank:,} of {documents:,} documents have blank or missing labels. If "
        f"they are not labelled yet, type {BLANK_KEY}=unlabelled. If they are examples of "
        f"having no label, type {BLANK_KEY}=negative."
    )


def about_rows(account: Account, config: DataConfig) -> Iterator[str]:
    """Yield what the user should know of the rows, once they are all read."""
    counts = account.counts
    if account.disputed:
        yield (
            f"The annotators disagree on {account.disputed:,} documents. Each has the labels that "
            "at least half of those who labelled it gave, or is unlabelled if none has."
        )
    if account.unchecked:
        yield (
            f"{account.unchecked:,} suggested rows were neither changed nor marked in the column "
            f"{CHECKED}, so their proposed labels are not used."
        )
    if count := counts[NO_TEXT]:
        more = ", …" if count > len(account.without_text) else ""
        yield (
            f"{count:,} rows have no text and were left out: {', '.join(account.without_text)}"
            f"{more}. If that is a surprise, check data.text_column."
        )
    if count := counts[REJECTED]:
        yield f"{count:,} bad rows were skipped. See {config.rejects}, and mend them."
