"""Bytes to text, with every kind of line end turned into \\n."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import chardet
import numpy as np

from textclf.corpus.documents import BATCH_BYTES
from textclf.corpus.limits import MOST_CHARACTERS, Unreadable, too_long

Line = tuple[int, str]  # its number from 1, and its text without the line end

# What spreadsheets and editors save. Rarer look-alikes would win on files with few accents.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949", "koi8-r", "mac-roman", "cp850"),
)
# The codec to use, where it is not the one that chardet names for the family.
_CODECS = {"ascii": "utf-8", "utf-8-sig": "utf-8", "big5hkscs": "cp950", "euc_jis_2004": "euc_jp"}
_NOT_ASCII = re.compile(rb"[^\x01-\x7f]")
_CONTEXT = 48  # bytes before the first of those. chardet weighs only the first few thousand.
_NON_ASCII_WORD = re.compile(r"\w*[^\x00-\x7f]\w*")
_MARKS = re.compile(b"^(?:" + codecs.BOM_UTF8 + b")+")
_LONGEST_CHARACTER = 4  # bytes
_FEW_BYTES = 200_000  # which are read sooner than Arrow is loaded
_EXAMPLE_BYTES = 4000
_EXAMPLE_WORDS = 4
_EXAMPLE_LENGTH = 20


class Decoder:
    """Iterates over blocks of a text in UTF-8. Bytes that are not in its encoding stay invalid.

    A file may be ASCII for megabytes, so its encoding is settled at the first other byte.
    """

    def __init__(self, blocks: Iterable[bytes], encoding: str | None) -> None:
        self._blocks = iter(blocks)
        self._encoding = encoding
        self._examples: list[str] = []  # words that show whether a guess is right

    def describe(self) -> str:
        """Name the encoding, as far as the file has been read."""
        name = self._encoding or "utf-8"
        if self._examples:
            return f"{name} (a guess, which reads: {', '.join(self._examples)})"
        return name

    def __iter__(self) -> Iterator[bytes]:
        blocks, held = self._transcoded(), b""  # A carriage return waits for its line feed.
        for block in chain([_MARKS.sub(b"", next(blocks, b""))], blocks):
            if held or b"\r" in block:
                block, held = held + block, b"\r" * block.endswith(b"\r")
                block = _with_line_feeds(block.removesuffix(held))
            yield block
        yield b"\n" * len(held)

    def _transcoded(self) -> Iterator[bytes]:
        for block in self._blocks:
            if not self._encoding and (not block.isascii() or b"\0" in block):
                block += next(self._blocks, b"")  # The telling bytes may be the block's last.
                self._detect(block)
            if self._encoding and not codecs.lookup(self._encoding).name.startswith("utf-8"):
                pieces = self._decode_rest(block, self._encoding)
                yield from (piece.encode(errors="surrogatepass") for piece in pieces)
            else:
                yield block

    def _detect(self, block: bytes) -> None:
        first = _NOT_ASCII.search(block)
        sample = block[max(first.start() - _CONTEXT, 0) if first else 0 :]
        guess = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
        encoding = guess["encoding"] or "ascii"  # None means that the bytes are not text.
        if encoding == "ascii" and block.isascii():
            return
        self._encoding = _CODECS.get(encoding, encoding)
        if not self._encoding.startswith("utf"):
            _refuse_broken_utf8(sample)
            text = sample[:_EXAMPLE_BYTES].decode(self._encoding, "ignore")
            words = list(dict.fromkeys(_NON_ASCII_WORD.findall(text)))
            self._examples = [word[:_EXAMPLE_LENGTH] for word in words[:_EXAMPLE_WORDS]]

    def _decode_rest(self, first: bytes, encoding: str) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
        try:
            yield decoder.decode(first)
            yield from map(decoder.decode, self._blocks)
            yield decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise Unreadable(
                f"it is not {encoding} ({error}). Name its encoding with data.encoding=NAME."
            ) from None


def _refuse_broken_utf8(sample: bytes) -> None:
    """Stop where one stray byte would have every other letter of a file read wrongly."""
    text = sample.decode("utf-8", "replace")
    strays = text.count("\N{REPLACEMENT CHARACTER}")
    if 0 < 2 * strays <= len(text) - len(text.encode("ascii", "ignore")):
        raise Unreadable(
            "it is UTF-8 mixed with bytes that are not. Type data.encoding=utf-8 to learn their "
            "lines, or name the file's encoding with that key."
        )


def _with_line_feeds(block: bytes) -> bytes:
    """Turn every line end into a line feed. NumPy does that without Python's lock."""
    data = np.frombuffer(block, np.uint8)
    returns = np.flatnonzero(data == ord("\r"))
    is_paired = data.take(returns + 1, mode="clip") == ord("\n")
    kept = np.delete(data, returns[is_paired]).tobytes()
    return kept if is_paired.all() else kept.replace(b"\r", b"\n")


def decode(blocks: Iterable[bytes]) -> Iterator[str]:
    """Turn a `Decoder`'s blocks into text, in which invalid bytes are lone surrogates."""
    return codecs.iterdecode(blocks, "utf-8", "surrogateescape")


class Lines(Iterator[Line]):
    """The lines of a `Decoder`'s blocks, one at a time or many. One over the limit is refused."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks, self._buffer = iter(blocks), b""
        self._start = self._offered = 0  # in the buffer: the next line, and the end of `ahead`
        self.number = 0  # of the last line that was read

    def __next__(self) -> Line:
        while (end := self._buffer.find(b"\n", self._start)) < 0:
            waiting = len(self._buffer) - self._start
            if waiting > _LONGEST_CHARACTER * MOST_CHARACTERS:
                raise too_long(self.number + 1)
            if not self._read_on(waiting + 1 + waiting * (waiting > _FEW_BYTES)):
                if not waiting:
                    raise StopIteration
                self._buffer += b"\n"
        line = self._buffer[self._start : end].decode(errors="surrogateescape")
        self._start, self.number = end + 1, self.number + 1
        if len(line) > MOST_CHARACTERS:
            raise too_long(self.number)
        return self.number, line

    def ahead(self) -> np.ndarray | None:
        """Return the uint8 bytes of many next lines, unless few are left or they were returned."""
        if self._start < self._offered:
            return None
        self._read_on(BATCH_BYTES)
        self._offered = self._buffer.rfind(b"\n", self._start, self._start + BATCH_BYTES) + 1
        size = self._offered - self._start
        return (
            np.frombuffer(self._buffer, np.uint8, size, self._start) if size > _FEW_BYTES else None
        )

    def skip(self, size: int, lines: int) -> None:
        """Count the first bytes of `ahead` as read."""
        self._start = self._offered = self._start + size
        self.number += lines

    def _read_on(self, size: int) -> bool:
        """Have so many bytes wait, if there are as many. Tell whether any were added."""
        waiting, more = len(self._buffer) - self._start, []
        while waiting < size and (block := next(self._blocks, None)) is not None:
            more.append(block)
            waiting += len(block)
        if more:
            self._buffer = b"".join([memoryview(self._buffer)[self._start :], *more])
            self._start, self._offered = 0, self._offered - self._start
        return any(more)
