"""JSON that is safe to print: a terminal obeys some characters that JSON leaves as they are."""

import re
from typing import Any

import orjson

from textclf.system.sheets import cell_text

# In UTF-8: delete, the C1 controls, and the marks that change the direction of writing.
_OBEYED = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xaa-\xae]|\xe2\x81[\xa6-\xa9]")


def json_line(value: Any) -> bytes:
    """Return a value as one line of JSON, with every control character as an escape."""
    line = orjson.dumps(value, cell_text, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
    if line.isascii() and b"\x7f" not in line:
        return line
    return _OBEYED.sub(lambda match: b"\\u%04x" % ord(match[0].decode()), line)
