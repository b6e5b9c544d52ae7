"""Read the file that `threshold.rules` names: a precision, recall or threshold for some labels."""

import difflib
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal, get_args

from textclf.config import DataConfig
from textclf.corpus.cells import as_grade, as_text
from textclf.corpus.formats import open_table
from textclf.corpus.limits import NAME_EXCERPT, Unreadable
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
    known = {_composed(label): label for label in labels} | {label: label for label in labels}
    with located(path):
        for line, cells in _rows(path):
            typed = unguarded(cells.pop(_LABEL, ""))
            if not (label := known.get(typed) or known.get(_composed(typed))):
                raise _unknown(typed, labels, line)
            if (rule := _rule(cells, line)) and rules.setdefault(label, rule) != rule:
                raise Unreadable(f"{label!r} has a rule already. Keep one of its rows.", line)
        if not rules:
            raise Unreadable(f"there is no rule here. {_FORM}")
    return rules


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line and the named cells of each row below the one that names the columns."""
    header: list[str] = []
    for row in open_table(path, DataConfig(header=0)).rows:
        if row.fault and not isinstance(row.cells, list):  # A typed row may well end early.
            raise Unreadable(row.fault, row.line)
        cells = list(map(as_text, row.cells if row.fault else row.cells.values()))
        if not header:
            names = [cell.casefold() for cell in cells]
            header = names if _LABEL in names else []
        elif any(cell and not name for name, cell in zip_longest(header, cells)):
            raise Unreadable(f"a cell of this row has no column name. {_FORM}", row.line)
        else:
            yield row.line, dict(zip(header, cells, strict=False))
    if not header:
        raise Unreadable(f"there is no column {_LABEL!r}. {_FORM}")


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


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
