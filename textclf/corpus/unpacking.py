"""A file's bytes, uncompressed. Compression is told by content, never by name."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Iterator
from io import BufferedReader
from itertools import repeat, takewhile
from pathlib import Path
from typing import IO, Any, cast

from textclf.corpus.limits import Unreadable, check_expansion
from textclf.system import arrow
from textclf.system.pool import Pool

ZIP_MAGIC = b"PK\x03\x04"
_GZIP_MAGIC = b"\x1f\x8b"
_XZ_MAGIC = b"\xfd7zXZ"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_BZIP2_MAGIC = re.compile(rb"BZh\d1AY&SY")
_LONGEST_MAGIC = 10
_ENCRYPTED = 0x1  # among a zip member's flag bits
_BLOCK = 1 << 20
_BLOCKS_AHEAD = 6


def blocks(path: Path) -> Iterator[bytes]:
    """Yield a file's bytes in blocks, while a thread uncompresses the next few."""
    packed, unpacked = path.stat().st_size, 0
    with path.open("rb") as file, _uncompressed(file) as stream, Pool(1) as thread:
        for block in takewhile(len, thread.map(stream.read, repeat((_BLOCK,)), _BLOCKS_AHEAD)):
            unpacked += len(block)
            check_expansion(unpacked, packed)
            yield block


def _uncompressed(file: BufferedReader) -> Any:
    magic = file.peek(_LONGEST_MAGIC)
    if magic.startswith(_GZIP_MAGIC):
        return gzip.GzipFile(fileobj=file)
    if magic.startswith(_XZ_MAGIC):
        return lzma.LZMAFile(cast(IO[bytes], _BlockReader(file)))
    if _BZIP2_MAGIC.match(magic):
        return bz2.BZ2File(file)
    if magic.startswith(_ZSTD_MAGIC):
        return arrow.CompressedInputStream(file, "zstd")
    if magic.startswith(ZIP_MAGIC):
        return _only_member(zipfile.ZipFile(file))
    return file


class _BlockReader:
    """Gives a decompressor whole blocks, so that it seldom needs Python's lock."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, _size: int) -> bytes:
        """Return the next block, however little was asked for."""
        return self._file.read(_BLOCK)


def _only_member(archive: zipfile.ZipFile) -> IO[bytes]:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and "__MACOSX" not in member.filename
    ]
    if len(members) != 1 or members[0].flag_bits & _ENCRYPTED:
        raise Unreadable(
            "this archive holds several files or needs a password. Unpack it and name the data; "
            "save a spreadsheet as .xlsx or CSV."
        )
    return archive.open(members[0])
