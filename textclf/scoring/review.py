"""Where a classifier goes wrong, and where the labels themselves probably do."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.scoring.outcome import Outcome
from textclf.scoring.ranking import Ranking

_BINS = 10
_CONFUSIONS = 12
_MISTAKES = 25
MOST_SUSPECTS = 1000


class Case(NamedTuple):
    """One label of one document."""

    row: int  # among the documents scored
    label: int
    is_given: bool
    score: float
    weight: float  # what cases of its kind are ranked by
    chosen: list[int]  # all labels chosen for the document


class Bin(NamedTuple):
    cells: int  # (document, label) pairs
    score: float  # their mean
    true: float  # the share of them that is true


@dataclass(frozen=True)
class Review:
    ranking: Ranking
    thresholds: np.ndarray | None
    hits: np.ndarray  # int[labels]
    chosen: np.ndarray  # int[labels]
    calibration: list[Bin]
    confusions: list[tuple[int, int, int]]  # a missed label, one chosen instead, and how often
    wrong: list[Case]
    missed: list[Case]
    suspects: list[Case]

    @property
    def rows(self) -> set[int]:
        return {case.row for case in (*self.wrong, *self.missed, *self.suspects)}


def review(outcome: Outcome) -> Review:
    labels = outcome.scores.labels
    hits, chosen = np.zeros((2, labels), np.int64)
    bins = np.zeros((3, _BINS))
    confused = sparse.csr_array((labels, labels), dtype=np.int32)
    wrong, missed, suspects = _Worst(_MISTAKES), _Worst(_MISTAKES), _Worst(MOST_SUSPECTS)
    support = outcome.ranking.support
    totals = np.bincount(np.repeat(np.arange(labels), support), outcome.ranking.scores, labels)
    for block, true, said in outcome.blocks():
        hits += (true & said).sum(0)
        chosen += said.sum(0)
        places = np.minimum(block * _BINS, _BINS - 1).astype(np.int8).ravel()
        bins += [np.bincount(places, part, _BINS) for part in (None, block.ravel(), true.ravel())]
        lost, gained = true & ~said, said & ~true
        confused += sparse.csr_array(lost.T, dtype=np.int32) @ sparse.csr_array(gained)
        wrong.add(np.where(gained, block, -1), block, true, said)
        missed.add(np.where(lost, 1 - block, -1), block, true, said)
        # A low score says little against a label that the model seldom finds at all. So a given
        # label is doubted by how far it falls below that label's other true documents.
        usual = (totals - block) / np.maximum(support, 1)
        suspicion = np.where(lost, usual - block, np.where(gained, block, -1))
        suspects.add(suspicion, block, true, said)
    pairs = confused.tocoo()
    most = np.lexsort((pairs.col, pairs.row, -pairs.data))[:_CONFUSIONS]
    return Review(
        outcome.ranking,
        outcome.thresholds,
        hits,
        chosen,
        [Bin(int(cells), total / cells, true / cells) for cells, total, true in bins.T if cells],
        [(int(pairs.row[n]), int(pairs.col[n]), int(pairs.data[n])) for n in most],
        wrong.cases,
        missed.cases,
        suspects.cases,
    )


class _Worst:
    """The documents with the weightiest cases, one case each. Negative weights are no cases."""

    def __init__(self, most: int) -> None:
        self.cases: list[Case] = []
        self._most = most
        self._rows = 0

    def add(
        self, weights: np.ndarray, scores: np.ndarray, true: np.ndarray, said: np.ndarray
    ) -> None:
        tops = weights.max(axis=1)
        for row in np.argsort(-tops, kind="stable")[: min(self._most, (tops >= 0).sum())].tolist():
            cell = row, int(weights[row].argmax())
            facts = bool(true[cell]), float(scores[cell]), float(tops[row])
            chosen = np.flatnonzero(said[row]).tolist()
            self.cases.append(Case(self._rows + row, cell[1], *facts, chosen))
        self.cases = sorted(self.cases, key=lambda case: -case.weight)[: self._most]
        self._rows += len(weights)
