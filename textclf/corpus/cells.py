"""Read one cell as text, as yes or no, or as a figure."""

import math
import re
import unicodedata
from typing import Any

SQL_NULL = "\\N"
_NULL_WORDS = {"na", "n/a", "#n/a", "<na>", "null", "none", "nan", "(null)"}
_NOTHING = {"", "-", "not mentioned", "not_mentioned", "not applicable", "absent"}
_YES = "1 true t yes y x checked present ✓ ✔ ☑ wahr ja vrai oui verdadero sí si sim да 是"
_NO = "0 false f no n - unchecked absent ☐ falsch nein faux non falso não nee нет 否"
_FLAGS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(["", *_NO.split()], False)
_NUMERIC_FLAGS = {0.0: False, 1.0: True}
_DECIMAL_COMMA = re.compile(r",(0+)$")
_NUMBER = re.compile(r"[-+−(]?\d[\d.,\s]*([eE][-+]?\d+)?[-%)]?")
_GRADE = re.compile(r"(?P<number>-?(\d+[.,]?\d*|\.\d+)([eE][-+]\d+)?) ?(?P<percent>%)?")
_DATE = re.compile(r"(\d{1,4}[-./]\d\d?[-./]\d{2,4}|\d\d? \w{3,9} \d{4})([ T]\d\d?:.*)?")
_FIGURE_LENGTH = 40  # Numbers and dates are shorter than this.

_UNSPACED_LETTER = re.compile("[\u0e00-\u10ff\u2e80-\U0010ffff]")  # Thai, Chinese and the like
_LETTERS_A_WORD = 2  # in those scripts
_UNSPACED_SAMPLE = 99  # characters in which such letters are counted
_SPACED_SAMPLE = 2000  # characters in which other words are counted


def as_text(cell: Any) -> str:
    """Spell a typed cell as a CSV would hold it. Only a real null or NaN is missing."""
    if isinstance(cell, str):
        return cell.strip()
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, list | tuple):
        items = list(filter(None, map(as_text, cell)))
        are_tokens = not any(" " in item for item in items)
        return (" " if are_tokens else "\n").join(items)
    if isinstance(cell, bytes):
        return cell.decode(errors="surrogateescape").strip()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell)


def as_feature(cell: Any) -> str:
    """Spell a cell of a feature column. A list is joined with `|`."""
    if isinstance(cell, list | tuple):
        return "|".join(map(as_feature, cell))
    text = as_text(cell).encode(errors="replace").decode()
    # With one more digit, 4.125 cannot be taken for thousands.
    return f"{text}0" if isinstance(cell, float) and text[-4:-3] == "." else text


def as_flag(cell: Any) -> bool | None:
    """Read yes or no in any usual spelling, and return None for anything else."""
    if isinstance(cell, list | dict):
        return None
    text = as_text(cell)
    if text not in _FLAGS:
        text = unicodedata.normalize("NFKC", text).casefold()
    if text in _FLAGS:
        return _FLAGS[text]
    try:
        return _NUMERIC_FLAGS.get(float(_DECIMAL_COMMA.sub(r".\1", text)))
    except ValueError:
        return None


def as_grade(cell: Any) -> float | None:
    """Read a share, count or grade such as `3`, `0,75` or `75%`. Return None for anything else."""
    grade = _GRADE.fullmatch(as_text(cell)) if not isinstance(cell, list | dict) else None
    if not grade:
        return None
    return float(grade["number"].replace(",", ".")) / (100 if grade["percent"] else 1)


def is_blank(cell: Any) -> bool:
    """Tell a cell in which nothing was entered. An empty list or object says "none" instead."""
    if isinstance(cell, list):
        return bool(cell) and all(item is None for item in cell)
    return as_text(cell) in ("", SQL_NULL)


def is_null_word(text: str) -> bool:
    """Tell what programs write for a missing value, which can also be a label's name."""
    return text.lower() in _NULL_WORDS


def says_nothing(text: str) -> bool:
    """Tell a cell which says that its column's subject does not come up."""
    return text.lower() in _NOTHING or is_null_word(text) or text == SQL_NULL


def is_number(text: str) -> bool:
    """Tell a number, however its digits are grouped."""
    return len(text) < _FIGURE_LENGTH and bool(_NUMBER.fullmatch(text))


def is_date(text: str) -> bool:
    """Tell a date, with or without a time."""
    return len(text) < _FIGURE_LENGTH and bool(_DATE.fullmatch(text))


def word_count(text: str) -> float:
    """Count the words near the start of a text, roughly, in any script."""
    spaced_words = len(text[:_SPACED_SAMPLE].split())
    unspaced_letters = len(_UNSPACED_LETTER.findall(text[:_UNSPACED_SAMPLE]))
    return max(spaced_words, unspaced_letters / _LETTERS_A_WORD)
