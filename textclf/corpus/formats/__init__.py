"""From a file to its rows. The format is told by content, and by name only where that fails."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from textclf.config import DataConfig
from textclf.corpus.decoding import Decoder, split_lines
from textclf.corpus.formats import delimited, jsonrows, parquet, plain, workbook
from textclf.corpus.formats.row import Row, Table
from textclf.corpus.limits import Unreadable
from textclf.corpus.unpacking import blocks

_JSON = re.compile(r'\s*(\{\s*"|\[\s*\{\s*"|\[\s*\n)')
_PACKED = {".gz", ".xz", ".bz2", ".zst", ".zip"}
_BINARY = re.compile("[\x00-\x08\x0e-\x1a]")


def open_table(path: Path, config: DataConfig) -> Table:
    if not path.is_file():
        raise Unreadable("this is a pipe or device, and it must be read twice. Save it to a file.")
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return parquet.read(path)
    if magic == b"PK\x03\x04" and workbook.is_workbook(path):
        return workbook.read(path, config)
    if magic == b"\xd0\xcf\x11\xe0":
        raise Unreadable("this is an old or encrypted Excel file. Save it as plain .xlsx or CSV.")
    decoder = Decoder(blocks(path), config.encoding)
    pieces = iter(decoder)
    head = "".join(itertools.islice(pieces, 2))
    suffixes = [suffix for suffix in map(str.lower, path.suffixes) if suffix not in _PACKED]
    table = _text_table(head, itertools.chain([head], pieces), config, "".join(suffixes[-1:]))

    def name_encoding() -> None:
        guess = f" (a guess, which reads: {decoder.guess})" if decoder.guess else ""
        table.facts["data.encoding"] = f"{decoder.encoding or 'utf-8'}{guess}"

    def rows(inner: Iterator[Row]) -> Iterator[Row]:
        yield from inner
        name_encoding()

    name_encoding()
    table.rows = rows(table.rows)
    return table


def _text_table(head: str, pieces: Iterator[str], config: DataConfig, suffix: str) -> Table:
    if len(_BINARY.findall(head[:4096])) > max(len(head[:4096]) / 20, 4):
        raise Unreadable(
            "this is not text. Save it as CSV, JSON, Parquet or .xlsx, or check data.encoding."
        )
    if head.lstrip().startswith("```"):
        raise Unreadable("the data is inside a Markdown code fence. Remove the ``` lines.", 1)
    if not config.delimiter:
        if suffix in (".json", ".jsonl", ".ndjson") or _JSON.match(head):
            return jsonrows.read(head, pieces)
        if plain.is_fasttext(head):
            return plain.fasttext(split_lines(pieces))
    return delimited.read(split_lines(pieces), config, suffix)
