"""A logistic regression over (document, label) cells, with a bias for each label."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

_WEIGHT_PENALTY = 3.0  # pulls the weights towards their prior, in nats
_BIAS_PENALTY = 0.01
_LABEL_BIAS_PENALTY = 20.0  # pulls each label's bias towards the common one
_FLOOR_PENALTY = 1e4
_MOST_STEPS, _MOST_HALVINGS = 40, 20
_LEAST_GAIN = 0.5  # A step that promises fewer nats is the last.


class Cells(NamedTuple):
    """Some (document, label) pairs."""

    inputs: np.ndarray  # float32[cells, features]
    rows: np.ndarray  # int[cells], their documents
    labels: np.ndarray  # int[cells]
    is_true: np.ndarray  # bool[cells]
    counts: np.ndarray  # float[cells], how many cells each stands for

    def where(self, is_wanted: np.ndarray) -> Self:
        """Return the cells for which bool[cells] is True."""
        return type(self)(*(field[is_wanted] for field in self))

    def losses(self, log_odds: np.ndarray) -> np.ndarray:
        """Return the negative log likelihood of each of float[cells] log odds, in nats."""
        against = np.where(self.is_true, -log_odds, log_odds)
        return self.counts * (np.maximum(against, 0) + np.log1p(np.exp(-abs(against))))

    def best_threshold(self, log_odds: np.ndarray) -> float:
        """Return the lowest of float[cells] log odds that the best micro-F1 lets through."""
        order = np.argsort(-log_odds, kind="stable")
        hits = np.cumsum((self.counts * self.is_true)[order])
        if not hits.any():
            return 0.0
        return float(log_odds[order[np.argmax(hits / (np.cumsum(self.counts[order]) + hits[-1]))]])


class Fit(NamedTuple):
    """A regression's parameters."""

    shared: np.ndarray  # float[features + 1], the weights and then the common bias
    offsets: np.ndarray  # float[labels], from the common bias to each label's own

    @property
    def weights(self) -> np.ndarray:
        """One for each feature."""
        return self.shared[:-1]

    @property
    def bias(self) -> np.ndarray:
        """One for each label."""
        return self.shared[-1] + self.offsets


class Floors(NamedTuple):
    """Sums of the weights that must not fall below a value."""

    sums: np.ndarray  # float[sums, features], each weight's factor
    least: float

    def shortfalls(self, fit: Fit) -> np.ndarray:
        """Return float[sums], 0 where the floor is kept."""
        return np.maximum(self.least - self.sums @ fit.weights, 0)


def regress(cells: Cells, prior: Fit, start: Fit, floors: Floors) -> Fit:
    """Fit by Newton's method from `start`, with penalties that pull towards `prior`."""
    count, labels = len(cells.labels), len(prior.offsets)
    inputs = np.column_stack([cells.inputs, np.ones(count)])
    sum_by_label = sparse.csc_array(
        (np.ones(count), cells.labels, np.arange(count + 1)), (labels, count)
    )
    penalties = np.append(np.full(len(prior.weights), _WEIGHT_PENALTY), _BIAS_PENALTY)

    def evaluate_fit(fit: Fit) -> tuple[np.ndarray, float]:
        log_odds = inputs @ fit.shared + fit.offsets[cells.labels]
        penalty = penalties @ (fit.shared - prior.shared) ** 2
        penalty += _LABEL_BIAS_PENALTY * fit.offsets @ fit.offsets
        penalty += _FLOOR_PENALTY * (floors.shortfalls(fit) ** 2).sum()
        return log_odds, cells.losses(log_odds).sum() + penalty / 2

    fit, (log_odds, loss) = start, evaluate_fit(start)
    for _ in range(_MOST_STEPS):
        scores = expit(log_odds)
        errors = (scores - cells.is_true) * cells.counts
        gradient = errors @ inputs + penalties * (fit.shared - prior.shared)
        label_gradient = sum_by_label @ errors + _LABEL_BIAS_PENALTY * fit.offsets
        weighted = inputs * (scores * (1 - scores) * cells.counts)[:, None]
        coupling = sum_by_label @ weighted
        label_curvature = coupling[:, -1] + _LABEL_BIAS_PENALTY
        # The labels' block of the Hessian is diagonal, so it is eliminated first.
        scaled = coupling.T / label_curvature
        curvature = inputs.T @ weighted + np.diag(penalties) - scaled @ coupling
        shortfalls = floors.shortfalls(fit)
        broken = floors.sums[shortfalls > 0]
        gradient[:-1] -= _FLOOR_PENALTY * shortfalls @ floors.sums
        curvature[:-1, :-1] += _FLOOR_PENALTY * broken.T @ broken
        step = np.linalg.solve(curvature, gradient - scaled @ label_gradient)
        label_step = (label_gradient - coupling @ step) / label_curvature
        for size in 0.5 ** np.arange(_MOST_HALVINGS):
            tried = Fit(fit.shared - size * step, fit.offsets - size * label_step)
            log_odds, new_loss = evaluate_fit(tried)
            if new_loss <= loss:
                break
        fit, loss = tried, new_loss
        if (gradient @ step + label_gradient @ label_step) / 2 < _LEAST_GAIN:
            break
    return fit
