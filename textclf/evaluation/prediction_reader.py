"""Read a file of predictions, whether `predict` or another program wrote it."""

import json
import math
import re
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from textclf.config import DataConfig
from textclf.corpus.cells import as_text
from textclf.corpus.detect.notation import detect_notation
from textclf.corpus.formats import open_table
from textclf.corpus.labels import BadLabels, Notation
from textclf.corpus.layout import Layout
from textclf.corpus.limits import Unreadable
from textclf.corpus.rows import Row, has_field, peek, row_size
from textclf.corpus.source import located
from textclf.model.prediction_files import PREDICTED, SCORE_PREFIX
from textclf.system.sheets import unguard_cell
from textclf.text.texts import Cells

_FIELDS_NAMED = 6
_PREFIXES = re.compile(f"^({PREDICTED})+")


class PredictedRow(NamedTuple):
    """One row. The id, the text and the labels are None where the file has none."""

    id: str | None
    text: str | None
    labels: list[str] | None
    scores: dict[str, float]
    cells: Cells | None = None  # in the feature columns, if it has them all


def read_predictions(
    path: Path, separator: str | None, related: Layout | None
) -> Iterator[PredictedRow]:
    """Stream a file's rows. `separator` is the user's data.label_separator.

    related: the layout of the documents, whose text's columns the predictions may have too
    """
    with located(path):
        table = open_table(path, DataConfig(header=1))
        sample, rows = peek(map(_without_own_columns, table.rows), row_size)
        cells = [[_unguarded(row.cells.get("labels"))] for row in sample if not row.fault]
        notation = cache(lambda: detect_notation(cells, separator, None, threshold=0))
        for row in rows:
            try:
                yield _parse(row, notation, related)
            except (BadLabels, json.JSONDecodeError) as error:
                fault = error.fault if isinstance(error, BadLabels) else error
                raise Unreadable(
                    f"{fault}. A prediction has an id, and `labels`, scores from 0 to 1, or both: "
                    '{"id": "7", "labels": ["a"], "scores": {"a": 0.9}}, or columns id, labels '
                    "and score:a.",
                    row.line,
                ) from None


def _without_own_columns(row: Row) -> Row:
    """Where keep_columns has renamed a prediction's field, put that in place of the input's own."""
    if row.fault:
        return row
    cells = {"id" if name.casefold() == "id" else name: cell for name, cell in row.cells.items()}
    for name in sorted((name for name in cells if name.startswith(PREDICTED)), key=len):
        if (field := _PREFIXES.sub("", name)) != "id":
            cells[field] = cells[name]
    return row._replace(cells=cells)


def _parse(row: Row, notation: Callable[[], Notation], related: Layout | None) -> PredictedRow:
    if row.fault:
        raise BadLabels(row.fault.rstrip("."))
    labels, scores = None, dict(_scores(row.cells))
    if "labels" in row.cells:
        cell = _unguarded(row.cells["labels"])
        labels = _as_predict_writes(cell, scores)
        if labels is None:
            labels = list(notation().read(cell))
    elif not scores:
        fields = ", ".join(list(row.cells)[:_FIELDS_NAMED])
        raise BadLabels(f"found {fields} but no labels or scores")
    id_ = unguard_cell(as_text(row.cells["id"])) if "id" in row.cells else None
    text = as_text(row.cells["text"]) if "text" in row.cells else None
    if related and all(has_field(row.cells, name) for name in related.text):
        own = {name: _unguarded(cell) for name, cell in row.cells.items()}
        has_cells = all(has_field(own, name) for name in related.features.values())
        cells = related.features_of(own) if has_cells else None
        return PredictedRow(id_, related.text_of(own), labels, scores, cells)
    return PredictedRow(id_, text and unguard_cell(text), labels, scores)


def _unguarded(cell: Any) -> Any:
    return unguard_cell(cell) if isinstance(cell, str) else cell


def _as_predict_writes(cell: Any, scored: Container[str]) -> list[str] | None:
    """Read a cell as `predict` writes it, if that gives only labels that the row scores."""
    with suppress(ValueError, TypeError):
        if isinstance(cell, str) and cell.startswith("["):
            cell = json.loads(cell)
        elif isinstance(cell, str):
            cell = cell.split("|") if cell else []
        if all(name in scored for name in cell):
            return list(dict.fromkeys(cell))
    return None


def _scores(cells: dict[str, Any]) -> Iterator[tuple[str, float]]:
    by_label = (
        {
            name.removeprefix(SCORE_PREFIX): cell
            for name, cell in cells.items()
            if name.startswith(SCORE_PREFIX)
        }
        or cells.get("scores")
        or {}
    )
    if isinstance(by_label, str):
        by_label = json.loads(by_label)
    if not isinstance(by_label, dict):
        raise BadLabels("`scores` does not name its labels")
    for name, cell in by_label.items():
        if cell in (None, ""):
            continue
        try:
            score = float(cell)
        except (TypeError, ValueError):
            score = math.nan
        if not 0 <= score <= 1:
            raise BadLabels(f"the score of {name} is {cell!r:.40}")
        yield name, abs(score)  # a negative zero would rank highest
