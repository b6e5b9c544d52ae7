"""What the documents that a person has checked say of all others.

Each counts for as many documents as one over its chance of being drawn. The intervals rest on that
draw alone, and hold however wrong the model is.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.auditing.shares import Estimate, ScoreSums, Z, with_interval
from textclf.scoring.comparison import tally

_SHIFTS = -1.0, 2.0  # the least and the most by which log odds are moved


class CheckedSample(NamedTuple):
    """Some documents with their true labels. The matrices are [documents, labels]."""

    chances: np.ndarray  # float[documents]
    scores: sparse.csr_array
    truth: sparse.csr_array


def checked_shares(sample: CheckedSample, sums: ScoreSums, from_scores: Estimate) -> Estimate:
    """Correct the mean scores by their errors on the sample.

    from_scores: the estimate without the sample. It has a say as far as the sample agrees with it.
    """
    # To first order, p(1 - p) is what a changed mix of labels adds to a score p.
    shifts = ((from_scores.estimate - sums.means) / sums.doubts.clip(1e-9)).clip(*_SHIFTS)
    doubts = sample.scores - sample.scores.power(2)
    expected = sample.scores + doubts.multiply(shifts).tocsr()
    errors, weights = sample.truth - expected, 1 / sample.chances / (1 / sample.chances).sum()
    correction = weights @ errors
    shares = sums.means + shifts * sums.doubts + correction

    chance = (1 - sample.chances) * weights**2
    seen = chance @ errors.power(2) - 2 * correction * (chance @ errors)
    seen += chance.sum() * correction**2
    # Few errors are seen by luck too, so those that were foreseen count as well, and one more.
    foreseen = chance @ (expected - expected.power(2))
    variances = np.maximum(seen, (seen + foreseen) / 2) + chance.mean()
    _, low, high = with_interval(shares, variances)
    gap = from_scores.estimate - shares
    distrust = np.maximum(from_scores.error**2, gap**2 - variances)
    blended = shares + gap * variances / (variances + distrust).clip(1e-18)
    return Estimate(blended.clip(low, high), low, high)


def checked_micro_f1(
    chances: np.ndarray, chosen: sparse.csr_array, truth: sparse.csr_array, skipped: np.ndarray
) -> Estimate:
    """Estimate the micro-F1 on all documents, with Wilson's interval.

    skipped: the chances of documents that were passed over, and may be all right or all wrong
    """
    hits, sizes = tally(chosen, truth)[:, :2].T / chances
    total = max(sizes.sum(), 1)
    score = hits.sum() / total
    variance = (1 - chances) @ (hits - score * sizes) ** 2 / total**2
    low = high = score
    if unseen := (1 - chances).mean():
        trials = score * (1 - score) / variance if variance > 1e-12 else len(chances) / unseen
        centre = (score + Z**2 / (2 * trials)) / (1 + Z**2 / trials)
        margin = Z * math.sqrt(score * (1 - score) / trials + (Z / (2 * trials)) ** 2)
        low, high = centre + np.array([-margin, margin]) / (1 + Z**2 / trials)
    unknown = (1 / skipped).sum() / ((1 / skipped).sum() + (1 / chances).sum())
    ends = score, low * (1 - unknown), high + unknown * (1 - high)
    return Estimate(*np.clip(ends, 0, 1))


def rows_to_halve(checked: int, documents: int) -> int:
    """Return how many more of the documents must be checked, to halve the intervals."""
    return math.ceil(4 / (1 / checked + 3 / documents) - 1e-6) - checked
