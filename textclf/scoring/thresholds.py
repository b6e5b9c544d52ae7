"""Decision thresholds from validation data."""

import numpy as np

from textclf.scoring.ranking import Ranking


def tune_thresholds(ranking: Ranking) -> np.ndarray:
    """Return float64[labels]: the one threshold with the best micro-F1, for every label."""
    curve = ranking.curve()
    best = curve.thresholds[curve.f1.argmax()] if len(curve.hits) else 0.5
    return np.full(len(ranking.support), best)
