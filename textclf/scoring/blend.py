"""From members' logits to calibrated scores. `regression.py` fits the weights."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from textclf.scoring.scores import BLOCK_CELLS, Scores

FEW_DOCUMENTS = 200  # With fewer held out, labels share their threshold.
FEATURES = 8  # of each member; the first is its logit
_DOUBTFUL_LOGIT = -3  # Below this, a label is plainly false.
_MOST_LOG_ODDS = 80


def features(logits: np.ndarray, commonness: np.ndarray) -> list[np.ndarray]:
    """Return one member's inputs to the blend, each broadcasting to [documents, labels].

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
    """A function from the members' logits, each float32[documents, labels], to scores."""

    weights: dict[str, list[float]]  # for each member, one for each of its features
    bias: np.ndarray  # float32[labels]
    commonness: np.ndarray  # float32[labels], the log of the training count less its mean
    rare: ForRareLabels | None = None
    sums_to_one: bool = False  # Each document has exactly one label.

    def __call__(self, logits: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return float32[documents, labels] from 0 to 1."""
        return expit(self.log_odds(logits))

    def log_odds(self, logits: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the scores before their sigmoid."""
        total = self.bias
        for member, weights in self.weights_by_label.items():
            if not weights[1:].any():
                total = total + weights[0] * logits[member]
                continue
            inputs = features(logits[member], self.commonness)
            for weight, feature in zip(weights, inputs, strict=True):
                total = total + weight * feature
        return _as_shares(total) if self.sums_to_one else total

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

    @classmethod
    def even(cls, members: list[str], labels: int) -> Self:
        """Return the blend that takes the mean of the members' logits."""
        weights = [1 / len(members)] + [0.0] * (FEATURES - 1)
        return cls(dict.fromkeys(members, weights), *np.zeros((2, labels), np.float32))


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


def side_by_side(members: Mapping[str, Scores]) -> Iterator[tuple[slice, dict[str, np.ndarray]]]:
    """Stream blocks of rows, with every member's logits for them."""
    for blocks in zip(*(scores.blocks() for scores in members.values()), strict=True):
        rows = blocks[0][0]
        yield rows, {name: logits for name, (_, logits) in zip(members, blocks, strict=True)}


def blended(blend: Blend, members: Mapping[str, Scores], unknown_labels: int = 0) -> Scores:
    """Return the blend's scores in a new file, which the caller closes.

    unknown_labels: how many columns of zeros to add, for labels that the blend does not have
    """
    scores = Scores(len(blend.bias) + unknown_labels)
    for _, logits in side_by_side({name: members[name] for name in blend.weights}):
        block, height = blend(logits), max(BLOCK_CELLS // scores.labels, 1)
        for first in range(0, len(block), height):
            scores.append(np.pad(block[first : first + height], [(0, 0), (0, unknown_labels)]))
    return scores
