"""The columns that documents came with, surveyed before a table of them is written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from textclf.corpus.documents import Documents
from textclf.corpus.spool import Spool
from textclf.system import arrow
from textclf.system.sheets import Formatted, cell_text


def own_rows(spool: Spool) -> Iterator[dict[str, Any]]:
    """Yield each document's row as its file holds it."""
    return (row or {} for batch in spool.batches() for row in batch.own_rows)


def column_types(
    spool: Spool, names: Iterable[str], declared: Mapping[str, arrow.DataType]
) -> dict[str, arrow.DataType]:
    """Return each column's type: the declared one, or one that fits all cells, or text."""
    types = {name: declared.get(name, arrow.null()) for name in names}
    for batch in spool.batches():
        for name, so_far in types.items():
            try:
                found = arrow.array(_values(batch, name), declared.get(name)).type
                both = [arrow.schema({name: kind}) for kind in (so_far, found)]
                types[name] = arrow.unify_schemas(both, promote_options="permissive").types[0]
            except (arrow.ArrowException, OverflowError, UnicodeError):
                types[name] = arrow.string()
    # Parquet cannot hold an object without fields.
    return {n: arrow.string() if "struct<>" in str(kind) else kind for n, kind in types.items()}


def plain(cell: Any) -> Any:
    """Return a cell's value, without a workbook's way of showing it."""
    return cell.value if isinstance(cell, Formatted) else cell


def as_array(documents: Documents, name: str, kind: arrow.DataType) -> arrow.Array:
    """Return one column of some documents, in the type that `column_types` gave it."""
    values = _values(documents, name)
    if kind == arrow.string():
        values = [None if v is None else cell_text(v).encode(errors="replace") for v in values]
    return arrow.array(values, kind)


def _values(documents: Documents, name: str) -> list[Any]:
    return [plain((row or {}).get(name)) for row in documents.own_rows]
