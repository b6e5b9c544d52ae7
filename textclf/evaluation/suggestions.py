"""Choose the documents whose labels would teach a model most.

A label's doubt is p(1 - p), and counts for one over the examples that the label has. The powers
were chosen in simulations on training documents; docs/labelling.md has the result.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from textclf.corpus.documents import Documents
from textclf.corpus.tools.suggestions import BY_LOT, UNSURE
from textclf.evaluation.suggestion_files import Suggestion
from textclf.model.bundle import Bundle
from textclf.model.model import Model
from textclf.scoring.scores import Scores
from textclf.text.bags import inverse_frequencies, unit_vectors, word_counts
from textclf.text.columns import Coded, Columns
from textclf.text.identity import document_keys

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


@dataclass(frozen=True, eq=False)
class Candidates(Columns):
    """Documents, each with the labels that the model is least sure of."""

    documents: Documents  # with the labels that the model proposes
    keys: np.ndarray  # uint64[documents]
    labels: np.ndarray  # int[documents, kept]
    scores: np.ndarray  # float[documents, kept]
    weights: np.ndarray  # float[documents]: the factors of their worth that never change

    @classmethod
    def of(cls, documents: Documents, scores: Scores, examples: np.ndarray) -> Self:
        """Keep what choosing needs of some documents' scores, given each label's examples."""
        slots = scores.with_values(_worth(scores.values, examples[scores.labels])).top(_LABELS_KEPT)
        labels, kept = (np.take_along_axis(a, slots, 1) for a in (scores.all_labels, scores.values))
        weights = (scores.values.sum(axis=1) + _FEWEST_EXPECTED_LABELS) ** -_FOCUS
        keys, texts = document_keys(documents.texts), documents.texts[:]  # without their words
        return cls(replace(documents, texts=texts), keys, labels, kept, weights)

    def with_luck(self, rng: np.random.Generator) -> Self:
        """Let chance have some say in each one's worth."""
        return replace(self, weights=self.weights * np.exp(_LUCK * rng.gumbel(size=len(self))))

    def reason(self, row: int, names: Sequence[str]) -> str:
        """Name the labels of one document that the model is least sure of."""
        labels, scores = self.labels[row], self.scores[row]
        doubtful = np.argsort(-scores * (1 - scores), kind="stable")[:_LABELS_NAMED]
        return UNSURE + ", ".join(f"{names[labels[n]]} {scores[n]:.2f}" for n in doubtful)

    def worth(self, examples: np.ndarray) -> np.ndarray:
        """Return float[documents], given how many examples each label has."""
        return _worth(self.scores, examples[self.labels]).sum(axis=1) * self.weights


def select(bundle: Bundle, batches: Iterable[Documents], count: int) -> list[Suggestion]:
    """Return up to `count` documents, the most instructive first, in bounded memory."""
    model = bundle.model
    examples = bundle.ranking.support if bundle.ranking else np.zeros(len(model.labels))
    most = max(_SHORTLIST * count, _FEWEST_SHORTLISTED)
    found, rng = list[Candidates](), np.random.default_rng(_SEED)
    pieces = model.pieces(own[own.sizes > 0] for own in batches)
    for more in model.map(partial(_candidates, examples), pieces):
        if bundle.ranking:
            more = more.with_luck(rng)
        else:  # A first model's go by lot, so that they can be held out.
            more = replace(
                more, scores=np.full(more.scores.shape, 0.5), weights=rng.random(len(more))
            )
        found.append(more)
        if sum(map(len, found)) > 2 * most:
            found = [_best(found, examples, most)]
    if not found:
        return []
    shortlist = _best(found, examples, most)
    if not bundle.ranking:
        return [Suggestion.of(own, own.labels, BY_LOT) for own in shortlist.documents[:count]]
    chosen = shortlist[np.fromiter(choose(shortlist, examples, count), int)]
    reasons = (chosen.reason(row, model.labels) for row in range(len(chosen)))
    return list(map(Suggestion.of, chosen.documents, chosen.documents.labels, reasons))


def _candidates(examples: np.ndarray, model: Model, documents: Documents) -> Candidates:
    """Score documents, and give them the labels that the model proposes: one at least."""
    scores = model.score_documents(documents)
    marks = model.rule.marks(scores)
    marks[np.arange(len(marks)), scores.values.argmax(axis=1)] |= ~marks.any(axis=1)
    proposals = Coded.of(map(tuple, scores.rank(marks).names(model.labels)))
    return Candidates.of(replace(documents, labels=proposals), scores, examples)


def choose(shortlist: Candidates, examples: np.ndarray, count: int) -> Iterator[int]:
    """Yield the worthiest row again and again, and lower the worth of those like it.

    A chosen document counts as its expected examples, so that the next is about other labels.
    """
    counts = word_counts(shortlist.documents.texts)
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


def _best(several: Sequence[Candidates], examples: np.ndarray, most: int) -> Candidates:
    """Join some lists, and keep the `most` worthiest distinct texts."""
    every = Candidates.concat(several)
    order = np.argsort(-every.worth(examples), kind="stable")
    return every[order[np.sort(np.unique(every.keys[order], return_index=True)[1])[:most]]]
