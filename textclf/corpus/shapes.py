"""What cells, and columns of cells, look like."""

import math
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

_YES = "1 true t yes y x checked ✓ ✔ ☑ wahr ja vrai oui verdadero sí si sim да 是"
_NO = "0 false f no n - unchecked ☐ falsch nein faux non falso não nee нет 否"
_FLAGS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(["", *_NO.split()], False)
_NUMBER = re.compile(r"[-+−(]?\d[\d.,\s]*([eE][-+]?\d+)?[-%)]?")
_DATE = re.compile(r"(\d{1,4}[-./]\d\d?[-./]\d{2,4}|\d\d? \w{3,9} \d{4})([ T]\d\d?:.*)?")
_PIECES = re.compile(r"""[^\s,;|，、；<>\[\]'"]+""")


def as_text(cell: Any) -> str:
    """Spell a typed cell as a CSV would hold it. Only a real null or NaN is missing."""
    if isinstance(cell, str):
        return cell.strip()
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, list | tuple):
        return "\n".join(filter(None, map(as_text, cell)))
    if isinstance(cell, bytes):
        return cell.decode(errors="surrogateescape").strip()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def flag(cell: Any) -> bool | None:
    """Read yes or no in any usual spelling, and return None for anything else."""
    if isinstance(cell, list | dict):
        return None
    text = as_text(cell)
    if text not in _FLAGS:
        text = unicodedata.normalize("NFKC", text).casefold()
    if text not in _FLAGS:
        with suppress(ValueError):
            return {0.0: False, 1.0: True}.get(float(re.sub(r",(0+)$", r".\1", text)))
    return _FLAGS.get(text)


def is_number(text: str) -> bool:
    return len(text) < 40 and bool(_NUMBER.fullmatch(text))


def is_date(text: str) -> bool:
    return len(text) < 40 and bool(_DATE.fullmatch(text))


def word_count(text: str) -> float:
    """Count roughly, with two wide characters to a word."""
    wide = (
        0 if text.isascii() else sum("\u0e00" <= c < "\u1100" or c >= "\u2e80" for c in text[:99])
    )
    return max(len(text[:2000].split()), wide / 2)


class Column:
    """The first cells of a column."""

    def __init__(self, cells: Sequence[Any]) -> None:
        self.cells = cells
        self.texts = [text for cell in cells if (text := as_text(cell))]

    def mostly(self, test: Callable[[str], object], share: float = 0.8) -> bool:
        return bool(self.texts) and sum(map(bool, map(test, self.texts))) >= share * len(self.texts)

    @property
    def has_lists(self) -> bool:
        return any(isinstance(cell, list | dict) for cell in self.cells)

    @property
    def is_flags(self) -> bool:
        return not self.has_lists and self.mostly(lambda t: len(t) < 30 and flag(t) is not None)

    @property
    def is_figures(self) -> bool:
        return self.mostly(lambda text: is_number(text) or is_date(text))

    @property
    def words(self) -> float:
        return statistics.fmean(map(word_count, self.texts[:200])) if self.texts else 0

    @property
    def is_varied(self) -> bool:
        return len(set(self.texts)) > 0.3 * len(self.texts)

    @property
    def is_stock(self) -> bool:
        """Tell a few short phrases that come again and again, such as a status."""
        return 5 * len(set(self.texts)) <= len(self.texts) and self.words < 10

    @property
    def is_prose(self) -> bool:
        return self.words >= 2.5 and self.is_varied and not self.has_lists and not self.is_figures

    @property
    def recurs(self) -> bool:
        """Tell whether cells are put together from a small stock of names, as labels are."""
        if len(set(self.texts)) < 2 or self.mostly(is_date):
            return False
        if self.words >= 2.5 and self.mostly(
            lambda text: re.search(r"[.!?。！？](\s|$)", text), 0.3
        ):
            return False
        counts = Counter(p for text in self.texts for p in set(_PIECES.findall(text[:2000])))
        once = sum(count == 1 for count in counts.values())
        return once <= counts.total() / 3 and len(counts) > 1

    @property
    def has_several(self) -> bool:
        return self.has_lists or self.mostly(
            lambda text: re.search(r"\S[,;|，、>]\s?\S", text), 0.1
        )
