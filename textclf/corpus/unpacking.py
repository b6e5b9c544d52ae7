"""A file's bytes, uncompressed. Compression is told by content, never by name."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, cast

import pyarrow as pa

from textclf.corpus.limits import Unreadable, check_expansion

_BLOCK = 1 << 20


class _Generous:
    """Gives a decompressor large pieces, so that it seldom needs Python's lock."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read = lambda _: file.read(_BLOCK)


def blocks(path: Path) -> Iterator[bytes]:
    with ExitStack() as stack:
        stream: Any = stack.enter_context(path.open("rb"))
        magic = stream.peek(10)[:10]
        if magic.startswith(b"\x1f\x8b"):
            stream = gzip.GzipFile(fileobj=stream)
        elif magic.startswith(b"\xfd7zXZ"):
            stream = stack.enter_context(lzma.open(cast(Any, _Generous(stream))))
        elif re.match(rb"BZh\d1AY&SY", magic):
            stream = bz2.BZ2File(stream)
        elif magic.startswith(b"\x28\xb5\x2f\xfd"):
            stream = pa.CompressedInputStream(stream, "zstd")
        elif magic.startswith(b"PK\x03\x04"):
            stream = _only_member(zipfile.ZipFile(stream))
        packed, unpacked = path.stat().st_size, 0
        ahead = stack.enter_context(ThreadPoolExecutor(1))
        coming = ahead.submit(stream.read, _BLOCK)
        while block := coming.result():
            coming = ahead.submit(stream.read, _BLOCK)
            unpacked += len(block)
            check_expansion(unpacked, packed)
            yield block


def _only_member(archive: zipfile.ZipFile) -> Any:
    members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
    if len(members) != 1 or members[0].flag_bits & 1:
        raise Unreadable(
            "this archive holds several files or needs a password. Unpack it and name the data; "
            "save a spreadsheet as .xlsx or CSV."
        )
    return archive.open(members[0])
