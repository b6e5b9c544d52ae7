"""Decision thresholds for the user's goal, from validation data."""

import numpy as np
from scipy.special import expit, logit

from textclf.config import Goal
from textclf.scoring.blend import FEW_DOCUMENTS
from textclf.scoring.precision import Precision
from textclf.scoring.ranking import Curve, Ranking

_DEFAULT_THRESHOLD = 0.5  # where no document has a label to tune on
_GRID = np.linspace(-7, 4, 221)  # the thresholds tried for macro-F1, as log odds
_HALF_TRUST_SUPPORT = 30  # true documents at which a label's own threshold counts for half
# Differences in F1 that could well be chance.
_MACRO_F1_NOISE = 0.002
_LABEL_F1_NOISE = 0.1  # shrinks with the root of the label's support
# How far beyond a curve's ends its F1 is taken to reach 0, in log odds.
_FADE_BELOW, _FADE_ABOVE = 2, 1
_EPSILON = 1e-9  # keeps log odds finite


def tune_thresholds(ranking: Ranking, config: Goal) -> np.ndarray:
    """Choose each label's threshold for the goal in `config`.

    Returns float64[labels], with NEVER for a label that cannot reach a precision.
    """
    labels = len(ranking.support)
    if config.value is not None:
        return np.full(labels, config.value)
    if config.goal == "precision":
        precise = Precision(ranking)
        return np.array([precise.lowest_threshold(n, config.precision) for n in range(labels)])
    if not ranking.support.any():
        return np.full(labels, _DEFAULT_THRESHOLD)
    if config.goal == "micro_f1":
        pooled = ranking.curve()
        return np.full(labels, pooled.thresholds[pooled.f1.argmax()])
    return _tune_for_macro_f1(ranking)


def lowered_for_recall(curve: Curve, threshold: float, recall: float) -> float:
    """Return a label's threshold, lowered as far as a recall needs or else as its examples go."""
    if not len(curve.hits):
        return threshold
    # Count one more miss than was seen, so that a few lucky hits are not enough.
    point = int(np.searchsorted(curve.hits / (len(curve.hits) + 1), recall))
    return min(threshold, float(curve.thresholds[min(point, len(curve.hits) - 1)]))


def _tune_for_macro_f1(ranking: Ranking) -> np.ndarray:
    """Shrink each label's best threshold towards a shared one, the more the rarer the label."""
    support = ranking.support
    f1_by_label = np.array([_f1_on_grid(ranking.curve(label)) for label in range(len(support))])
    shared = _soft_best_log_odds(f1_by_label.mean(axis=0), _MACRO_F1_NOISE)
    if ranking.documents < FEW_DOCUMENTS:
        return np.full(len(support), expit(shared))
    noises = _LABEL_F1_NOISE / np.sqrt(support + 1)
    best = [_soft_best_log_odds(f1, noise) for f1, noise in zip(f1_by_label, noises, strict=True)]
    shifts = (np.array(best) - shared) * support / (support + _HALF_TRUST_SUPPORT)
    return expit(shared + shifts)


def _f1_on_grid(curve: Curve) -> np.ndarray:
    """Return a label's F1 at each threshold of the grid.

    False labels between two true ones are not stored, so F1 is interpolated there.
    """
    if not len(curve.hits):
        return np.zeros(len(_GRID))
    rising_log_odds = logit(curve.thresholds.clip(_EPSILON, 1 - _EPSILON))[::-1]
    lowest, highest = rising_log_odds[0] - _FADE_BELOW, rising_log_odds[-1] + _FADE_ABOVE
    return np.interp(_GRID, np.r_[lowest, rising_log_odds, highest], np.r_[0, curve.f1[::-1], 0])


def _soft_best_log_odds(f1: np.ndarray, noise: float) -> float:
    """Average the grid's thresholds, weighted to those whose F1 is within `noise` of the best."""
    return float(np.average(_GRID, weights=np.exp((f1 - f1.max()) / noise)))
