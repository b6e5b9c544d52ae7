"""What every document's labels obey: there is exactly one, or a child implies its parents."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from textclf.config import ThresholdConfig
from textclf.corpus.relabelling import Relabelling

_LEAST_THRESHOLD = 1e-9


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

    def for_goal(self, goal: ThresholdConfig) -> Self:
        """Return the structure under a goal. A threshold or a precision may leave no label."""
        is_tuned_for_f1 = goal.value is None and goal.goal != "precision"
        return replace(self, is_single=self.is_single and is_tuned_for_f1)

    def chosen(self, scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """Return bool[documents, labels]. Further columns than the model's imply nothing."""
        if not self.is_single:
            return self.with_ancestors(scores >= thresholds)
        best = (scores / np.maximum(thresholds, _LEAST_THRESHOLD)).argmax(axis=1)
        return best[:, None] == np.arange(scores.shape[1])

    def with_ancestors(self, is_chosen: np.ndarray) -> np.ndarray:
        """Add the labels that those in bool[documents, labels] imply, in place."""
        if self.ancestors is not None:
            own = is_chosen[:, : self.ancestors.shape[0]]
            own[(sparse.csr_array(own) @ self.ancestors).nonzero()] = True
        return is_chosen


FREE = LabelStructure()
