"""What a column looks like: prose, labels, flags or figures."""

import re
import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from textclf.corpus.cells import as_flag, as_grade, as_text, is_date, is_number, word_count
from textclf.corpus.rows import field_names, pick

_NAME = re.compile(r"""[^\s,;|，、；<>\[\]'"]+""")
_SENTENCE_END = re.compile(r"[.!?。！？](\s|$)")
_SEPARATED = re.compile(r"\S[,;|，、>]\s?\S")

LABEL_WORDS = 4  # A label seldom has more.
_MOST = 0.8  # the share of cells that speaks for a column
_VARIED_SHARE = 0.3  # distinct values among the cells
_SENTENCE_SHARE = 0.3  # cells with a full stop, in a column of sentences
_SEPARATED_SHARE = 0.1  # cells with a separator, in a column of lists
_PROSE_WORDS = 2.5
_STOCK_PHRASE_WORDS = 10
_STOCK_PHRASE_USES = 5
_USES_PER_RARE_NAME = 3  # At most one use in this many is of a name that occurs only once.
_LOWEST_GRADE, _HIGHEST_GRADE = -10, 100
_ZEROS_IN_COUNTS = 0.2  # the least share, in a column of votes that go higher
_NUMBERS = 0.5  # the least share among grades; others may say NA
_FLAG_LENGTH = 30
_WITH_DIGITS = re.compile(r"\b[^\W\d]*+\d\w*+")
_UNIQUE_SHARE, _FEWEST_IDENTIFIERS, _IDENTIFIER_WORDS = 0.9, 10, 6
_FORM_SHARE = 0.2  # of identifiers that still differ without their numbers, at most
_CELLS_TO_MEASURE = 200
_CHARACTERS_TO_SPLIT = 2000


class Column:
    """The first cells of a column. `texts` are those that are not blank, as text."""

    def __init__(self, cells: Sequence[Any]) -> None:
        self.cells = cells
        self.texts = [text for cell in cells if (text := as_text(cell))]

    def mostly(self, test: Callable[[str], object], share: float = _MOST) -> bool:
        """Tell whether at least this share of the texts pass a test."""
        passing = [text for text in self.texts if test(text)]
        return bool(self.texts) and len(passing) >= share * len(self.texts)

    def is_filled_below(self, share: float) -> bool:
        """Tell whether less than this share of the cells is filled."""
        return len(self.texts) < share * len(self.cells)

    @cached_property
    def distinct(self) -> set[str]:
        """The different texts."""
        return set(self.texts)

    @cached_property
    def words(self) -> float:
        """The mean number of words in a text."""
        if not self.texts:
            return 0
        return statistics.fmean(map(word_count, self.texts[:_CELLS_TO_MEASURE]))

    @cached_property
    def has_lists(self) -> bool:
        """Whether any cell is a real list or object."""
        return any(isinstance(cell, list | dict) for cell in self.cells)

    @cached_property
    def has_several(self) -> bool:
        """Whether cells hold several items, as real lists or with separators."""
        return self.has_lists or self.mostly(_SEPARATED.search, _SEPARATED_SHARE)

    @cached_property
    def is_flags(self) -> bool:
        """Whether the cells say yes or no."""
        if self.has_lists:
            return False
        return self.mostly(lambda text: len(text) < _FLAG_LENGTH and as_flag(text) is not None)

    @cached_property
    def grades(self) -> list[float]:
        """The cells' values if they could be shares, counts or grades, and else none."""
        if self.has_lists or not self.mostly(lambda text: as_grade(text) is not None, _NUMBERS):
            return []
        grades = [grade for text in self.texts if (grade := as_grade(text)) is not None]
        zeros = grades.count(0) + len(self.cells) - len(self.texts)
        is_graded = max(grades) <= _HIGHEST_GRADE or zeros >= _ZEROS_IN_COUNTS * len(self.cells)
        return grades if is_graded and min(grades) >= _LOWEST_GRADE else []

    @property
    def is_graded(self) -> bool:
        """Whether there are grades other than 0 and 1."""
        return not {0, 1}.issuperset(self.grades)

    @cached_property
    def is_figures(self) -> bool:
        """Whether the cells are numbers or dates."""
        return self.mostly(lambda text: is_number(text) or is_date(text))

    @property
    def is_varied(self) -> bool:
        """Whether many of the texts differ."""
        return len(self.distinct) > _VARIED_SHARE * len(self.texts)

    @property
    def is_stock(self) -> bool:
        """Whether a few short phrases come again and again, as in a column of statuses."""
        repeats = len(self.texts) >= _STOCK_PHRASE_USES * len(self.distinct)
        return repeats and self.words < _STOCK_PHRASE_WORDS

    @property
    def is_prose(self) -> bool:
        """Whether the cells read as documents."""
        if self.has_lists or self.is_figures:
            return False
        return self.words >= _PROSE_WORDS and self.is_varied

    @cached_property
    def is_identifiers(self) -> bool:
        """Whether the cells name their rows: each is unique, but only by its numbers."""
        is_unique = len(self.distinct) > max(_UNIQUE_SHARE * len(self.texts), _FEWEST_IDENTIFIERS)
        if self.has_lists or not is_unique or self.words > _IDENTIFIER_WORDS:
            return False
        forms = {_WITH_DIGITS.sub("0", text[:_CHARACTERS_TO_SPLIT]) for text in self.distinct}
        return len(forms) <= _FORM_SHARE * len(self.distinct) and self.mostly(_WITH_DIGITS.search)

    @cached_property
    def recurs(self) -> bool:
        """Whether cells are put together from a small stock of names, as labels are."""
        if len(self.distinct) < 2 or self.mostly(is_date):
            return False
        if self.words >= _PROSE_WORDS and self.mostly(_SENTENCE_END.search, _SENTENCE_SHARE):
            return False
        uses: Counter[str] = Counter()
        for text in self.texts:
            uses.update(set(_NAME.findall(text[:_CHARACTERS_TO_SPLIT])))
        rare_names = list(uses.values()).count(1)
        return len(uses) > 1 and rare_names * _USES_PER_RARE_NAME <= uses.total()


Columns = Mapping[str, Column]


def columns_of(rows: list[dict[str, Any]]) -> dict[str, Column]:
    """Turn rows into columns, with one for each nested field."""
    names = dict.fromkeys(name for cells in rows for name in field_names(cells))
    # A field that holds others is named too wherever it is empty, but is no column.
    parents: set[str] = set()
    for name in names:
        if "." in name and not any(name in cells for cells in rows):
            parents.update(name[: dot.start()] for dot in re.finditer(r"\.", name))
    return {
        name: Column([pick(cells, name) for cells in rows]) for name in names if name not in parents
    }


def without(columns: Columns, names: Sequence[str]) -> dict[str, Column]:
    """Return the columns other than those named."""
    return {name: column for name, column in columns.items() if name not in names}
