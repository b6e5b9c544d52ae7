"""What rows beyond the sample can show: a label's column that was empty or absent until then."""

from collections.abc import Iterator
from typing import Any

from textclf.corpus.cells import as_flag, as_grade, as_text, is_blank
from textclf.corpus.detect import names
from textclf.corpus.detect.flags import is_bookkeeping
from textclf.corpus.detect.shapes import Columns
from textclf.corpus.fields import has_field
from textclf.corpus.labels import BadLabels
from textclf.corpus.layout import Layout


class LateColumns:
    """Watches the fields that held nothing in a file's first rows."""

    def __init__(self, columns: Columns, layout: Layout) -> None:
        self._columns = columns
        known = [*(name for name, column in columns.items() if column.texts), *layout.labels]
        self._settled = {*known, *(name.partition(".")[0] for name in known)}

    def label_columns(self, cells: dict[str, Any], layout: Layout) -> Iterator[str]:
        """Yield a row's fields that turn out to be label columns. Raises BadLabels for a rival."""
        if cells.keys() <= self._settled:
            return
        for name, cell in cells.items():
            if name in self._settled or is_blank(cell):
                continue
            if self._is_label_column(name, cell, layout):
                yield name
            elif names.fits(name, names.LABELS) and _lacks_labels(cells, layout):
                raise BadLabels(
                    f"this row has {name!r} where earlier rows have {layout.labels[0]!r}",
                    "If both hold labels, rename one, or put the rows in files of their own.",
                )
            else:
                continue
            self._settled.add(name)

    def _is_label_column(self, name: str, cell: Any, layout: Layout) -> bool:
        if is_bookkeeping(name, self._columns):
            return False
        if layout.flags:
            is_grade = as_grade(cell) is not None and not names.is_about_a_row(name)
            return as_flag(cell) is not None or bool(is_grade and layout.notation.threshold)
        is_slot = bool(names.stem(name)) and names.stem(name) == names.stem(layout.labels[0])
        return is_slot or (len(layout.labels) > 1 and as_text(cell) == name)


def _lacks_labels(cells: dict[str, Any], layout: Layout) -> bool:
    return not layout.flags and not any(has_field(cells, name) for name in layout.labels)
