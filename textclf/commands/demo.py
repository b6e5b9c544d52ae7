"""The `demo` command."""

from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from textclf.commands.outputs import open_output
from textclf.config import Config
from textclf.corpus.demo import tickets
from textclf.errors import ConfigError
from textclf.shards.demo import write_demo
from textclf.system import console, file_formats
from textclf.system.sheets import label_cell
from textclf.system.storage import user_path
from textclf.system.tables import write_spreadsheet

_WIDTHS = {"id": 14, "text": 100, "labels": 30}


def run(config: Config) -> None:
    """Write the synthetic support tickets to a new file, in the format that its name asks for."""
    output = user_path(config.output) if config.output else None
    if output and output.exists():
        raise ConfigError(f"{output} exists already. Choose another with output=FILE.")
    format_ = file_formats.format_of(output)
    if format_ == file_formats.JSON_LINES:
        output = write_demo(config.demo, config.seed, output)
    else:
        documents = tickets(config.demo.documents, config.demo.words, config.seed)
        rows = [(ticket.id, ticket.text, label_cell(ticket.labels)) for ticket in documents]
        with open_output(output) as file:
            _write_table(file, format_, rows)
    console.result(f"{config.demo.documents:,} synthetic tickets: {output}")


def _write_table(file: IO[bytes], format_: str, rows: list[tuple[str, str, str]]) -> None:
    header = tuple(_WIDTHS)
    if format_ == file_formats.PARQUET:
        pq.write_table(pa.table(list(zip(*rows, strict=True)), names=header), file)
    else:
        write_spreadsheet(file, format_, [header, *rows], list(_WIDTHS.values()))
