"""Write the synthetic demo corpus."""

from pathlib import Path
from typing import IO

from textclf.config import Config
from textclf.corpus.demo import tickets
from textclf.datasets.preparing import write_demo, write_lines
from textclf.system import arrow, file_formats
from textclf.system.file_formats import write_spreadsheet
from textclf.system.outputs import Output
from textclf.system.sheets import label_cell
from textclf.system.storage import user_path

_WIDTHS = {"id": 14, "text": 100, "labels": 30}


def demo(config: Config) -> Path:
    """Write the synthetic support tickets to a file, in the format that its name asks for."""
    path = user_path(config.output) if config.output else None
    if path:
        format_, output = file_formats.format_of(path), Output(path, "the demo corpus")
        output.check({}, config.overwrite)
        documents = tickets(config.demo.documents, config.demo.words, config.seed)
        with output.open() as file:
            if format_ == file_formats.JSON_LINES:
                write_lines(file, documents)
            else:
                _write_table(
                    file, format_, [(d.id, d.text, label_cell(d.labels)) for d in documents]
                )
    else:
        path = write_demo(config.demo, config.seed)
    return path


def _write_table(file: IO[bytes], format_: str, rows: list[tuple[str, str, str]]) -> None:
    header = tuple(_WIDTHS)
    if format_ == file_formats.PARQUET:
        arrow.parquet.write_table(arrow.table(list(zip(*rows, strict=True)), names=header), file)
    else:
        write_spreadsheet(file, format_, [header, *rows], list(_WIDTHS.values()))
