"""One classifier beside others on the same documents, with intervals from a bootstrap."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple, Self, cast

import numpy as np
from scipy import sparse

from textclf.corpus.documents import Documents
from textclf.scoring.metrics import Counts, Ends, Metrics, Outcome, ratio
from textclf.scoring.scores import Scores
from textclf.text.identity import hash_keys

_RESAMPLES = 1000
_SEED = 0
# A forecast has the variance of these documents, that of the new ones, and about as much again
# from where the tuning happened to land.
_FORECAST_VARIANCES = 3
_INTERVAL_PERCENTILES = (2.5, 97.5)
# The columns of a tally whose sums are each metric's numerator and denominator.
_METRIC_COLUMNS = {"micro_f1": (0, 1), "precision_at_1": (2, 3)}
_UNSEEN, _NARROWEST = 3, 0.001
_HASH_BYTES = 8
BLEND = "blend"  # what a model is called beside its members


class Interval(NamedTuple):
    """The ends of a 95% interval."""

    low: float
    high: float


def tally(
    chosen: sparse.csr_array, truth: sparse.csr_array, scores: Scores | None = None
) -> np.ndarray:
    """Count what each document adds to micro-F1, and with `scores` to precision at 1.

    Returns int[documents, 4]: the numerator and the denominator of the one, then of the other.
    """
    counts = Counts.of(chosen, truth, axis=1)
    top_is_true = np.zeros(truth.shape[0], int)
    if scores is not None:
        top_is_true = scores.marks(truth)[np.arange(len(scores)), scores.values.argmax(axis=1)]
    columns = (
        2 * counts.hits,
        counts.chosen + counts.support,
        top_is_true,
        np.ones_like(counts.hits),
    )
    return np.stack(columns, axis=1)


def tally_of(outcome: Outcome) -> np.ndarray:
    """Return the whole `tally` of an outcome."""
    return tally(outcome.chosen, outcome.truth, outcome.scores)


def lead(ours: np.ndarray, theirs: np.ndarray) -> dict[str, dict[str, float]]:
    """Measure one classifier's lead over another with a paired bootstrap.

    ours, theirs: tallies of the same documents
    Returns each metric's `difference`, and the `low` and `high` ends of its 95% interval.
    """
    # Few rows are distinct, so drawing a count for each is far quicker than drawing documents.
    distinct_rows, counts = _count_rows(np.hstack([ours, theirs]))
    rng = np.random.default_rng(_SEED)
    resampled_counts = rng.multinomial(len(ours), counts / len(ours), _RESAMPLES)
    sums = np.vstack([counts, resampled_counts], dtype=float) @ distinct_rows
    our_sums, their_sums = np.hsplit(sums, 2)
    leads = {}
    for metric, (numerator, denominator) in _METRIC_COLUMNS.items():
        our_values = ratio(our_sums[:, numerator], our_sums[:, denominator])
        their_values = ratio(their_sums[:, numerator], their_sums[:, denominator])
        observed, *resampled = (our_values - their_values).tolist()
        low, high = np.percentile(resampled, _INTERVAL_PERCENTILES).tolist()
        # A bootstrap cannot draw what was never seen, which may yet be 3 in as many documents.
        unseen = max(_UNSEEN / len(ours), _NARROWEST) if high - low < _NARROWEST else 0
        low, high = max(min(low, observed - unseen), -1), min(max(high, observed + unseen), 1)
        leads[metric] = {"difference": observed, "low": low, "high": high}
    return leads


def _count_rows(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows and their counts, many times quicker than `np.unique` does."""
    table = table[np.lexsort(table.T[::-1].astype(np.min_scalar_type(table.max())))]
    firsts = np.flatnonzero(np.append(True, (table[1:] != table[:-1]).any(axis=1)))
    return table[firsts], np.diff(firsts, append=len(table))


def agreement(pairs: Iterable[tuple[Collection[str], Collection[str]]]) -> float:
    """Return the micro-F1 between two labellers, given each document's labels from both."""
    counts = [(2 * len({*ours} & {*theirs}), len(ours) + len(theirs)) for ours, theirs in pairs]
    return float(ratio(*np.sum(counts, axis=0)))


def by_group(counts: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Sum a tally over each group of copies, since those are not drawn one by one."""
    numbers = np.unique(groups, return_inverse=True)[1]
    return np.stack([np.bincount(numbers, column) for column in counts.T], axis=1).astype(int)


def score_with_interval(counts: np.ndarray) -> tuple[float, Ends]:
    """Return a tally's micro-F1, and its 95% interval."""
    found = lead(counts, np.zeros_like(counts))["micro_f1"]
    return found["difference"], Ends(low=max(found["low"], 0.0), high=found["high"])


def forecast(ours: np.ndarray, theirs: np.ndarray | None = None) -> dict[str, Interval]:
    """Return where each metric, or a lead in it, should lie on as many new documents."""
    rival = np.zeros_like(ours) if theirs is None else theirs
    intervals = {}
    for metric, found in lead(ours, rival).items():
        ends = np.array([found["low"], found["high"]])
        widened = found["difference"] + np.sqrt(_FORECAST_VARIANCES) * (ends - found["difference"])
        intervals[metric] = Interval(*widened.clip(0 if theirs is None else -1, 1).tolist())
    return intervals


class Tallies(NamedTuple):
    """One part's documents, which are known by a hash and not by their text."""

    documents: np.ndarray  # uint64[documents], from `identify`
    counts: np.ndarray  # int[documents, 4], from `tally`

    def paired_with(self, other: "Tallies") -> tuple[np.ndarray, np.ndarray]:
        """Return each one's counts for the documents that both have, in the same order."""
        order = np.argsort(other.documents, kind="stable")
        places = order[
            np.searchsorted(other.documents[order], self.documents).clip(max=len(order) - 1)
        ]
        is_shared = other.documents[places] == self.documents
        return self.counts[is_shared], other.counts[places[is_shared]]


def identify(documents: Documents) -> np.ndarray:
    """Return uint64[documents], a hash of each one's text and labels."""
    labels = documents.labels.map(lambda own: "\0".join(["", *sorted(own)]).encode())
    return hash_keys(map(b"".join, zip(documents.texts.views(), labels, strict=True)))


class Rival(NamedTuple):
    """A classifier that the main one is compared with."""

    metrics: Metrics
    lead: Mapping[str, Mapping[str, float]]  # the main one's over it, from `lead`

    def to_stored(self, subject: str) -> dict[str, Any]:
        """Return its entry in metrics.json, where `subject` names the main classifier."""
        return {**self.metrics, f"{subject}_lead": self.lead}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any], subject: str) -> Self:
        """Read what `to_stored` returned."""
        metrics = dict(stored)
        lead = metrics.pop(f"{subject}_lead")
        return cls(cast(Metrics, metrics), lead)


class Standings(NamedTuple):
    """The main classifier's scores, and its rivals'."""

    main: Metrics
    rivals: dict[str, Rival]
    subject: str = BLEND  # what the main one is called

    @property
    def distinct_rivals(self) -> dict[str, Rival]:
        """The rivals, less a member that makes up the whole of a blend."""
        if self.subject != BLEND:
            return self.rivals
        return {n: r for n, r in self.rivals.items() if r.metrics["loss"] != self.main["loss"]}
