"""Take a block's columns as they would be taken from its rows, with no Python work for each."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from textclf.corpus.cells import as_feature, as_text
from textclf.corpus.layout import Layout
from textclf.corpus.limits import MOST_CHARACTERS
from textclf.corpus.rows import Block
from textclf.system import arrow
from textclf.text.columns import Coded, Strings
from textclf.text.texts import Texts

T = TypeVar("T", bound=Hashable)
ReadCells = Callable[[dict[str, Any]], Hashable]  # takes some cells of a row, by column
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_MOST_REMEMBERED = 100_000
# No text in UTF-8 has these bytes.
_BETWEEN_ITEMS, _BETWEEN_CELLS, _NULL = b"\xff", b"\xfe", b"\xfd"


class Irregular(Exception):
    """A block that must be read row by row."""


class PickedColumns(NamedTuple):
    """The columns that a layout names."""

    numbers: np.ndarray  # of the rows
    ids: Strings  # blank where a row has none
    texts: Texts
    labels: Coded[Any]  # what was made of each row's label cells
    split_values: Coded[str]


class Picker:
    """Picks a layout's columns out of block after block. Raises Irregular."""

    def __init__(self, layout: Layout, split_column: str | None, read_labels: ReadCells) -> None:
        def reader(name: str | None, spell: Callable[[Any], str]) -> _CellReader[str]:
            return _CellReader([name] if name else [], lambda cells: spell(cells.get(name or "")))

        self._layout, self._split_values = layout, reader(split_column, as_text)
        self._labels = _CellReader([*layout.labels, *filter(None, [layout.grades])], read_labels)
        self._features = {name: reader(own, as_feature) for name, own in layout.features.items()}

    def __call__(self, block: Block, last: int) -> PickedColumns:
        """Pick from the rows that come after the one whose number is `last`."""
        layout, count = self._layout, len(block.columns)
        texts = Texts(_texts(block, layout.text), {n: f(block) for n, f in self._features.items()})
        if texts.sizes.max() > MOST_CHARACTERS:
            raise Irregular
        ids = _texts(block, [layout.id]) if layout.id else Strings.of([""] * count)
        numbers = last + 1 + np.arange(count)
        return PickedColumns(numbers, ids, texts, self._labels(block), self._split_values(block))


def is_empty(block: Block, name: str) -> bool:
    """Tell a column in which nothing was entered. Raises Irregular."""
    column = _column(block, name)
    return column.null_count == len(column) or not len(strip_cells(column).data)


def _column(block: Block, name: str) -> arrow.Array:
    if block.columns.column_names.count(name) != 1:  # It may be a nested field.
        raise Irregular
    column = block.columns[name]
    column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column.dictionary_decode() if arrow.types.is_dictionary(column.type) else column


def strip_cells(column: arrow.Array | arrow.ChunkedArray) -> Strings:
    """Do what `as_text` does to a column of strings or whole numbers."""
    if not (arrow.types.is_integer(column.type) or "string" in str(column.type).split("<")[0]):
        raise Irregular
    try:
        column.validate(full=True)
    except arrow.ArrowException:
        raise Irregular from None
    texts = arrow.compute.utf8_trim(column.cast(arrow.large_string()), _SPACES)
    return Strings.from_arrow(texts.fill_null("") if texts.null_count else texts)


def join_paragraphs(first: Strings, *others: Strings) -> Strings:
    """Join each row's texts that are not blank."""
    for other in others:
        has_gap = (first.sizes > 0) & (other.sizes > 0)
        first = Strings.zip(first, Strings.of(["", "\n\n"])[has_gap.astype(int)], other)
    return first


def _texts(block: Block, names: Sequence[str]) -> Strings:
    return join_paragraphs(*(strip_cells(_column(block, name)) for name in names))


class _CellReader(Generic[T]):
    """Reads each distinct combination of some columns' cells once, for block after block."""

    def __init__(self, names: Sequence[str], read: Callable[[dict[str, Any]], T]) -> None:
        self._names, self._read = list(dict.fromkeys(names)), read
        self._known: dict[bytes, T] = {}

    def __call__(self, block: Block) -> Coded[T]:
        """Return what each row comes to."""
        if not self._names:
            return Coded.repeat(self._read({}), len(block.columns))
        columns = [_spell(_column(block, name)) for name in self._names]
        spelt = arrow.compute.binary_join_element_wise(*columns, _BETWEEN_CELLS).dictionary_encode()
        keys, codes = [*map(bytes, Strings.from_arrow(spelt.dictionary).views())], spelt.indices
        if len(self._known) > _MOST_REMEMBERED:
            self._known = {}
        if new := [code for code, key in enumerate(keys) if key not in self._known]:
            firsts = np.unique(codes.to_numpy(), return_index=True)[1][new]
            rows = block.cells(block.columns.select(self._names).take(firsts))
            self._known.update(
                zip([keys[code] for code in new], map(self._read, rows), strict=True)
            )
        return Coded(keys, codes.to_numpy()).map(self._known.__getitem__)


def _spell(column: arrow.Array) -> arrow.Array:
    """Return bytes that are equal only for equal cells."""
    if arrow.types.is_list(column.type) or arrow.types.is_large_list(column.type):
        if arrow.types.is_nested(column.type.value_type):
            raise Irregular
        sizes = column.value_lengths()
        offsets = np.append(0, np.cumsum(sizes.fill_null(0).to_numpy())).astype(np.int32)
        items = arrow.ListArray.from_arrays(offsets, _spell(column.flatten()))
        joined = arrow.compute.binary_join(items, _BETWEEN_ITEMS)
        return arrow.compute.binary_join_element_wise(_spell(sizes), joined, _BETWEEN_ITEMS)
    try:
        return column.cast(arrow.string()).cast(arrow.binary()).fill_null(_NULL)
    except arrow.ArrowException:
        raise Irregular from None
