"""Labels that no person gave: a teacher's, and those guessed from descriptions."""

from typing import NamedTuple, Self

import numpy as np

_NEAR_THE_BEST = 0.65  # of the way from a text's usual label to its best, for one to apply too
_USUAL_QUANTILE = 0.3  # of a label's scores: those of texts to which it surely does not apply
# The fewer labels a text takes, the more does a label count by how it compares with the best.
_COUNTS, _RIVALRIES = (1.45, 1.85), (0.6, 0.2)
_NOT_CHANCE = (0.4, 1.0)  # At those counts, so many of the further labels near the best apply.
_LEAST_BEST = 0.35  # of the usual best score. A text whose best is lower gets no label.


def soft_labels(margins: np.ndarray) -> np.ndarray:
    """Return float32 from 0 to 1, for how far each score is above its threshold, from -1 to 1."""
    return (np.clip(margins + 1, 0, 2) / 2).astype(np.float32)


def standardise(scores: np.ndarray) -> np.ndarray:
    """Give each label of float[texts, labels] a mean of 0, and a deviation of 1 if it varies."""
    return (scores - scores.mean(axis=0)) / deviations(scores)


def deviations(scores: np.ndarray) -> np.ndarray:
    """Return each label's standard deviation, as something to divide by."""
    return scores.std(axis=0) + 1e-6


def count_near_best(scores: np.ndarray) -> float:
    """Return how many labels come near a text's best on average, in float[texts, labels]."""
    heights = _fitting(scores)
    heights = heights - np.quantile(heights, _USUAL_QUANTILE, axis=0)
    heights -= np.quantile(heights, 0.5, axis=1, keepdims=True, method="lower")
    return float(
        (heights >= _NEAR_THE_BEST * heights.max(axis=1, keepdims=True)).sum(axis=1).mean()
    )


def _fitting(scores: np.ndarray) -> np.ndarray:
    """Leave out the texts that fit every label worse than most texts do. The means must be 0."""
    return scores[scores.max(axis=1) >= min(scores.max(), 0)]


class GuessedRule(NamedTuple):
    """How scores that nobody has checked become labels."""

    rivalry: float  # the share of a text's best score that is taken off all of its scores
    threshold: float  # for what is left

    @classmethod
    def of(cls, scores: np.ndarray, near_best: float) -> Self:
        """Set the rule for float[texts, labels] with means of 0, given `count_near_best`."""
        rivalry = float(np.interp(near_best, _COUNTS, _RIVALRIES))
        count = 1 + (near_best - 1) * np.interp(near_best, _COUNTS, _NOT_CHANCE)
        left = cls(rivalry, 0).margins(_fitting(scores))
        by_count = np.quantile(left, max(1 - count / scores.shape[1], 0))
        return cls(rivalry, float(max(by_count, _LEAST_BEST * np.median(left.max(axis=1)))))

    def margins(self, scores: np.ndarray) -> np.ndarray:
        """Return how far each of float[texts, labels] is above the threshold."""
        return scores - self.rivalry * scores.max(axis=1, keepdims=True) - self.threshold
