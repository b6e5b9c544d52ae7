"""The format in which results are written, told by the ending of the output's name."""

from pathlib import Path

from textclf.errors import ConfigError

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


def format_of(output: Path | None) -> str:
    """Name the format that a file's ending asks for, and refuse one that is not written."""
    ending = output.suffix.lower() if output else ""
    if ending in _NOT_WRITTEN.split():
        raise ConfigError(
            f"output={output} names a format that is not written. End it in one of "
            f"{', '.join(_WRITTEN)}."
        )
    return _WRITTEN.get(ending, JSON_LINES)
