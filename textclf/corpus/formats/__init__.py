"""From a file to its rows. The format is told by content, and by name only where that fails."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from textclf.config import DataConfig
from textclf.corpus import unpacking
from textclf.corpus.decoding import Decoder, Lines, decode
from textclf.corpus.formats import (
    delimited,
    json_lines,
    json_records,
    parquet,
    plain,
    unsupported,
    workbook,
)
from textclf.corpus.limits import Unreadable
from textclf.corpus.rows import Row, Table

_PARQUET_MAGIC = b"PAR1"
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*\{\s*"|\[\s*\n)')
_ROW_START = re.compile(r'\s*\[\s*[\["]')
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_COMPRESSION_SUFFIXES = (".gz", ".xz", ".bz2", ".zst", ".zip")
_HEAD_BLOCKS = 2  # from which the format is told

# A file is binary if its first characters hold more control characters than both of these allow.
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a]")
_CHECKED_CHARACTERS = 4096
_CONTROL_SHARE, _CONTROL_COUNT = 0.05, 4


def open_table(path: Path, config: DataConfig) -> Table:
    """Open a file of any format as a stream of rows. Raises Unreadable."""
    if not path.is_file():
        raise Unreadable("this is a pipe or device, and it must be read twice. Save it to a file.")
    with path.open("rb") as file:
        magic = file.read(unsupported.LONGEST_MAGIC)
    unsupported.check_magic(magic)
    if magic.startswith(_PARQUET_MAGIC):
        return parquet.read(path)
    if magic.startswith(unpacking.ZIP_MAGIC):
        unsupported.check_archive(path)
        if workbook.is_workbook(path):
            return workbook.read(path, config)
    return _open_text(path, config)


def _open_text(path: Path, config: DataConfig) -> Table:
    decoder = Decoder(unpacking.blocks(path), config.encoding)
    table = _read_text(iter(decoder), config, _format_suffix(path))

    def then_update_encoding(rows: Iterator[Row]) -> Iterator[Row]:
        yield from rows
        table.facts["data.encoding"] = decoder.describe()  # It may show only late in a file.

    table.facts["data.encoding"] = decoder.describe()
    table.rows = then_update_encoding(table.rows)
    return table


def _format_suffix(path: Path) -> str:
    """Return `.csv` for `a.CSV.gz`."""
    for suffix in reversed(path.suffixes):
        if suffix.lower() not in _COMPRESSION_SUFFIXES:
            return suffix.lower()
    return ""


def _read_text(blocks: Iterator[bytes], config: DataConfig, suffix: str) -> Table:
    first = b"".join(itertools.islice(blocks, _HEAD_BLOCKS))
    head, blocks = first.decode(errors="surrogateescape"), itertools.chain([first], blocks)
    if _is_binary(head[:_CHECKED_CHARACTERS]):
        raise Unreadable(
            "this is not text. Save it as CSV, JSON, Parquet or .xlsx, or check data.encoding."
        )
    if head.lstrip().startswith("```"):
        raise Unreadable("the data is inside a Markdown code fence. Remove the ``` lines.", 1)
    if not config.delimiter:
        unsupported.check_text(head)
        is_json = suffix in _JSON_SUFFIXES or _JSON_START.match(head)
        if (is_json or _ROW_START.match(head)) and json_lines.is_json_lines(head):
            return json_lines.read(Lines(blocks))
        if is_json:
            return json_records.read(decode(blocks))
        if plain.is_fasttext(head):
            return plain.read_fasttext(Lines(blocks))
    return delimited.read(Lines(blocks), config, suffix)


def _is_binary(text: str) -> bool:
    return len(_CONTROL.findall(text)) > max(_CONTROL_SHARE * len(text), _CONTROL_COUNT)
