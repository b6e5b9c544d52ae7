"""From members' logits to calibrated scores, by logistic regression on validation data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from textclf.scoring.scores import BLOCK_CELLS, Scores

FEW_DOCUMENTS = 200  # With fewer in validation, nothing is fitted but one threshold.
_FEATURES = 8  # of each member; the first is its logit
_DOUBTFUL_LOGIT = -3  # Below this, a label is plainly false.
_MOST_CELLS = 1_000_000  # (document, label) pairs that a blend is fitted on
_MOST_BOOST = 10  # times its score, as a cell's chance of being drawn
_WEIGHT_PENALTY = 3.0  # pulls the weights towards the even blend, in nats
_BIAS_PENALTY = 0.01
_LABEL_BIAS_PENALTY = 20.0  # pulls each label's bias towards the common one
_LEAST_VARIANCE = 0.01  # of a cell's outcome, for scaling the solver's steps
_SOLVER_OPTIONS = {"maxiter": 200, "ftol": 1e-8, "maxcor": 30}


def _features(logits: np.ndarray, commonness: np.ndarray) -> list[np.ndarray]:
    """Return one member's inputs to the regression, each broadcasting to [documents, labels].

    A member is not equally reliable everywhere, so its logit gets one slope among the plainly
    false, one among the doubtful and one among the likely, and slopes that vary with how common
    the label is. A label is also likelier for being near the document's best.
    """
    best, doubtful = logits.max(axis=1, keepdims=True), np.maximum(logits - _DOUBTFUL_LOGIT, 0)
    nearness = 2 * np.exp((logits - best) / 2)
    by_label = [commonness, commonness * logits, commonness * doubtful]
    return [logits, doubtful, np.maximum(logits, 0), best, nearness, *by_label]


@dataclass(frozen=True)
class Blend:
    """A function from the members' logits, each float32[documents, labels], to scores."""

    weights: dict[str, list[float]]  # for each member, one for each of its features
    bias: np.ndarray  # float32[labels]
    commonness: np.ndarray  # float32[labels], the log of the training count less its mean

    def __call__(self, logits: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return float32[documents, labels] from 0 to 1."""
        return expit(self.log_odds(logits))

    def log_odds(self, logits: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the scores before their sigmoid."""
        total = self.bias
        for member, weights in self.weights.items():
            if not any(weights[1:]):
                total = total + np.float32(weights[0]) * logits[member]
                continue
            features = _features(logits[member], self.commonness)
            for weight, feature in zip(weights, features, strict=True):
                total = total + np.float32(weight) * feature
        return total

    @classmethod
    def even(cls, members: list[str], labels: int) -> Self:
        """Return the blend that takes the mean of the members' logits."""
        weights = [1 / len(members)] + [0.0] * (_FEATURES - 1)
        return cls(dict.fromkeys(members, weights), *np.zeros((2, labels), np.float32))

    @classmethod
    def fit(
        cls, members: Mapping[str, Scores], truth: sparse.csr_array, support: np.ndarray | None
    ) -> Self:
        """Fit a blend to held-out logits and their 0/1 [documents, labels] truth.

        support: each label's training count; None to only scale and shift, which keeps order
        """
        documents, labels = truth.shape
        even = cls.even(list(members), labels)
        if documents < FEW_DOCUMENTS or not 0 < truth.nnz < documents * labels:
            return even
        logs = np.log1p(np.zeros(labels) if support is None else support)
        even = replace(even, commonness=(logs - logs.mean()).astype(np.float32))
        prior = np.concatenate(list(even.weights.values()))
        sample = _sample(members, truth, even)
        weights, bias = _regress(sample, prior, labels, only_rescale=support is None)
        by_member = dict(zip(members, weights.reshape(-1, _FEATURES).tolist(), strict=True))
        return cls(by_member, bias.astype(np.float32), even.commonness)


class _Sample(NamedTuple):
    """Some (document, label) cells."""

    inputs: np.ndarray  # float64[features, cells]
    labels: np.ndarray  # int[cells]
    is_true: np.ndarray  # bool[cells]
    counts: np.ndarray  # float[cells], how many cells each stands for


def _regress(
    sample: _Sample, prior: np.ndarray, labels: int, only_rescale: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights and each label's bias of a logistic regression that starts at `prior`.

    The solver's parameters are the weights, then the common bias, then each label's own.
    """
    from scipy.optimize import minimize  # slow to import, and predicting needs none of it

    inputs, columns, is_true, counts = sample
    common = len(prior)  # the place of the common bias
    start = np.concatenate([prior, np.zeros(1 + labels)])
    penalties = np.repeat(
        [_WEIGHT_PENALTY, _BIAS_PENALTY, _LABEL_BIAS_PENALTY], [len(prior), 1, labels]
    )

    def by_parameter(features: np.ndarray, per_cell: np.ndarray) -> np.ndarray:
        sums = [features @ per_cell, [per_cell.sum()], np.bincount(columns, per_cell, labels)]
        return np.concatenate(sums)

    def unpacked(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return parameters[:common], parameters[common] + parameters[common + 1 :]

    # Steps are scaled by each parameter's curvature, or the labels' biases would crawl.
    scale = (by_parameter(inputs**2, (is_true + _LEAST_VARIANCE) * counts) + penalties) ** -0.5
    if only_rescale:
        scale[np.setdiff1d(np.arange(len(scale)), [0, common])] = 0

    def loss_and_gradient(steps: np.ndarray) -> tuple[float, np.ndarray]:
        shift = steps * scale
        weights, bias = unpacked(start + shift)
        logits = weights @ inputs + bias[columns]
        loss = counts @ (np.logaddexp(0, logits) - is_true * logits) + penalties @ shift**2 / 2
        gradient = by_parameter(inputs, (expit(logits) - is_true) * counts) + penalties * shift
        return loss, gradient * scale

    solution = minimize(
        loss_and_gradient, 0 * start, jac=True, method="L-BFGS-B", options=_SOLVER_OPTIONS
    )
    return unpacked(start + solution.x * scale)


def _sample(members: Mapping[str, Scores], truth: sparse.csr_array, even: Blend) -> _Sample:
    """Draw cells, the plainly false seldom, with the counts that they stand for."""
    rng = np.random.default_rng(0)
    least_chance = min(_MOST_CELLS / 8 / (truth.shape[0] * truth.shape[1]), 1)
    mass = truth.nnz + sum(float(even(logits).sum()) for _, logits in _side_by_side(members))
    boost = min(_MOST_CELLS / 2 / mass, _MOST_BOOST)
    blocks = []
    for rows, logits in _side_by_side(members):
        is_true = truth[rows].astype(bool).toarray()
        chance = np.clip(np.maximum(even(logits), is_true) * boost, least_chance, 1)
        cells = np.nonzero(rng.random(is_true.shape, np.float32) < chance)
        inputs = [
            np.broadcast_to(feature, is_true.shape)[cells]
            for member_logits in logits.values()
            for feature in _features(member_logits, even.commonness)
        ]
        blocks.append((np.array(inputs, np.float64), cells[1], is_true[cells], 1 / chance[cells]))
    return _Sample(*(np.concatenate(field, axis=-1) for field in zip(*blocks, strict=True)))


def _side_by_side(members: Mapping[str, Scores]) -> Iterator[tuple[slice, dict[str, np.ndarray]]]:
    """Stream blocks of rows, with every member's logits for them."""
    for blocks in zip(*(scores.blocks() for scores in members.values()), strict=True):
        rows = blocks[0][0]
        yield rows, {name: logits for name, (_, logits) in zip(members, blocks, strict=True)}


def blended(blend: Blend, members: Mapping[str, Scores], unknown_labels: int = 0) -> Scores:
    """Return the blend's scores in a new file, which the caller closes.

    unknown_labels: how many columns of zeros to add, for labels that the blend does not have
    """
    scores = Scores(len(blend.bias) + unknown_labels)
    for _, logits in _side_by_side({name: members[name] for name in blend.weights}):
        block, height = blend(logits), max(BLOCK_CELLS // scores.labels, 1)
        for first in range(0, len(block), height):
            scores.append(np.pad(block[first : first + height], [(0, 0), (0, unknown_labels)]))
    return scores
