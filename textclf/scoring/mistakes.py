"""Where a classifier goes wrong, and where the labels themselves probably do."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.scoring.metrics import Counts, Outcome
from textclf.scoring.ranking import ENOUGH_EXAMPLES, Ranking
from textclf.scoring.scores import coordinates

_CALIBRATION_BINS = 10
_MOST_MISTAKES_A_LABEL, _MOST_MISTAKES = 50, 1500  # of each kind, or as many as give each label one
# So many of the costliest labels, and of the weakest, get so many cases before others get a second.
_FOREMOST, _HEAD_START = 20, 10
MOST_SUSPECTS = 1000
_LIKELY = 0.7  # Below this suspicion, the model is far more often at fault than the label.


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
class Mistakes:
    """The error analysis that a report shows. Confusions and cases are listed worst first."""

    ranking: Ranking
    thresholds: np.ndarray | None  # float[labels], unless labels were chosen in another way
    counts: Counts
    calibration: list[Bin]
    confusions: list[Confusion]
    wrong: list[Case]  # some of each label's false positives
    missed: list[Case]  # and of its false negatives
    suspects: list[Case]  # likely errors in the given labels
    errors: sparse.csr_array  # [documents, labels]: 1 where a label is missed, -1 where wrong

    @property
    def rows(self) -> set[int]:
        """The documents that any case is about."""
        return {case.row for case in (*self.wrong, *self.missed, *self.suspects)}


class _Cells(NamedTuple):
    """The first fields of many `Case`s, as arrays."""

    rows: np.ndarray
    labels: np.ndarray
    is_given: np.ndarray
    scores: np.ndarray

    def cases(self, order: np.ndarray, weights: np.ndarray, chosen: sparse.csr_array) -> list[Case]:
        """Return those that `order` names, the weightiest first."""
        order = order[np.argsort(-weights[order], kind="stable")]
        own = chosen[self.rows[order]]
        choices = [labels.tolist() for labels in np.split(own.indices, own.indptr[1:-1])]
        return list(map(Case, *(field[order].tolist() for field in (*self, weights)), choices))


def find_mistakes(outcome: Outcome, most_suspects: int = MOST_SUSPECTS) -> Mistakes:
    """Analyse a classifier's errors."""
    chosen, ranking = outcome.chosen, outcome.ranking
    errors = outcome.truth - chosen  # 1 where a label is missed, and -1 where it is wrong
    rows, labels = coordinates(errors)
    cells = _Cells(rows, labels, errors.data > 0, outcome.scores.at(rows, labels).astype(float))
    sureness = np.where(cells.is_given, 1 - cells.scores, cells.scores)

    def surest(is_of_kind: np.ndarray) -> list[Case]:
        own = np.flatnonzero(is_of_kind)
        shown = _first_of_each(labels[own], sureness[own], _foremost(outcome.counts))
        return cells.cases(own[shown], sureness, chosen)

    # A low score says little against a label that the model seldom finds at all. So a given
    # label is doubted by how far it falls below that label's other true documents.
    sums = np.add.reduceat(np.append(ranking.scores, 0.0), ranking.starts[:-1])
    usual = (sums[labels] - cells.scores) / np.maximum(ranking.support[labels], 1)
    suspicion = np.where(cells.is_given, usual - cells.scores, cells.scores)
    order = np.argsort(-suspicion, kind="stable")[: (suspicion >= _LIKELY).sum()]
    one_a_document = order[np.sort(np.unique(rows[order], return_index=True)[1])]
    return Mistakes(
        ranking=ranking,
        thresholds=outcome.thresholds,
        counts=outcome.counts,
        calibration=_calibration(outcome),
        confusions=_commonest_confusions((errors > 0).T.astype(np.int32) @ (errors < 0)),
        wrong=surest(~cells.is_given),
        missed=surest(cells.is_given),
        suspects=cells.cases(one_a_document[:most_suspects], suspicion, chosen),
        errors=errors,
    )


def _calibration(outcome: Outcome) -> list[Bin]:
    """Return those of some bins of equal width that hold any scores, from the lowest up."""

    def bins(scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        numbers = np.minimum(scores * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.int8)
        return np.bincount(numbers, weights, _CALIBRATION_BINS)

    values = outcome.scores.values.ravel()
    cells = bins(values)
    cells[0] += math.prod(outcome.truth.shape) - len(values)
    sums = zip(cells, bins(values, values), bins(outcome.ranking.scores), strict=True)
    return [Bin(int(count), total / count, true / count) for count, total, true in sums if count]


def _commonest_confusions(counts: sparse.csr_array) -> list[Confusion]:
    """List int[missed labels, chosen labels] from the largest, with ties in label order."""
    entries = counts.tocoo()
    commonest = np.lexsort((entries.col, entries.row, -entries.data))
    columns = entries.row, entries.col, entries.data
    return list(map(Confusion, *(column[commonest].tolist() for column in columns)))


def costliest_labels(counts: Counts) -> np.ndarray:
    """Return every label, from the most mistakes down."""
    return np.lexsort((-counts.support, 2 * counts.hits - counts.chosen - counts.support))


def weakest_labels(counts: Counts) -> np.ndarray:
    """Return the labels with enough examples to be judged and any mistake, from the lowest F1."""
    labels = costliest_labels(counts)
    labels = labels[((counts.support >= ENOUGH_EXAMPLES) & (counts.f1 < 1))[labels]]
    return labels[np.argsort(counts.f1[labels], kind="stable")]


def _foremost(counts: Counts) -> np.ndarray:
    return np.append(costliest_labels(counts)[:_FOREMOST], weakest_labels(counts)[:_FOREMOST])


def _first_of_each(labels: np.ndarray, weights: np.ndarray, foremost: np.ndarray) -> np.ndarray:
    """Choose every label's weightiest case, then every label's second, and so on to the limits."""
    order = np.lexsort((-weights, labels))
    in_order = labels[order]
    firsts, ends = (np.searchsorted(in_order, in_order, side) for side in ("left", "right"))
    ranks = np.arange(len(order)) - firsts
    rounds = ranks - _HEAD_START * np.isin(in_order, foremost)
    turns = np.lexsort((firsts - ends, rounds))  # In each round, labels with more cases go first.
    most = max(_MOST_MISTAKES, int((rounds <= 0).sum()))
    return order[turns[ranks[turns] < _MOST_MISTAKES_A_LABEL][:most]]
