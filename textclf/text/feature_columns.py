"""A table's further columns as sparse features: categories, lists, numbers and dates."""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import starmap
from typing import Self

import numpy as np
import orjson
from scipy import sparse

from textclf.corpus.document import Document, cells_of
from textclf.errors import ArgumentError, DataError
from textclf.text.column_kinds import Column

MOST_DOCUMENTS = 100_000  # from which the columns' kinds and values are learnt
_FEWEST_USES = 2  # of a value, since one that is as unique as an id teaches nothing
_SCALE = 0.07  # of a weight, beside a text's words, which have a length of 1
_SHARING = 0.75
_CELL_EXCERPT = 40


@lru_cache(2**14)
def _hashes(column: Column, cell: str) -> frozenset[int]:
    return frozenset(zlib.crc32(f"{column.name}{term}".encode()) for term in column.terms(cell))


_fits = lru_cache(2**14)(Column.fits)


@dataclass(frozen=True)
class FeatureColumns:
    """The values that a model knows, as hashes. A blank cell or a new value gives no feature."""

    columns: Sequence[Column]
    hashes: np.ndarray  # uint32[features]
    weights: np.ndarray  # float32[features], more for a rarer value

    @classmethod
    def learnt(cls, names: Sequence[str], texts: Sequence[str]) -> Self:
        """Learn from the cells that some training texts carry."""
        by_column = {name: [_cell(text, name) for text in texts] for name in names}
        columns = [Column.of(name, cells) for name, cells in by_column.items()]
        uses = Counter(h for c in columns for cell in by_column[c.name] for h in _hashes(c, cell))
        hashes = sorted(own for own, count in uses.items() if count >= _FEWEST_USES)
        weights = 1 + np.log((1 + len(texts)) / (1 + np.array([uses[own] for own in hashes])))
        return cls(columns, np.array(hashes, np.uint32), weights.astype(np.float32))

    def of(self, texts: Sequence[str]) -> sparse.csr_array:
        """Return float32[texts, features]."""
        places, values, starts = [], [], [0]
        for text in texts:
            for column in self.columns:
                found = map(self._places.get, _hashes(column, _cell(text, column.name)))
                own = sorted(place for place in found if place is not None)
                places += own
                # A number's ranges all say much the same, so they share one value's weight.
                values += [1 if column.kind == "category" else len(own) ** -_SHARING for _ in own]
            starts.append(len(places))
        weighed = _SCALE * np.array(values, np.float32) * self.weights[places]
        entries = weighed, np.array(places, np.int32), np.array(starts, np.int32)
        return sparse.csr_array(entries, (len(texts), len(self.hashes)))

    def check(self, documents: Iterable[Document]) -> None:
        """Refuse a cell that cannot be read as its column's were, since it would be passed over."""
        for document in documents:
            for column in self.columns:
                cell = _cell(document.text, column.name)
                if not (_fits(column, cell) or self._places.keys() >= _hashes(column, cell)):
                    example = "2024-01-31" if column.kind == "date" else "1234.5"
                    raise ArgumentError(
                        f"Document {document.id} has {cell[:_CELL_EXCERPT]!r} in the column "
                        f"{column.name!r}, which the model reads as {column.reading}. Write it "
                        f"like {example}, or leave it blank."
                    )

    @cached_property
    def _places(self) -> dict[int, int]:
        return {own: place for place, own in enumerate(self.hashes.tolist())}

    def stored(self) -> dict[str, np.ndarray]:
        """Return the fields as arrays."""
        columns = np.frombuffer(orjson.dumps(list(map(tuple, self.columns))), np.uint8)
        return {
            "table/columns": columns,
            "table/hashes": self.hashes,
            "table/weights": self.weights,
        }

    @classmethod
    def restored(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        """Read what `stored` returned, if it is there."""
        if "table/columns" not in arrays:
            return None
        rows = orjson.loads(arrays["table/columns"].tobytes())
        columns = [own._replace(bounds=tuple(own.bounds)) for own in starmap(Column, rows)]
        return cls(columns, arrays["table/hashes"], arrays["table/weights"])


def _cell(text: str, name: str) -> str:
    if (cell := cells_of(text).get(name)) is None:
        raise DataError(
            f"A text came without the column {name!r}, which the model learns from too. Give a "
            "table or JSON Lines that has it, even if it is blank."
        )
    return cell
