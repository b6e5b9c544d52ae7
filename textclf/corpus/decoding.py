"""Bytes to text, with every kind of line end turned into \\n."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator

import chardet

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
_EXAMPLE_BYTES = 4000
_EXAMPLE_WORDS = 4
_EXAMPLE_LENGTH = 20


class Decoder:
    """Iterates over pieces of text. Bytes that are not in the encoding become lone surrogates.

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

    def __iter__(self) -> Iterator[str]:
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        pieces = self._pieces()
        yield newlines.decode(next(pieces, "").lstrip("\N{BYTE ORDER MARK}"))
        yield from map(newlines.decode, pieces)
        yield newlines.decode("", final=True)

    def _pieces(self) -> Iterator[str]:
        for block in self._blocks:
            if not self._encoding and (not block.isascii() or b"\0" in block):
                block += next(self._blocks, b"")  # The telling bytes may be the block's last.
                self._detect(block)
            if self._encoding:
                yield from self._decode_rest(block, self._encoding)
            else:
                yield block.decode("ascii")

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


def split_lines(pieces: Iterable[str]) -> Iterator[Line]:
    """Yield the lines of a text that comes in pieces, and refuse one that is over the limit."""
    number = 1
    unfinished: list[str] = []  # the start of a line that goes on in the next piece
    unfinished_size = 0
    for piece in pieces:
        *lines, rest = piece.split("\n")
        unfinished_size += len(lines[0] if lines else rest)
        if unfinished_size > MOST_CHARACTERS:
            raise too_long(number)
        if lines:
            lines[0] = "".join([*unfinished, lines[0]])
            unfinished, unfinished_size = [], len(rest)
            yield from enumerate(lines, number)
            number += len(lines)
        unfinished.append(rest)
    if unfinished_size:
        yield number, "".join(unfinished)
