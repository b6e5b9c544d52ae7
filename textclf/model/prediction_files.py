"""Write predictions as JSON Lines, CSV, TSV or Parquet."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from textclf.model.classifier import Prediction
from textclf.system.sheets import Sheet, label_cell

FORMATS = {".csv": "CSV", ".tsv": "TSV", ".parquet": "Parquet"}
JSON_LINES = "JSON Lines"  # for any other ending
SCORE_PREFIX = "score:"  # before a label's name in a header
_DELIMITERS = {"CSV": ",", "TSV": "\t"}
_JSON_LINE = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
_ROW_GROUP = 8192
_WORD = pa.struct(
    {"word": pa.string(), "weight": pa.float32(), "spans": pa.list_(pa.list_(pa.int32()))}
)
Write = Callable[[Prediction], object]


def format_of(output: Path | None) -> str:
    """Name the format that a file's ending asks for."""
    return FORMATS.get(output.suffix.lower(), JSON_LINES) if output else JSON_LINES


@contextmanager
def writing(file: IO[bytes], format_: str, labels: list[str], explained: bool) -> Iterator[Write]:
    """Yield a function that adds one prediction to the file."""
    if format_ == JSON_LINES:
        yield lambda prediction: file.write(orjson.dumps(prediction, option=_JSON_LINE))
    elif format_ in _DELIMITERS:
        yield _sheet(file, _DELIMITERS[format_], labels, explained)
    else:
        yield from _parquet(file, explained)


def _parquet(file: IO[bytes], explained: bool) -> Iterator[Write]:
    name = pa.string()
    fields = {"id": name, "labels": pa.list_(name), "scores": pa.map_(name, pa.float32())}
    if explained:
        fields["explanations"] = pa.map_(name, pa.list_(_WORD))
    schema = pa.schema(fields)
    waiting: list[Prediction] = []

    def write(prediction: Prediction) -> None:
        if len(waiting) == _ROW_GROUP:
            writer.write_table(pa.Table.from_pylist(waiting, schema))
            waiting.clear()
        waiting.append(prediction)

    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        yield write
        writer.write_table(pa.Table.from_pylist(waiting, schema))


def _sheet(file: IO[bytes], delimiter: str, labels: list[str], explained: bool) -> Write:
    sheet = Sheet(file, "".join(labels).isascii(), delimiter)
    header = ["id", "labels", "explanations"] if explained else ["id", "labels"]
    sheet.add([*header, *(SCORE_PREFIX + name for name in labels)])

    def write(prediction: Prediction) -> None:
        cells = [prediction["id"], label_cell(prediction["labels"])]
        if explained:
            reasons = [
                f"{label}: {', '.join(word['word'] for word in words)}"
                for label, words in prediction["explanations"].items()
            ]
            cells.append(" | ".join(reasons))
        sheet.add([*cells, *map(prediction["scores"].get, labels)])

    return write
