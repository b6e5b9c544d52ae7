"""The rule that turns scores into labels. `policy.py` makes one from what the user asks for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from textclf.config import Goal
from textclf.corpus.relabelling import Relabelling
from textclf.scoring.hierarchy import Hierarchy
from textclf.scoring.scores import RankedLabels, Scores
from textclf.scoring.thresholds import NEVER

_NEGLIGIBLE = 0.01
_LEAST_THRESHOLD = 1e-9
# Added to a score, these order a document's labels before the score does.
_PREFERRED, _CHOSEN = 2, 4


@dataclass(frozen=True)
class LabelStructure:
    """What every document's labels obey: there is exactly one, or a child implies its parents."""

    is_single: bool = False
    hierarchy: Hierarchy | None = None

    @classmethod
    def of(cls, labels: list[str], relabelling: Relabelling, is_single: bool) -> Self:
        """Describe a model's labels."""
        return cls(is_single, Hierarchy.of(labels, relabelling))

    def for_goal(self, goal: Goal) -> Self:
        """Return the structure under a goal. A threshold or a precision may leave no label."""
        is_tuned_for_f1 = goal.value is None and goal.goal != "precision"
        return replace(self, is_single=self.is_single and is_tuned_for_f1)

    @property
    def learnt_parents(self) -> sparse.csr_array | None:
        """The hierarchy's `lineage`, if the model has learnt the parents as labels of their own."""
        is_learnt = self.hierarchy and self.hierarchy.has_learnt_parents
        return self.hierarchy.lineage if self.hierarchy and is_learnt else None


FREE = LabelStructure()  # Each label is chosen by its own threshold.


@dataclass(frozen=True)
class DecisionRule:
    """A label is chosen if it reaches its threshold, and then a document's count is put in bounds.

    The structure may ask for exactly one label instead.
    """

    thresholds: np.ndarray  # float64[labels]
    structure: LabelStructure = FREE
    min_labels: int = 0
    max_labels: int | None = None
    last_added: tuple[int, ...] = ()  # labels that are promised to be precise
    last_dropped: tuple[int, ...] = ()  # labels that are promised to be found
    claims: tuple[int, ...] = ()  # labels that win where only one is chosen, once they reach
    review_above: float | None = None  # the `doubt` from which a document is flagged
    keeps_thresholds: bool = False  # beside a count, since the user has just asked for them

    def chosen(self, scores: Scores) -> sparse.csr_array:
        """Return the chosen labels as 0/1 [documents, labels], as they are scored."""
        blocks = (scores[rows] for rows in scores.blocks())
        chosen = sparse.vstack([block.matrix(self.marks(block)) for block in blocks], "csr")
        lineage = self.structure.learnt_parents
        return chosen if lineage is None else (chosen @ lineage).sign().sorted_indices()

    def choose(self, scores: Scores) -> RankedLabels:
        """Return each document's chosen labels, the surest first, without those that they imply."""
        return scores.rank(self.marks(scores))

    def marks(self, scores: Scores) -> np.ndarray:
        """Return bool[documents, slots]: the chosen ones."""
        reaches = scores.values >= self.thresholds[scores.labels]
        is_barred = self._is_strict[scores.labels] & ~reaches
        if (lineage := self.structure.learnt_parents) is not None:  # Those hold children back.
            is_barred = scores.marks(scores.matrix(is_barred) @ lineage.T)
        is_chosen = self._best_alone(scores, reaches) if self.structure.is_single else reaches
        is_chosen &= ~is_barred
        if self.min_labels or self.max_labels:
            self._put_in_bounds(scores, is_chosen)
        return is_chosen

    def flagged(self, scores: Scores) -> np.ndarray | None:
        """Return bool[documents]: those to review. None means that the rule flags nothing."""
        if self.review_above is None:
            return None
        return doubt(scores, self.chosen(scores)) > self.review_above

    def for_request(self, top_k: int | None, threshold: float | None = None) -> Self:
        """Return the rule for one request.

        A count gives exactly that many labels, or at most that many beside a threshold that was
        asked for, here or when the model was loaded.
        """
        if top_k is None and threshold is None:
            return self
        if top_k is not None and threshold is None and self.keeps_thresholds:
            most = min(top_k, self.max_labels or top_k)
            return replace(self, min_labels=min(self.min_labels, most), max_labels=most)
        thresholds = np.full(len(self.thresholds), threshold or 0, np.float32)
        return type(self)(thresholds, replace(self.structure, is_single=False), max_labels=top_k)

    def _best_alone(self, scores: Scores, reaches: np.ndarray) -> np.ndarray:
        """Choose the label that is furthest past its threshold, of those that keep the promises."""
        merits = scores.values / np.maximum(self.thresholds[scores.labels], _LEAST_THRESHOLD)
        promised = reaches & np.isin(scores.labels, self.last_dropped + self.claims)
        merits[promised.any(axis=1, keepdims=True) & ~promised] = -1
        merits[self._is_strict[scores.labels] & ~reaches] = -1
        return merits.argmax(axis=1)[:, None] == np.arange(merits.shape[1])

    def _put_in_bounds(self, scores: Scores, is_chosen: np.ndarray) -> None:
        """Add the best of the other labels, or drop the weakest of the chosen ones, in place."""
        counts = is_chosen.sum(axis=1)
        wanted = counts.clip(self.min_labels, self.max_labels)
        rows = np.flatnonzero(wanted != counts)
        some = scores[rows]
        to_keep = _CHOSEN + _PREFERRED * np.isin(some.labels, self.last_dropped)
        to_add = _PREFERRED * ~self._is_strict[some.labels]
        merits = some.values.astype(np.float64) + np.where(is_chosen[rows], to_keep, to_add)
        is_wanted = np.arange(merits.shape[1]) < wanted[rows, None]
        is_chosen[rows[:, None], np.argsort(-merits, axis=1, kind="stable")] = is_wanted

    @cached_property
    def _is_strict(self) -> np.ndarray:
        """bool[labels]: those that only a bound may give a document below their thresholds."""
        is_strict = self.thresholds == NEVER
        is_strict[list(self.last_added)] = True
        return is_strict


def is_notable(scores: Scores) -> np.ndarray:
    """Return bool[documents, slots]: all but the very low scores, and each document's best."""
    return scores.values >= np.minimum(scores.values.max(axis=1, keepdims=True), _NEGLIGIBLE)


def doubt(scores: Scores, chosen: sparse.csr_array) -> np.ndarray:
    """Return float[documents] from 0 to 1: the share of each one's labels likely to be wrong.

    That is one minus the F1 that the scores lead one to expect of the document. Where no label is
    chosen, it is the chance that the document has one after all.
    """
    values, count = scores.values * is_notable(scores), np.diff(chosen.indptr)
    expected = values.sum(axis=1, dtype=np.float64)
    hits = (values * scores.marks(chosen)).sum(axis=1, dtype=np.float64)
    expected_f1 = 2 * hits / np.maximum(count + expected, 1)
    return 1 - np.where(count > 0, expected_f1, np.exp(-expected))
