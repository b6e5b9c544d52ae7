"""Tell a mark that separates labels from one that is part of a label's name.

Labels recur alone and in new company, whereas the words of one name keep to each other.
Throughout, `cells` counts how often each text occurs in the label columns.
"""

import re
from collections import Counter

from textclf.config import spelt
from textclf.corpus.labels import hide_entities, separator_pattern, show_entities
from textclf.corpus.limits import EXCERPT, Unreadable
from textclf.corpus.tools import ADAPTERS

_SURE = ("|", "\n", "\t", ";", "；", "｜")
_LIKELY = (",", "，", "、")
_TOOLS_MARKS = tuple(mark for adapter in ADAPTERS for mark in adapter.separators)
_UNLIKELY = (" & ", " and ", " ", "/", "+", *_TOOLS_MARKS, "::", "_")
_SHAREPOINT = ";#"

# Shares of the pieces around a mark that also occur as whole cells...
_OFTEN_ALONE, _SELDOM_ALONE = 0.75, 0.25
# ...and that occur in more than one kind of cell.
_MIXED_AT_COMMAS, _MIXED_AT_SPACES, _TOO_MIXED_FOR_NAMES = 0.4, 0.5, 0.7
_COMBINATIONS_A_LABEL = 1.5  # more kinds of cell than this for each piece suggest combinations
_SETTLED_USES = 3  # Cells that come this often on average may be fixed names.
_FEWEST_UNDERSCORED = 3
_LINKING_WORDS = {"and", "of", "the", "for", "in", "to", "or", "&", "-", "und", "de", "et"}
_FEW_WORDS = 0.1
_USUAL_TO_SLIP = 10  # A mark this many times as common as another is the usual one.


def detect_separators(cells: Counter[str]) -> tuple[str, ...]:
    """Return the marks that separate labels. Raises Unreadable if the cells leave it open."""
    cells = Counter({hide_entities(cell): count for cell, count in cells.items()})
    present = [mark for mark in _SURE + _LIKELY if _uses(cells, mark)]
    if not present:
        for mark in _UNLIKELY:
            if _separates(cells, mark):
                return (mark,)
        return ()
    first, *others = present
    if first == ";" and _is_sharepoint(cells):
        return (_SHAREPOINT,)
    if first in _LIKELY and not _separates(cells, first):
        return ()
    return (first, *_further_separators(cells, first, others))


def split_cell(cell: str, mark: str) -> list[str]:
    """Return the pieces around a mark that are not blank."""
    return [piece.strip() for piece in re.split(separator_pattern(mark), cell) if piece.strip()]


def _uses(cells: Counter[str], mark: str) -> int:
    """Count the kinds of cell that hold a mark."""
    return sum(1 for cell in cells if mark in cell)


def _is_sharepoint(cells: Counter[str]) -> bool:
    has_hashtags = any(cell.startswith("#") for cell in cells)
    return _uses(cells, _SHAREPOINT) == _uses(cells, ";") and not has_hashtags


def _further_separators(cells: Counter[str], first: str, others: list[str]) -> list[str]:
    """Find marks that still separate labels once the cells are split at the first."""
    pieces = Counter(piece for cell in cells.elements() for piece in split_cell(cell, first))
    if further := [mark for mark in others if _share_alone(pieces, mark) >= _OFTEN_ALONE]:
        return further
    for mark in [*others, " "]:
        if _uses(cells, mark) > _USUAL_TO_SLIP * _uses(cells, first):
            # The first may have been only a slip of the hand.
            return [mark] if _separates(pieces, mark) else []
    return []


def _pieces_around(cells: Counter[str], mark: str) -> list[str]:
    split = ((cell, split_cell(cell, mark)) for cell in cells if mark in cell)
    return [piece for cell, pieces in split if pieces != [cell] for piece in pieces]


def _share_alone(cells: Counter[str], mark: str) -> float:
    """Return the share of the pieces around a mark that are also whole cells."""
    pieces = _pieces_around(cells, mark)
    return sum(1 for piece in pieces if piece in cells) / max(len(pieces), 1)


def _separates(cells: Counter[str], mark: str) -> bool:
    joined = [cell for cell in cells if mark in cell]
    if not joined:
        return False
    if mark in _UNLIKELY and all(len(split_cell(cell, mark)) < 2 for cell in joined):
        return False  # C++ and C# are not C.
    if mark == "_" and len(joined) < _FEWEST_UNDERSCORED:
        return False  # hate_speech may stand beside hate and speech.
    if _share_alone(cells, mark) >= _OFTEN_ALONE:
        return True
    if mark in _UNLIKELY and mark != " ":
        return False
    return _separates_by_company(cells, mark, joined)


def _are_phrases(cells: Counter[str]) -> bool:
    """Tell `smoked cheese` from a list of tags, in which any word may also be the last."""
    phrases = [cell.split() for cell in cells]
    lasts = {words[-1] for words in phrases}
    leading = [word for words in phrases for word in words[:-1]]
    links = sum(word.lower() in _LINKING_WORDS for word in leading)
    endings = sum(word in lasts for word in leading)
    return endings <= _FEW_WORDS * len(leading) or links > _FEW_WORDS * len(leading)


def _separates_by_company(cells: Counter[str], mark: str, joined: list[str]) -> bool:
    """Judge a comma or a space whose pieces do not often stand alone, by how they mix."""
    kinds_of_cell = Counter(piece for cell in cells for piece in set(split_cell(cell, mark)))
    pieces = _pieces_around(cells, mark)
    mixed = sum(1 for piece in pieces if kinds_of_cell[piece] > 1) / max(len(pieces), 1)
    is_settled = sum(cells[cell] for cell in joined) >= _SETTLED_USES * len(joined)

    if mark == " ":
        alone = _share_alone(cells, mark)
        are_combinations = len(cells) > _COMBINATIONS_A_LABEL * len(kinds_of_cell)
        is_mixed = mixed >= _MIXED_AT_SPACES and not _are_phrases(cells)
        if is_mixed and (are_combinations or (not is_settled and alone > 0)):
            return True
        are_names = alone <= _SELDOM_ALONE and len(cells) <= len(kinds_of_cell)
        if are_names and (is_settled or mixed < _TOO_MIXED_FOR_NAMES):
            return False
    else:
        reads_as_phrase = any(f"{mark} " in cell for cell in joined)
        if mixed >= _MIXED_AT_COMMAS or not is_settled or not reads_as_phrase:
            return True
    raise Unreadable(
        f"{show_entities(joined[0])[:EXCERPT]!r} could be one label or several. Type "
        f"data.label_separator={spelt(mark)} for several, or data.label_separator=none for one."
    )
