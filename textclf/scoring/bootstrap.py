"""How sure a score is, or a difference between two classifiers, from resampling documents."""

from typing import NamedTuple

import numpy as np

from textclf.scoring.metrics import ratio
from textclf.scoring.outcome import Choices, Outcome

_RESAMPLES = 1000
_SEED = 0
# A forecast has the variance of these documents, that of the new ones, and about as much again
# from where the tuning happened to land.
_FORECAST_VARIANCES = 3
_INTERVAL_PERCENTILES = (2.5, 97.5)
# The columns of a tally whose sums are each metric's numerator and denominator.
_METRIC_COLUMNS = {"micro_f1": (0, 1), "precision_at_1": (2, 3)}


class Interval(NamedTuple):
    """The ends of a 95% interval."""

    low: float
    high: float


def tally(outcome: Choices | Outcome) -> np.ndarray:
    """Count what each document adds to micro-F1 and to precision at 1.

    Returns int[documents, 4]: the numerator and the denominator of the one, then of the other.
    """
    tallies = []
    for scores, is_true, is_chosen in outcome.blocks():
        hits = (is_true & is_chosen).sum(axis=1)
        true_and_chosen = is_true.sum(axis=1) + is_chosen.sum(axis=1)
        top_is_true = is_true[np.arange(len(scores)), scores.argmax(axis=1)]
        columns = [2 * hits, true_and_chosen, top_is_true, np.ones_like(hits)]
        tallies.append(np.stack(columns, axis=1))
    return np.concatenate(tallies)


def lead(ours: np.ndarray, theirs: np.ndarray) -> dict[str, dict[str, float]]:
    """Measure one classifier's lead over another with a paired bootstrap.

    ours, theirs: tallies of the same documents
    Returns each metric's `difference`, and the `low` and `high` ends of its 95% interval.
    """
    # Few rows are distinct, so drawing a count for each is far quicker than drawing documents.
    distinct_rows, counts = np.unique(np.hstack([ours, theirs]), axis=0, return_counts=True)
    rng = np.random.default_rng(_SEED)
    resampled_counts = rng.multinomial(len(ours), counts / len(ours), _RESAMPLES)
    sums = np.vstack([counts, resampled_counts]) @ distinct_rows
    our_sums, their_sums = np.hsplit(sums, 2)
    leads = {}
    for metric, (numerator, denominator) in _METRIC_COLUMNS.items():
        our_values = ratio(our_sums[:, numerator], our_sums[:, denominator])
        their_values = ratio(their_sums[:, numerator], their_sums[:, denominator])
        observed, *resampled = (our_values - their_values).tolist()
        low, high = np.percentile(resampled, _INTERVAL_PERCENTILES).tolist()
        leads[metric] = {"difference": observed, "low": low, "high": high}
    return leads


def forecast(ours: np.ndarray, theirs: np.ndarray | None = None) -> dict[str, Interval]:
    """Return where each metric, or a lead in it, should lie on as many new documents."""
    rival = np.zeros_like(ours) if theirs is None else theirs
    intervals = {}
    for metric, found in lead(ours, rival).items():
        ends = np.array([found["low"], found["high"]])
        widened = found["difference"] + np.sqrt(_FORECAST_VARIANCES) * (ends - found["difference"])
        intervals[metric] = Interval(*widened.clip(0 if theirs is None else -1, 1).tolist())
    return intervals
