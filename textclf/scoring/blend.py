"""From members' logits to calibrated scores, by logistic regression on validation data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from textclf.scoring.scores import Scores

NETWORK, BASELINE = "network", "baseline"
FEW_DOCUMENTS = 200  # With fewer in validation, nothing is fitted but one threshold.
_TO_LOGITS = {NETWORK: 1.0, BASELINE: 4.0}  # An SVM's margin of 1 is about these log odds.
_FEATURES = 8
_MOST_CELLS = 1_000_000
_PULL = 3.0  # of the weights towards the even blend, in nats
_LABEL_PULL = 20.0  # of each label's bias towards the common one


def _features(member: str, logits: np.ndarray, commonness: np.ndarray) -> list[np.ndarray]:
    """Return arrays that broadcast to [documents, labels].

    A member is not equally reliable everywhere, so its logit gets one slope among the plainly
    false, one among the doubtful and one among the likely, and slopes that vary with how common
    the label is. A label is also likelier for being near the document's best.
    """
    logits = logits * np.float32(_TO_LOGITS[member])
    best, doubtful = logits.max(axis=1, keepdims=True), np.maximum(logits + 3, 0)
    nearness = 2 * np.exp((logits - best) / 2)
    by_label = [commonness, commonness * logits, commonness * doubtful]
    return [logits, doubtful, np.maximum(logits, 0), best, nearness, *by_label]


@dataclass(frozen=True)
class Blend:
    weights: dict[str, list[float]]  # for each member, one for each of its features
    bias: np.ndarray  # float32[labels]
    commonness: np.ndarray  # float32[labels], the log of the training count less its mean

    def __call__(self, logits: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return float32[documents, labels] from 0 to 1."""
        return expit(self.log_odds(logits))

    def log_odds(self, logits: Mapping[str, np.ndarray]) -> np.ndarray:
        total = self.bias
        for member, weights in self.weights.items():
            if not any(weights[1:]):
                total = total + np.float32(weights[0] * _TO_LOGITS[member]) * logits[member]
                continue
            features = _features(member, logits[member], self.commonness)
            for weight, feature in zip(weights, features, strict=True):
                total = total + np.float32(weight) * feature
        return total

    @classmethod
    def even(cls, members: list[str], labels: int) -> Self:
        weights = [1 / len(members)] + [0.0] * (_FEATURES - 1)
        return cls(dict.fromkeys(members, weights), *np.zeros((2, labels), np.float32))

    @classmethod
    def fit(
        cls, members: Mapping[str, Scores], truth: sparse.csr_array, support: np.ndarray | None
    ) -> Self:
        """support: each label's training count; None to only scale and shift, which keeps order"""
        from scipy.optimize import minimize  # slow to import, and predicting needs none of it

        labels = truth.shape[1]
        even = cls.even(list(members), labels)
        if truth.shape[0] < FEW_DOCUMENTS or not 0 < truth.nnz < truth.shape[0] * labels:
            return even
        logs = np.log1p(np.zeros(labels) if support is None else support)
        even = replace(even, commonness=(logs - logs.mean()).astype(np.float32))
        inputs, columns, true, counts = _sample(members, truth, even)
        prior = np.concatenate([*even.weights.values(), np.zeros(1 + labels)])
        size = len(inputs)
        pulls = np.concatenate([np.full(size, _PULL), [0.01], np.full(labels, _LABEL_PULL)])
        # Steps are scaled by each parameter's curvature, or the labels' biases would crawl.
        spread = (true + 0.01) * counts
        curvature = [inputs**2 @ spread, [spread.sum()], np.bincount(columns, spread, labels)]
        scale = (np.concatenate(curvature) + pulls) ** -0.5
        if support is None:
            scale[np.setdiff1d(np.arange(len(scale)), [0, size])] = 0

        def cost(steps: np.ndarray) -> tuple[float, np.ndarray]:
            shift = steps * scale
            found = prior + shift
            logits = found[:size] @ inputs + (found[size] + found[size + 1 :])[columns]
            errors = (expit(logits) - true) * counts
            gradient = [inputs @ errors, [errors.sum()], np.bincount(columns, errors, labels)]
            loss = counts @ (np.logaddexp(0, logits) - true * logits) + pulls @ shift**2 / 2
            return loss, (np.concatenate(gradient) + pulls * shift) * scale

        options = {"maxiter": 200, "ftol": 1e-8, "maxcor": 30}
        steps = minimize(cost, 0 * prior, jac=True, method="L-BFGS-B", options=options).x
        found = prior + steps * scale
        weights = dict(zip(members, found[:size].reshape(-1, _FEATURES).tolist(), strict=True))
        return cls(weights, (found[size] + found[size + 1 :]).astype(np.float32), even.commonness)


def _sample(
    members: Mapping[str, Scores], truth: sparse.csr_array, even: Blend
) -> tuple[np.ndarray, ...]:
    """Draw (document, label) cells, the plainly false seldom, with the counts they stand for."""
    rng = np.random.default_rng(0)
    floor = min(_MOST_CELLS / 8 / (truth.shape[0] * truth.shape[1]), 1)
    mass = truth.nnz + sum(float(even(logits).sum()) for _, logits in _together(members))
    boost = _MOST_CELLS / 2 / mass
    found = []
    for rows, logits in _together(members):
        true = truth[rows].astype(bool).toarray()
        chance = np.clip(np.maximum(even(logits), true) * min(boost, 10), floor, 1)
        chosen = np.nonzero(rng.random(true.shape, np.float32) < chance)
        inputs = [
            np.broadcast_to(feature, true.shape)[chosen]
            for member, values in logits.items()
            for feature in _features(member, values, even.commonness)
        ]
        found.append((np.array(inputs, np.float64), chosen[1], true[chosen], 1 / chance[chosen]))
    return tuple(np.concatenate(part, axis=-1) for part in zip(*found, strict=True))


def _together(members: Mapping[str, Scores]) -> Iterator[tuple[slice, dict[str, np.ndarray]]]:
    for blocks in zip(*(scores.blocks() for scores in members.values()), strict=True):
        yield blocks[0][0], {name: b[1] for name, b in zip(members, blocks, strict=True)}


def blended(blend: Blend, members: Mapping[str, Scores]) -> Scores:
    """Return the blend's scores in a new file, which the caller closes."""
    scores = Scores(len(blend.bias))
    for _, logits in _together({name: members[name] for name in blend.weights}):
        scores.append(blend(logits))
    return scores
