"""Rewrite JSON as programs and people write it into the strict JSON that ijson insists on.

Two things are changed, and every line stays on its line:

- Missing and spare commas are mended. With the whole file wrapped in one array, that also joins
  values that were only written one after another.
- A scalar that ijson would refuse or alter (NaN, a raw tab, half a surrogate pair) is disguised as
  a string, which `undisguise` turns back.
"""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from textclf.corpus.formats.json_values import decode_leniently
from textclf.corpus.limits import MOST_CHARACTERS, too_long

_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+"?)', re.S)  # The last may go on in the next piece.
# The spaces and commas, perhaps none, before a quote or a bracket that does not follow a colon.
_SEAM = re.compile(r'(?<=[^\s,\ufeff:])[\s,\ufeff]*+(?=["\[{\]}])')
_NON_FINITE = re.compile("NaN|-?Infinity")
_AWKWARD_CHARACTER = re.compile(r"[\x00-\x1f\ud800-\udfff]")
_AWKWARD_ESCAPE = re.compile(r"\\u(?:[dD][89a-fA-F]|0000)")
_DISGUISE = "\0"  # A real string that starts with it is awkward, and so is disguised too.
_CACHED_GAPS = 256


def strict_array(pieces: Iterable[str]) -> Iterator[str]:
    """Yield, in pieces, one strict array of all the top-level values in a text."""
    unfinished = ""  # from the start of the last string, which the next piece may continue
    arrived: list[str] = []
    arrived_size = 0
    for piece in itertools.chain("[", pieces):
        arrived.append(piece)
        arrived_size += len(piece)
        # Let a long string double before it is scanned again.
        if arrived_size < min(len(unfinished), MOST_CHARACTERS - len(unfinished)):
            continue
        parts = _STRING.split("".join([unfinished, *arrived]))
        unfinished, arrived, arrived_size = "".join(parts[-2:]), [], 0
        yield _rewrite(parts[:-2])
        if len(unfinished) > MOST_CHARACTERS:
            raise too_long(None)
    yield _rewrite(_STRING.split("".join([unfinished, *arrived, "]"]))).removesuffix(",")


def undisguise(string: str) -> Any:
    """Return the value that a string of the strict text stands for."""
    if string.startswith(_DISGUISE):
        return json.loads(string.removeprefix(_DISGUISE))
    return string


def _rewrite(parts: list[str]) -> str:
    """Rewrite and join parts that alternate between a gap and a string."""
    parts[0::2] = map(_rewrite_gap, parts[0::2])
    parts[1::2] = map(_rewrite_string, parts[1::2])
    return "".join(parts).removeprefix(",")  # No string comes before the first gap.


@lru_cache(_CACHED_GAPS)
def _rewrite_gap(gap: str) -> str:
    """Rewrite what stands between two strings."""
    with_commas = _SEAM.sub(_rewrite_seam, f'"{gap}"')[1:-1]
    return _NON_FINITE.sub(lambda constant: _disguise(constant[0]), with_commas)


def _rewrite_seam(seam: re.Match[str]) -> str:
    before, after = seam.string[seam.start() - 1], seam.string[seam.end()]
    line_ends = "\n" * seam[0].count("\n")
    if before in "[{" or after in "]}":
        return line_ends
    return "," + line_ends


def _rewrite_string(token: str) -> str:
    has_awkward_escape = "\\" in token and _AWKWARD_ESCAPE.search(token)
    has_awkward_character = not token.isprintable() and _AWKWARD_CHARACTER.search(token)
    if not has_awkward_escape and not has_awkward_character:
        return token
    try:
        return _disguise(token) + "\n" * token.count("\n")
    except ValueError:
        return token  # It is broken beyond that, and ijson will say where.


def _disguise(token: str) -> str:
    return json.dumps(_DISGUISE + json.dumps(decode_leniently(token)))
