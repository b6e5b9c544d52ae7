"""Decision thresholds for the user's goal, from validation data."""

import numpy as np
from scipy.special import expit, logit

from textclf.config import ThresholdConfig
from textclf.scoring.blend import FEW_DOCUMENTS
from textclf.scoring.ranking import Curve, Ranking

NEVER = 2.0  # above every score
_GRID = np.linspace(-7, 4, 221)  # thresholds, as log odds
_TRUST = 30  # true validation documents at which a label's own threshold counts for half


def tune_thresholds(ranking: Ranking, config: ThresholdConfig) -> np.ndarray:
    """Return float64[labels], with NEVER for a label that cannot reach a precision."""
    labels = len(ranking.support)
    if config.value is not None:
        return np.full(labels, config.value)
    pooled = ranking.curve()
    curves = map(ranking.curve, range(labels))
    is_small = ranking.documents < FEW_DOCUMENTS
    if config.goal == "precision":
        if is_small:
            common = _least_for(pooled, config.precision)
            return np.array(
                [common if _holds(c, common, config.precision) else NEVER for c in curves]
            )
        return np.array([_least_for(curve, config.precision) for curve in curves])
    if not len(pooled.hits):
        return np.full(labels, 0.5)
    if config.goal == "micro_f1":
        return np.full(labels, pooled.thresholds[pooled.f1.argmax()])
    f1 = np.array([_f1_on_grid(curve) for curve in curves])
    common = _near_the_best(f1.mean(axis=0), 0.002)
    if is_small:
        return np.full(labels, expit(common))
    support = ranking.support
    own = [_near_the_best(row, 0.1 / np.sqrt(n + 1)) for row, n in zip(f1, support, strict=True)]
    return expit(common + (np.array(own) - common) * support / (support + _TRUST))


def _least_for(curve: Curve, precision: float) -> float:
    """Count one more miss than was seen, so that a few lucky hits do not pass for precision."""
    enough = np.flatnonzero(curve.hits / (curve.chosen + 1) >= precision)
    return float(curve.thresholds[enough[-1]]) if len(enough) else NEVER


def _holds(curve: Curve, threshold: float, precision: float) -> bool:
    """Judge a label at the last of its true documents that the threshold could let through."""
    passed = int(np.searchsorted(-curve.thresholds, -threshold, "right"))
    return len(curve.hits) > 0 and curve.precision[min(passed, len(curve.hits) - 1)] >= precision


def _f1_on_grid(curve: Curve) -> np.ndarray:
    """False labels between two true ones are not stored, so F1 is interpolated there."""
    if not len(curve.hits):
        return np.zeros(len(_GRID))
    points = logit(curve.thresholds.clip(1e-9, 1 - 1e-9))[::-1]
    f1 = curve.f1[::-1]
    points, f1 = np.r_[points[0] - 2, points, points[-1] + 1], np.r_[0, f1, 0]
    return np.interp(_GRID, points, f1)


def _near_the_best(f1: np.ndarray, noise: float) -> float:
    """Average the log odds of the thresholds that are about as good as the best."""
    return float(np.average(_GRID, weights=np.exp((f1 - f1.max()) / noise)))
