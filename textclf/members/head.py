"""Fit a dense layer on texts' vectors: a logistic regression for each label.

A label's weights are pulled towards its name's vector and not towards zero, so a label with few
examples is found by its name. How much names count is learnt from all labels together.
"""

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from textclf.scoring.scores import BLOCK_CELLS

_FIRST_NAME_WEIGHT = 5.0  # logits, for a text whose vector is that of the name
_NAME_PENALTY = 0.1
_BIAS_PENALTY = 0.1  # pulls a label's bias towards its frequency
_SOLVER_OPTIONS = {"maxiter": 100, "ftol": 1e-5}


def fit_head(
    vectors: np.ndarray, truth: sparse.csr_array, names: np.ndarray, cost: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the float32[width, labels] kernel and the float32[labels] bias.

    vectors, names: float32[documents, width] and float32[labels, width], of length 1
    cost: the variance of a weight about its prior, as scikit-learn's C
    """
    from scipy.optimize import minimize  # slow to import, and predicting does without it

    (documents, width), labels = vectors.shape, len(names)
    centre = vectors.mean(axis=0)
    spread = max(np.linalg.norm(vectors - centre) / np.sqrt(documents), 1e-3)  # differs by encoder
    inputs = np.column_stack([(vectors - centre) / spread, np.ones(documents, np.float32)]).astype(
        np.float32
    )
    shares = (truth.sum(axis=0) + 0.5) / (documents + 1)
    prior = np.vstack([np.zeros((width, labels)), logit(shares)])
    towards_names = np.vstack([(names - names.mean(axis=0)).T / spread, np.zeros(labels)])
    penalties = np.append(np.full(width, 1 / cost), _BIAS_PENALTY)[:, None]
    # Steps are scaled by each parameter's curvature, or rare labels would crawl.
    scales = (np.outer((inputs**2).sum(axis=0), shares * (1 - shares)) + penalties) ** -0.5
    name_scale = (((towards_names / scales) ** 2).sum() + _NAME_PENALTY) ** -0.5
    height = max(BLOCK_CELLS // labels, 1)

    def weights_of(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        own, name_shift = steps[1:].reshape(prior.shape) * scales, steps[0] * name_scale
        return prior + own + (_FIRST_NAME_WEIGHT + name_shift) * towards_names, own, name_shift

    def loss_and_gradient(steps: np.ndarray) -> tuple[float, np.ndarray]:
        weights, own, name_shift = weights_of(steps)
        loss = ((penalties * own**2).sum() + _NAME_PENALTY * name_shift**2) / 2
        gradient = np.zeros_like(weights)
        for first in range(0, documents, height):
            block, is_true = inputs[first : first + height], truth[first : first + height].nonzero()
            logits = block @ weights.astype(np.float32)
            loss += np.logaddexp(0, logits).sum(dtype=np.float64) - logits[is_true].sum()
            errors = expit(logits)
            errors[is_true] -= 1
            gradient += block.T @ errors
        by_name = ((gradient * towards_names).sum() + _NAME_PENALTY * name_shift) * name_scale
        return loss, np.append(by_name, (gradient + penalties * own) * scales)

    start = np.zeros(1 + prior.size)
    found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=_SOLVER_OPTIONS)
    weights, _, _ = weights_of(found.x)
    kernel = weights[:-1] / spread
    return kernel.astype(np.float32), (weights[-1] - centre @ kernel).astype(np.float32)


def directions(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1, unless it is all zeros."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.maximum(lengths, np.finfo(np.float32).tiny)
