"""Bytes to text, with every kind of line end turned into \\n."""

import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator

from textclf.corpus.limits import MOST_CHARACTERS, Unreadable, too_long

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_LEGACY = [
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "euc_jp", "gb18030", "cp950", "cp949", "koi8_r", "mac_roman", "cp850"),
]
# What other code pages' letters look like when they are read as Western European.
_NOT_WESTERN = re.compile(
    r"[À-ÿ]{4}|[A-Za-z][¡-¬¯±³¶¸¹»-¿‡ˆ‰‹›„ƒ†][a-z]|[a-z][ŸŠŽŒ]|[ìùø]\w*[ìùøý]"
)
_UNDECODED = re.compile("[\udc80-\udcff]")


class Decoder:
    """Iterates over pieces of text. Bytes that are not in the encoding become lone surrogates.

    A file may be ASCII for megabytes, so the encoding is settled at the first other byte.
    """

    def __init__(self, blocks: Iterable[bytes], encoding: str | None) -> None:
        self._blocks = iter(blocks)
        self.encoding = encoding
        self.guess = ""  # words that show whether a guessed encoding is right

    def __iter__(self) -> Iterator[str]:
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        for number, piece in enumerate(self._pieces()):
            yield newlines.decode(piece if number else piece.lstrip("\ufeff"))
        yield newlines.decode("", final=True)

    def _pieces(self) -> Iterator[str]:
        block = next(self._blocks, b"")
        self.encoding = self.encoding or _declared(block)
        while not self.encoding and block and block.isascii():
            yield block.decode()
            block = next(self._blocks, b"")
        block += next(self._blocks, b"")
        self.encoding = self.encoding or self._detect(block)
        decoder = codecs.getincrementaldecoder(self.encoding)("surrogateescape")
        try:
            yield from map(decoder.decode, itertools.chain([block], self._blocks))
            yield decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise Unreadable(
                f"it is not {self.encoding} ({error}). Name its encoding with data.encoding=NAME."
            ) from None

    def _detect(self, block: bytes) -> str:
        text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(block)
        wrong = len(_UNDECODED.findall(text))
        if wrong <= len(text) - len(text.encode("ascii", "ignore")) - wrong:
            return "utf-8"
        sample = b"\n".join(line for line in block.splitlines() if not line.isascii())
        encoding = _legacy(sample)
        words = re.findall(r"\w*[^\x00-\x7f]\w*", sample[:2000].decode(encoding, "ignore"))
        self.guess = ", ".join(word[:20] for word in list(dict.fromkeys(words))[:4])
        return encoding


def _declared(head: bytes) -> str | None:
    for mark, name in _MARKS.items():
        if head.startswith(mark):
            return name
    even, odd = head[:4096:2].count(0), head[1:4096:2].count(0)
    if max(even, odd) > max(len(head[:4096]) / 5, 10 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _legacy(sample: bytes) -> str:
    """Statistical detectors often miss Windows-1252, the commonest, so it is tried first."""
    western = sample.decode("cp1252", "replace")
    foreign = len(sample) - len(sample.decode("ascii", "ignore"))
    odd = len(_NOT_WESTERN.findall(western))
    runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", sample)))
    if "\ufffd" not in western and odd <= foreign / 100 and runs <= foreign / 4:
        return "cp1252"

    for japanese in ("cp932", "euc_jp"):  # its kana are unmistakable, yet detectors mistake them
        if len(re.findall("[ぁ-ん]", sample.decode(japanese, "ignore"))) > foreign / 10:
            return japanese

    import charset_normalizer

    whole_lines = sample.rpartition(b"\n")[0] or sample
    found = charset_normalizer.from_bytes(whole_lines, cp_isolation=_LEGACY)
    matches = [match for match in found if len(_NOT_WESTERN.findall(str(match))) <= foreign / 100]
    close = [
        match.encoding
        for match in matches
        if match.chaos < matches[0].chaos + 0.02 and match.coherence > matches[0].coherence - 0.02
    ]
    if len(close) != 1:
        raise Unreadable(
            f"it is not UTF-8, and its encoding cannot be told ({' or '.join(close) or 'none fits'}"
            f"). Save it as UTF-8, or type one such as data.encoding={[*close, 'cp1252'][0]}."
        )
    return close[0]


def split_lines(pieces: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield each line's number and its text without the line end."""
    number, size = 1, 0
    waiting: list[str] = []
    for piece in pieces:
        *lines, rest = piece.split("\n")
        size += len(lines[0] if lines else rest)
        if size > MOST_CHARACTERS:
            raise too_long(number)
        if lines:
            lines[0] = "".join([*waiting, lines[0]])
            waiting, size = [], len(rest)
            yield from enumerate(lines, number)
            number += len(lines)
        waiting.append(rest)
    if size:
        yield number, "".join(waiting)
