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
from textclf.scoring.scores import label_matrix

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

    def complete_names(self, chosen: Sequence[str]) -> list[str]:
        """Return some learnt labels, and after them their ancestors."""
        above = (name for label in chosen for name in self.ancestors[label])
        return list(dict.fromkeys([*chosen, *above]))

    def lift(self, scores: np.ndarray) -> np.ndarray:
        """Give each label the best of [texts, learnt labels] scores at or below it."""
        if self.has_learnt_parents:
            return scores
        by_label = self._descendants
        return np.maximum.reduceat(scores[:, by_label.indices], by_label.indptr[:-1], axis=1)

    def lift_names(self, scores: Mapping[str, float]) -> dict[str, float]:
        """Do what `lift` does for one text's best scores, which stay in falling order."""
        return dict(scores) if self.has_learnt_parents else self.pass_up(scores)

    def pass_up(self, by_label: Mapping[str, T]) -> dict[str, T]:
        """Give each label the value of the first learnt label that is at or below it."""
        passed: dict[str, T] = {}
        for label, value in by_label.items():
            for name in (label, *self.ancestors[label]):
                passed.setdefault(name, value)
        return passed

    @cached_property
    def _descendants(self) -> sparse.csr_array:
        return self.lineage.T.tocsr()
