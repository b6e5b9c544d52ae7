"""What blank labels mean: that a document has none, or that nobody has labelled it yet."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.corpus.checks import BLANK_KEY, NEGATIVE, ask_about_blanks
from textclf.corpus.layout import UNLABELLED
from textclf.corpus.spool import Spool
from textclf.datasets.dataset import Dataset
from textclf.text.bags import inverse_frequencies, unit_vectors, word_counts
from textclf.text.texts import Texts

_LEAST_SHARE, _FEWEST = 0.03, 5  # Fewer blanks do little harm either way.
_IN_STRETCHES = 0.8  # the share of the blanks that follow a blank, where work stopped or jumped
_MOST_COMPARED, _CHARACTERS_READ, _FOLDS = 1500, 2000, 5
# The chance that a blank text outscores a labelled one, under a model that tells the two apart.
# It is a half where they are alike. Texts that are about none of the labels reach the higher value.
_ALIKE, _DISTINCT, _STANDARD_ERRORS = 0.5, 0.7, 2.5


class BlankMeaning(NamedTuple):
    """What the blanks of some documents mean, if anything shows that, and a note on why."""

    meaning: str | None
    notes: list[str]


def settle_blanks(
    name: str,
    is_blank: np.ndarray,
    says_none: np.ndarray,
    spool: Spool | Dataset,
    usual: str | None = None,
) -> BlankMeaning:
    """Tell from the data what its blanks mean, or raise a DataError that asks.

    name: of the documents, for messages
    is_blank, says_none: bool[documents], the second where a document is marked as having no label
    usual: what blanks meant in a related file, which holds unless these show otherwise
    """
    blanks = int(is_blank.sum())
    if blanks < max(_FEWEST, _LEAST_SHARE * len(is_blank)):
        return BlankMeaning(usual, [])
    if says_none.sum() >= _FEWEST:
        meaning, reason = UNLABELLED, "other documents are marked as having no label"
    else:
        auc, error = _separation(is_blank, spool)
        is_distinct = auc - _STANDARD_ERRORS * error > _ALIKE
        in_stretches = (is_blank[1:] & is_blank[:-1]).sum() >= _IN_STRETCHES * (blanks - 1)
        if is_distinct and not in_stretches:
            meaning, reason = NEGATIVE, "their texts are unlike the labelled ones"
        elif not is_distinct and auc + _STANDARD_ERRORS * error < _DISTINCT:
            meaning, reason = UNLABELLED, "their texts are like the labelled ones"
        elif not is_distinct and in_stretches:
            meaning, reason = UNLABELLED, "they stand together"
        elif usual:
            meaning, reason = usual, "the training file's were"
        else:
            raise ask_about_blanks(name, blanks, len(is_blank))
    fates = {UNLABELLED: "not labelled yet", NEGATIVE: "examples of having no label"}
    [other] = fates.keys() - {meaning}
    note = (
        f"The {blanks:,} documents of {name} with blank labels are taken as {fates[meaning]}, "
        f"since {reason}. If they are {fates[other]}, type {BLANK_KEY}={other}."
    )
    return BlankMeaning(meaning, [note])


def _separation(is_blank: np.ndarray, spool: Spool | Dataset) -> tuple[float, float]:
    """Return the ROC AUC of telling blank documents by their words, and its standard error."""
    is_wanted = np.zeros(len(is_blank), bool)
    for rows in (np.flatnonzero(is_blank), np.flatnonzero(~is_blank)):
        is_wanted[rows[:: len(rows) // _MOST_COMPARED + 1]] = True
    batches = spool[is_wanted].batches()
    counts = word_counts(Texts.concat([own.texts.shorten(_CHARACTERS_READ) for own in batches]))
    vectors, truth = unit_vectors(counts, inverse_frequencies(counts)), is_blank[is_wanted]
    # Of texts with the same words, one is kept. Each fold has its share of the blanks.
    prints = np.unique(counts @ np.sqrt(np.arange(counts.shape[1])), return_index=True)[1]
    vectors, truth = vectors[prints], truth[prints]
    folds = np.argsort(np.argsort(truth, kind="stable")) % _FOLDS
    wins, pairs = 0.0, 0
    for is_scored in (folds == number for number in range(_FOLDS)):
        scores = _ridge_scores(vectors[~is_scored], truth[~is_scored], vectors[is_scored])
        leads = np.subtract.outer(scores[truth[is_scored]], scores[~truth[is_scored]])
        wins, pairs = wins + (np.sign(leads).sum() + leads.size) / 2, pairs + leads.size
    if not pairs:
        return _ALIKE, 1.0
    # That is a rank sum's variance, widened since the folds learn from each other's documents.
    return wins / pairs, float(np.sqrt((1 / truth.sum() + 1 / (~truth).sum()) / 8))


def _ridge_scores(
    learnt: sparse.csr_array, truth: np.ndarray, scored: sparse.csr_array
) -> np.ndarray:
    from scipy.sparse.linalg import lsqr  # slow to import

    used = np.unique(learnt.indices)
    weights = lsqr(learnt[:, used], truth - truth.mean(), damp=1.0, iter_lim=15)[0]
    return scored[:, used] @ weights
