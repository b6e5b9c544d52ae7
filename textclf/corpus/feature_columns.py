"""A table's further columns as sparse features: categories, lists, numbers and dates."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import chain, starmap
from typing import Self

import numpy as np
import orjson
from scipy import sparse

from textclf.corpus.cells import says_nothing
from textclf.corpus.column_kinds import Column, items_of
from textclf.corpus.documents import Documents
from textclf.errors import ArgumentError, DataError
from textclf.text.bags import idf
from textclf.text.columns import Coded, offsets_of
from textclf.text.privacy import is_private_cell
from textclf.text.texts import Cells, Texts

MOST_DOCUMENTS = 100_000  # from which the columns' kinds and values are learnt
_FEWEST_USES = 2  # of a value, since one that is as unique as an id teaches nothing
_SCALE = 0.07  # of a weight, beside a text's words, which have a length of 1
_SHARING = 0.75
_STRESS = 15  # times the share of a label's variance that a value explains
_SURE_SHARE = 0.95  # of a value's documents that have a label, if the value decides it
_LEAST_CHI_SQUARED, _LEAST_TOGETHER = 16, 5  # Less may be chance, among so many pairs.
_CELL_EXCERPT = 40
# Values are named only for a column of categories. One of customers has more, or mostly rare ones.
_MOST_VALUES, _LONGEST_VALUE, _LEAST_NAMED_SHARE = 500, 80, 0.5


@lru_cache(2**14)
def _hashes(column: Column, cell: str) -> frozenset[int]:
    return frozenset(zlib.crc32(f"{column.name}{term}".encode()) for term in column.terms(cell))


_fits = lru_cache(2**14)(Column.fits)


@dataclass(frozen=True)
class FeatureColumns:
    """The values that a model knows, as hashes. A blank cell or a new value gives no feature."""

    columns: Sequence[Column]
    hashes: np.ndarray  # uint32[features]
    weights: np.ndarray  # float32[features], more for a rarer or a more telling value
    # The commonest categories of each column as they were spelt, less the private ones.
    known_values: Mapping[str, list[str]] = field(default_factory=dict)

    @classmethod
    def learn(cls, texts: Texts) -> Self:
        """Learn from the cells of some training texts."""
        columns = [Column.of(name, cells.counts()) for name, cells in texts.cells.items()]
        uses: Counter[int] = Counter()
        for column in columns:
            for cell, count in texts.cells[column.name].counts().items():
                uses.update(dict.fromkeys(_hashes(column, cell), count))
        hashes = sorted(own for own, count in uses.items() if count >= _FEWEST_USES)
        weights = idf(np.array([uses[own] for own in hashes]), len(texts))
        known = {own.name: _common_values(own, texts.cells[own.name]) for own in columns}
        return cls(columns, np.array(hashes, np.uint32), weights, known)

    def stress_telling_values(self, texts: Texts, truth: sparse.csr_array) -> Self:
        """Weigh a value more if it all but decides a label, so that words do not drown it."""
        values, count = self.encode(texts).sign().astype(np.float64), len(texts)
        pairs = (values.T @ truth).tocoo()
        uses, examples = values.sum(axis=0)[pairs.row], truth.sum(axis=0)[pairs.col].astype(float)
        variances = uses * (count - uses) * examples * (count - examples)
        explained = (count * pairs.data - uses * examples) ** 2 / variances.clip(1)
        is_sure = pairs.data >= np.maximum(_SURE_SHARE * uses, _LEAST_TOGETHER)
        is_sure &= count * explained >= _LEAST_CHI_SQUARED
        most = np.zeros_like(self.weights)
        np.maximum.at(most, pairs.row[is_sure], explained[is_sure])
        return replace(self, weights=self.weights * (1 + _STRESS * most))

    def encode(self, texts: Texts) -> sparse.csr_array:
        """Return float32[texts, features]."""
        total = sparse.csr_array((len(texts), len(self.hashes)), dtype=np.float32)
        for column in self.columns:
            cells = _cells(texts, column.name)
            found = ([*map(self._places.get, _hashes(column, cell))] for cell in cells.values)
            lists = [sorted(place for place in own if place is not None) for own in found]
            places, sizes = np.fromiter(chain(*lists), np.int32), np.fromiter(map(len, lists), int)
            # A number's ranges all say much the same, so they share one value's weight.
            shares = sizes.clip(1) ** (0.0 if column.kind == "category" else -_SHARING)
            values = _SCALE * np.repeat(shares, sizes).astype(np.float32) * self.weights[places]
            entries = values, places, offsets_of(sizes).astype(np.int32)
            total += sparse.csr_array(entries, (len(lists), len(self.hashes)))[cells.codes]
        return total

    def check(self, documents: Documents) -> None:
        """Refuse a cell that cannot be read as its column's were, since it would be passed over."""
        for column in self.columns:
            is_read = _cells(documents.texts, column.name).where(partial(self._reads, column))
            for document in documents[np.flatnonzero(~is_read)[:1]]:
                raise ArgumentError(
                    f"Document {document.id} has {document.cells[column.name][:_CELL_EXCERPT]!r} "
                    f"in the column {column.name!r}, which the model reads as {column.reading}. "
                    f"Write it like {column.example}, or leave it blank."
                )

    def unused(self, cells: Cells) -> dict[str, list[str]]:
        """Return the categories in one text's cells that the model does not know, by column."""
        found = {}
        for column in self.columns:
            cell = cells[column.name]
            items = () if says_nothing(cell) or column.value(cell) is not None else items_of(cell)
            if new := [
                own for own in items if self._places.keys().isdisjoint(_hashes(column, own))
            ]:
                found[column.name] = new
        return found

    def _reads(self, column: Column, cell: str) -> bool:
        return _fits(column, cell) or self._places.keys() >= _hashes(column, cell)

    @cached_property
    def _places(self) -> dict[int, int]:
        return {own: place for place, own in enumerate(self.hashes.tolist())}

    def to_stored(self) -> dict[str, np.ndarray]:
        """Return the fields as arrays."""
        columns = np.frombuffer(orjson.dumps(list(map(tuple, self.columns))), np.uint8)
        return {
            "table/columns": columns,
            "table/values": np.frombuffer(orjson.dumps(self.known_values), np.uint8),
            "table/hashes": self.hashes,
            "table/weights": self.weights,
        }

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        """Read what `to_stored` returned, if it is there."""
        if "table/columns" not in arrays:
            return None
        rows = orjson.loads(arrays["table/columns"].tobytes())
        columns = [own._replace(bounds=tuple(own.bounds)) for own in starmap(Column, rows)]
        known = orjson.loads(arrays["table/values"].tobytes()) if "table/values" in arrays else {}
        return cls(columns, arrays["table/hashes"], arrays["table/weights"], known)


def _common_values(column: Column, cells: Coded[str]) -> list[str]:
    uses: Counter[str] = Counter()
    for cell, count in cells.counts().items():
        if not says_nothing(cell) and column.value(cell) is None:
            uses.update(dict.fromkeys(items_of(cell), count))
    if len(uses) > _MOST_VALUES:
        return []
    short = ((own, n) for own, n in uses.most_common() if len(own) <= _LONGEST_VALUE)
    named = {own: n for own, n in short if not is_private_cell(own, n)}
    return list(named) if sum(named.values()) >= _LEAST_NAMED_SHARE * uses.total() else []


def _cells(texts: Texts, name: str) -> Coded[str]:
    if len(texts) and name not in texts.cells:
        raise DataError(
            f"A text came without the column {name!r}, which the model learns from too. Give a "
            "table or JSON Lines that has it, even if it is blank."
        )
    return texts.cells.get(name) or Coded.repeat("", 0)
