"""The rule that turns scores into labels. `policy.py` makes one from what the user asks for."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from textclf.scoring.precision import NEVER
from textclf.scoring.structure import FREE, LabelStructure

_NEGLIGIBLE = 0.01
_LEAST_THRESHOLD = 1e-9
# Added to a score, these order a document's labels before the score does.
_PREFERRED, _CHOSEN = 2, 4


@dataclass(frozen=True)
class DecisionRule:
    """A label is chosen if it reaches its threshold, and then a document's count is put in bounds.

    The structure may ask for exactly one label instead, or add the chosen labels' parents.
    All methods take float[documents, labels] scores. Any further columns are never chosen.
    """

    thresholds: np.ndarray  # float64[labels]
    structure: LabelStructure = FREE
    min_labels: int = 0
    max_labels: int | None = None
    last_added: tuple[int, ...] = ()  # labels that are promised to be precise
    last_dropped: tuple[int, ...] = ()  # labels that are promised to be found
    claims: tuple[int, ...] = ()  # labels that win where only one is chosen, once they reach
    review_above: float | None = None  # the `doubt` from which a document is flagged

    def chosen(self, scores: np.ndarray) -> np.ndarray:
        """Return bool[documents, labels]."""
        own = scores[:, : len(self.thresholds)]
        reaches = own >= self.thresholds
        is_barred = self.structure.with_descendants(self._is_strict & ~reaches)
        is_chosen = self._best_alone(own, reaches) if self.structure.is_single else reaches
        is_chosen = self.structure.with_ancestors(is_chosen & ~is_barred)
        if self.min_labels or self.max_labels:
            self._put_in_bounds(own, is_chosen)
        if further := scores.shape[1] - own.shape[1]:
            return np.pad(is_chosen, [(0, 0), (0, further)])
        return is_chosen

    def choose(self, scores: np.ndarray) -> list[list[int]]:
        """Return each document's chosen labels, the surest first."""
        rows, labels = np.nonzero(self.chosen(scores))
        in_order = labels[np.lexsort((-scores[rows, labels], rows))].tolist()
        starts = np.searchsorted(rows, np.arange(len(scores) + 1)).tolist()
        return [in_order[start:end] for start, end in pairwise(starts)]

    def flagged(self, scores: np.ndarray) -> np.ndarray | None:
        """Return bool[documents]: those to review. None means that the rule flags nothing."""
        if self.review_above is None:
            return None
        return doubt(scores, self.chosen(scores)) > self.review_above

    def at_most(self, top_k: int | None) -> Self:
        """Return the rule with a further limit on a document's labels, if one is given."""
        if top_k is None or (self.max_labels and self.max_labels <= top_k):
            return self
        return replace(self, min_labels=min(self.min_labels, top_k), max_labels=top_k)

    def overruled(self, top_k: int | None, threshold: float | None = None) -> Self:
        """Return the rule for one request. A count without a threshold gives exactly that many."""
        if top_k is None and threshold is None:
            return self
        thresholds = np.full(len(self.thresholds), threshold or 0, np.float32)
        return type(self)(thresholds, replace(self.structure, is_single=False), max_labels=top_k)

    def _best_alone(self, scores: np.ndarray, reaches: np.ndarray) -> np.ndarray:
        """Choose the label that is furthest past its threshold, of those that keep the promises."""
        merits = scores / np.maximum(self.thresholds, _LEAST_THRESHOLD)
        promised = reaches & self._among(self.last_dropped + self.claims)
        merits[promised.any(axis=1, keepdims=True) & ~promised] = -1
        merits[self._is_strict & ~reaches] = -1
        return merits.argmax(axis=1)[:, None] == np.arange(scores.shape[1])

    def _put_in_bounds(self, scores: np.ndarray, is_chosen: np.ndarray) -> None:
        """Add the best of the other labels, or drop the weakest of the chosen ones, in place."""
        counts = is_chosen.sum(axis=1)
        wanted = counts.clip(self.min_labels, self.max_labels)
        rows = np.flatnonzero(wanted != counts)
        to_keep = _CHOSEN + _PREFERRED * self._among(self.last_dropped)
        to_add = _PREFERRED * ~self._is_strict
        merits = scores[rows].astype(np.float64) + np.where(is_chosen[rows], to_keep, to_add)
        is_wanted = np.arange(scores.shape[1]) < wanted[rows, None]
        is_chosen[rows[:, None], self.structure.best_first(merits)] = is_wanted

    @property
    def _is_strict(self) -> np.ndarray:
        """bool[labels]: those that only a bound may give a document below their thresholds."""
        return self._among(self.last_added) | (self.thresholds == NEVER)

    def _among(self, labels: tuple[int, ...]) -> np.ndarray:
        is_among = np.zeros(len(self.thresholds), bool)
        is_among[list(labels)] = True
        return is_among


def without_negligible(scores: np.ndarray) -> np.ndarray:
    """Put 0 for all very low scores but each document's best. A sample keeps only the others."""
    least = np.minimum(scores.max(axis=1, keepdims=True), _NEGLIGIBLE)
    return np.where(scores >= least, scores, 0)


def doubt(scores: np.ndarray, is_chosen: np.ndarray) -> np.ndarray:
    """Return float[documents] from 0 to 1: the share of each one's labels likely to be wrong.

    That is one minus the F1 that the scores lead one to expect of the document. Where no label is
    chosen, it is the chance that the document has one after all.
    """
    scores = without_negligible(scores)
    expected, count = scores.sum(axis=1, dtype=np.float64), is_chosen.sum(axis=1)
    hits = (scores * is_chosen).sum(axis=1, dtype=np.float64)
    expected_f1 = 2 * hits / np.maximum(count + expected, 1)
    return 1 - np.where(count > 0, expected_f1, np.exp(-expected))
