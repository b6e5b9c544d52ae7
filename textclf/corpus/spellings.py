"""Names in a corpus that are no labels of their own: other spellings, missing values, or lists."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

from textclf.corpus.cells import is_null_word
from textclf.corpus.identity import label_key
from textclf.corpus.layout import Layout
from textclf.system import console

Spellings = dict[str, list[str]]  # the labels that a name stands for: one, none or several

_JOINING_MARK = re.compile(r"\s*[|;,]\s*")
_RARER_THAN_PIECES = 10  # times, for a name to be a list with the wrong separator
_NAMED = 10


class LabelUses(NamedTuple):
    """How some documents use the names."""

    counts: Counter[str]
    in_company: set[str]  # the names that stand beside others somewhere

    @classmethod
    def of(cls, label_lists: Iterable[Sequence[str]]) -> Self:
        """Count each document's names."""
        uses = cls(Counter(), set())
        for names in label_lists:
            uses.counts.update(names)
            uses.in_company.update(names if len(names) > 1 else ())
        return uses


def other_spellings(counts: Counter[str], fixed: Sequence[str]) -> Spellings:
    """Give each name the first of the `fixed` that is spelt like it, or else the commonest."""
    best: dict[str, str] = {}
    for name in [*fixed, *sorted(counts, key=lambda name: (-counts[name], name))]:
        best.setdefault(label_key(name), name)
    free = counts.keys() - set(fixed)
    return {name: [usual] for name in sorted(free) if (usual := best[label_key(name)]) != name}


def not_labels(uses: LabelUses, fixed: Collection[str], layout: Layout | None) -> Spellings:
    """Find the cells that say `NA`, and those whose labels are joined unlike the others'."""
    if not layout or layout.flags or layout.aspects or layout.whole_files or not uses.in_company:
        return {}
    found: Spellings = {}
    for name in sorted(uses.counts.keys() - set(fixed)):
        pieces = _JOINING_MARK.split(name) if layout.notation.separators else [name]
        if is_null_word(name) and name not in uses.in_company:
            found[name] = []
        elif min(uses.counts[piece] for piece in pieces) >= _RARER_THAN_PIECES * uses.counts[name]:
            found[name] = pieces
    return found


def spelling_notes(spellings: Spellings) -> Iterator[str]:
    """Say what became of the names, and how to keep one as it is."""
    remedy = "To keep a name as a label of its own, give it a row in labels.map that repeats it."
    kinds = {
        "Other spellings of a label were merged": lambda labels: len(labels) == 1,
        "Missing values were read as blank labels": lambda labels: not labels,
        "Labels with an unusual separator were split": lambda labels: len(labels) > 1,
    }
    for title, is_of_kind in kinds.items():
        found = [
            f"{name!r} as {' and '.join(map(repr, labels))}" if labels else repr(name)
            for name, labels in spellings.items()
            if is_of_kind(labels)
        ]
        if found:
            yield f"{title}: {console.some(found, _NAMED)}. {remedy}"
