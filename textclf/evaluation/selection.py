"""Choose the documents whose labels would teach a model most.

A label's doubt is p(1 - p), and counts for one over the examples that the label has. The powers
were chosen in simulations on training documents; docs/labelling.md has the result.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from textclf.corpus.document import Document
from textclf.corpus.exports.suggestions import UNSURE
from textclf.corpus.identity import text_key
from textclf.evaluation.suggestion_files import Suggestion
from textclf.members.scoring import in_chunks
from textclf.model.model import Model
from textclf.scoring.metrics import top_labels
from textclf.text.bags import inverse_frequencies, unit_vectors, word_counts

_LABELS_KEPT = 20  # of a document: those that it could teach most about
_SHORTLIST = 30  # times as many documents as are wanted
_FEWEST_SHORTLISTED = 5000
_PRIOR_EXAMPLES = 2
# The powers to which these count in a document's worth:
_VARIETY = 2  # how unlike it is to those chosen,
_TYPICALITY = 0.25  # how like to the other candidates,
_FOCUS = 0.25  # and how few labels it probably has.
_FEWEST_EXPECTED_LABELS = 0.1
_LUCK = 0.2  # Some chance keeps the labelled documents like those that the model will meet.
_SEED = 0
_NEAR_DUPLICATE = 0.8  # cosine similarity
_LABELS_NAMED = 3


class Candidates(NamedTuple):
    """Documents, each with the labels that the model is least sure of."""

    documents: list[Document]
    labels: np.ndarray  # int[documents, kept]
    scores: np.ndarray  # float[documents, kept]
    weights: np.ndarray  # float[documents]: the factors of their worth that never change
    proposals: list[list[int]]

    def taken(self, rows: np.ndarray) -> "Candidates":
        """Return some of the documents."""
        documents, proposals = [self.documents[n] for n in rows], [self.proposals[n] for n in rows]
        return Candidates(
            documents, self.labels[rows], self.scores[rows], self.weights[rows], proposals
        )

    def worth(self, examples: np.ndarray) -> np.ndarray:
        """Return float[documents], given how many examples each label has."""
        return _worth(self.scores, examples[self.labels]).sum(axis=1) * self.weights


def suggest(model: Model, documents: Iterable[Document], count: int) -> list[Suggestion]:
    """Return up to `count` documents, the most instructive first, in bounded memory."""
    examples = model.ranking.support if model.ranking else np.zeros(len(model.labels))
    most = max(_SHORTLIST * count, _FEWEST_SHORTLISTED)
    shortlist, rng = None, np.random.default_rng(_SEED)
    for chunk in in_chunks((d for d in documents if d.text.strip()), len(model.labels)):
        scores = model.scores([document.text for document in chunk])
        more = _candidates(chunk, scores, model, examples, rng)
        shortlist = _best(shortlist, more, examples, most)
    if shortlist is None:
        return []
    return [_described(shortlist, row, model) for row in choose(shortlist, examples, count)]


def _candidates(
    documents: list[Document],
    scores: np.ndarray,
    model: Model,
    examples: np.ndarray,
    rng: np.random.Generator,
) -> Candidates:
    """Keep what choosing needs of float[documents, labels] scores."""
    labels = top_labels(_worth(scores, examples), _LABELS_KEPT)
    best = model.rule.overruled(top_k=1).choose(scores)
    proposals = [chosen or top for chosen, top in zip(model.rule.choose(scores), best, strict=True)]
    luck = np.exp(_LUCK * rng.gumbel(size=len(documents)))
    weights = luck / (scores.sum(axis=1) + _FEWEST_EXPECTED_LABELS) ** _FOCUS
    return Candidates(documents, labels, np.take_along_axis(scores, labels, 1), weights, proposals)


def choose(shortlist: Candidates, examples: np.ndarray, count: int) -> Iterator[int]:
    """Yield the worthiest row again and again, and lower the worth of those like it.

    A chosen document counts as its expected examples, so that the next is about other labels.
    """
    counts = word_counts([document.text for document in shortlist.documents])
    vectors = unit_vectors(counts, inverse_frequencies(counts))
    by_word = vectors.T.tocsr()
    typicality = (vectors @ vectors.mean(axis=0)) ** _TYPICALITY
    examples, likeness = examples.astype(float), np.zeros(len(shortlist.documents))
    for _ in range(count):
        worth = shortlist.worth(examples) * typicality * (1 - likeness.clip(max=1)) ** _VARIETY
        worth[likeness >= _NEAR_DUPLICATE] = -1
        row = int(worth.argmax())
        if worth[row] < 0:
            return
        yield row
        examples[shortlist.labels[row]] += shortlist.scores[row]
        likeness = np.maximum(likeness, (vectors[[row]] @ by_word).toarray()[0])


def _worth(scores: np.ndarray, examples: np.ndarray) -> np.ndarray:
    return scores * (1 - scores) / (examples + _PRIOR_EXAMPLES)


def _best(
    so_far: Candidates | None, more: Candidates, examples: np.ndarray, most: int
) -> Candidates:
    """Join two lists, and keep the `most` worthiest distinct texts."""
    if so_far is not None:
        more = Candidates(
            so_far.documents + more.documents,
            np.concatenate([so_far.labels, more.labels]),
            np.concatenate([so_far.scores, more.scores]),
            np.concatenate([so_far.weights, more.weights]),
            so_far.proposals + more.proposals,
        )
    rows: dict[int, int] = {}
    for row in np.argsort(-more.worth(examples), kind="stable").tolist():
        rows.setdefault(text_key(more.documents[row].text), row)
    return more.taken(np.array(list(rows.values())[:most]))


def _described(shortlist: Candidates, row: int, model: Model) -> Suggestion:
    document = shortlist.documents[row]
    scores = shortlist.scores[row]
    doubtful = np.argsort(-scores * (1 - scores), kind="stable")[:_LABELS_NAMED]
    doubts = (f"{model.labels[shortlist.labels[row, n]]} {scores[n]:.2f}" for n in doubtful)
    proposal = [model.labels[label] for label in shortlist.proposals[row]]
    return Suggestion(document.id, document.text, proposal, UNSURE + ", ".join(doubts))
