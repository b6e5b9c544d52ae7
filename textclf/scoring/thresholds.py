"""Decision thresholds for the user's goal, from validation data."""

from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from textclf.config import Goal
from textclf.scoring.ranking import ENOUGH_EXAMPLES, Curve, Ranking

FEW_DOCUMENTS = 200  # With fewer held out, labels share their threshold.
_DEFAULT_THRESHOLD = 0.5  # where no document has a label to tune on
_GRID = np.linspace(-7, 4, 221)  # the thresholds tried for macro-F1, as log odds
_HALF_TRUST_SUPPORT = 30  # true documents at which a label's own threshold counts for half
# Differences in F1 that could well be chance.
_MACRO_F1_NOISE = 0.002
_LABEL_F1_NOISE = 0.1  # shrinks with the root of the label's support
# How far beyond a curve's ends its F1 is taken to reach 0, in log odds.
_FADE_BELOW, _FADE_ABOVE = 2, 1
_EPSILON = 1e-9  # keeps log odds finite
NEVER = 2.0  # a threshold above every score
_PRIOR_MISTAKES = 3  # that the evidence of the other labels is worth
_CAUTION = 1.5  # standard errors that are added to the factor
_LEAST_FACTOR = 0.5  # for scores at which a label has no example
_LIKELY = 0.5  # the least score of the choices from which the common factor is taken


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


class Precision:
    """Finds the threshold from which a label keeps a precision, however few examples it has.

    A calibrated score says how many of a label's choices to expect to be wrong. All labels together
    show by what factor that is off, and a label's own mistakes then correct the factor for it:
    hardly at all where few were expected, and fully where many were.
    """

    def __init__(self, ranking: Ranking) -> None:
        self._ranking = ranking

    @cached_property
    def _common_factor(self) -> float:
        pooled = self._ranking.curve()
        seen, expected = _mistakes(pooled)
        last = np.flatnonzero(pooled.thresholds >= _LIKELY)[-1:]
        return float((seen[last].sum() + 1) / (expected[last].sum() + 1))

    def lowest_threshold(self, label: int, precision: float) -> float:
        """Return a label's lowest threshold that keeps the precision, or NEVER."""
        curve = self._ranking.curve(label)
        seen, expected = _mistakes(curve)
        factors = self._factor(seen, expected)
        precise = np.flatnonzero(factors * expected <= (1 - precision) * curve.chosen)
        if len(precise) and curve.precision[precise[-1]] >= precision:
            lowest = float(curve.thresholds[precise[-1]])
        else:
            lowest = NEVER
        # A score that is by itself high enough needs no example, unless those speak against it.
        factor = factors[-1] if len(factors) else self._factor(0, 0)
        by_score = 1 - (1 - precision) / max(float(factor), _LEAST_FACTOR)
        has_shown_nothing = len(seen) < ENOUGH_EXAMPLES and seen[:1].sum() < _PRIOR_MISTAKES
        is_vouched_for = lowest < NEVER or has_shown_nothing
        if is_vouched_for and by_score < lowest and not _falls_short(curve, by_score, precision):
            return by_score
        return lowest

    def raise_for_precision(self, label: int, threshold: float, precision: float) -> float:
        """Return a label's threshold if that keeps the precision, or else its lowest that does."""
        lowest = self.lowest_threshold(label, precision)
        is_enough = lowest <= threshold < NEVER
        if is_enough and not _falls_short(self._ranking.curve(label), threshold, precision):
            return threshold
        return lowest

    def _factor(self, seen: np.ndarray | int, expected: np.ndarray | int) -> np.ndarray:
        """Return how many mistakes a label makes for each that its scores lead one to expect."""
        mistakes = seen + _PRIOR_MISTAKES
        cautious = mistakes + _CAUTION * np.sqrt(mistakes)
        return cautious / (expected + _PRIOR_MISTAKES / self._common_factor)


def _falls_short(curve: Curve, threshold: float, precision: float) -> bool:
    """Tell whether the label's examples that reach a threshold fall short of a precision."""
    points = int(np.searchsorted(-curve.thresholds, -threshold, "right"))
    return bool(points and curve.precision[points - 1] < precision)


def _mistakes(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """Return the wrong choices at each point of a curve: those seen, and those to expect.

    The scores of false labels are not stored, but each lies between two true ones.
    """
    seen = curve.chosen - curve.hits
    between = (curve.scores + np.append(1, curve.scores[:-1])) / 2
    return seen, np.cumsum(1 - curve.scores + np.diff(seen, prepend=0) * (1 - between))
