"""Iterative multilabel stratification of groups of documents that must stay together.

Where aims conflict, groups come first, then every label in training, then sizes, then shares.
Part 0 is the training part. There are four steps:

1. Pin a group with each label to training. Later steps move no pinned group.
2. Deal the groups out greedily, each to the part that most lacks its labels.
3. Trade groups between parts until the parts have the sizes asked for.
4. Swap groups of equal size while that brings the labels nearer their shares.

A seed must give the same split on every CPU. NumPy's powers and its unstable sorts vary with the
instruction set, so only square roots and stable sorts are used.
"""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textclf.datasets.native import deal
from textclf.native.arrays import Matrix

PARTS = ("train", "valid", "test")
TRAIN, VALID, TEST = range(len(PARTS))
NOT_TEST = ("train", "valid")  # the parts that a model may learn from

_PIN_CANDIDATES = 256  # groups to consider for each label

# Bounds on the search for groups to trade.
_MOST_SIZES_TRIED = 40
_MOST_GROUPS_TRADED = 3  # by each part in one trade
_MOST_BUNDLES = 500

# Bounds on the search for groups to swap.
_SWAP_CANDIDATES = 48  # from each part
_MOST_SWAPS = 400
_MOST_SWAP_WORK = 10**8  # matrix entries to read in all, for each pair of parts
_LEAST_GAIN = 1e-9  # Anything less is rounding error.


class _Groups(NamedTuple):
    """The groups of documents to divide among the parts."""

    label_counts: sparse.csr_array  # [groups, labels], the documents that have each label
    sizes: np.ndarray  # int[groups], in documents
    is_pinned: np.ndarray  # bool[groups], True for those that must be in training

    def label_totals(self) -> np.ndarray:
        """Return [labels]: each label's documents, or 1 if it has none, so that it can divide."""
        return np.maximum(self.label_counts.sum(axis=0), 1)

    def movable(self, parts: np.ndarray, part: int) -> np.ndarray:
        """Return the groups that are in `part` and may leave it. `parts` is int8[groups]."""
        return np.flatnonzero((parts == part) & ~self.is_pinned)


def part_sizes(documents: int, shares: Sequence[float]) -> list[int]:
    """Return the number of documents in training, and then in each held-out part.

    shares: of the held-out parts. Each is rounded up, as scikit-learn does.
    """
    held_out = [math.ceil(Fraction(str(share)) * documents) for share in shares]
    return [documents - sum(held_out), *held_out]


def stratify(
    labels: sparse.csr_array, groups: np.ndarray, sizes: Sequence[int], seed: int, pin: bool = True
) -> np.ndarray:
    """Divide documents into parts with like shares of each label. Returns int8[documents].

    labels: 0/1 [documents, labels]
    groups: int[documents], numbered from 0 without gaps
    sizes: the documents wanted in each part
    pin: give the first part every label. Folds are all alike, and need no such thing.
    """
    rng = np.random.default_rng(seed)
    group_of = rng.permutation(groups.max() + 1)[groups]  # from here on, ties fall at random
    documents = np.arange(len(group_of))
    membership = sparse.csr_array((np.ones(len(documents)), (group_of, documents)))
    label_counts = sparse.csr_array(membership @ labels)
    group_sizes = np.bincount(group_of)
    target_sizes = np.array(sizes)

    is_pinned = np.zeros(len(group_sizes), bool)
    if pin:
        is_pinned = _pin_every_label(label_counts, group_sizes, target_sizes[TRAIN])
    grouped = _Groups(label_counts, group_sizes, is_pinned)
    parts = _deal(grouped, target_sizes)
    _balance_sizes(parts, grouped, target_sizes)
    for first, second in itertools.combinations(np.flatnonzero(target_sizes).tolist(), 2):
        _balance_labels(parts, grouped, target_sizes, first, second)
    return parts[group_of]


def rarity(counts: sparse.csr_array) -> np.ndarray:
    """Return, for each row, one over the total count of its rarest label, or 0 if it has none.

    counts: [rows, labels]
    """
    label_rarity = 1 / np.maximum(counts.sum(axis=0), 1)
    return counts.sign().multiply(label_rarity).tocsr().max(axis=1).toarray().ravel()


def _entries(matrix: sparse.csr_array | sparse.csc_array, line: int) -> slice:
    """Return where a CSR matrix's row, or a CSC matrix's column, lies in `indices` and `data`."""
    return slice(matrix.indptr[line], matrix.indptr[line + 1])


def _pin_every_label(
    label_counts: sparse.csr_array, group_sizes: np.ndarray, training_size: int
) -> np.ndarray:
    """Choose groups for training until it has every label, rarest first. Returns bool[groups]."""
    by_label = label_counts.tocsc()
    labels = label_counts.shape[1]
    is_pinned = np.zeros(len(group_sizes), bool)
    is_missing = np.ones(labels, bool)
    could_overflow = labels * group_sizes.max() > training_size
    groups_per_label = np.diff(by_label.indptr)
    for label in np.argsort(groups_per_label, kind="stable"):
        candidates = by_label.indices[_entries(by_label, label)][:_PIN_CANDIDATES]
        if not is_missing[label] or not len(candidates):
            continue
        if (
            could_overflow and len(candidates) > 1
        ):  # Take the group with the most missing labels for its size.
            new_labels = [
                is_missing[label_counts.indices[_entries(label_counts, group)]].sum()
                for group in candidates
            ]
            group = candidates[np.argmax(np.array(new_labels) / group_sizes[candidates])]
        else:
            group = candidates[np.argmin(group_sizes[candidates])]
        is_pinned[group] = True
        is_missing[label_counts.indices[_entries(label_counts, group)]] = False
    return is_pinned


