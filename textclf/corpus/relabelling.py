"""From a file's labels to a model's: respelt, renamed, and without rare ones."""

import graphlib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import field_serializer

from textclf.config import character
from textclf.corpus.cells import is_null_word
from textclf.corpus.documents import Documents, Labels
from textclf.corpus.labels import label_key
from textclf.corpus.layout import Layout
from textclf.errors import DataError
from textclf.system import log
from textclf.system.records import Record
from textclf.system.storage import user_path
from textclf.text.columns import Coded

Spellings = dict[str, list[str]]  # the labels that a name stands for: one, none or several
_JOINING_MARK = re.compile(r"\s*[|;,]\s*")
_RARER_THAN_PIECES = 10  # times, for a name to be a list with the wrong separator
_NAMED = 10
MAP_KEY, HIERARCHY_KEY = "labels.map", "labels.hierarchy"
_LONGEST_SEPARATOR = 4
_LABELS_NAMED = 10


class LabelUses(NamedTuple):
    """How some documents use the names."""

    counts: Counter[str]
    in_company: set[str]  # the names that stand beside others somewhere

    @classmethod
    def of(cls, labels: Coded[Labels]) -> Self:
        """Count each document's names."""
        uses = cls(Counter(), set())
        for names, documents in labels.counts().items():
            uses.counts.update(dict.fromkeys(names, documents))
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
            yield f"{title}: {log.some(found, _NAMED)}. {remedy}"


def hierarchy_file(typed: str | None) -> Path | None:
    """Return the file that labels.hierarchy names, or None if it is a separator or not given."""
    mark = character(typed) or ""
    if len(mark) <= _LONGEST_SEPARATOR and not any(map(str.isalnum, mark)):
        return None
    return user_path(typed or "")


