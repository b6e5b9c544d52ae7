"""What every document's labels obey: there is exactly one, or a child implies its parents."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from textclf.config import Goal
from textclf.corpus.relabelling import Relabelling


@dataclass(frozen=True)
class LabelStructure:
    """By default there is none: each label is chosen by its own threshold."""

    is_single: bool = False
    ancestors: sparse.csr_array | None = None  # 0/1 [labels, the labels that they imply]
    levels: tuple[int, ...] = ()  # of each label in a hierarchy, from 1 at the top

    @classmethod
    def of(cls, labels: list[str], relabelling: Relabelling, is_single: bool) -> Self:
        """Describe a model's labels."""
        numbers = {name: number for number, name in enumerate(labels)}
        pairs = [
            (child, numbers[parent])
            for child, name in enumerate(labels)
            for parent in relabelling.ancestors(name)
            if parent in numbers
        ]
        if not pairs:
            return cls(is_single)
        entries = np.ones(len(pairs), np.int32), tuple(np.transpose(pairs))
        ancestors = sparse.csr_array(entries, shape=(len(labels), len(labels)))
        return cls(is_single, ancestors, tuple(map(relabelling.level, labels)))

    def for_goal(self, goal: Goal) -> Self:
        """Return the structure under a goal. A threshold or a precision may leave no label."""
        is_tuned_for_f1 = goal.value is None and goal.goal != "precision"
        return replace(self, is_single=self.is_single and is_tuned_for_f1)

    def with_ancestors(self, is_chosen: np.ndarray) -> np.ndarray:
        """Add the labels that those in bool[documents, labels] imply, in place."""
        if self.ancestors is not None:
            is_chosen[(sparse.csr_array(is_chosen) @ self.ancestors).nonzero()] = True
        return is_chosen

    def with_descendants(self, marks: np.ndarray) -> np.ndarray:
        """Also mark the labels that imply those in bool[documents, labels], in place."""
        if self.ancestors is not None:
            marks[(sparse.csr_array(marks) @ self.ancestors.T).nonzero()] = True
        return marks

    def best_first(self, merits: np.ndarray) -> np.ndarray:
        """Order each row of float[documents, labels] from the highest, no child before a parent."""
        if self.ancestors is None:
            return np.argsort(-merits, axis=1, kind="stable")
        children, parents = self.ancestors.nonzero()
        lifted = merits.copy()
        np.maximum.at(lifted.T, parents, merits.T[children])
        return np.lexsort((np.broadcast_to(self.levels, merits.shape), -lifted))


FREE = LabelStructure()