def _deal(groups: _Groups, target_sizes: np.ndarray) -> np.ndarray:
    """Give each group to the part that most lacks its labels. Returns int8[groups].

    A part's deficit is its share of what has been dealt so far, less what it got. A deficit weighs
    more in a rare label.
    """
    counts, targets = groups.label_counts, target_sizes.astype(np.int64)
    parts = np.where(groups.is_pinned, TRAIN, -1).astype(np.int8)
    deal(
        Matrix.of(counts)._replace(values=counts.data.astype(np.float32)),
        groups.sizes.astype(np.int64),
        # Pinned groups go first, then large ones, then those with rare labels.
        np.lexsort((-rarity(counts), -groups.sizes, ~groups.is_pinned)),
        (1 / np.sqrt(groups.label_totals()), 1 / math.sqrt(targets.sum())),
        (targets, targets / targets.sum()),
        (targets.copy(), np.zeros((len(targets), counts.shape[1]))),
        parts,
    )
    return parts


def _balance_sizes(parts: np.ndarray, groups: _Groups, target_sizes: np.ndarray) -> None:
    """Trade groups between a part that is too large and one too small, while that helps.

    parts: int8[groups], changed in place
    """
    while True:
        excess = np.bincount(parts, groups.sizes, len(target_sizes)) - target_sizes
        if not excess.any():
            return
        large, small = int(excess.argmax()), int(excess.argmin())
        outgoing, incoming = _bundles(parts, groups, large), _bundles(parts, groups, small)
        ideal_transfer = (excess[large] - excess[small]) / 2
        errors = abs(np.subtract.outer(list(outgoing), list(incoming)) - ideal_transfer)
        if errors.min() >= ideal_transfer:  # no better than trading nothing
            return
        best_outgoing, best_incoming = np.unravel_index(errors.argmin(), errors.shape)
        parts[list(outgoing.values())[best_outgoing]] = small
        parts[list(incoming.values())[best_incoming]] = large


def _bundles(parts: np.ndarray, groups: _Groups, part: int) -> dict[int, list[int]]:
    """Map numbers of documents to a few movable groups of `part` that together hold that many."""
    movable = groups.movable(parts, part)
    sizes = groups.sizes[movable]
    bundles: dict[int, list[int]] = {0: []}
    for size in np.unique(sizes)[:_MOST_SIZES_TRIED].tolist():
        for group in movable[sizes == size][:_MOST_GROUPS_TRADED].tolist():
            for documents, bundle in list(bundles.items()):
                if len(bundle) < _MOST_GROUPS_TRADED and len(bundles) < _MOST_BUNDLES:
                    bundles.setdefault(documents + size, [*bundle, group])
    return bundles


def _balance_labels(
    parts: np.ndarray, groups: _Groups, target_sizes: np.ndarray, first: int, second: int
) -> None:
    """Swap groups of one size between two parts while that brings labels nearer their shares.

    `gap` is how much more of each label the first part has over the second than is fair. Moving a
    group with counts `x` from the first to the second takes `2x` from it, and so adds
    `4 * (x @ x - x @ gap)` to its squared length. Each swap is the one that shortens it most.

    parts: int8[groups], changed in place
    """
    totals = groups.label_totals()
    scale = 1 / np.sqrt(np.sqrt(totals))  # Once squared, this weighs labels as `_deal` does.
    counts = sparse.csr_array(groups.label_counts.multiply(scale))
    squared_norms = counts.multiply(counts).sum(axis=1)
    fair_gap = totals * scale * (target_sizes[first] - target_sizes[second]) / target_sizes.sum()
    signs = np.select([parts == first, parts == second], [1.0, -1.0], default=0.0)
    gap = counts.T @ signs - fair_gap

    work_per_swap = max(groups.label_counts.nnz, len(parts))
    for _ in range(min(_MOST_SWAPS, _MOST_SWAP_WORK // work_per_swap)):
        along_gap = counts @ gap
        leaving_costs, joining_costs = squared_norms - along_gap, squared_norms + along_gap
        leaving = _cheapest(groups.movable(parts, first), leaving_costs)
        joining = _cheapest(groups.movable(parts, second), joining_costs)
        if not len(leaving) or not len(joining):
            return
        overlaps = (counts[leaving] @ counts[joining].T).toarray()
        costs = leaving_costs[leaving][:, None] + joining_costs[joining] - 2 * overlaps
        costs[groups.sizes[leaving][:, None] != groups.sizes[joining]] = 0  # so never chosen
        row, column = np.unravel_index(costs.argmin(), costs.shape)
        if costs[row, column] > -_LEAST_GAIN:
            return
        leaver, joiner = leaving[row], joining[column]
        parts[leaver], parts[joiner] = second, first
        gap -= 2 * (counts[[leaver]] - counts[[joiner]]).toarray()[0]


def _cheapest(candidates: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Return the candidate groups that cost least to move. `costs` is float[groups]."""
    own = costs[candidates]
    if len(own) > _SWAP_CANDIDATES:  # which spares sorting them all
        candidates = candidates[own <= np.partition(own, _SWAP_CANDIDATES)[_SWAP_CANDIDATES]]
    return candidates[np.argsort(costs[candidates], kind="stable")[:_SWAP_CANDIDATES]]
