"""The format in which results are written, which the ending of the output's name tells."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO

from textclf.errors import ConfigError
from textclf.system.sheets import Sheet
from textclf.system.workbooks import workbook

CSV, TSV, PARQUET, WORKBOOK = "CSV", "TSV", "Parquet", "an Excel workbook"
JSON_LINES = "JSON Lines"  # for any other ending
DELIMITERS = {CSV: ",", TSV: "\t"}
_WRITTEN = {".csv": CSV, ".tsv": TSV, ".xlsx": WORKBOOK, ".parquet": PARQUET, ".jsonl": JSON_LINES}
_NOT_WRITTEN = (
    ".xls .xlsm .xlsb .ods .numbers .doc .docx .odt .rtf .pdf .ppt .pptx .htm .html .md .xml .yaml "
    ".yml .toml .gz .tgz .bz2 .xz .zst .zip .7z .rar .tar .pkl .pickle .joblib .npy .npz .h5 .hdf5 "
    ".feather .arrow .avro .orc .pq .tab .psv .tfrecord .db .sql .sqlite .sqlite3 .duckdb .mdb "
    ".sav .dta .rds .rdata .mat .arff .png .jpg .svg"
)
SPREADSHEET_FORMATS = (*DELIMITERS, WORKBOOK)


def format_of(output: Path | None) -> str:
    """Name the format that a file's ending asks for, and refuse one that is not written."""
    ending = output.suffix.lower() if output else ""
    if ending in _NOT_WRITTEN.split():
        raise ConfigError(
            f"output={output} names a format that is not written. End it in one of "
            f"{', '.join(_WRITTEN)}."
        )
    return _WRITTEN.get(ending, JSON_LINES)


def write_spreadsheet(
    file: IO[bytes],
    format_: str,
    rows: Sequence[Sequence[str]],
    widths: Sequence[int],
) -> None:
    """Write rows, the header first. Only a workbook has column `widths`."""
    if format_ == WORKBOOK:
        with workbook(file, widths) as worksheet:
            worksheet.add_all(rows)
    else:
        sheet = Sheet(file, all("".join(row).isascii() for row in rows), DELIMITERS[format_])
        for row in rows:
            sheet.add(row)
