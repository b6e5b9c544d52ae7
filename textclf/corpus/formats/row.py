"""What every format yields: rows of named cells."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from textclf.corpus.limits import SAMPLE_CHARACTERS, SAMPLE_ROWS

T = TypeVar("T")


class Row(NamedTuple):
    line: int
    cells: Any  # a dict, perhaps nested; a grid's rows are lists until they have a header
    fault: str = ""  # why this row cannot be read; `cells` is then its text
    position: int = 0  # its place from 1, in a format whose rows are not its lines

    @property
    def number(self) -> int:
        """The row as the user sees it, which a generated id names."""
        return self.position or self.line


@dataclass
class Table:
    kind: str
    rows: Iterator[Row]
    facts: dict[str, str] = field(default_factory=dict)  # what was detected, by overruling key
    passed: Counter[str] = field(default_factory=Counter)  # rows that are no documents, by kind
    named: bool = True  # False where columns have only numbers


def peek(items: Iterator[T], size: Callable[[T], int]) -> tuple[list[T], Iterator[T]]:
    """Return a bounded sample from the start of a stream, and the whole stream."""
    sample, total = [], 0
    for item in items:
        sample.append(item)
        total += size(item)
        if len(sample) == SAMPLE_ROWS or total > SAMPLE_CHARACTERS:
            break
    return sample, itertools.chain(sample, items)


def row_size(row: Row) -> int:
    return len(str(row.cells))


def paths(value: Any, prefix: str = "") -> Iterator[str]:
    """Name the fields of nested objects and of lists of objects, as `annotations.result.value`."""
    if isinstance(value, dict) and not (prefix and _is_flag_map(value)):
        for name, inner in value.items():
            yield from paths(inner, f"{prefix}.{name}" if prefix else name)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for inner in value:
            yield from paths(inner, prefix)
    else:
        yield prefix


def _is_flag_map(value: dict[str, Any]) -> bool:
    return all(isinstance(inner, int | float) for inner in value.values()) and "id" not in value


def pick(value: Any, path: str) -> Any:
    """Return the cell that `paths` named, or None. A path through a list gives a list."""
    if type(value) is dict and path in value:
        return value[path]
    if isinstance(value, list):  # Label Studio keeps cancelled annotations in its exports.
        found = [pick(v, path) for v in value if isinstance(v, dict) and not v.get("was_cancelled")]
        return [x for part in found for x in (part if isinstance(part, list) else [part])]
    if not isinstance(value, dict):  # Label Studio's short export unwraps a lone choice.
        return value if path == "choices" else None
    for name, inner in value.items():
        if path.startswith(f"{name}."):
            return pick(inner, path[len(name) + 1 :])
    return None
