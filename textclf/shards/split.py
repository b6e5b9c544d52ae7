"""Iterative multilabel stratification of groups of documents that must stay together.

Where aims conflict, groups come first, then every label in training, then sizes, then shares.
Part 0 is the training part.
"""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from scipy import sparse

_CANDIDATES = 48
_MOST_SWAPS = 400


def part_sizes(documents: int, shares: Sequence[float]) -> list[int]:
    """Round each held-out share up, as scikit-learn does. Training gets the rest."""
    held_out = [math.ceil(Fraction(str(share)) * documents) for share in shares]
    return [documents - sum(held_out), *held_out]


def stratify(
    labels: sparse.csr_array, groups: np.ndarray, sizes: Sequence[int], seed: int
) -> np.ndarray:
    """Return each document's part.

    labels: 0/1 [documents, labels]
    groups: int[documents], numbered from 0 without gaps
    """
    rng = np.random.default_rng(seed)
    groups = rng.permutation(groups.max() + 1)[groups]  # from here on, ties fall at random
    members = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    counts = sparse.csr_array(members @ labels)
    weights = np.bincount(groups)
    wanted = np.array(sizes)
    pinned = _cover_labels(counts, weights, wanted[0])
    parts = _deal(counts, weights, wanted, pinned)
    _mend_sizes(parts, weights, wanted, pinned)
    for pair in itertools.combinations(np.flatnonzero(wanted).tolist(), 2):
        _mend_shares(parts, counts, weights, wanted, pinned, pair)
    return parts[groups]


def rarity(counts: sparse.csr_array) -> np.ndarray:
    """Return, for each row, one over the total count of its rarest label, or 0 if it has none."""
    shares = counts.sign().multiply(1 / np.maximum(counts.sum(axis=0), 1))
    return shares.tocsr().max(axis=1).toarray().ravel()


def _cover_labels(counts: sparse.csr_array, weights: np.ndarray, room: int) -> np.ndarray:
    """Pin groups to training until it has every label, rarest label first."""
    by_label = counts.tocsc()
    pinned = np.zeros(len(weights), bool)
    missing = np.ones(counts.shape[1])
    tight = counts.shape[1] * weights.max() > room
    for label in np.argsort(np.diff(by_label.indptr), kind="stable"):
        holders = by_label.indices[by_label.indptr[label] : by_label.indptr[label + 1]][:256]
        if missing[label] and len(holders):
            gains = counts[holders].sign() @ missing if tight else 1
            group = holders[np.argmax(gains / weights[holders])]
            pinned[group] = True
            missing[counts.indices[counts.indptr[group] : counts.indptr[group + 1]]] = 0
    return pinned


def _deal(
    counts: sparse.csr_array, weights: np.ndarray, wanted: np.ndarray, pinned: np.ndarray
) -> np.ndarray:
    """Give each group, large and rarely labelled ones first, to the part most owed its labels."""
    totals = np.maximum(counts.sum(axis=0), 1)
    urgency = (totals**-0.5).tolist()
    shares = (wanted / wanted.sum()).tolist()
    open_parts = np.flatnonzero(wanted).tolist()
    size_urgency = float(wanted.sum() ** -0.5)
    owed = [[0.0] * len(totals) for _ in wanted]
    room, dealt = wanted.tolist(), 0
    parts = np.zeros(len(weights), np.int8)
    for group in np.lexsort((-rarity(counts), -weights, ~pinned)):
        span = slice(counts.indptr[group], counts.indptr[group + 1])
        held = list(zip(counts.indices[span].tolist(), counts.data[span].tolist(), strict=True))
        weight = int(weights[group])
        dealt += weight
        claims = []
        for part in open_parts:
            share, debts = shares[part], owed[part]
            claim = (share * dealt - int(wanted[part]) + room[part]) * weight * size_urgency
            for label, count in held:
                debts[label] += share * count
                claim += debts[label] * count * urgency[label]
            claims.append((min(room[part] - weight, 0), claim, part))
        parts[group] = part = 0 if pinned[group] else max(claims)[2]
        room[part] -= weight
        for label, count in held:
            owed[part][label] -= count
    return parts


def _mend_sizes(
    parts: np.ndarray, weights: np.ndarray, wanted: np.ndarray, pinned: np.ndarray
) -> None:
    """Trade groups between a part that is too large and one too small, while that helps."""

    def offers(part: int) -> dict[int, tuple[int, ...]]:
        """Map a number of documents to up to three free groups that hold that many."""
        free = np.flatnonzero((parts == part) & ~pinned)
        found: dict[int, tuple[int, ...]] = {0: ()}
        for weight in np.unique(weights[free])[:40].tolist():
            for group in free[weights[free] == weight][:3].tolist():
                for total, chosen in list(found.items()):
                    if len(chosen) < 3 and len(found) < 500:
                        found.setdefault(total + weight, (*chosen, group))
        return found

    while (excess := np.bincount(parts, weights, len(wanted)) - wanted).any():
        large, small = int(excess.argmax()), int(excess.argmin())
        give, take = offers(large), offers(small)
        ideal = (excess[large] - excess[small]) / 2
        out, back = min(itertools.product(give, take), key=lambda t: abs(t[0] - t[1] - ideal))
        if abs(out - back - ideal) >= ideal:
            return
        parts[list(give[out])], parts[list(take[back])] = small, large


def _mend_shares(
    parts: np.ndarray,
    counts: sparse.csr_array,
    weights: np.ndarray,
    wanted: np.ndarray,
    pinned: np.ndarray,
    pair: tuple[int, ...],
) -> None:
    """Swap groups of one size between two parts while that brings labels nearer their shares."""
    first, second = pair
    totals = np.maximum(counts.sum(axis=0), 1)
    scale = totals**-0.25
    scaled = sparse.csr_array(counts.multiply(scale))
    norms = scaled.multiply(scaled).sum(axis=1)
    fair = totals * scale * (wanted[first] - wanted[second]) / wanted.sum()
    gap = scaled.T @ ((parts == first) * 1.0 - (parts == second)) - fair
    for _ in range(min(_MOST_SWAPS, 10**8 // max(counts.nnz, len(parts)))):
        pull = scaled @ gap
        sides = []
        for part, costs in ((first, norms - pull), (second, norms + pull)):
            free = np.flatnonzero((parts == part) & ~pinned)
            if not len(free):
                return
            best = np.argpartition(costs[free], min(_CANDIDATES, len(free) - 1))[:_CANDIDATES]
            sides.append((free[best], costs[free[best]]))
        (ours, our_costs), (theirs, their_costs) = sides
        change = our_costs[:, None] + their_costs - 2 * (scaled[ours] @ scaled[theirs].T).toarray()
        change[weights[ours][:, None] != weights[theirs]] = 0
        i, j = np.unravel_index(change.argmin(), change.shape)
        if change[i, j] > -1e-9:
            return
        parts[ours[i]], parts[theirs[j]] = second, first
        gap -= 2 * (scaled[[ours[i]]] - scaled[[theirs[j]]]).toarray()[0]
