"""The report's CSV files."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from textclf.corpus.documents import Document
from textclf.report import LABEL_ERRORS, LABELS, MISTAKES
from textclf.report.contents import LabelRow, Report
from textclf.system.sheets import label_cell, write_table
from textclf.system.workbooks import cut_to_cell

ERROR_FIELDS = (
    *("rank", "id", "part", "problem", "label", "score", "suspicion"),
    *("given_labels", "predicted_labels", "text"),
)
MISTAKE_FIELDS = ("id", "missed", "wrongly_predicted", "labelled", "text")
_FEATURE = "feature_"
_CELL_SPARE = 767  # for the marks that are added to a text


def write_tables(folder: Path, report: Report) -> None:
    """Write the labels' scores, the likely label errors and the mistakes."""
    by_support = sorted(report.label_rows, key=lambda row: -row.support)
    write_table(folder / LABELS, LabelRow._fields, by_support)
    columns = list(report.parts[report.shown].mistaken.texts.cells)
    write_table(folder / LABEL_ERRORS, _header(ERROR_FIELDS, columns), list(_label_errors(report)))
    write_table(folder / MISTAKES, _header(MISTAKE_FIELDS, columns), list(_mistakes(report)))


def _header(fields: Sequence[str], columns: list[str]) -> list[str]:
    """Add the place and the feature columns, and mark any of those whose name is taken."""
    header = [*fields, "file", "row"]
    for name in columns:
        spellings = (_FEATURE * times + name for times in itertools.count())
        header.append(next(own for own in spellings if own not in header))
    return header


def _further(document: Document) -> list[Any]:
    return [document.file, document.row or "", *document.cells.values()]


def _label_errors(report: Report) -> Iterator[list[Any]]:
    for rank, (part, document, case) in enumerate(report.suspects, 1):
        if (text := cut_to_cell(document.text, _CELL_SPARE)) != document.text:
            text += "…"
        problem = ["extra" if case.is_given else "missing", report.labels[case.label]]
        predicted = [report.labels[label] for label in case.chosen]
        labels = [label_cell(document.labels), label_cell(predicted)]
        first = [rank, document.id, part, *problem, case.score, case.weight]
        yield [*first, *labels, text, *_further(document)]


def _mistakes(report: Report) -> Iterator[list[Any]]:
    """Yield a row for each document that has any."""
    errors, names = report.mistakes.errors, report.labels
    labels, signs = errors.indices.tolist(), errors.data.tolist()
    edges = np.unique(errors.indptr).tolist()
    for document, first, end in zip(
        report.parts[report.shown].mistaken, edges, edges[1:], strict=False
    ):
        own = list(zip(labels[first:end], signs[first:end], strict=True))
        cells = (label_cell([names[n] for n, sign in own if sign == kind]) for kind in (1, -1))
        yield [document.id, *cells, label_cell(document.labels), document.text, *_further(document)]
