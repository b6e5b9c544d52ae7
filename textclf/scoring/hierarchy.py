"""A model's labels with their parents.

A model learns, chooses and is scored on the labels as they were given. Parents are added to its
answers afterwards, so a hierarchy changes nothing of that.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from scipy import sparse

from textclf.corpus.relabelling import Relabelling
from textclf.scoring.scores import RankedLabels, label_matrix
from textclf.text.columns import ranges

T = TypeVar("T")


@dataclass(frozen=True)
class Hierarchy:
    """The labels that a model has learnt, among all that it gives."""

    labels: list[str]  # the learnt ones and their ancestors, in order
    ancestors: Mapping[str, list[str]]  # of each learnt label, in the model's order; nearest first
    levels: tuple[int, ...]  # of each of the labels, from 1 at the top
    has_learnt_parents: bool = False  # from all documents of their children, as older models have

    @classmethod
    def of(cls, learnt: Sequence[str], relabelling: Relabelling) -> Self | None:
        """Describe a model's labels, unless none of them has a parent."""
        if not (relabelling.has_hierarchy and (implied := relabelling.implied(learnt))):
            return None
        labels = list(learnt) if relabelling.adds_parents else sorted({*learnt, *implied})
        levels = {label: relabelling.level(label) for label in labels}
        ancestors = {
            label: sorted(
                relabelling.implied([label]) & levels.keys(), key=lambda n: (-levels[n], n)
            )
            for label in learnt
        }
        return cls(labels, ancestors, tuple(levels.values()), relabelling.adds_parents)

    @cached_property
    def lineage(self) -> sparse.csr_array:
        """0/1 [learnt labels, labels]: each one itself, and its ancestors."""
        lines = ([label, *above] for label, above in self.ancestors.items())
        return label_matrix(lines, self.labels)[0]

    def complete(self, chosen: sparse.csr_array) -> sparse.csr_array:
        """Add the ancestors to 0/1 [documents, learnt labels]. Returns [documents, labels]."""
        return (chosen @ self.lineage).sign().sorted_indices()

    def add_parents(self, chosen: RankedLabels) -> RankedLabels:
        """Return each document's learnt labels, and after them their ancestors."""
        lines, is_ancestor = self._with_lines(chosen)
        return lines.take(np.lexsort((is_ancestor, lines.rows))).without_repeats()

    def lift(self, scores: np.ndarray) -> np.ndarray:
        """Give each label the best of [texts, learnt labels] scores at or below it."""
        if self.has_learnt_parents:
            return scores
        by_label = self._descendants
        return np.maximum.reduceat(scores[:, by_label.indices], by_label.indptr[:-1], axis=1)

    def lift_ranked(self, best: RankedLabels) -> RankedLabels:
        """Do what `lift` does for each text's best scores, which stay in falling order."""
        return best if self.has_learnt_parents else self._with_lines(best)[0].without_repeats()

    def pass_up(self, by_label: Mapping[str, T]) -> dict[str, T]:
        """Give each label the value of the first learnt label that is at or below it."""
        passed: dict[str, T] = {}
        for label, value in by_label.items():
            for name in (label, *self.ancestors[label]):
                passed.setdefault(name, value)
        return passed

    def _with_lines(self, learnt: RankedLabels) -> tuple[RankedLabels, np.ndarray]:
        """Put each label's ancestors after it, with its score. Also tell which those are."""
        firsts = self.lineage.indptr[learnt.labels]
        sizes = self.lineage.indptr[learnt.labels + 1] - firsts
        sources, places = np.repeat(np.arange(len(sizes)), sizes), ranges(firsts, sizes)
        return learnt.take(sources)._replace(labels=self._lines[places]), places > firsts[sources]

    @cached_property
    def _lines(self) -> np.ndarray:
        """The labels of `lineage`'s entries, the nearest first. SciPy would sort them."""
        numbers = {name: number for number, name in enumerate(self.labels)}
        return np.array(
            [numbers[n] for own, above in self.ancestors.items() for n in (own, *above)]
        )

    @cached_property
    def _descendants(self) -> sparse.csr_array:
        return self.lineage.T.tocsr()
