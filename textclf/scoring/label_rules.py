"""Read the file that `threshold.rules` names: a precision, recall or threshold for some labels."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from textclf.corpus.cells import as_grade, says_nothing
from textclf.corpus.labels import label_key
from textclf.corpus.limits import NAME_EXCERPT
from textclf.system.records import Record

if TYPE_CHECKING:
    from textclf.corpus.side_tables import SideRow, SideTable

Kind = Literal["precision", "recall", "threshold"]
_FORM = "Name the columns label, precision, recall and threshold, and fill in one figure a row."


class LabelRule(Record):
    """What is asked of one label."""

    kind: Kind
    value: float

    def __str__(self) -> str:
        return f"{self.kind} {self.value:g}"


def read_label_rules(path: Path, labels: Sequence[str]) -> dict[str, LabelRule]:
    """Return the rules by label. A row that holds only a label's name has no rule."""
    from textclf.corpus.side_tables import read_side_table, spell_as_known  # slow to import

    table = read_side_table(path, "threshold.rules", frozenset(get_args(Kind)))
    if not table.header:
        raise table.error(f"there is no column 'label'. {_FORM}")
    kinds = {n: kind for kind in get_args(Kind) for n in table.columns_called(frozenset([kind]))}
    column = table.label_column(kinds if len(kinds) < table.width else (), labels)
    known, by_key = set(labels), {label_key(label): label for label in labels}
    rules: dict[str, LabelRule] = {}
    for row, names in zip(table.rows, table.names(column), strict=True):
        rule = _rule(table, row, kinds, column)
        for name in [row.text(column)] if row.text(column) in known else names or [""]:
            if (label := spell_as_known(name, known, by_key)) not in known:
                raise table.error(_unknown(name, labels), row)
            if rule and rules.setdefault(label, rule) != rule:
                raise table.error(f"{label!r} has a rule already. Keep one of its rows.", row)
    if not rules:
        raise table.error(f"there is no rule here. {_FORM}")
    return rules


def _rule(
    table: "SideTable", row: "SideRow", kinds: dict[int, Kind], label_column: int
) -> LabelRule | None:
    """Read the one figure of a row. `kinds` are those of the columns."""
    figures = {kind: row.text(n) for n, kind in kinds.items() if not says_nothing(row.text(n))}
    if len(figures) > 1:
        raise table.error(f"this row has a {' and a '.join(figures)}. Keep one figure.", row)
    if not figures:
        for column, name in enumerate(table.header or ()):
            if column != label_column and as_grade(row.text(column)) is not None:
                raise table.error(f"the column {name!r} is not a kind of rule. {_FORM}", row)
        return None
    [(kind, typed)] = figures.items()
    value = as_grade(typed)
    if value is None or not 0 <= value <= 1:
        fault = f"the {kind} {typed[:NAME_EXCERPT]!r} is not from 0 to 1."
        raise table.error(f"{fault} Write it as 0.9 or 90%.", row)
    if kind == "precision" and value == 1:
        raise table.error("no data can show a precision of 1. Ask for 0.99 or less.", row)
    return LabelRule(kind=kind, value=value)


def _unknown(label: str, labels: Sequence[str]) -> str:
    near = difflib.get_close_matches(label[:NAME_EXCERPT], labels, n=1)
    advice = f"Did you mean {near[0]!r}?" if near else "The report's labels.csv lists its labels."
    return f"the model has no label {label[:NAME_EXCERPT]!r}. {advice}"
