"""Where a classifier goes wrong, and where the labels themselves probably do."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.scoring.outcome import Outcome
from textclf.scoring.ranking import Ranking

_CALIBRATION_BINS = 10
_MOST_MISTAKES_A_LABEL, _MOST_MISTAKES = 50, 1500  # of each kind
MOST_SUSPECTS = 1000
_NOT_A_CASE = -1  # in place of a weight. Any negative weight means the same.


class Case(NamedTuple):
    """One label of one document."""

    row: int  # among the documents scored
    label: int
    is_given: bool  # whether the data gives the document this label
    score: float
    weight: float  # what cases of its kind are ranked by
    chosen: list[int]  # all labels chosen for the document


class Bin(NamedTuple):
    """The scores in one interval: a point of the calibration curve."""

    cells: int  # (document, label) pairs
    score: float  # their mean
    true: float  # the share of them that is true


class Confusion(NamedTuple):
    """A label that was missed, and another that was wrongly chosen for the same documents."""

    missed: int
    chosen: int
    documents: int


@dataclass(frozen=True)
class Review:
    """The error analysis that a report shows. Confusions and cases are listed worst first."""

    ranking: Ranking
    thresholds: np.ndarray | None  # float[labels], unless labels were chosen in another way
    hits: np.ndarray  # int[labels], true positives
    chosen: np.ndarray  # int[labels], true and false positives
    calibration: list[Bin]
    confusions: list[Confusion]
    wrong: list[Case]  # some of each label's false positives
    missed: list[Case]  # and of its false negatives
    suspects: list[Case]  # likely errors in the given labels

    @property
    def rows(self) -> set[int]:
        """The documents that any case is about."""
        return {case.row for case in (*self.wrong, *self.missed, *self.suspects)}


def review(outcome: Outcome, most_suspects: int = MOST_SUSPECTS) -> Review:
    """Analyse a classifier's errors, in one pass over its scores."""
    labels = outcome.scores.labels
    hits, chosen = np.zeros(labels, np.int64), np.zeros(labels, np.int64)
    calibration = _Calibration()
    confusion_counts = sparse.csr_array((labels, labels), dtype=np.int32)
    wrong, missed = _Mistakes(is_given=False), _Mistakes(is_given=True)
    suspects = _WorstCases(most_suspects)
    support = outcome.ranking.support
    pair_labels = np.repeat(np.arange(labels), support)
    true_score_sums = np.bincount(pair_labels, weights=outcome.ranking.scores, minlength=labels)

    for scores, is_true, is_chosen in outcome.blocks():
        hits += (is_true & is_chosen).sum(axis=0)
        chosen += is_chosen.sum(axis=0)
        calibration.add(scores, is_true)
        is_missed, is_wrong = is_true & ~is_chosen, is_chosen & ~is_true
        missed_by_label = sparse.csr_array(is_missed.T, dtype=np.int32)
        confusion_counts += missed_by_label @ sparse.csr_array(is_wrong)

        wrong_weights = np.where(is_wrong, scores, _NOT_A_CASE)
        wrong.add(is_wrong, scores, is_chosen)
        missed.add(is_missed, scores, is_chosen)
        # A low score says little against a label that the model seldom finds at all. So a given
        # label is doubted by how far it falls below that label's other true documents.
        usual_scores = (true_score_sums - scores) / np.maximum(support, 1)
        suspicion = np.where(is_missed, usual_scores - scores, wrong_weights)
        suspects.add(suspicion, scores, is_true, is_chosen)

    return Review(
        ranking=outcome.ranking,
        thresholds=outcome.thresholds,
        hits=hits,
        chosen=chosen,
        calibration=calibration.bins(),
        confusions=_commonest_confusions(confusion_counts),
        wrong=wrong.cases(),
        missed=missed.cases(),
        suspects=suspects.cases,
    )


def _commonest_confusions(counts: sparse.csr_array) -> list[Confusion]:
    """List int[missed labels, chosen labels] from the largest, with ties in label order."""
    entries = counts.tocoo()
    commonest = np.lexsort((entries.col, entries.row, -entries.data))
    return [
        Confusion(int(entries.row[n]), int(entries.col[n]), int(entries.data[n])) for n in commonest
    ]


