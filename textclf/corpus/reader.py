"""JSON Lines and CSV files as Documents."""

import ast
import csv
import io
import lzma
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from textclf.config import DataConfig
from textclf.corpus.document import Document
from textclf.corpus.files import open_bytes
from textclf.errors import DataError

Rows = Iterator[tuple[int, dict[str, Any]]]


def read_documents(
    files: Sequence[Path], config: DataConfig, labelled: bool = True
) -> Iterator[Document]:
    count = 0
    for path in files:
        try:
            with io.TextIOWrapper(open_bytes(path), "utf-8-sig", newline="") as lines:
                rows = _csv(lines, path) if ".csv" in path.suffixes else _json(lines, path)
                for line, row in rows:
                    count += 1
                    yield _document(row, f"{path}:{line}", count, config, labelled)
        except (OSError, EOFError, UnicodeError, csv.Error, lzma.LZMAError, zlib.error) as error:
            raise DataError(f"{path}: {error}. Save it as UTF-8 CSV or JSON Lines.") from error


def read_standard_input(config: DataConfig) -> Iterator[Document]:
    """Read one document a line: plain text, or JSON objects if the first line is one."""
    is_json = None
    for number, line in enumerate(sys.stdin, 1):
        is_json = line.startswith("{") if is_json is None else is_json
        if not is_json:
            yield Document(str(number), line.rstrip("\r\n"))
        else:
            for _, row in _json([line], "standard input", number):
                yield _document(row, f"standard input:{number}", number, config, False)


def _json(lines: Iterable[str], source: object, first: int = 1) -> Rows:
    for number, line in enumerate(lines, first):
        if line.strip():
            try:
                yield number, dict(orjson.loads(line).items())
            except (ValueError, AttributeError):
                raise DataError(f"{source}:{number}: not a JSON object. Mend the line.") from None


def _csv(lines: Iterable[str], path: Path) -> Rows:
    csv.field_size_limit(2**30)
    reader = csv.DictReader(lines, strict=True)
    for row in reader:
        if None in row or None in row.values():
            raise DataError(f"{path}:{reader.line_num}: the cells do not match the header.")
        yield reader.line_num, row


def _document(
    row: dict[str, Any], where: str, number: int, config: DataConfig, labelled: bool
) -> Document:
    def cells(names: str | list[str], key: str) -> Iterator[Any]:
        for name in [names] if isinstance(names, str) else names:
            if name not in row:
                raise DataError(
                    f"{where}: no column {name!r}; found {list(row)}. Choose one with {key}=NAME."
                )
            yield row[name] or ""

    labels: list[str] = []
    for cell in cells(config.label_column or "labels", "data.label_column") if labelled else ():
        if isinstance(cell, str) and cell.startswith("["):
            try:
                cell = ast.literal_eval(cell)
            except (ValueError, SyntaxError):
                raise DataError(f"{where}: {cell!r} is no list. Mend the cell.") from None
        elif not isinstance(cell, list):
            cell = re.split(re.escape(config.label_separator or "") or "[|;,]", str(cell))
        labels += filter(None, (str(label).strip() for label in cell))
    text = "\n\n".join(map(str, cells(config.text_column or "text", "data.text_column")))
    return Document(str(row.get("id", number)), text, tuple(dict.fromkeys(labels)))
