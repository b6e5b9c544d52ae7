"""The columns that documents came with, surveyed before a table of them is written."""

from __future__ import annotations

import os
import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any

from textclf.corpus.document import Document, chunked
from textclf.system import arrow
from textclf.system.sheets import Formatted, cell_text

_CHUNK_DOCUMENTS = 1024


@dataclass
class OwnColumns:
    """Reads documents once, and keeps them in a scratch file until all columns are known."""

    scratch: IO[bytes]
    names: dict[str, None] = field(default_factory=dict)  # in the order in which they were met
    documents: int = 0
    is_ascii: bool = True

    def take(self, documents: Iterable[Document]) -> None:
        """Read the documents to their end."""
        for chunk in chunked(documents, _CHUNK_DOCUMENTS):
            pickle.dump(chunk, self.scratch)
            self.documents += len(chunk)
            for document in chunk:
                columns = document.columns or {}
                self.names |= dict.fromkeys(columns)
                self.is_ascii = self.is_ascii and str(columns).isascii()

    def chunks(self) -> Iterator[list[Document]]:
        """Yield the documents again."""
        end = self.scratch.seek(0, os.SEEK_END)
        self.scratch.seek(0)
        while self.scratch.tell() < end:
            yield pickle.load(self.scratch)

    def types(
        self, names: Iterable[str], declared: Mapping[str, arrow.DataType]
    ) -> dict[str, arrow.DataType]:
        """Return each column's type: the declared one, or one that fits all cells, or text."""
        types = {name: declared.get(name, arrow.null()) for name in names}
        for chunk in self.chunks():
            for name, so_far in types.items():
                try:
                    found = arrow.array(_values(chunk, name), declared.get(name)).type
                    both = [arrow.schema({name: kind}) for kind in (so_far, found)]
                    types[name] = arrow.unify_schemas(both, promote_options="permissive").types[0]
                except (arrow.ArrowException, OverflowError, UnicodeError):
                    types[name] = arrow.string()
        # Parquet cannot hold an object without fields.
        return {n: arrow.string() if "struct<>" in str(kind) else kind for n, kind in types.items()}


def plain(cell: Any) -> Any:
    """Return a cell's value, without a workbook's way of showing it."""
    return cell.value if isinstance(cell, Formatted) else cell


def as_array(documents: Sequence[Document], name: str, kind: arrow.DataType) -> arrow.Array:
    """Return one column of some documents, in the type that `OwnColumns.types` gave it."""
    values = _values(documents, name)
    if kind == arrow.string():
        values = [None if v is None else cell_text(v).encode(errors="replace") for v in values]
    return arrow.array(values, kind)


def _values(documents: Sequence[Document], name: str) -> list[Any]:
    return [plain((document.columns or {}).get(name)) for document in documents]
