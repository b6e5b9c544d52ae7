"""From members' logits to calibrated scores. `regression.py` fits the weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from textclf.scoring.scores import KEPT_LABELS, Scores

FEATURES = 8  # of each member; the first is its logit
_DOUBTFUL_LOGIT = -3  # Below this, a label is plainly false.
_MOST_LOG_ODDS = 80


def features(logits: np.ndarray, commonness: np.ndarray) -> list[np.ndarray]:
    """Return one member's inputs to the blend, each broadcasting to [documents, slots].

    A member is not equally reliable everywhere, so its logit gets one slope among the plainly
    false, one among the doubtful and one among the likely, and slopes that vary with how common
    the label is. A label is also likelier for being near the document's best.
    """
    best, doubtful = logits.max(axis=1, keepdims=True), np.maximum(logits - _DOUBTFUL_LOGIT, 0)
    nearness = 2 * np.exp((logits - best) / 2)
    by_label = [commonness, commonness * logits, commonness * doubtful]
    return [logits, doubtful, np.maximum(logits, 0), best, nearness, *by_label]


def likely_slopes(commonness: np.ndarray) -> np.ndarray:
    """Return [cases, features]: how fast each of `features` rises with a logit that is above 0.

    The cases are the rarest and the commonest label, each as a document's best label and as not.
    """
    extremes = commonness.min(), commonness.max()
    return np.array([[1, 1, 1, best, 0, 0, c, c] for best in (0, 1) for c in extremes])


class ForRareLabels(NamedTuple):
    """A second set of weights, of the members that can learn a label from a few examples."""

    weights: dict[str, list[float]]
    share: list[float]  # for each label, from 0 to 1: how far these replace the first set


@dataclass(frozen=True)
class Blend:
    """A function from the members' logits to scores."""

    weights: dict[str, list[float]]  # for each member, one for each of its features
    bias: np.ndarray  # float32[labels]
    commonness: np.ndarray  # float32[labels], the log of the training count less its mean
    rare: ForRareLabels | None = None
    sums_to_one: bool = False  # Each document has exactly one label.
    kept_labels: int = KEPT_LABELS  # of a document, where the labels are too many to hold
    rivalry: float = 0.0  # In a first model, this share of a text's best log odds is taken off all.

    def __call__(self, logits: Mapping[str, Scores]) -> Scores:
        """Return scores from 0 to 1."""
        return self.log_odds(logits).sigmoid()

    def log_odds(self, logits: Mapping[str, Scores]) -> Scores:
        """Return the scores before their sigmoid."""
        logits = align_logits({member: logits[member] for member in self.weights}, self.kept_labels)
        first = next(iter(logits.values()))
        return Scores.concatenate(
            self._log_odds({member: own[rows] for member, own in logits.items()})
            for rows in first.blocks()
        )

    def _log_odds(self, logits: Mapping[str, Scores]) -> Scores:
        first = next(iter(logits.values()))
        total, commonness = self.bias[first.labels], self.commonness[first.labels]
        for member, weights in self.weights_by_label.items():
            inputs = features(logits[member].values, commonness)
            for weight, feature in zip(weights, inputs, strict=True):
                total = total + weight[first.labels] * feature
        if self.rivalry:
            total = total - self.rivalry * total.max(axis=1, keepdims=True)
        return first.with_values(_as_shares(total) if self.sums_to_one else total)

    @cached_property
    def weights_by_label(self) -> dict[str, np.ndarray]:
        """Each member's float32[features, labels], with both sets of weights mixed."""
        rare = self.rare or ForRareLabels({}, [0.0] * len(self.bias))
        share = np.array(rare.share)
        return {
            member: (
                np.outer(weights, 1 - share)
                + np.outer(rare.weights.get(member, np.zeros(FEATURES)), share)
            ).astype(np.float32)
            for member, weights in self.weights.items()
        }


def align_logits(logits: Mapping[str, Scores], kept: int) -> Mapping[str, Scores]:
    """Give all members' logits the same labels: for each document, the best that any proposes.

    A member gives a label that it did not keep its lowest logit for the document.
    """
    first = next(iter(logits.values()))
    if all(np.array_equal(own.labels, first.labels) for own in logits.values()):
        return logits
    labels = Scores.highest([own.compact(kept) for own in logits.values()], kept).labels
    return {
        member: own.of_labels(labels, own.values.min(axis=1, keepdims=True))
        for member, own in logits.items()
    }


def _as_shares(log_odds: np.ndarray) -> np.ndarray:
    """Return the log odds of each label's share of its document's scores."""
    scores = expit(log_odds.clip(-_MOST_LOG_ODDS, None), dtype=np.float64)
    others = scores.sum(axis=1, keepdims=True) - scores
    # Taking the best score from the sum would leave little but the rounding error.
    rows, best = np.arange(len(scores)), log_odds.argmax(axis=1)
    others[rows, best] = np.where(np.arange(scores.shape[1]) == best[:, None], 0, scores).sum(
        axis=1
    )
    return np.log(scores / others).astype(np.float32)
