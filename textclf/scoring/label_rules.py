"""Read the file that `threshold.rules` names: a precision, recall or threshold for some labels."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from textclf.config import DataConfig
from textclf.corpus.cells import as_grade, as_text
from textclf.corpus.formats import open_table
from textclf.corpus.limits import NAME_EXCERPT, Unreadable
from textclf.corpus.rows import Row
from textclf.corpus.source import located
from textclf.errors import DataError
from textclf.system.records import Record
from textclf.system.sheets import unguarded

Kind = Literal["precision", "recall", "threshold"]
_LABEL = "label"
_FORM = "Name the columns label, precision, recall and threshold, and fill in one figure a row."


class LabelRule(Record):
    """What is asked of one label."""

    kind: Kind
    value: float

    def __str__(self) -> str:
        return f"{self.kind} {self.value:g}"


def read_label_rules(path: Path, labels: Sequence[str]) -> dict[str, LabelRule]:
    """Return the rules by label. A row that holds only a label's name has no rule."""
    if not path.is_file():
        raise DataError(f"threshold.rules={path} is not a file. Check the path.")
    rules: dict[str, LabelRule] = {}
    known = set(labels)
    with located(path):
        for row in open_table(path, DataConfig(header=1)).rows:
            cells = _cells(row)
            label = unguarded(cells.pop(_LABEL))
            if label not in known:
                raise _unknown(label, labels, row.line)
            if (rule := _rule(cells, row.line)) and rules.setdefault(label, rule) != rule:
                raise Unreadable(f"{label!r} has a rule already. Keep one of its rows.", row.line)
        if not rules:
            raise Unreadable(f"there is no rule here. {_FORM}")
    return rules


def _cells(row: Row) -> dict[str, str]:
    if row.fault:
        raise Unreadable(row.fault, row.line)
    cells = {name.strip().casefold(): as_text(cell) for name, cell in row.cells.items()}
    if _LABEL not in cells:
        raise Unreadable(f"there is no column {_LABEL!r}; found {list(cells)}. {_FORM}", row.line)
    return cells


def _rule(cells: dict[str, str], line: int) -> LabelRule | None:
    kinds: list[Any] = [kind for kind in get_args(Kind) if cells.get(kind)]
    if len(kinds) > 1:
        raise Unreadable(f"this row has a {' and a '.join(kinds)}. Keep one figure.", line)
    if not kinds:
        if stray := [name for name, cell in cells.items() if as_grade(cell) is not None]:
            raise Unreadable(f"the column {stray[0]!r} is not a kind of rule. {_FORM}", line)
        return None
    [kind] = kinds
    value = as_grade(cells[kind])
    if value is None or not 0 <= value <= 1:
        typed = cells[kind][:NAME_EXCERPT]
        raise Unreadable(f"the {kind} {typed!r} is not from 0 to 1. Write it as 0.9 or 90%.", line)
    if kind == "precision" and value == 1:
        raise Unreadable("no data can show a precision of 1. Ask for 0.99 or less.", line)
    return LabelRule(kind=kind, value=value)


def _unknown(label: str, labels: Sequence[str], line: int) -> Unreadable:
    near = [name for name in labels if name.casefold() == label.casefold()]
    near = near or difflib.get_close_matches(label[:NAME_EXCERPT], labels, n=1)
    advice = f"Did you mean {near[0]!r}?" if near else "The report's labels.csv lists its labels."
    return Unreadable(f"the model has no label {label[:NAME_EXCERPT]!r}. {advice}", line)
