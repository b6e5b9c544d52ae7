"""What rows beyond the sample can show: a label's column that was empty or absent until then."""

from collections.abc import Iterable, Iterator
from typing import Any

from textclf.corpus.cells import as_grade, as_text, is_blank, word_count
from textclf.corpus.detect import names
from textclf.corpus.detect.flags import is_written_like
from textclf.corpus.detect.refusals import typed
from textclf.corpus.detect.shapes import LABEL_WORDS, Columns
from textclf.corpus.labels import BadLabels
from textclf.corpus.layout import Layout
from textclf.corpus.rows import field_names, pick

_KEY = "data.label_column"


def with_new_fields(rows: Iterable[dict[str, Any]], columns: Columns) -> Iterator[dict[str, Any]]:
    """Yield the rows that fill a field which is empty in these columns, or not among them."""
    filled = {name for name, column in columns.items() if column.texts}
    for cells in rows:
        if any(name not in filled and as_text(pick(cells, name)) for name in field_names(cells)):
            yield cells


class LateColumns:
    """Watches the fields that held nothing in a file's first rows, or took the labels' place."""

    def __init__(self, columns: Columns, layout: Layout) -> None:
        self._columns = columns
        filled = [name for name, column in columns.items() if column.texts]
        known = [*(name for name in filled if not self._stands_in(name, layout)), *layout.labels]
        self._settled = {*known, *(name.partition(".")[0] for name in known)}

    def fields_to_watch(self, names: Iterable[str]) -> list[str]:
        """Return those of some fields that could still turn out to hold labels."""
        return [name for name in names if name not in self._settled]

    def label_columns(self, cells: dict[str, Any], layout: Layout) -> Iterator[str]:
        """Yield a row's fields that turn out to be label columns. Raises BadLabels for a rival."""
        if cells.keys() <= self._settled:
            return
        for name, cell in cells.items():
            if name in self._settled or is_blank(cell):
                continue
            if self._is_label_column(name, cell, layout):
                self._settled.add(name)
                yield name
            elif _is_rival(name, layout) and all(map(is_blank, layout.label_cells(cells))):
                raise BadLabels(
                    f"this row has {name!r} where others have {layout.labels[0]!r}",
                    f"If both hold labels, type {typed(_KEY, [*layout.labels, name])}, and if not, "
                    f"{typed(_KEY, layout.labels)}.",
                )

    def _stands_in(self, name: str, layout: Layout) -> bool:
        """Tell a second column for labels, which is filled only where the first is not."""
        if name in layout.labels or not _is_rival(name, layout):
            return False
        pairs = zip(self._columns[name].cells, self._columns[layout.labels[0]].cells, strict=True)
        return all(is_blank(one) or is_blank(other) for one, other in pairs)

    def _is_label_column(self, name: str, cell: Any, layout: Layout) -> bool:
        if names.is_nameless(name) and name in self._columns and not layout.flags:
            order = list(self._columns)  # A row's further labels may run into the next cell.
            is_next = order[order.index(name) - 1] == layout.labels[-1]
            return is_next and word_count(as_text(cell)) <= LABEL_WORDS
        if names.is_bookkeeping(name, self._columns) or names.is_about_a_row(name):
            return False
        if layout.flags:
            is_grade = bool(layout.notation.threshold) and as_grade(cell) is not None
            return is_grade or is_written_like(cell, layout.labels, self._columns)
        is_slot = bool(names.stem(name)) and names.stem(name) == names.stem(layout.labels[0])
        return is_slot or (len(layout.labels) > 1 and as_text(cell) == name)


def _is_rival(name: str, layout: Layout) -> bool:
    return not layout.flags and names.fits(name, names.LABELS)
