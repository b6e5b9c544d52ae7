"""Formats that are not read, each with its name and a way out."""

import re
import zipfile
from pathlib import Path

from textclf.corpus.limits import Unreadable

_AS_TABLE = "Save it as plain .xlsx or CSV."
_EXPORT = "Export its table as CSV, JSON Lines or Parquet."
_AS_TEXTS = "Put each document's text in a row of a CSV, or in a .txt file in its label's folder."
_BY_MAGIC = {
    b"\xd0\xcf\x11\xe0": f"an old or encrypted Excel file. {_AS_TABLE}",
    b"%PDF-": f"a PDF. {_AS_TEXTS}",
    b"{\\rtf": f"an RTF document. {_AS_TEXTS}",
    b"SQLite format 3": f"an SQLite database. {_EXPORT}",
    b"ARROW1": f"an Arrow or Feather file. {_EXPORT}",
    b"\x89HDF": f"an HDF5 file. {_EXPORT}",
    b"$FL2": f"an SPSS file. {_EXPORT}",
}
LONGEST_MAGIC = max(map(len, _BY_MAGIC))
_BY_MEMBER = {
    "content.xml": f"an OpenDocument file. {_AS_TABLE}",
    "xl/workbook.bin": f"a binary Excel workbook (.xlsb). {_AS_TABLE}",
    "Index/Document.iwa": f"an Apple Numbers or Pages file. {_AS_TABLE}",
    "word/document.xml": f"a Word document. {_AS_TEXTS}",
}
_STRICT_NAMESPACE = b"purl.oclc.org/ooxml"
_BY_START = {
    r"(?i)(?:\s*+%.*+)*+\s*+@relation\s": (
        "an ARFF file. Save it as CSV, from Weka's Explorer or with its CSVSaver."
    ),
    r'(?s)\s*\{.{0,300}"projectFileVersion"': (
        "an Azure Language project file, which names its documents but holds no texts. Make a CSV "
        "of each document's text and classes, or put each .txt file in its label's folder."
    ),
    r"\s*<\?xml\s": f"an XML file. {_EXPORT}",
}
_CHECKED = 100_000  # bytes or characters


def check_magic(magic: bytes) -> None:
    """Refuse a file by its first bytes."""
    for start, what in _BY_MAGIC.items():
        if magic.startswith(start):
            raise Unreadable(f"this is {what}")


def check_archive(path: Path) -> None:
    """Refuse a zip archive by its members."""
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        members = set(archive.namelist())
        for member, what in _BY_MEMBER.items():
            if member in members and len(members) > 1:
                raise Unreadable(f"this is {what}")
        if "xl/workbook.xml" in members:
            with archive.open("xl/workbook.xml") as workbook:
                if _STRICT_NAMESPACE in workbook.read(_CHECKED):
                    raise Unreadable(f"this is a Strict Open XML (OOXML) spreadsheet. {_AS_TABLE}")


def check_text(head: str) -> None:
    """Refuse a text by how it starts."""
    for pattern, what in _BY_START.items():
        if re.match(pattern, head[:_CHECKED]):
            raise Unreadable(f"this is {what}")
