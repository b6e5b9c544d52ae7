"""The linear member's score against the number of documents that it learns from."""

import numpy as np
from scipy import sparse
from scipy.special import expit

from textclf.config import Config
from textclf.corpus.document import Document
from textclf.members.linear.fitting import count_names, fit_counts
from textclf.members.linear.member import LinearMember
from textclf.scoring.learning_curve import SizePoint
from textclf.scoring.outcome import label_matrix
from textclf.scoring.ranking import Ranking
from textclf.scoring.scores import Scores
from textclf.shards.folder import Shards
from textclf.system import console
from textclf.text.ngrams import count_ngrams

_STEP = 4  # Each size is this many times the last, so all cost a third of the member's own fit.
_SMALLER_SIZES = 3
_FEWEST_DOCUMENTS = 12
# Bounds that keep the work to a few seconds.
_MOST_TOKENS_LEARNT, _MOST_TOKENS_SCORED = 1_000_000, 300_000
_MOST_CELLS_SCORED = 1_000_000
_FEWEST_SCORED = 200
_MOST_CHARACTERS = 50_000  # of one document


def learning_curve(member: LinearMember, shards: Shards, config: Config) -> list[SizePoint]:
    """Fit on a few samples of the training part, and score those fits and `member` alike."""
    total, characters = shards.split("train").documents, member.features.has_characters
    most = min(total // _STEP, _documents_within(_MOST_TOKENS_LEARNT, shards))
    if most < _FEWEST_DOCUMENTS:
        return []
    room = _documents_within(_MOST_TOKENS_SCORED, shards), _MOST_CELLS_SCORED // len(shards.labels)
    valid = list(shards.sample("valid", max(min(room), _FEWEST_SCORED)))
    held_out = _counted(valid, shards.labels, characters)
    counts, truth = _counted(list(shards.sample("train", most + 1)), shards.labels, characters)
    points = [SizePoint(total, _best_micro_f1(member, *held_out))]
    while len(points) <= _SMALLER_SIZES and truth.shape[0] >= _FEWEST_DOCUMENTS and truth.nnz:
        with console.quiet():
            chunks = [counts, count_names(shards.labels, truth, characters)]
            smaller, _ = fit_counts(chunks, truth, config)
        points.append(SizePoint(truth.shape[0], _best_micro_f1(smaller, *held_out)))
        counts, truth = counts[::_STEP], truth[::_STEP]
    return points[::-1] if len(points) > 1 else []


def _documents_within(tokens: int, shards: Shards) -> int:
    train = shards.split("train")
    return tokens * train.documents // train.tokens


def _counted(
    documents: list[Document], labels: list[str], characters: bool
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return the documents' n-gram counts, and their labels as 0/1."""
    counts = count_ngrams([document.text[:_MOST_CHARACTERS] for document in documents], characters)
    return counts, label_matrix((document.labels for document in documents), labels)[0]


def _best_micro_f1(
    member: LinearMember, counts: sparse.csr_array, truth: sparse.csr_array
) -> float:
    margins = member.product(member.features.weigh(counts)) + member.bias
    with Scores(truth.shape[1]) as scores:
        scores.append(expit(margins))
        return float(np.max(Ranking.of(scores, truth).curve().f1, initial=0))
