"""Pair predictions with documents by ids that are only the numbers of rows, and check the pairs."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

_FILE_AND_ROW = re.compile(r".+:\d+")
_SHUFFLES, _MOST_CHECKED = 200, 5000
# Standard deviations above the agreement of shuffled rows: what a right pairing must show, and
# what perfect predictions must be able to show for the check to mean anything.
_SHOWN, _POSSIBLE = 4, 7


def id_aliases(ours: Sequence[str], theirs: Sequence[str]) -> dict[str, str]:
    """Return the prediction's id for each document's, or nothing where ids match as they are.

    ours: the ids of all documents of some files, in order
    theirs: the ids of the predictions, in order

    Standard input, other programs and version 1 of the shards count documents from 1. That is
    trusted only where both sides have equally many, since a count may have left rows out.
    """
    if not set(ours).isdisjoint(theirs):
        return {}
    counted = [str(number) for number in range(1, len(ours) + 1)]
    if _are_generated(ours) and _are_generated(theirs):
        by_name = {_without_folders(id_): id_ for id_ in theirs}
        if len(by_name) == len(theirs) and len(set(map(_without_folders, ours))) == len(ours):
            return {id_: by_name.get(_without_folders(id_), id_) for id_ in ours}
    elif len(ours) == len(theirs):
        if _are_generated(ours) and set(theirs) == set(counted):
            return dict(zip(ours, counted, strict=True))
        if _are_generated(theirs) and list(ours) == counted:
            return dict(zip(ours, theirs, strict=True))
    return {}


def are_places(ids: Sequence[str]) -> bool:
    """Tell ids that only say where a row stood, and that mean another row once a file is sorted."""
    return _are_generated(ids) or set(ids) == set(map(str, range(1, len(ids) + 1)))


def agreement(predicted: sparse.csr_array, truth: sparse.csr_array) -> float:
    """Sum the scores of the true labels. Both are [documents, labels]."""
    return float((predicted * truth).sum())


def could_be_shuffled(predicted: sparse.csr_array, truth: sparse.csr_array) -> bool:
    """Tell predictions that differ from row to row, and fit their rows no better than others."""
    stride = -(-truth.shape[0] // _MOST_CHECKED)
    predicted, truth = predicted[::stride], truth[::stride]
    lead = _lead_over_chance(predicted, truth)
    return (
        lead is not None and lead < _SHOWN and (_lead_over_chance(truth, truth) or 0) >= _POSSIBLE
    )


def _lead_over_chance(predicted: sparse.csr_array, truth: sparse.csr_array) -> float | None:
    """Return it in standard deviations, or None if the order of the rows makes no difference."""
    rng = np.random.default_rng(0)
    orders = (rng.permutation(truth.shape[0]) for _ in range(_SHUFFLES))
    by_chance = np.array([agreement(predicted, truth[order]) for order in orders])
    if np.allclose(by_chance, by_chance[0]):
        return None
    return float((agreement(predicted, truth) - by_chance.mean()) / by_chance.std())


def _are_generated(ids: Sequence[str]) -> bool:
    return all(map(_FILE_AND_ROW.fullmatch, ids))


def _without_folders(id_: str) -> str:
    """Drop the folders that tell files of one name apart where those are read together."""
    return id_.rpartition("/")[2]
