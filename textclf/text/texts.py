"""All that a model reads of some documents: their texts, and their cells in feature columns."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from textclf.text.columns import Coded, Rows, Strings, offsets_of

T = TypeVar("T")
Cells = Mapping[str, str]  # of one text, by column. A list is joined with `|`.
Batch = TypeVar("Batch", bound=Any)  # `Texts` or `Documents`
PIECE_BYTES, PIECE_ROWS = 2_000_000, 4096  # of texts whose words stay in the cache


class Texts(Strings):
    """A sequence of texts. What is worked out from them is shared by all who read them."""

    def __init__(self, strings: Strings, cells: Mapping[str, Coded[str]] | None = None) -> None:
        super().__init__(strings.data, strings.offsets)
        self.cells = cells or {}  # by column
        self._results: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Texts, (Strings(self.data, self.offsets), self.cells)

    @staticmethod
    def of(strings: Iterable[str], cells: Sequence[Cells] = ()) -> Texts:
        """Take some strings, each with any cells. `Texts` stay as they are."""
        if isinstance(strings, Texts):
            return strings
        columns = {name: Coded.of(own[name] for own in cells) for name in next(iter(cells), ())}
        return Texts(Strings.of(strings), columns)

    @staticmethod
    def concat(several: Sequence[Any]) -> Texts:
        """Put some texts after others that have the same columns."""
        filled = [own for own in several if len(own)] or [*several, Texts.of([])][:1]
        if len(filled) == 1:
            return filled[0]
        cells = {n: Coded.concat([own.cells[n] for own in filled]) for n in filled[0].cells}
        return Texts(Strings.concat(filled), cells)

    def _take(self, rows: Rows) -> Texts:
        return Texts(super()._take(rows), {name: own[rows] for name, own in self.cells.items()})

    def cells_by_row(self) -> list[Cells]:
        """Return each text's cells."""
        rows = zip(range(len(self)), *self.cells.values(), strict=True)
        return [dict(zip(self.cells, own, strict=True)) for _, *own in rows]

    def with_columns(self, names: Iterable[str]) -> Texts:
        """Return the texts with just these columns, which are blank where they had none such."""
        return Texts(self, {n: self.cells.get(n) or Coded.repeat("", len(self)) for n in names})

    def with_blank(self, names: Iterable[str]) -> Texts:
        """Return the texts with some columns left blank. Their words are not cut again."""
        blanks = Texts(self, {**self.cells, **dict.fromkeys(names, Coded.repeat("", len(self)))})
        blanks._results = self._results
        return blanks

    def shorten(self, characters: int) -> Texts:
        """Return the beginning of each text."""
        return Texts(Strings.of(text[:characters] for text in self), self.cells)

    def sample(self, characters: int) -> Texts:
        """Return evenly spaced texts with about so many characters, unless there are fewer."""
        count = math.ceil(len(self) * min(characters / (sum(map(len, self)) or 1), 1))
        return self[np.arange(count) * len(self) // max(count, 1)]

    def memoize(self, name: Hashable, compute: Callable[[Texts], T]) -> T:
        """Return `compute(self)`, which must not depend on the cells, and is kept under a name."""
        if name not in self._results:
            self._results[name] = compute(self)
        return self._results[name]


def rebatch(
    batches: Iterable[Batch], most_bytes: int = PIECE_BYTES, most_rows: int = PIECE_ROWS
) -> Iterator[Batch]:
    """Yield batches that end once they reach either bound, however the rows came."""
    waiting: list[Batch] = []
    room, rows = most_bytes, most_rows
    for batch in batches:
        offsets, first = offsets_of(batch.sizes), 0
        while first < len(batch):
            full_at = int(np.searchsorted(offsets, offsets[first] + room))
            end = min(full_at, first + rows, len(batch))
            waiting.append(batch if end - first == len(batch) else batch[first:end])
            room, rows, first = room - (offsets[end] - offsets[first]), rows - (end - first), end
            if room <= 0 or not rows:
                yield batch.concat(waiting)
                waiting, room, rows = [], most_bytes, most_rows
    if waiting:
        yield waiting[0].concat(waiting)
