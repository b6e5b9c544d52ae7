"""The one record that every reader yields, and how its text and its labels are spelt."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

# Letters that keyboards, fonts or capitals make of one letter, once the case is folded.
_VARIANTS = {
    **dict(zip("ıёşţ", "iеșț", strict=True)),  # Turkish, Russian and Romanian
    **dict(zip("άέήίόύώ", "αεηιουω", strict=True)),  # Greek capitals have no accents.
    **dict(zip("يىكأإآ", "ییکااا", strict=True)),  # Arabic and Persian keyboards
    **dict(zip("٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "0123456789" * 2, strict=True)),
    "\N{MINUS SIGN}": "-",
    "\N{ARABIC PERCENT SIGN}": "%",
    "\N{ARABIC TATWEEL}": "",
    **dict.fromkeys(map(chr, range(0x064B, 0x0653)), ""),  # Arabic's optional vowels
}
_VARIANT = re.compile(f"[{''.join(_VARIANTS)}]")
_DOTTED_I = "i\N{COMBINING DOT ABOVE}"  # what folding makes of İ
INVISIBLE = re.compile("[\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
_ANGLED = re.compile(r"^<([^<>]+)>$")  # as an address is written
_LABEL_SPACING = re.compile(r"(?<=\D)[\s_-]+(?=[^\W_])|(?<=\d)[\s_-]+(?=[^\W\d_])|(?<=\w)\.$")
T = TypeVar("T")


class TextWithColumns(str):
    """A text with its cells in `data.feature_columns`, which go wherever the text goes.

    A member that needs the cells refuses a text without them, so they cannot be lost unnoticed.
    """

    cells: Mapping[str, str]  # by column. A list is joined with `|`.


def with_cells(text: str, cells: Mapping[str, str] | None) -> str:
    """Return a text that carries some cells, if there are any."""
    if not cells:
        return text
    carrier = TextWithColumns(text)
    carrier.cells = cells
    return carrier


def cells_of(text: str) -> Mapping[str, str]:
    """Return the cells that a text carries."""
    return text.cells if isinstance(text, TextWithColumns) else {}


class Document(NamedTuple):
    """A text, with its id and the names of its labels."""

    id: str
    text: str
    labels: tuple[str, ...] = ()
    key: str = ""  # its value in split.column
    is_labelled: bool = True  # False where nobody has decided on its labels yet
    columns: dict[str, Any] | None = None  # its row as the file holds it, if that was asked for
    is_blank: bool = False  # Nothing was entered for its labels.
    is_suggested: bool = False  # A model chose it for being hard, so it is never held out.


def chunked(
    documents: Iterable[Document], most: int = 8192, characters: int = 4_000_000
) -> Iterator[list[Document]]:
    """Group a stream into lists, each ending at `most` documents or `characters` of text."""
    return _chunked(documents, lambda document: len(document.text), most, characters)


def chunked_texts(texts: Iterable[str], characters: int, most: int = 8192) -> Iterator[list[str]]:
    """Do what `chunked` does for bare texts."""
    return _chunked(texts, len, most, characters)


def _chunked(
    items: Iterable[T], size_of: Callable[[T], int], most: int, characters: int
) -> Iterator[list[T]]:
    chunk: list[T] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += size_of(item)
        if len(chunk) >= most or size >= characters:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def evenly_spaced(texts: Sequence[str], characters: int) -> list[str]:
    """Return texts from all over a list, with about so many characters unless it has fewer."""
    count = math.ceil(len(texts) * min(characters / (sum(map(len, texts)) or 1), 1))
    return [texts[number * len(texts) // count] for number in range(count)]


def folded(text: str) -> str:
    """Spell a text in one way, whatever its case, its width and the keyboard that typed it."""
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKC", text).casefold().replace(_DOTTED_I, "i")
    return _VARIANT.sub(lambda letter: _VARIANTS[letter[0]], text)


def label_key(name: str) -> str:
    """Return what `Bug report`, `bug_report` and `BUG-REPORT.` share, and `c` and `c#` do not."""
    return _LABEL_SPACING.sub("", INVISIBLE.sub("", folded(_ANGLED.sub(r"\1", name))))
