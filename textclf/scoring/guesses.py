"""Labels that no person gave: a teacher's, and those guessed from descriptions."""

import numpy as np

_MOST_LABELS, _ROOT_SHARE = 2.2, 0.6  # a text, and times the root of all labels where they are few


def soft_labels(margins: np.ndarray) -> np.ndarray:
    """Return float32 from 0 to 1, for how far each score is above its threshold, from -1 to 1."""
    return (np.clip(margins + 1, 0, 2) / 2).astype(np.float32)


def standardised(scores: np.ndarray) -> np.ndarray:
    """Give each label of float[texts, labels] a mean of 0, and a deviation of 1 if it varies."""
    return (scores - scores.mean(axis=0)) / deviations(scores)


def deviations(scores: np.ndarray) -> np.ndarray:
    """Return each label's standard deviation, as something to divide by."""
    return scores.std(axis=0) + 1e-6


def guessed_threshold(scores: np.ndarray) -> float:
    """Return the score from which float[texts, labels] give a text about as many as is usual."""
    labels = scores.shape[1]
    return float(np.quantile(scores, 1 - min(_MOST_LABELS, _ROOT_SHARE * labels**0.5) / labels))
