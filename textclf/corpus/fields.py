"""Fields of nested records, named with dots, as `annotations.result.value`."""

import re
from collections.abc import Iterator
from typing import Any

_ID = re.compile(r"[\d/<]|[A-Z]+[:_-]?\d[\d.]*$|\w+://")  # how an id starts, unlike a field's name
_NAME_LENGTH = 120


def field_names(value: Any, prefix: str = "") -> Iterator[str]:
    """Name the fields of nested objects and of lists of objects."""
    if isinstance(value, dict) and not (prefix and (_is_flag_map(value) or is_id_map(value))):
        for name, inner in value.items():
            yield from field_names(inner, f"{prefix}.{name}" if prefix else name)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for inner in value:
            yield from field_names(inner, prefix)
    else:
        yield prefix


def _is_flag_map(value: dict[str, Any]) -> bool:
    """Tell `{"bug": 1, "app": 0}`, which is one cell of labels and not two fields."""
    return "id" not in value and all(isinstance(inner, int | float) for inner in value.values())


def is_id_map(value: dict[str, Any]) -> bool:
    """Tell `{"/m/01z4y": "Comedy"}`, which is one cell of labels, each under its id."""
    return all(
        isinstance(name, str) and len(name) < _NAME_LENGTH and _ID.match(str(key))
        for key, name in value.items()
    )


def pick(value: Any, name: str) -> Any:
    """Return the field that `field_names` named, or None. A field inside a list gives a list."""
    if isinstance(value, dict):
        if name in value:
            return value[name]
        for parent, inner in value.items():
            if name.startswith(f"{parent}."):
                return pick(inner, name.removeprefix(f"{parent}."))
    elif isinstance(value, list):
        return _pick_from_each(value, name)
    return None


def _pick_from_each(items: list[Any], name: str) -> list[Any]:
    cells = []
    for item in items:
        if isinstance(item, dict):
            cell = pick(item, name)
            cells.extend(cell if isinstance(cell, list) else [cell])
    return cells


def has_field(record: dict[str, Any], name: str) -> bool:
    """Tell whether a record has this field, or at least its outermost parent."""
    return name in record or name.partition(".")[0] in record
