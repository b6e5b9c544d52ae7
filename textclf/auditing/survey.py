"""The one pass in which an audit scores every document, and what it keeps of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.auditing.draw import Draw, random_numbers, weights_of
from textclf.auditing.shares import ScoreSums
from textclf.auditing.slices import SliceSums, slice_names
from textclf.corpus.documents import Documents
from textclf.model.bundle import Bundle
from textclf.model.drift import DriftMeasures, DriftMonitor
from textclf.model.model import Model
from textclf.model.sampling import LowestLots
from textclf.scoring.review import notable
from textclf.scoring.scores import Scores
from textclf.system import log
from textclf.text.columns import Coded, Columns
from textclf.text.identity import KeySet

_SAMPLED_TEXTS = 6000  # among which new groups are looked for
_UNFAMILIAR_SHOWN = 10


def in_answer_labels(model: Model, values: sparse.csr_array) -> sparse.csr_array:
    """Give the parents in [documents, learnt labels] the sum of their children's, up to 1."""
    values = values.astype(np.float64)
    if not model.hierarchy or model.hierarchy.has_learnt_parents:
        return values
    return (values @ model.hierarchy.lineage).minimum(1)


@dataclass(frozen=True, eq=False)
class _Weighted(Columns):
    """Documents that may be drawn."""

    documents: Documents
    weights: np.ndarray


class _Piece(NamedTuple):
    """What one thread has made of some documents."""

    weighted: _Weighted
    lots: np.ndarray
    slices: Coded[str]
    sums: sparse.csr_array  # [slices, 3 * labels]: the arrays of `ScoreSums` side by side
    drift: DriftMeasures | None
    unfamiliar: np.ndarray  # int[rows]
    learnt: int


@dataclass
class Survey:
    """All that is kept of the documents."""

    drift: DriftMonitor
    slices: SliceSums
    drawn: LowestLots[_Weighted]
    unfamiliar: int = 0  # documents
    unfamiliar_examples: Documents = field(default_factory=lambda: Documents.of([]))
    learnt: int = 0  # documents that the model was trained on

    @property
    def sums(self) -> ScoreSums:
        """Those of all documents."""
        return self.slices.total

    @property
    def draw(self) -> Draw:
        """The documents that are checked first."""
        lots, weighted = self.drawn.kept()
        return Draw(weighted.documents, lots, weighted.weights)

    def add(self, piece: _Piece) -> None:
        """Take in the next documents."""
        self.drift.add_measured(piece.drift)
        self.slices.add(piece.slices, piece.sums)
        self.drawn.add(piece.lots, piece.weighted)
        self.learnt += piece.learnt
        self.unfamiliar += len(piece.unfamiliar)
        if len(shown := piece.unfamiliar[: _UNFAMILIAR_SHOWN - len(self.unfamiliar_examples)]):
            more = piece.weighted.documents[shown]
            self.unfamiliar_examples = Documents.concat([self.unfamiliar_examples, more])


def survey(bundle: Bundle, batches: Iterable[Documents], has_ids: bool, drawn: int) -> Survey:
    """Score the documents on all cores, and keep the first `drawn` of the order of checking.

    has_ids: Their ids are the user's own, so the order can stay the same if the file is sorted.
    """
    model, monitor = bundle.model, DriftMonitor(bundle, sampled=_SAMPLED_TEXTS)
    found = Survey(monitor, SliceSums(len(model.answer_labels)), LowestLots(drawn + 1))
    learnt = KeySet(np.empty(0, np.uint64) if bundle.learnt is None else bundle.learnt)
    work = partial(_survey_piece, monitor, learnt, has_ids)
    with log.progress("Scoring") as advance:
        for piece in model.map(work, _numbered(model.pieces(batches))):
            found.add(piece)
            advance(len(piece.lots))
    return found


def _numbered(pieces: Iterable[Documents]) -> Iterator[tuple[range, Documents]]:
    rows = range(0)
    for piece in pieces:
        yield (rows := range(rows.stop, rows.stop + len(piece))), piece


def _survey_piece(
    monitor: DriftMonitor,
    learnt: KeySet,
    has_ids: bool,
    model: Model,
    piece: tuple[range, Documents],
) -> _Piece:
    rows, documents = piece
    texts, scores = documents.texts, model.score_documents(documents)
    kept, slices = notable(scores), slice_names(documents.split_values)
    names = list(documents.ids.views()) if has_ids else [b"%d" % row for row in rows]
    weights = weights_of(kept)
    return _Piece(
        _Weighted(documents, weights),
        random_numbers(documents, names) / weights,
        slices,
        _sum_by_slice(model, scores, kept, slices),
        monitor.measure(texts, scores),
        np.flatnonzero(model.words.is_unfamiliar(texts) if model.words else []),
        int(learnt.has(texts).sum()),
    )


def _sum_by_slice(
    model: Model, scores: Scores, kept: sparse.csr_array, slices: Coded[str]
) -> sparse.csr_array:
    values, chosen = (in_answer_labels(model, own) for own in (kept, model.rule.chosen(scores)))
    is_in_slice = sparse.csr_array((np.ones(len(slices)), (slices.codes, np.arange(len(slices)))))
    return is_in_slice @ sparse.hstack([values, values.power(2), chosen], "csr")
