"""How sure a difference between two classifiers is, from resampling the same documents."""

import numpy as np

from textclf.scoring.metrics import ratio
from textclf.scoring.outcome import Outcome

_RESAMPLES = 1000
_DIFFERENCES = ("micro_f1", "precision_at_1")


def tally(outcome: Outcome) -> np.ndarray:
    """Return int[documents, 4]: twice the hits, chosen plus true, a true top label, and 1."""
    parts = []
    for block, true, said in outcome.blocks():
        top = true[np.arange(len(block)), block.argmax(axis=1)]
        counts = [2 * (true & said).sum(1), true.sum(1) + said.sum(1), top, np.ones_like(top)]
        parts.append(np.stack(counts, axis=1))
    return np.concatenate(parts)


def lead(ours: np.ndarray, theirs: np.ndarray) -> dict[str, dict[str, float]]:
    """Return the difference in each score between two tallies, with its 95% interval."""
    kinds, counts = np.unique(np.hstack([ours, theirs]), axis=0, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(len(ours), counts / len(ours), _RESAMPLES)
    sums = np.vstack([counts, drawn]) @ kinds
    scores = ratio(sums[:, ::2], sums[:, 1::2])
    found = {}
    for name, gaps in zip(_DIFFERENCES, (scores[:, :2] - scores[:, 2:]).T, strict=True):
        low, high = np.percentile(gaps[1:], [2.5, 97.5]).tolist()
        found[name] = {"difference": float(gaps[0]), "low": low, "high": high}
    return found