class Relabelling(Record):
    """What the keys under `labels` do, in a form that needs their files no more.

    Applying it twice changes nothing, so files may mix the labels from before and after.
    """

    spellings: Spellings = {}  # noqa: RUF012
    renames: dict[str, str] = {}  # noqa: RUF012  (a blank name drops the label)
    separator: str | None = None  # between a parent's name and the rest of its child's
    parents: dict[str, list[str]] = {}  # noqa: RUF012
    rare: frozenset[str] = frozenset()
    min_count: int = 1  # by which those were found
    adds_parents: bool = False  # to each document's labels, so that a model learns them too

    @field_serializer("rare")
    def _in_order(self, rare: frozenset[str]) -> list[str]:
        return sorted(rare)

    def override(self, later: Self) -> Self:
        """Return the relabelling with another's renames added, and its hierarchy if it has one."""
        renames = {old: later.renames.get(new, new) for old, new in self.renames.items()}
        tree = later if later.has_hierarchy else self
        return type(self)(
            spellings={n: to for n, to in self.spellings.items() if n not in later.renames},
            renames=renames | later.renames,
            separator=tree.separator,
            parents=tree.parents,
            rare=self.rare | later.rare,
            min_count=max(self.min_count, later.min_count),
            adds_parents=self.adds_parents and self.has_hierarchy,
        )

    def respelt(self, uses: LabelUses, known: Sequence[str], layout: Layout | None) -> Self:
        """Return the relabelling that also mends these names. The `known` labels stay as they are.

        So do the names in the map and in the hierarchy's file.
        """
        used = set(map(label_key, uses.counts))
        mapped = {old: new for old, new in self.renames.items() if label_key(old) in used}
        in_tree = [name for child, above in self.parents.items() for name in (child, *above)]
        fixed = [*known, *filter(None, mapped.values()), *mapped, *in_tree, *self.rare]
        found = not_labels(uses, fixed, layout) | self.spellings
        counts = Counter({name: n for name, n in uses.counts.items() if name not in found})
        for name, count in list(counts.items()) if self.separator else ():
            counts.update(dict.fromkeys(self.ancestors(name), count))
        merged = other_spellings(counts, fixed)
        found = {name: [merged.get(n, [n])[0] for n in labels] for name, labels in found.items()}
        return self.model_validate(self.model_dump() | {"spellings": found | merged})

    def is_missing(self, labels: Sequence[str]) -> bool:
        """Tell a document's labels that only say `NA` or the like."""
        return len(labels) == 1 and self.spellings.get(labels[0]) == []

    def without_rare(self, counts: Mapping[str, int], least: int) -> Self:
        """Return the relabelling that also drops labels which under `least` documents have."""
        rare = frozenset(name for name, count in counts.items() if count < least)
        if counts and len(rare) == len(counts):
            raise DataError(
                f"labels.min_count={least} drops every label, since the commonest has "
                f"{max(counts.values()):,} documents. Lower it."
            )
        return self.with_rare(rare, least)

    def with_rare(self, rare: frozenset[str], min_count: int) -> Self:
        """Return the relabelling with these labels dropped for being rare, and no others."""
        return self.model_copy(update={"rare": rare, "min_count": min_count})

    @property
    def has_hierarchy(self) -> bool:
        """Whether any label can imply another."""
        return bool(self.separator or self.parents)

    def __call__(self, labels: Iterable[str]) -> tuple[str, ...]:
        """Return what a document's labels become."""
        spelt = (label for name in labels for label in self.spellings.get(name, (name,)))
        renamed = filter(None, (self.renames.get(name, name) for name in spelt))
        return tuple(dict.fromkeys(name for label in renamed for name in self._learnt_as(label)))

    def _learnt_as(self, label: str) -> list[str]:
        """Return the label, or in place of a rare one its nearest ancestors that are not."""
        if self.adds_parents:
            return [name for name in (label, *self.ancestors(label)) if name not in self.rare]
        if label not in self.rare:
            return [label]
        common = [name for name in self.ancestors(label) if name not in self.rare]
        return [name for name in common if name not in self.implied(common)]

    def implied(self, labels: Iterable[str]) -> set[str]:
        """Return the ancestors of some labels, less those that were dropped."""
        return {name for label in labels for name in self.ancestors(label)} - self.rare

    def with_parents(self) -> Self:
        """Return the relabelling that also gives a document the parents of its labels."""
        return self.model_copy(update={"adds_parents": True})

    @property
    def changes_anything(self) -> bool:
        """Whether any label could come out as another."""
        adds_parents = self.adds_parents and self.has_hierarchy
        return bool(self.spellings or self.renames or self.rare or adds_parents)

    def map(self, labels: Coded[Labels]) -> Coded[Labels]:
        """Return what some documents' labels become."""
        return labels.map(self) if self.changes_anything else labels

    def apply(self, batches: Iterable[Documents]) -> Iterator[Documents]:
        """Yield the documents with what their labels become."""
        return (replace(batch, labels=self.map(batch.labels)) for batch in batches)

    def ancestors(self, label: str) -> list[str]:
        """Return every label that this one implies."""
        if not self.separator:
            return self._listed_ancestors.get(label, [])
        steps = label.split(self.separator)
        names = (self.separator.join(steps[:end]).strip() for end in range(1, len(steps)))
        spelt = (usual for name in names for usual in self.spellings.get(name, (name,)))
        return [name for name in spelt if name and self.renames.get(name, name) == name]

    def level(self, label: str) -> int:
        """Count the steps from the top, which is level 1."""
        if self.separator:
            return len(self.ancestors(label)) + 1
        return self._listed_levels.get(label, 1)

    @cached_property
    def _listed_ancestors(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for label in graphlib.TopologicalSorter(self.parents).static_order():
            above = (name for p in self.parents.get(label, ()) for name in (p, *found[p]))
            found[label] = list(dict.fromkeys(above))
        return found

    @cached_property
    def _listed_levels(self) -> dict[str, int]:
        levels: dict[str, int] = {}
        for label in self._listed_ancestors:  # Parents come first.
            levels[label] = 1 + max((levels[p] for p in self.parents.get(label, ())), default=0)
        return levels

    def notes(self, given: Collection[str]) -> Iterator[str]:
        """Say what was dropped and what did nothing, in a corpus whose files have these labels."""
        yield from spelling_notes({n: to for n, to in self.spellings.items() if n in given})
        if self.rare:
            yield (
                f"labels.min_count dropped {len(self.rare):,} labels: "
                f"{log.some(sorted(self.rare), _LABELS_NAMED)}."
            )
        possible_header = next(iter(self.renames), None)
        used = set(map(label_key, given))
        unused = [name for name in self.renames if label_key(name) not in used]
        if unused and (unused != [possible_header] or len(self.renames) == 1):
            yield (
                f"{MAP_KEY} names labels that no document has: "
                f"{log.some(unused, _LABELS_NAMED)}. Check their spelling."
            )
        if self.has_hierarchy and not any(map(self.ancestors, self(given))):
            yield f"{HIERARCHY_KEY} gives no label a parent. Check it against the labels' names."
