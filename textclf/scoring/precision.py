"""The threshold from which a label keeps a precision, however few examples it has.

A calibrated score says how many of a label's choices to expect to be wrong. All labels together
show by what factor that is off, and a label's own mistakes then correct the factor for it: hardly
at all where few were expected, and fully where many were.
"""

from functools import cached_property

import numpy as np

from textclf.scoring.ranking import ENOUGH_EXAMPLES, Curve, Ranking

NEVER = 2.0  # a threshold above every score

_PRIOR_MISTAKES = 3  # that the evidence of the other labels is worth
_CAUTION = 1.5  # standard errors that are added to the factor
_LEAST_FACTOR = 0.5  # for scores at which a label has no example
_LIKELY = 0.5  # the least score of the choices from which the common factor is taken


class Precision:
    """Finds thresholds for the labels of one ranking."""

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

    def raised(self, label: int, threshold: float, precision: float) -> float:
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
