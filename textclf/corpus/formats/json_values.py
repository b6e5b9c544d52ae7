"""What all JSON formats share: a value as a row, and the limit on nesting."""

import json
import re
from typing import Any

from textclf.corpus.limits import MOST_DEPTH, too_deep
from textclf.corpus.rows import Row

_LENIENT_DECODER = json.JSONDecoder(strict=False)
# Other escapes are matched too, so that the search never starts inside one.
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>\\ud[89a-f]\w\w)", re.IGNORECASE)


def decode_leniently(text: str) -> Any:
    """Read JSON as programs write it: with NaN, raw tabs, and texts cut inside an emoji."""
    mended = _ESCAPE.sub(lambda escape: r"\ufffd" if escape["half"] else escape[0], text)
    return _LENIENT_DECODER.decode(mended)


def as_row(line: int, number: int, value: Any) -> Row:
    """Make a row of an object, of an array's numbered items, or of a string as its text."""
    if isinstance(value, dict):
        return Row(line, number, value)
    if isinstance(value, list):
        return Row(line, number, {str(column): cell for column, cell in enumerate(value, 1)})
    if isinstance(value, str):
        return Row(line, number, {"text": value})
    return Row(line, number, json.dumps(value), "this is not a JSON object. Remove it.")


def check_depth(value: Any, line: int) -> None:
    """Refuse a value that is nested over the limit."""
    level = [value]
    for _ in range(MOST_DEPTH + 1):
        containers = [item for item in level if isinstance(item, list | dict)]
        if not containers:
            return
        level = []
        for container in containers:
            level.extend(container.values() if isinstance(container, dict) else container)
    raise too_deep(line)
