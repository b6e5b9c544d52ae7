"""What a program may pass as texts: strings, rows as mappings, or any library's data frame."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import count
from typing import Any

from textclf.corpus.blocks import join_paragraphs, strip_cells
from textclf.corpus.cells import as_feature
from textclf.corpus.detect.names import are_alike
from textclf.corpus.documents import BATCH_ROWS, Document, Documents, gather
from textclf.errors import ArgumentError
from textclf.system import arrow
from textclf.text.columns import Coded, Strings
from textclf.text.texts import Texts

Inputs = Iterable[str] | Iterable[Mapping[str, Any]] | Any
_MISSING = ("NAType", "NaTType")  # the types of pandas' own missing values


def column_names(texts: Inputs) -> list[Any]:
    """Return the names of a data frame's columns, and none for anything else."""
    for name in ("column_names", "columns"):  # In an Arrow table, the second has the cells.
        if hasattr(type(texts), name):
            return list(getattr(texts, name))
    return []


def collect(table: Any) -> Any:
    """Return a lazy frame's result or an Arrow stream's rows, and anything else as it is."""
    if type(table).__name__ == "LazyFrame":
        return table.collect()
    is_stream = hasattr(table, "__arrow_c_stream__") and not hasattr(table, "__len__")
    return arrow.table(table) if is_stream else table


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
) -> Iterator[Documents]:
    """Check what a program passed, and number the texts from 1.

    known, features: the columns that a table should have its text in, and its feature columns
    """
    if isinstance(texts, str | bytes | Mapping):
        raise ArgumentError(
            "Expected several texts and got one. Pass it in a list: predict([text])."
        )
    texts = collect(texts)
    if names := column_names(texts):
        parts = (
            _strings(texts[name], strips=True) for name in text_columns(names, known, features)
        )
        cells = {name: plain_cells(texts[_feature(name, names)]) for name in features}
        coded = {name: Coded.of(map(_cell, own)) for name, own in cells.items()}
        return _numbered(Texts(join_paragraphs(*parts), coded))
    if getattr(texts, "ndim", 1) != 1:
        raise ArgumentError("Expected texts and got a table. Pass its one column: table[:, 0].")
    if _is_arrow(texts):
        return _numbered(Texts(_strings(texts)))
    if isinstance(texts, Texts):
        return _numbered(texts)
    return gather(_from_rows(texts, known, features))


def _from_rows(
    rows: Iterable[Any], known: Sequence[str], features: Sequence[str]
) -> Iterator[Document]:
    # Matching names is slow, and rows nearly always have the same ones.
    text_among = cache(lambda names: text_columns(names, known, features))
    feature_among = cache(_feature)
    for number, row in enumerate(rows):
        if isinstance(row, str) or not isinstance(row, Mapping):
            yield Document(str(number + 1), _text(row, number))
            continue
        parts = [_text(row[name], number).strip() for name in text_among(tuple(row))]
        cells = {name: _cell(row[feature_among(name, tuple(row))]) for name in features}
        yield Document(str(number + 1), "\n\n".join(filter(None, parts)), cells=cells)


def _numbered(texts: Texts) -> Iterator[Documents]:
    for first in range(0, len(texts), BATCH_ROWS):
        some = texts[first : first + BATCH_ROWS]
        yield Documents.of_texts(map(str, range(first + 1, first + len(some) + 1)), some)


def _is_arrow(column: Any) -> bool:
    return hasattr(column, "to_pylist")


def _strings(column: Any, strips: bool = False) -> Strings:
    """Return any library's column of texts. Arrow's are not copied into Python's objects."""
    if _is_arrow(column) and str(column.type).endswith("string") and not column.null_count:
        return strip_cells(column) if strips else Strings.from_arrow(column)
    texts = map(_text, plain_cells(column), count())
    return Strings.of(map(str.strip, texts) if strips else texts)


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