class _Calibration:
    """Sums up scores and true labels in bins of equal width."""

    def __init__(self) -> None:
        self._cells = np.zeros(_CALIBRATION_BINS)
        self._score_sums = np.zeros(_CALIBRATION_BINS)
        self._true_counts = np.zeros(_CALIBRATION_BINS)

    def add(self, scores: np.ndarray, is_true: np.ndarray) -> None:
        """Take in a block of documents. Both arguments are [documents, labels]."""
        bins = np.minimum(scores * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.int8).ravel()
        self._cells += np.bincount(bins, minlength=_CALIBRATION_BINS)
        self._score_sums += np.bincount(bins, scores.ravel(), _CALIBRATION_BINS)
        self._true_counts += np.bincount(bins, is_true.ravel(), _CALIBRATION_BINS)

    def bins(self) -> list[Bin]:
        """Return the bins that hold any scores, from the lowest up."""
        sums = zip(self._cells, self._score_sums, self._true_counts, strict=True)
        return [
            Bin(int(cells), score_sum / cells, true_count / cells)
            for cells, score_sum, true_count in sums
            if cells
        ]


class _Mistakes:
    """Keeps each label's surest mistakes of one kind. Where labels are many, each keeps fewer."""

    def __init__(self, is_given: bool) -> None:
        self._is_given = is_given
        self._kept: list[Case] = []
        self._rows_seen = 0

    def add(self, is_mistake: np.ndarray, scores: np.ndarray, is_chosen: np.ndarray) -> None:
        """Take in the next block of documents. All arguments are [documents, labels]."""
        rows, labels = np.nonzero(is_mistake)
        own = scores[rows, labels].astype(float)
        weights = 1 - own if self._is_given else own
        for n in _first_of_each(labels, weights).tolist():
            row, chosen = int(rows[n]), np.flatnonzero(is_chosen[rows[n]]).tolist()
            case = Case(
                self._rows_seen + row, int(labels[n]), self._is_given, own[n], weights[n], chosen
            )
            self._kept.append(case)
        self._rows_seen += len(scores)
        labels = np.array([case.label for case in self._kept], int)
        weights = np.array([case.weight for case in self._kept])
        self._kept = [self._kept[n] for n in _first_of_each(labels, weights)]

    def cases(self) -> list[Case]:
        """Return them, the surest first."""
        return sorted(self._kept, key=lambda case: -case.weight)


def _first_of_each(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Choose every label's weightiest case, then every label's second, and so on to the limits."""
    order = np.lexsort((-weights, labels))
    in_order = labels[order]
    firsts, ends = (np.searchsorted(in_order, in_order, side) for side in ("left", "right"))
    ranks = np.arange(len(order)) - firsts
    turns = np.lexsort((firsts - ends, ranks))  # In each round, labels with more cases go first.
    return order[turns[ranks[turns] < _MOST_MISTAKES_A_LABEL][:_MOST_MISTAKES]]


class _WorstCases:
    """Keeps the `most` cases of the greatest weight, and only one for each document."""

    def __init__(self, most: int) -> None:
        self.cases: list[Case] = []
        self._most = most
        self._rows_seen = 0

    def add(
        self, weights: np.ndarray, scores: np.ndarray, is_true: np.ndarray, is_chosen: np.ndarray
    ) -> None:
        """Take in the next block of documents. All arguments are [documents, labels]."""
        top_weights = weights.max(axis=1)
        count = min(self._most, (top_weights >= 0).sum())
        for row in np.argsort(-top_weights, kind="stable")[:count].tolist():
            label = int(weights[row].argmax())
            case = Case(
                row=self._rows_seen + row,
                label=label,
                is_given=bool(is_true[row, label]),
                score=float(scores[row, label]),
                weight=float(top_weights[row]),
                chosen=np.flatnonzero(is_chosen[row]).tolist(),
            )
            self.cases.append(case)
        self.cases = sorted(self.cases, key=lambda case: -case.weight)[: self._most]
        self._rows_seen += len(weights)
