"""The records in a JSON file: an array, an array inside an object, or what pandas writes."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from textclf.corpus.detect import names
from textclf.corpus.formats.json_values import JsonStream, as_row
from textclf.corpus.limits import Unreadable
from textclf.corpus.rows import Row, Table, field_names


class _Record(NamedTuple):
    """A value that will be a row, and the line on which it starts."""

    line: int
    value: Any


def read(pieces: Iterable[str]) -> Table:
    """Read JSON text as a stream of rows, numbered by their position."""
    notes: list[str] = []

    def rows() -> Iterator[Row]:
        parts: list[str] = []
        for number, (line, value) in enumerate(_file_records(pieces, parts), 1):
            yield as_row(line, number, value)
        if len(parts) > 1:
            notes.append(
                f"The lists {', '.join(parts)} were read as one corpus. To keep them as its parts, "
                "save each in a file, and name those with data.valid_path and data.test_path."
            )

    return Table("JSON", rows(), notes=notes)


def _file_records(pieces: Iterable[str], parts: list[str]) -> Iterator[_Record]:
    stream = JsonStream(pieces)
    if stream.starts("{"):
        yield from _object_records(stream, parts)
    while stream.starts("."):
        if stream.starts(r"\["):
            yield from _array_records(stream)
        else:
            yield _Record(stream.line, stream.value())


def _array_records(stream: JsonStream) -> Iterator[_Record]:
    for _ in stream.items():
        yield _Record(stream.line, stream.value())


def _object_records(stream: JsonStream, parts: list[str]) -> Iterator[_Record]:
    """Stream the array of objects inside an object, or without one read the object whole.

    parts: is given the names of arrays such as `train` and `test`, which are all streamed
    """
    first_line = stream.line
    fields: dict[str, Any] = {}
    streamed_name = None
    is_document = False  # It has a text of its own, so its arrays are its cells.
    for name in stream.items():
        if not stream.starts(r"\["):
            fields[name] = stream.value()
            if isinstance(fields[name], str) and names.rank(name, names.BODY) == names.BEST:
                is_document = True
            continue
        is_part = names.names_a_part(name) and not is_document
        if is_part and (streamed_name is None or names.names_a_part(streamed_name)):
            streamed_name = name
            parts.append(name)
            yield from _array_records(stream)
        elif not stream.starts(r"\[\s*{") or is_document or names.fits(name, names.LABELS):
            fields[name] = stream.value()
        elif streamed_name is None:
            streamed_name = name
            yield from _array_records(stream)
        else:
            raise _two_arrays(streamed_name, name, stream.line)
    if streamed_name is None:
        yield from (_Record(first_line, cells) for cells in _records_in(fields))


def _records_in(whole: dict[str, Any]) -> Iterable[dict[str, Any]]:
    """Read pandas' orients "split", "columns" and "index", a dict of columns, or one record."""
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):
        return _zip_rows(list(map(str, whole["columns"])), whole["data"])
    if nested := _nested_records(whole):
        return nested
    values = list(whole.values())
    is_by_column = any(map(_is_text_name, whole))
    if values and all(isinstance(value, dict) for value in values):
        if is_by_column:
            return _transpose(whole)
        return ({"id": key, **cells} for key, cells in whole.items())
    are_lists = all(isinstance(value, list) for value in values)
    if is_by_column and are_lists and len(set(map(len, values))) == 1:
        return _zip_rows(list(whole), zip(*values, strict=True))
    return [whole]


def _zip_rows(columns: list[str], rows: Iterable[Iterable[Any]]) -> Iterator[dict[str, Any]]:
    for cells in rows:
        yield dict(zip(columns, cells, strict=True))


def _transpose(columns: dict[str, dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Turn columns that are keyed by row into rows."""
    for key in dict.fromkeys(key for column in columns.values() for key in column):
        yield {name: column.get(key) for name, column in columns.items()}


def _nested_records(whole: dict[str, Any]) -> list[dict[str, Any]]:
    """Find the records deep in an API's answer, which has no text outside them."""
    arrays = {}
    for path, value in _leaves(whole):
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            if any(map(_is_text_name, field_names(value[0]))):
                arrays[".".join(path)] = value
        elif isinstance(value, str | list) and any(map(_is_text_name, path)):
            return []
    if len(arrays) > 1:
        one, other, *_ = arrays
        raise _two_arrays(one, other, line=None)
    return next(iter(arrays.values()), [])


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each value inside nested objects, with the keys that lead to it."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, (*path, name))
    else:
        yield path, value


def _is_text_name(name: str) -> bool:
    return names.fits(name, names.BODY) or names.fits(name, names.TITLE)


def _two_arrays(one: str, other: str, line: int | None) -> Unreadable:
    return Unreadable(
        f"both {one!r} and {other!r} hold records. Save each in a file of its own, and name those "
        "with data.path and data.valid_path.",
        line,
    )
