"""What a program may pass as texts: strings, rows as mappings, or any library's data frame."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from textclf.corpus.cells import as_feature
from textclf.corpus.detect.names import are_alike
from textclf.corpus.document import Document, with_cells
from textclf.errors import ArgumentError

Inputs = Iterable[str] | Iterable[Mapping[str, Any]] | Any
_MISSING = ("NAType", "NaTType")  # the types of pandas' own missing values


def column_names(texts: Inputs) -> list[Any]:
    """Return the names of a data frame's columns, and none for anything else."""
    for name in ("column_names", "columns"):  # In an Arrow table, the second has the cells.
        if hasattr(type(texts), name):
            return list(getattr(texts, name))
    return []


def collected(table: Any) -> Any:
    """Return a lazy frame's result, and anything else as it is."""
    return table.collect() if type(table).__name__ == "LazyFrame" else table


def plain_cells(column: Any) -> list[Any]:
    """Return any library's column as Python's own values, with None for the missing ones."""
    methods = (getattr(column, name, None) for name in ("to_pylist", "to_list", "tolist"))
    cells = next(filter(None, methods), lambda: column)()
    return [None if type(cell).__name__ in _MISSING else cell for cell in cells]


def text_columns(names: Sequence[Any], known: Sequence[str], features: Sequence[str]) -> list[Any]:
    """Choose a table's text: the `known` columns, or else its only other one, or `text`."""
    found = [_named(name, names) for name in known]
    if found and None not in found:
        return found
    others = [name for name in names if all(name != _named(own, names) for own in features)]
    if len(known) < 2 and len(others) == 1:
        return others
    if not known and (text := _named("text", names)):
        return [text]
    raise ArgumentError(
        f"Expected texts and got a table without the column {' or '.join(known or ['text'])}. "
        f"It has {', '.join(map(str, names))}. Rename its text's column, or pass that alone."
    )


def as_documents(
    texts: Inputs, known: Sequence[str] = (), features: Sequence[str] = ()
) -> Iterator[Document]:
    """Check what a program passed, and number the texts from 1.

    known, features: the columns that a table should have its text in, and its feature columns
    """
    if isinstance(texts, str | bytes | Mapping):
        raise ArgumentError(
            "Expected several texts and got one. Pass it in a list: predict([text])."
        )
    texts = collected(texts)
    rows: Iterable[Any] = texts
    if names := column_names(texts):
        wanted = [*text_columns(names, known, features), *(_feature(n, names) for n in features)]
        columns = [plain_cells(texts[name]) for name in wanted]
        rows = (dict(zip(wanted, row, strict=True)) for row in zip(*columns, strict=True))
    elif getattr(texts, "ndim", 1) != 1:
        raise ArgumentError("Expected texts and got a table. Pass its one column: table[:, 0].")
    elif hasattr(texts, "to_pylist"):  # Arrow's own scalars are no strings.
        rows = plain_cells(texts)
    # Matching names is slow, and rows nearly always have the same ones.
    text_among = cache(lambda names: text_columns(names, known, features))
    feature_among = cache(_feature)
    for number, row in enumerate(rows):
        if isinstance(row, Mapping):
            own = tuple(row)
            parts = [_text(row[name], number) for name in text_among(own)]
            cells = {name: _cell(row[feature_among(name, own)]) for name in features}
            row = with_cells("\n\n".join(filter(None, map(str.strip, parts))), cells)
        yield Document(str(number + 1), _text(row, number))


def _named(name: str, names: Sequence[Any]) -> Any:
    return name if name in names else next((n for n in names if are_alike(str(n), name)), None)


def _feature(name: str, names: Sequence[Any]) -> Any:
    if (found := _named(name, names)) is None:
        raise ArgumentError(
            f"There is no column {name!r}, which the model learns from beside the text. Add it, "
            "even if it is blank."
        )
    return found


def _text(text: Any, number: int) -> str:
    if not isinstance(text, str):
        raise ArgumentError(f"texts[{number}] is {text!r:.40}, not a string. Pass '' for no text.")
    return text


def _cell(cell: Any) -> str:
    [cell] = plain_cells([cell.tolist() if hasattr(cell, "tolist") else cell])
    return as_feature(cell)
