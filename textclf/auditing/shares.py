"""Each label's share of some documents, from the model's scores alone.

A mean score is wrong once the mix of labels has changed, since each score leans towards the mix in
training. So the validation documents are weighted, by `exp(labels @ tilts)`, until their mean
scores match those of the new documents. The model's mean error on the weighted documents is then
the correction. All labels are fitted together, since more of one means less of some others.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

Z = 1.96  # standard errors in a 95% interval
_MOST_TILTED, _ROUNDS, _LARGEST_STEP = 60, 10, 1.0
# A tilt has Student's distribution: most labels change little, and a few a lot.
_USUAL_TILT, _DEGREES_OF_FREEDOM = 0.45, 2
_SHRINKAGE = 0.1  # of the covariances between scores
# New texts differ in more than their labels, and so does a model that was fitted again. These are
# standard errors of a mean score, as a share of it, and of the correction.
_SCORE_DRIFT, _SCORE_DRIFT_IF_REFITTED, _CORRECTION_DRIFT = 0.03, 0.08, 0.15
_COPIES = 1.4  # times the variance, since documents that resemble each other are not independent
_FEW_DOCUMENTS = 50  # If the weighted documents count as no more, the variance is itself unsure.
_TRUST_IN_COUNT = 0.7
_SURPLUS_VARIANCE = 0.2  # of the scores that the validation documents have too few of


class Estimate(NamedTuple):
    """Shares or a score from 0 to 1, with their 95% intervals: float[labels] each, or floats."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def error(self) -> np.ndarray:
        """The standard error that the interval's width comes to."""
        return (self.high - self.low) / (2 * Z)


class ScoreSums(NamedTuple):
    """What is kept of some documents' scores. The arrays are float[labels]."""

    documents: int
    scores: np.ndarray
    squares: np.ndarray
    chosen: np.ndarray

    @property
    def means(self) -> np.ndarray:
        """Each label's mean score."""
        return self.scores / self.documents

    @property
    def doubts(self) -> np.ndarray:
        """The mean of p(1 - p): the variance of a label, given its score p."""
        return (self.scores - self.squares).clip(0) / self.documents


class _Fit(NamedTuple):
    """The tilts of the likeliest labels, and how they depend on those labels' mean scores."""

    weights: np.ndarray  # float[validation documents], which sum to 1
    gain: np.ndarray  # float[tilts, scores]
    unexplained: np.ndarray  # float[tilts, tilts]: the covariance of what the scores do not show
    noise: np.ndarray  # float[scores, scores]: the covariance of the gap between the mean scores


@dataclass(frozen=True)
class ShareEstimator:
    """Knows how the model errs, from the validation documents."""

    scores: sparse.csr_array  # float[documents, labels]
    truth: sparse.csr_array  # 0/1 [documents, labels]
    is_refitted: bool = False

    def __call__(self, sums: ScoreSums) -> Estimate:
        """Estimate the shares among the documents that these are the sums of."""
        count, means = sums.documents, sums.means
        largest = np.maximum(self.truth.mean(axis=0), means)
        tilted = np.argsort(-largest, kind="stable")[:_MOST_TILTED]
        scores, truth = self.scores[:, tilted].toarray(), self.truth[:, tilted]
        drift = _SCORE_DRIFT_IF_REFITTED if self.is_refitted else _SCORE_DRIFT
        drift_variances = (drift * means * (1 - means)) ** 2
        weights, gain, unexplained, noise = _fit(
            scores, truth, means[tilted], drift_variances[tilted], count
        )

        errors = self.truth - self.scores
        correction = weights @ errors
        # How each label's correction moves with the tilts, and through them with the mean scores.
        by_tilt = (errors.T @ truth.multiply(weights[:, None]).tocsr()).toarray()
        by_tilt -= np.outer(correction, weights @ truth)
        by_score = by_tilt @ gain
        chance = weights / count + weights**2  # each document's part in the two samples' variance
        variances = chance @ errors.power(2) - 2 * correction * (chance @ errors)
        variances = np.maximum(variances + chance.sum() * correction**2, sums.doubts / count)
        covariances = errors.T @ (chance[:, None] * (scores - weights @ scores))
        variances += _row_forms(by_score, noise) - 2 * (by_score * covariances).sum(axis=1)
        variances = variances.clip(0) + _row_forms(by_tilt, unexplained)
        variances += drift_variances + by_score**2 @ drift_variances[tilted]
        variances += (_CORRECTION_DRIFT * correction) ** 2 + (weights**2).sum() ** 2 + count**-2.0
        doubt = _COPIES + _FEW_DOCUMENTS * (weights**2).sum()
        shares, low, high = with_interval((means + correction).clip(0, 1), doubt * variances)
        # A gap from the plain count that is no larger than its own noise is mostly that noise.
        gap = shares - sums.chosen / count
        shares -= gap * _TRUST_IN_COUNT * variances / (gap**2 + _TRUST_IN_COUNT * variances)
        return Estimate(shares, low, high)


def with_interval(shares: np.ndarray, variances: np.ndarray) -> Estimate:
    """Give shares the intervals of normal errors, as far as those lie between 0 and 1."""
    margins = Z * np.sqrt(variances)
    return Estimate(*(own.clip(0, 1) for own in (shares, shares - margins, shares + margins)))


def _fit(
    scores: np.ndarray, truth: sparse.csr_array, means: np.ndarray, drift: np.ndarray, count: int
) -> _Fit:
    """Find the tilts by Gauss-Newton steps, and with them how large each one may be."""
    tilts, priors, identity = np.zeros(len(means)), np.ones(len(means)), np.eye(len(means))
    for _ in range(_ROUNDS):
        weights = softmax(truth @ tilts)
        usual = weights @ scores
        centred = scores - usual
        slopes = (truth.T @ (centred * weights[:, None])).T
        spread = centred * np.sqrt(weights / count + weights**2)[:, None]
        noise = spread.T @ spread
        floor = (
            _SURPLUS_VARIANCE * (means - usual).clip(0) / count + 0.1 / min(count, len(scores)) ** 2
        )
        steadied = noise * (1 - _SHRINKAGE * (1 - identity)) + np.diag(floor + drift)
        weighted_slopes = np.linalg.solve(steadied, slopes)
        posterior = np.linalg.inv(slopes.T @ weighted_slopes + np.diag(1 / priors))
        gain = posterior @ weighted_slopes.T
        step = gain @ (means - usual + slopes @ tilts) - tilts
        tilts += step.clip(-_LARGEST_STEP, _LARGEST_STEP)
        priors = _DEGREES_OF_FREEDOM * _USUAL_TILT**2 + tilts**2 + np.diag(posterior)
        priors /= _DEGREES_OF_FREEDOM + 1
    hidden = identity - gain @ slopes
    return _Fit(softmax(truth @ tilts), gain, (hidden * priors) @ hidden.T, noise)


def _row_forms(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return `row @ matrix @ row` for each row."""
    return ((rows @ matrix) * rows).sum(axis=1)
